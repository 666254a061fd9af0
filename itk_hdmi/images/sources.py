"""Turning whatever users pass as an image or a mask into an `Image`."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from .formats import read_image, read_stored
from .formats.stored import Stored
from .image import Image, is_itk_object
from .raster import Raster
from .resampling import resample

ImageSource = Any
"""A path, a SimpleITK or ITK image, a NumPy array, an `Image`, or a list of these as channels."""


def as_image(source: ImageSource, name: str) -> Image:
    """`name` says in messages which input this is."""
    if isinstance(source, Image):
        return source
    if isinstance(source, str | os.PathLike):
        return read_image(source)
    if isinstance(source, sitk.Image):
        return Image.from_sitk(source)
    if is_itk_object(source) and hasattr(source, "GetBufferedRegion"):
        source.Update()
        return Image.from_itk(source)
    if isinstance(source, np.ndarray):
        if source.ndim > 3 or (source.ndim == 3 and min(source.shape[0], source.shape[-1]) <= 4):
            raise InputError(
                f"The {name} has shape {source.shape}, and one axis may be channels. Say which: pass "
                "hdmi.Image.from_array(array, channel_axis=-1), or channel_axis=None for a volume."
            )
        return Image.from_array(source)
    if isinstance(source, list | tuple) and source:
        return _stacked([as_image(part, name) for part in source], name)
    raise InputError(
        f"The {name} is a {type(source).__name__}. Pass a path, a SimpleITK or ITK image, an array, or a list of these."
    )


def as_frames(source: Any) -> list[Image]:
    """A list of images, or the frames of one series: along its last axis, which is an array's first."""
    if isinstance(source, list | tuple):
        return [as_image(member, f"image {number}") for number, member in enumerate(source)]
    if isinstance(source, np.ndarray):
        return [as_image(frame, "frame") for frame in source]
    if isinstance(source, str | os.PathLike):
        return read_stored(source).frames()
    if isinstance(source, sitk.Image):
        return Stored.from_sitk(source).frames()
    series = as_image(source, "series")
    frames = Stored(series.pixels, series.grid, series.has_alpha).frames()
    return [
        replace(frame, kind=series.kind, channel_axis=None if series.channel_axis is None else -1) for frame in frames
    ]


def _stacked(parts: list[Image], name: str) -> Image:
    if len(parts) == 1:
        return parts[0]
    if not all(part.grid.matches(parts[0].grid) for part in parts):
        raise InputError(f"The channels of the {name} are on different grids. Resample them to one grid first.")
    channels = [
        np.where(p.pixels[..., -1:] > 0, p.pixels[..., :-1], np.nan) if p.has_alpha else p.pixels for p in parts
    ]
    return replace(parts[0], pixels=np.concatenate(channels, axis=-1), has_alpha=False, channel_axis=-1)


def as_mask(source: ImageSource | None, grid: Grid, name: str) -> NDArray[np.bool_] | None:
    """Which pixels of `grid` lie where the mask is not zero. A bare array is taken to be on that grid."""
    if source is None:
        return None
    mask = on_grid(source, grid, name)
    marked = (mask.pixels != 0) & (mask.pixels == mask.pixels)
    inside = marked[..., :-1].any(axis=-1) & marked[..., -1] if mask.has_alpha else marked.any(axis=-1)
    if not mask.grid.matches(grid):
        inside = resample(Image(inside[..., None], mask.grid), grid, None, "nearest").pixels[..., 0]
    if not inside.any():
        raise InputError(f"The {name} is empty: no pixel of its image is marked. Mark the region with non-zero values.")
    return inside


def as_labels(source: ImageSource, grid: Grid) -> Raster:
    """A label image, read at the nearest pixel. A bare array is taken to be on `grid`."""
    image = on_grid(source, grid, "label image")
    if image.channels != 1:
        raise InputError(f"The label image has {image.channels} channels. Pass one number for each pixel.")
    return Raster(np.ascontiguousarray(image.pixels, np.float64 if image.pixels.itemsize > 2 else "f4"), image.grid, 0)


def on_grid(source: ImageSource, grid: Grid, name: str) -> Image:
    """An image that belongs to another, whose `grid` a bare array takes."""
    if isinstance(source, np.ndarray):
        if source.shape != grid.shape:
            raise InputError(f"The {name} has shape {source.shape}, not its image's {grid.shape}. Pass one that fits.")
        return Image(source[..., None], grid, "array")
    image = as_image(source, name)
    if image.grid.dimension != grid.dimension:
        raise InputError(
            f"The {name} is {image.grid.dimension}D, but its image is {grid.dimension}D. Pass one that fits."
        )
    return image
