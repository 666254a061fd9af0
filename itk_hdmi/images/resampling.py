"""Carrying a whole image through a transform, by SimpleITK."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..grid import Grid
from .image import Image

INTERPOLATORS = {"linear": sitk.sitkLinear, "nearest": sitk.sitkNearestNeighbor, "cubic": sitk.sitkBSpline}


def resample(
    image: Image, grid: Grid, grid_to_image: sitk.Transform | None, interpolation: str = "linear", fill: float = 0
) -> Image:
    """`image` on `grid`, with its channels and pixel type. Pixels that fall outside it get `fill`."""
    if interpolation not in INTERPOLATORS:
        raise InputError(f"interpolation must be one of {', '.join(INTERPOLATORS)}, not {interpolation!r}.")
    if image.grid.dimension != grid.dimension:
        raise InputError(f"The image is {image.grid.dimension}D, but the transform is {grid.dimension}D.")
    resampler = sitk.ResampleImageFilter()
    resampler.SetSize(grid.size.tolist())
    resampler.SetOutputSpacing(grid.spacing.tolist())
    resampler.SetOutputOrigin(grid.origin.tolist())
    resampler.SetOutputDirection(grid.direction.ravel().tolist())
    resampler.SetInterpolator(INTERPOLATORS[interpolation])
    resampler.SetDefaultPixelValue(fill)
    if grid_to_image is not None:
        resampler.SetTransform(grid_to_image)

    # ITK truncates towards zero when it stores integers, which would darken the image by half a level.
    needs_rounding = image.pixels.dtype.kind != "f" and interpolation != "nearest"
    if needs_rounding:
        resampler.SetOutputPixelType(sitk.sitkFloat32 if image.pixels.itemsize <= 2 else sitk.sitkFloat64)
    limits = (0, 1) if image.pixels.dtype.kind in "bf" else (np.iinfo(image.pixels.dtype).min, np.iinfo(image.pixels.dtype).max)

    pixels = np.empty((*grid.shape, image.channels), image.pixels.dtype.newbyteorder("="))
    for channel in range(image.channels):
        moved = resampler.Execute(Image(image.pixels[..., channel, None], image.grid).to_sitk())
        for target, values in zip(pixels[..., channel], sitk.GetArrayViewFromImage(moved), strict=True):
            target[...] = np.rint(values).clip(*limits) if needs_rounding else values
    return replace(image, pixels=pixels, grid=grid)
