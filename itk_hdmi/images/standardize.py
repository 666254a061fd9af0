"""From an `Image` in any units to a `Raster` whose channels have a spread of 1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .image import Image
from .raster import Raster

_MOST_VALUES = 2**27  # larger images are shrunk as they are converted
_SLAB_VALUES = 2**19
_SURVEYED_PIXELS = 50_000


@dataclass(frozen=True)
class Scaling:
    """Which channels carry information, and how to bring them to a common scale."""

    channels: NDArray[np.int64]
    lowest: NDArray[np.float64]
    highest: NDArray[np.float64]
    mean: NDArray[np.float64]
    spread: NDArray[np.float64]

    def apply(self, values: NDArray, out: NDArray) -> NDArray:
        """Scale (..., channel) values into `out`."""
        for target, source in enumerate(self.channels):
            channel = np.clip(values[..., source], self.lowest[target], self.highest[target])
            channel -= self.mean[target]
            np.divide(channel, self.spread[target], out=out[..., target], casting="same_kind")
        return out


def usable_pixels(image: Image, mask: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    """The mask, less transparent and non-finite pixels. None stands for all."""
    usable = mask
    if image.has_alpha:
        usable = _both(usable, image.pixels[..., -1] > 0)
    if image.pixels.dtype.kind == "f" and not np.isfinite([image.pixels.min(), image.pixels.max()]).all():
        usable = _both(usable, np.isfinite(image.pixels).all(axis=-1))
    return None if usable is None or usable.all() else usable


def _both(mask: NDArray[np.bool_] | None, other: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return other if mask is None else mask & other


def find_scaling(image: Image, usable: NDArray[np.bool_] | None, name: str) -> Scaling:
    """Constant channels and copies are dropped, and a few extreme pixels are clipped."""
    if usable is not None and not usable.any():
        raise InputError(f"The {name} has no usable pixel: all are NaN, transparent or masked. Check it and its mask.")
    kept: list[tuple[int, NDArray]] = []
    for channel in range(image.channels - image.has_alpha):
        values = image.pixels[..., channel].ravel() if usable is None else image.pixels[..., channel][usable]
        survey = _survey(values)
        if survey.min() == survey.max():  # nearly all background: the few other pixels set the scale
            survey = np.append(_survey(values[values != values.dtype.type(survey[0])]), survey[0])
        if survey.min() < survey.max() and not any(np.array_equal(survey, other) for _, other in kept):
            kept.append((channel, survey))
    if not kept:
        where = "" if usable is None else " inside its mask"
        raise InputError(f"The {name} is constant{where}, so it has nothing to align. Check that it is the right one.")
    statistics = np.array([_robust_statistics(survey) for _, survey in kept]).T
    return Scaling(np.array([channel for channel, _ in kept]), *statistics)


def _survey(values: NDArray) -> NDArray[np.float64]:
    if len(values) > _SURVEYED_PIXELS:
        values = values[np.sort(np.random.default_rng(0).integers(len(values), size=_SURVEYED_PIXELS))]
    return values.astype(float)


def _robust_statistics(survey: NDArray[np.float64]) -> tuple[float, float, float, float]:
    background = np.median(survey)  # if most pixels share a value, this is it
    low, high = np.quantile(survey[survey != background], [0.005, 0.995], method="nearest")
    low, high = min(low, background), max(high, background)
    lowest, highest = low - 2 * (high - low), high + 2 * (high - low)
    clipped = survey.clip(lowest, highest)
    return lowest, highest, clipped.mean(), clipped.std()


def standardize(image: Image, mask: NDArray[np.bool_] | None, name: str, scaling: Scaling | None = None) -> Raster:
    """Converts a slab at a time, so that a huge image never exists in floats at its full size."""
    usable = usable_pixels(image, mask)
    scaling = scaling or find_scaling(image, usable, name)
    factors = np.ones(image.grid.dimension, np.int64)
    while (image.grid.size // factors).prod() * len(scaling.channels) > _MOST_VALUES:
        spacing = np.where(image.grid.size >= 64 * factors, image.grid.spacing * factors, np.inf)
        factors += spacing <= 1.4 * spacing.min()

    grid = image.grid.shrunk(factors)
    pixels = np.empty((*grid.shape, len(scaling.channels)), np.float32)
    rows = max(1, _SLAB_VALUES // image.pixels[0].size)
    for first in range(0, len(pixels), rows):
        target = pixels[first : first + rows]
        span = slice(first * factors[-1], (first + len(target)) * factors[-1])
        source = image.pixels[span]
        slab = target if factors.max() == 1 else np.empty((*source.shape[:-1], pixels.shape[-1]), np.float32)
        scaling.apply(source, slab)
        if usable is not None:
            slab[~usable[span]] = np.nan
        if slab is not target:
            part = Raster(slab, image.grid.cropped(0 * factors, slab.shape[-2::-1]))
            target[...] = part.smoothed(0.4 * (factors > 1) * grid.spacing, factors).pixels
    return Raster(pixels, grid)
