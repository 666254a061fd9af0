"""Turning whatever users pass as an image or a mask into an `Image`."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from ..images.image import Image, is_itk_object
from ..images.missing import no_data_of
from ..images.placing import laid_over, needs_placing, on_the_same_map
from ..images.raster import Raster
from ..images.resampling import resample
from ..images.units import require_same_unit
from ..images.with_nibabel import is_nibabel_image
from .formats import read_image

ImageSource = Any
"""A path, a SimpleITK, ITK or nibabel image, a NumPy array, an `Image`, or a list of these as channels."""

_USUAL_CHANNELS = 4
_MOST_LEADING_CHANNELS = 64  # a longer first axis is taken for slices, however wide they are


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
    if is_nibabel_image(source):
        return Image.from_nibabel(source)
    if isinstance(source, np.ndarray):
        if _may_have_channels(source.shape):
            raise InputError(
                f"The {name} has shape {source.shape}, and one axis may be channels. Say which: pass "
                "hdmi.Image.from_array(array, channel_axis=-1), or channel_axis=None for a volume."
            )
        return Image.from_array(source)
    if isinstance(source, list | tuple) and source:
        return _stacked([as_image(part, name) for part in source], name)
    raise InputError(
        f"The {name} is a {type(source).__name__}. Pass a path, a SimpleITK, ITK or nibabel image, an array indexed "
        "(z, y, x), or a list of these."
    )


def _may_have_channels(shape: tuple[int, ...]) -> bool:
    """Whether the first or last of three axes is very short, or at most a third as long as both others."""
    if len(shape) != 3:
        return len(shape) > 3
    first, middle, last = shape
    return (
        min(first, last) <= _USUAL_CHANNELS
        or 3 * last <= min(first, middle)
        or (3 * first <= min(middle, last) and first <= _MOST_LEADING_CHANNELS)
    )


def _stacked(parts: list[Image], name: str) -> Image:
    if len(parts) == 1:
        return parts[0]
    if not all(part.grid.matches(parts[0].grid) for part in parts):
        raise InputError(f"The channels of the {name} are on different grids. Resample them to one grid first.")
    channels = [
        np.where(p.pixels[..., -1:] > 0, p.pixels[..., :-1], np.nan) if p.has_alpha else p.pixels for p in parts
    ]
    pixels, no_data = np.concatenate(channels, axis=-1), next((p.no_data for p in parts if p.no_data is not None), None)
    return replace(parts[0], pixels=pixels, has_alpha=False, channel_axis=-1, meaning=None, no_data=no_data)


def as_mask(source: ImageSource | None, grid: Grid, name: str) -> NDArray[np.bool_] | None:
    """Which pixels of `grid` lie where the mask is not zero."""
    if source is None:
        return None
    mask = on_grid(source, grid, name)
    marked = (mask.pixels != 0) & (mask.pixels == mask.pixels)
    if (mark := no_data_of(mask)) is not None:
        marked &= mask.pixels != mark
    inside = marked[..., :-1].any(axis=-1) & marked[..., -1] if mask.has_alpha else marked.any(axis=-1)
    if not mask.grid.matches(grid):
        inside = resample(Image(inside[..., None], mask.grid), grid, None, "nearest", 0).pixels[..., 0]
    if not inside.any():
        raise InputError(f"The {name} is empty: no pixel of its image is marked. Mark the region with non-zero values.")
    return inside


def as_labels(source: ImageSource, grid: Grid) -> Raster:
    """A label image, read at the nearest pixel."""
    image = on_grid(source, grid, "label image")
    if image.channels != 1:
        raise InputError(f"The label image has {image.channels} channels. Pass one number for each pixel.")
    return Raster(np.ascontiguousarray(image.pixels, np.float64 if image.pixels.itemsize > 2 else "f4"), image.grid, 0)


def as_label_image(source: ImageSource, grid: Grid, name: str) -> Image:
    """As `on_grid`, and with whole numbers. Those that came as floats get the narrowest type that holds them."""
    image = on_grid(source, grid, name)
    pixels = image.pixels
    if image.channels != 1 or (pixels.dtype.kind == "f" and not (np.abs(pixels - np.rint(pixels)) < 1e-3).all()):
        raise InputError(f"The {name} are not one whole number for each pixel. Pass a label image.")
    if pixels.dtype.kind in "iu":
        return image
    narrowest = np.result_type(*(np.min_scalar_type(round(float(own))) for own in (pixels.min(), pixels.max())))
    return replace(image, pixels=np.rint(pixels).astype(narrowest))


def on_grid(source: ImageSource, grid: Grid, name: str) -> Image:
    """An image that belongs to another. If no geometry relates the two, it is laid over that one's `grid`."""
    if isinstance(source, list | tuple) and source:
        return _stacked([on_grid(part, grid, name) for part in source], name)
    if isinstance(source, np.ndarray):
        _require_shape(source, grid, name)
        return Image(source[..., None], grid, "array")
    image = as_image(source, name)
    if on_a_map := on_the_same_map(image, grid, name):
        return on_a_map
    if needs_placing(image, grid) and image.grid.rank == grid.rank:
        return laid_over(image, grid, name)
    if image.grid.dimension != grid.dimension:
        raise InputError(
            f"The {name} is {image.grid.dimension}D, but its image is {grid.dimension}D. Pass one that fits."
        )
    require_same_unit(image.grid, grid, f"The {name} and its image")
    return image


def _require_shape(array: NDArray, grid: Grid, name: str) -> None:
    """nibabel's arrays run (x, y, z). Where the shape is the same both ways, their memory order gives them away."""
    is_nibabels = grid.nifti is not None and np.isfortran(array) and not np.array_equal(array, array.T)
    if array.shape[::-1] == grid.shape and (is_nibabels or array.shape != grid.shape):
        raise InputError(
            f"The {name}, of shape {array.shape}, seems to be indexed (x, y, z) as in nibabel, but arrays here run "
            "(z, y, x). Pass its transpose or the nibabel image itself. If it is in order, pass array.copy()."
        )
    if array.shape != grid.shape:
        raise InputError(f"The {name} has shape {array.shape}, not its image's {grid.shape}. Pass one that fits.")
