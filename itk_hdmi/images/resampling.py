"""Carrying a whole image through a transform, by SimpleITK."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from .image import Image

INTERPOLATORS = {"linear": sitk.sitkLinear, "nearest": sitk.sitkNearestNeighbor, "cubic": sitk.sitkBSpline}
_FEW_LABELS = 40


def resample(
    image: Image, grid: Grid, grid_to_image: sitk.Transform | None, interpolation: str = "linear", fill: float = 0
) -> Image:
    """`image` on `grid`, with its channels and pixel type. Pixels that fall outside it get `fill`.

    "auto" is "nearest" for what looks like labels, and "linear" for the rest.
    """
    if interpolation == "auto":
        interpolation = "nearest" if looks_like_labels(image) else "linear"
    if interpolation not in INTERPOLATORS:
        raise InputError(f"interpolation must be auto or one of {', '.join(INTERPOLATORS)}, not {interpolation!r}.")
    if image.grid.dimension != grid.dimension:
        raise InputError(f"The image is {image.grid.dimension}D, but the transform is {grid.dimension}D.")
    dtype = image.pixels.dtype.newbyteorder("=")
    limits = (0, 1) if dtype.kind in "bf" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if dtype.kind != "f" and not limits[0] <= fill <= limits[1]:
        raise InputError(f"Pixels of type {dtype} cannot hold fill={fill}. Pass one from {limits[0]} to {limits[1]}.")
    resampler = _resampler(grid, grid_to_image, fill)

    # ITK truncates towards zero when it stores integers, which would darken the image by half a level.
    needs_rounding = dtype.kind != "f" and interpolation != "nearest"
    if needs_rounding:
        resampler.SetOutputPixelType(sitk.sitkFloat32 if dtype.itemsize <= 2 else sitk.sitkFloat64)

    def carry(values: NDArray, interpolation: str, target: NDArray) -> None:
        resampler.SetInterpolator(INTERPOLATORS[interpolation])
        moved = resampler.Execute(Image(values[..., None], image.grid).to_sitk())
        for row, found in zip(target, sitk.GetArrayViewFromImage(moved), strict=True):
            row[...] = np.rint(found).clip(*limits) if needs_rounding else found

    pixels = np.empty((*grid.shape, image.channels), dtype)
    for values, target in zip(np.moveaxis(image.pixels, -1, 0), np.moveaxis(pixels, -1, 0), strict=True):
        if interpolation == "cubic" and not np.isfinite(values).all():  # its filter would spread one NaN everywhere
            gaps = np.empty_like(target)
            carry(values, "linear", gaps)
            carry(np.where(np.isfinite(values), values, 0), "cubic", target)
            np.copyto(target, gaps, where=~np.isfinite(gaps))
        else:
            carry(values, interpolation, target)
    return replace(image, pixels=pixels, grid=grid)


def _resampler(grid: Grid, grid_to_image: sitk.Transform | None, fill: float) -> sitk.ResampleImageFilter:
    resampler = sitk.ResampleImageFilter()
    resampler.SetSize(grid.size.tolist())
    resampler.SetOutputSpacing(grid.spacing.tolist())
    resampler.SetOutputOrigin(grid.origin.tolist())
    resampler.SetOutputDirection(grid.direction.ravel().tolist())
    resampler.SetDefaultPixelValue(float(fill))
    if grid_to_image is not None:
        resampler.SetTransform(grid_to_image)
    return resampler


def looks_like_labels(image: Image) -> bool:
    """Whole numbers that are few, or that mostly equal their neighbours outside the background."""
    rows = image.pixels[..., :: 1 + image.pixels.size // 2**24, :, :]
    values = rows[rows == rows]
    if values.dtype.kind == "f" and (values != np.rint(values)).any():
        return False
    names, counts = np.unique(values, return_counts=True)
    if len(names) <= _FEW_LABELS:
        return True
    marked = (rows[..., 1:, :] != names[counts.argmax()]).any(axis=-1)
    return bool((rows[..., 1:, :] == rows[..., :-1, :]).all(axis=-1)[marked].mean() > 0.5)
