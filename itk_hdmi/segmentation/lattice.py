"""Pixels in blocks, for work that need not visit every one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..filtering import smoothed
from ..grid import Grid
from ..similarity.scale import finest_voxel_size


def blurred(values: NDArray, voxels: float, grid: Grid) -> NDArray[np.float32]:
    """Values (..., channel), by a Gaussian that is round in physical space. NaN takes no part."""
    sigmas = grid.per_array_axis(voxels * finest_voxel_size([grid]) / grid.spacing)
    return smoothed(values, sigmas, [1] * grid.dimension, "fill" if np.isnan(values.min()) else None)


@dataclass(frozen=True, eq=False)
class Blocks:
    fine: Grid
    factors: NDArray[np.int64]

    @classmethod
    def of(cls, fine: Grid, most: int) -> "Blocks":
        """Cut a grid into at most so many blocks, which are as near to cubes as they can be."""
        factors = np.ones(fine.dimension, np.int64)
        while (fine.size // factors).prod() > most:
            sides = np.where(fine.size >= 4 * factors, fine.spacing * factors, np.inf)
            factors += sides <= 1.01 * sides.min()
        return cls(fine, factors)

    @cached_property
    def grid(self) -> Grid:
        return self.fine.shrunk(self.factors)

    def thinned(self, pixels: NDArray) -> NDArray:
        """The middle one of each block."""
        return pixels[np.ix_(*(step // 2 + step * np.arange(count) for step, count in self._axes))]

    def spread(self, values: NDArray) -> NDArray:
        """Each block's value at all its pixels."""
        for axis, (size, (step, count)) in enumerate(zip(self.fine.shape, self._axes, strict=True)):
            values = values.take(np.minimum(np.arange(size) // step, count - 1), axis)
        return values

    def holding(self, pixels: NDArray[np.int64]) -> NDArray[np.int64]:
        """From positions in the flattened pixels, to those in the flattened blocks."""
        indices = np.unravel_index(pixels, self.fine.shape)
        blocks = [own // step for own, (step, _) in zip(indices, self._axes, strict=True)]
        return np.ravel_multi_index(blocks, self.grid.shape, "clip")

    @property
    def _axes(self) -> list[tuple[int, int]]:
        return list(zip(self.fine.per_array_axis(self.factors), self.grid.shape, strict=True))
