"""Haar wavelet coefficients of the block around a point."""

from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from ..errors import InputError, require_count, require_positive
from .base import Feature, Stencil, View
from .filter_banks import filter_bank


@dataclass(frozen=True)
class Haar(Feature):
    """The Haar wavelet coefficients of blocks around the point, and the mean of the largest block.

    Parameters
    ----------
    levels
        The blocks have 2, 4, and so on up to 2 ** levels points a side.
    spacing
        The distance between those points, in voxels of the pyramid's level.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.Haar(levels=1)
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    levels: int = 2
    spacing: float = 1.5

    def __post_init__(self) -> None:
        require_positive("spacing", self.spacing)
        if require_count("levels", self.levels) > 4:
            raise InputError(f"levels must be at most 4, not {self.levels}. For a wider block, raise the spacing.")

    def stencils(self, view: View) -> list[Stencil]:
        steps = np.arange(2**self.levels) - (2**self.levels - 1) / 2
        groups = []
        for level in range(self.levels):
            box = (np.abs(steps) < 2**level).astype(float)
            mean, *details = (
                reduce(np.kron, axes) for axes in product([box, box * np.sign(steps)], repeat=len(view.axes))
            )
            groups.append(np.array(details))
        return [filter_bank(view, view.lattice(self.spacing * steps), [*groups, mean[None]])]
