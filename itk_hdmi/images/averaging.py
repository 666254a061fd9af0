"""The mean of images that come in different units, and that each cover only a part of a grid."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Transform
from ..grid import Grid
from .image import Image
from .missing import usable_pixels
from .resampling import for_resampling, resample
from .standardize import survey_of

_DARKEST = 0.01  # the quantile that stands for the background


def normalized(image: Image, mask: NDArray[np.bool_] | None = None) -> Image:
    """Each channel with its darkest values at 0, and the mean of its bright part at 1. What is missing is NaN.

    The bright part is what lies above the mean, so it matters little how much background there is.
    """
    pixels = image.pixels[..., : image.channels - image.has_alpha].astype(np.float32)
    usable = usable_pixels(image, mask)
    for channel in np.moveaxis(pixels, -1, 0):
        values = survey_of(channel.reshape(-1) if usable is None else channel[usable])
        darkest, bright = np.quantile(values, _DARKEST), values[values >= min(values.mean(), values.max())].mean()
        channel -= darkest
        channel /= bright - darkest or 1
    if usable is not None:
        pixels[~usable] = np.nan
    return replace(image, pixels=pixels, has_alpha=False, meaning=None, no_data=None)


def carried(image: Image, grid: Grid, transform: Transform) -> Image:
    """Resample an image onto a grid, with NaN wherever it has nothing to show."""
    return resample(image, grid, for_resampling(transform, grid), "linear", np.nan)


def mean_of(images: Iterable[Image]) -> Image:
    """The mean of images on one grid, which may be made one by one. It is NaN where none has a value."""
    sums, counts = np.float64(0), np.int32(0)
    for image in images:
        sums, counts = sums + np.nan_to_num(image.pixels), counts + np.isfinite(image.pixels)
    return replace(image, pixels=(sums / np.where(counts > 0, counts, np.nan)).astype(np.float32))
