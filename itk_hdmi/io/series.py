"""A series of frames on one grid, which keeps its timing on the way from one file to another."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..errors import InputError, require_memory
from ..grid import Grid
from ..images.image import Image
from ..images.with_nibabel import is_nibabel_image, nifti_image, unpack
from ..paths import name_for_itk
from .formats import read_stored, require_writable, suffix_for, write_image
from .formats.stored import Stored
from .images import ImageSource, as_image

_UNIT_OF_SPACE = 7  # the low bits of NIfTI's xyzt_units. The others are the unit of time
_SECONDS = {16: 1e-3, 24: 1e-6}  # by the code of that unit


class Timing(NamedTuple):
    interval: float = 1.0
    nifti: dict[str, Any] | None = None
    """The fields of the header that it was read from, which have the interval in the file's own unit."""

    @classmethod
    def of(cls, series: Grid, dimension: int) -> "Timing":
        """From the grid of a whole series, whose frames have that dimension."""
        if series.nifti is None or dimension == 2:
            return cls(float(series.spacing[dimension]), series.nifti)
        unit = _SECONDS.get(series.nifti["xyzt_units"] & ~_UNIT_OF_SPACE, 1)
        return cls(abs(series.nifti["pixdim"][4]) * unit or 1.0, series.nifti)


@dataclass(frozen=True, eq=False)
class Series:
    pixels: NDArray
    """(frame, ..., channel)."""
    like: Image
    """It has all else that the frames share."""
    timing: Timing

    @classmethod
    def of(cls, frames: Iterable[Image], count: int, timing: Timing) -> "Series":
        """The frames may be made one by one, so that they are never in memory twice."""
        first = next(others := iter(frames))
        require_memory((count, *first.pixels.shape), first.pixels.dtype)
        pixels = np.empty((count, *first.pixels.shape), first.pixels.dtype)
        for own, frame in zip(pixels, chain([first], others), strict=True):
            own[...] = frame.pixels
        return cls(pixels, first, timing)

    @property
    def frames(self) -> list[Image]:
        return [replace(self.like, pixels=own) for own in self.pixels]

    def as_given(self) -> Any:
        """As an array or a nibabel image if its frames were such, and otherwise as SimpleITK's image."""
        if self.like.kind == "array":
            axis = self.like.channel_axis
            return self.pixels[..., 0] if axis is None else np.moveaxis(self.pixels, -1, axis + (axis >= 0))
        return self.to_nibabel() if self.like.kind == "nibabel" else self.to_sitk()

    def to_sitk(self) -> sitk.Image:
        grid, is_vector = self.like.grid, self.like.channels > 1
        direction = np.eye(grid.dimension + 1)
        direction[:-1, :-1] = grid.direction
        whole = Grid.create(
            [*grid.size, len(self.pixels)], [*grid.spacing, self.timing.interval], [*grid.origin, 0], direction
        )
        return whole.stamp(sitk.GetImageFromArray(self._storable if is_vector else self._storable[..., 0], is_vector))

    def to_nibabel(self) -> Any:
        image, (interval, nifti) = nifti_image(self._storable, self.like.grid), self.timing
        header, axis = image.header, self.like.grid.dimension + 1
        header["pixdim"][axis] = interval if nifti is None else nifti["pixdim"][axis]
        if nifti is not None:
            header["xyzt_units"] = header["xyzt_units"] & _UNIT_OF_SPACE | nifti["xyzt_units"] & ~_UNIT_OF_SPACE
        return image

    def suffix_for(self, like: str) -> str:
        """That of the file named `like`, or the nearest that holds it."""
        suffix = suffix_for(self.like, like)
        is_tiff = suffix == ".tif" and self.like.grid.dimension == 2
        return suffix if suffix == ".nrrd" or is_tiff or self._fits_nifti(suffix) else ".mha"

    def write(self, path: Path) -> None:
        suffix, grid = require_writable(path), self.like.grid
        if self._fits_nifti(suffix) and (grid.dimension == 3 or grid.nifti is not None):
            self.to_nibabel().to_filename(path)
        elif grid.dimension == 2:
            write_image(replace(Image.from_sitk(self.to_sitk()), has_alpha=self.like.has_alpha), path)
        elif suffix in (".mha", ".nrrd"):
            with name_for_itk(path) as name:
                sitk.WriteImage(self.to_sitk(), name, useCompression=True, compressionLevel=1)
        else:
            raise InputError(f"A {suffix} file cannot hold this series. Write .mha or .nrrd.")

    def _fits_nifti(self, suffix: str) -> bool:
        return suffix.startswith(".nii") and self.like.channels == 1

    @property
    def _storable(self) -> NDArray:
        return self.pixels.astype(self.like.storable().dtype, copy=False)


def as_series(source: ImageSource, dimension: int) -> Series | ImageSource:
    """A series if it has one axis more than `dimension`. Anything else is given back, read if it is a file."""
    if (isinstance(source, sitk.Image) and source.GetDimension() == dimension) or not (stored := _as_stored(source)):
        return source
    is_nibabel = is_nibabel_image(source)
    if stored.grid.dimension != dimension + 1 or stored.grid.size[-1] == 1:
        is_plain = stored.grid.dimension == dimension and not stored.series and not is_nibabel
        return stored.image() if is_plain else as_image(source, "image")
    like = replace(stored.frames()[0], kind="nibabel" if is_nibabel else "sitk")
    return Series(stored.pixels, like, Timing.of(stored.grid, dimension))


def as_frames(source: Any) -> list[Image]:
    """A list of images, or the frames of one series: along its last axis, which is an array's first."""
    return as_timed_frames(source)[0]


def as_timed_frames(source: Any) -> tuple[list[Image], Timing]:
    if isinstance(source, list | tuple):
        return [as_image(member, f"image {number}") for number, member in enumerate(source)], Timing()
    if isinstance(source, np.ndarray):
        return [as_image(frame, "frame") for frame in source], Timing()
    own: dict[str, Any] = {"kind": "nibabel"} if is_nibabel_image(source) else {}
    if (stored := _as_stored(source)) is None:
        series = as_image(source, "series")
        stored = Stored(series.pixels, series.grid, series.has_alpha)
        own = {"kind": series.kind, "channel_axis": None if series.channel_axis is None else -1}
    frames = [replace(frame, **own) for frame in stored.frames()]
    return frames, Timing.of(stored.grid, frames[0].grid.dimension)


def frame_names(count: int) -> list[str]:
    return [f"frame{number:03}" for number in range(count)]


def _as_stored(source: Any) -> Stored | None:
    """Read any source that may have four axes. It gives None for the others."""
    if isinstance(source, str | os.PathLike):
        return read_stored(source)
    if isinstance(source, sitk.Image):
        return Stored.from_sitk(source)
    return Stored(*unpack(source)) if is_nibabel_image(source) else None
