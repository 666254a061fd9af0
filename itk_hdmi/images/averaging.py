"""The mean of images that come in different units, and that each cover only a part of a grid."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Affine, Matrix, Transform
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


def mean_of(images: Iterable[Image], fill: float = np.nan) -> Image:
    """The mean of images on one grid, which may be made one by one. It is `fill` where none has a value."""
    sums, counts = np.float64(0), np.int32(0)
    for image in images:
        sums, counts = sums + np.nan_to_num(image.pixels), counts + np.isfinite(image.pixels)
    return replace(image, pixels=np.where(counts > 0, sums / np.maximum(counts, 1), fill).astype(np.float32))


def typical_grid(grids: list[Grid], matrices: Matrix) -> Grid:
    """A grid for the space from which some matrices lead to their images.

    It is the one that all share, if that shows them. Otherwise it has the first one's axes, and their median size.
    """
    centres = [Affine(matrix).inverse().map(grid.center[None]) for matrix, grid in zip(matrices, grids, strict=True)]
    if all(grid.matches(grids[0]) for grid in grids) and grids[0].contains(np.median(centres, axis=0))[0]:
        return grids[0]
    left, _, right = np.linalg.svd(np.linalg.solve(matrices[0][:-1, :-1], grids[0].direction))
    axes = left @ right if np.abs(left @ right - grids[0].direction).max() > 0.2 else grids[0].direction
    corners = (
        np.array([Affine(m).inverse().map(grid.corners()) for m, grid in zip(matrices, grids, strict=True)]) @ axes
    )
    low, high = np.median(corners.min(axis=1), axis=0), np.median(corners.max(axis=1), axis=0)
    spacing = np.median([grid.spacing[np.abs(axes.T @ grid.direction).argmax(axis=1)] for grid in grids], axis=0)
    size = np.where(grids[0].size > 1, np.ceil((high - low) / spacing), 1)
    return Grid.create(size, spacing, axes @ ((low + high) / 2 - (size - 1) / 2 * spacing), axes)
