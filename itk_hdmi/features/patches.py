"""Kybic's two features: the channels of a pixel (CoMI) and its neighbourhood (NbMI)."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .._native import patches
from ..errors import InputError, require_count, require_positive
from .base import LARGEST_RADIUS, Backward, Encoder, Feature, Probe, View, flatten

_SURVEYED_PATCHES = 1000
CONTRAST_FLOOR = 0.5  # of the image's typical contrast; fainter patches, which are mostly noise, stay faint


@dataclass(frozen=True)
class Intensity(Feature):
    """All channels of the pixel."""

    def probes(self, view: View) -> list[Probe]:
        return [Probe(view.raster, view.lattice([0]))]


@dataclass(frozen=True)
class Neighborhood(Feature):
    """All channels at 2 * radius + 1 points along each axis, `spacing` voxels apart.

    `normalize` is "none", "mean" (each patch less its mean) or "contrast" (also divided by its own contrast, which
    cancels shading).
    """

    radius: int = 1
    spacing: float = 1.5
    normalize: Literal["none", "mean", "contrast"] = "contrast"

    def __post_init__(self) -> None:
        require_count("radius", self.radius, most=LARGEST_RADIUS)
        require_positive("spacing", self.spacing)
        if self.normalize not in ("none", "mean", "contrast"):
            raise InputError(f'normalize must be "none", "mean" or "contrast", not {self.normalize!r}.')

    def probes(self, view: View) -> list[Probe]:
        offsets = view.lattice(self.spacing * np.arange(-self.radius, self.radius + 1))
        return [Probe(view.raster, offsets, self._encoder(view, offsets))]

    def _encoder(self, view: View, offsets: NDArray[np.float64]) -> Encoder:
        if self.normalize == "none":
            return flatten
        variances = survey(view, offsets).var(axis=1).mean(axis=1)
        contrast = float(np.sqrt(variances[variances > 0].mean())) if variances.any() else 1.0
        if self.normalize == "mean":
            return partial(_centred, gain=1 / contrast)
        return partial(_of_unit_contrast, floor=CONTRAST_FLOOR * contrast)


def survey(view: View, offsets: NDArray[np.float64], count: int = _SURVEYED_PATCHES) -> NDArray[np.float64]:
    """Patches (sample, offset, channel) from all over an image, from which to learn their scale or their basis."""
    offsets = view.raster.along(offsets)
    centres = view.raster.draw(count, np.random.default_rng(0))
    values = view.raster.read((centres[:, None] + offsets).reshape(-1, offsets.shape[1]))
    values = values.reshape(len(centres), len(offsets), view.raster.channels)
    return values[np.isfinite(values).all(axis=(1, 2))]


def _centred(values: NDArray[np.float64], gain: float) -> tuple[NDArray[np.float64], Backward]:
    def centre(array: NDArray[np.float64]) -> NDArray[np.float64]:
        return gain * (array - array.mean(axis=1, keepdims=True))

    return flatten(centre(values))[0], lambda gradient: centre(gradient.reshape(values.shape))


def _of_unit_contrast(values: NDArray[np.float64], floor: float) -> tuple[NDArray[np.float64], Backward]:
    vectors, gains = np.empty_like(flatten(values)[0]), np.empty(len(values))
    patches.normalize(values, floor, vectors, gains)

    def backward(gradient: np.ndarray) -> np.ndarray:
        patch_gradient = np.empty_like(values)
        patches.normalize_backward(vectors, gains, gradient, patch_gradient)
        return patch_gradient

    return vectors, backward
