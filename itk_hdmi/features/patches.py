"""Kybic's two features: the channels of a pixel (CoMI) and its neighbourhood (NbMI)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, require_count, require_positive
from .base import LARGEST_RADIUS, Encoding, Feature, Stencil, View
from .reading import FeatureReader

_SURVEYED_PATCHES = 1000
CONTRAST_FLOOR = 0.5  # of the image's typical contrast; fainter patches, which are mostly noise, stay faint


@dataclass(frozen=True)
class Intensity(Feature):
    """All channels of one pixel. Their mutual information is Kybic's colour mutual information (CoMI).

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.Intensity()
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    def stencils(self, view: View) -> list[Stencil]:
        return [Stencil(view.raster, view.lattice([0]))]


@dataclass(frozen=True)
class Neighborhood(Feature):
    """All channels of a patch. Their mutual information is Kybic's neighbourhood mutual information (NbMI).

    Parameters
    ----------
    radius
        A patch has 2 * radius + 1 points along each axis.
    spacing
        The distance between those points, in voxels of the pyramid's level.
    normalize
        "none" keeps the values. "mean" subtracts each patch's mean. "contrast" also divides it by its own contrast,
        which cancels shading.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.Neighborhood(normalize="mean")
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    radius: int = 1
    spacing: float = 1.5
    normalize: Literal["none", "mean", "contrast"] = "contrast"

    def __post_init__(self) -> None:
        require_count("radius", self.radius, most=LARGEST_RADIUS)
        require_positive("spacing", self.spacing)
        if self.normalize not in ("none", "mean", "contrast"):
            raise InputError(f'normalize must be "none", "mean" or "contrast", not {self.normalize!r}.')

    def stencils(self, view: View) -> list[Stencil]:
        offsets = view.lattice(self.spacing * np.arange(-self.radius, self.radius + 1))
        if self.normalize == "none":
            return [Stencil(view.raster, offsets)]
        centred = survey(view, offsets, encoding=Encoding(removes_mean=True))
        variances = np.einsum("noc,noc->n", centred, centred) / (len(offsets) * view.raster.channels)
        is_varied = variances > 1e-10  # a flat patch keeps some rounding
        contrast = float(np.sqrt(variances[is_varied].mean())) if is_varied.any() else 1.0
        if self.normalize == "mean":
            return [Stencil(view.raster, offsets, Encoding(removes_mean=True), 1 / contrast)]
        return [Stencil(view.raster, offsets, Encoding(removes_mean=True, contrast_floor=CONTRAST_FLOOR * contrast))]


def survey(
    view: View, offsets: NDArray[np.float64], count: int = _SURVEYED_PATCHES, encoding: Encoding | None = None
) -> NDArray[np.float64]:
    """Patches (sample, offset, channel) from all over an image, from which to learn their scale or their basis."""
    centres = view.raster.draw(count, np.random.default_rng(0))
    reader, complete = (
        FeatureReader([Stencil(view.raster, view.raster.along(offsets), encoding or Encoding())]),
        np.ones(len(centres), bool),
    )
    values = reader.read(centres, None, complete).vectors[complete, : reader.width]
    return values.reshape(len(values), len(offsets), view.raster.channels).astype(float)
