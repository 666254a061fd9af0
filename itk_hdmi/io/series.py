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
from ..images.with_nibabel import is_nibabel_image, nifti_image
from .formats import read_stored, require_room, suffix_for, write_image, write_stored
from .formats.stored import Stored
from .images import ImageSource, as_image

_UNIT_OF_SPACE = 7  # the low bits of NIfTI's xyzt_units. The others are the unit of time


class Timing(NamedTuple):
    """What is known of a series' last axis."""

    step: float = 1.0
    nifti: dict[str, Any] | None = None
    """The fields of the header that it was read from, which have the step in the file's own unit."""
    is_in_seconds: bool = False
    is_space: bool = False
    """Whether the file has the frames as the slices of a volume, as it may for serial sections."""
    slices: dict[str, Any] | None = None
    """That header's slice timing."""
    grid: Grid | None = None
    """That of the frames as they were taken. On any other, the slices have no times of their own."""

    @classmethod
    def of(cls, series: Stored, frame: Grid) -> "Timing":
        nifti, is_space = series.grid.nifti, series.grid.dimension == 3 and not series.series
        step = abs(nifti["pixdim"][4]) or 1 if nifti and not is_space else series.grid.spacing[-1]
        return cls(float(series.seconds or step), nifti, bool(series.seconds), is_space, series.slice_timing, frame)


@dataclass(frozen=True, eq=False)
class Series:
    """Frames on one grid. Its `frames` are images, and `as_given()` converts it to the type that it was given as.

    Attributes
    ----------
    pixels
        An array (frame, ..., channel).
    like
        An `Image` with all else that the frames share.
    timing
        What its file says of the last axis. That has the `step` between frames.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> len(hdmi.correct_motion("series.nii.gz", effort=0.1).series.frames)
    4
    """

    pixels: NDArray
    like: Image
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
        return self._stored().to_sitk()

    def to_nibabel(self) -> Any:
        """Time goes on the fourth axis, for 2D frames too."""
        grid, timing, pixels = self.like.grid, self.timing, self._stored().pixels
        axis = 3 if timing.is_space else 4
        image = nifti_image(pixels[:, None] if axis > grid.dimension + 1 else pixels, grid)
        header = image.header
        header["pixdim"][axis] = timing.step if timing.nifti is None else timing.nifti["pixdim"][axis]
        if timing.nifti is not None:
            header["xyzt_units"] = header["xyzt_units"] & _UNIT_OF_SPACE | timing.nifti["xyzt_units"] & ~_UNIT_OF_SPACE
        elif timing.is_in_seconds:
            header.set_xyzt_units(header.get_xyzt_units()[0], "sec")
        has_same_slices = timing.grid is not None and timing.grid.matches(grid)
        for name, value in (timing.slices or {}).items():
            if has_same_slices or name == "toffset":
                header[name] = value
        return image

    def suffix_for(self, like: str) -> str:
        """That of the file named `like`, or the nearest that holds it."""
        suffix = suffix_for(self.like, like)
        return suffix if self._fits(suffix) else ".mha"

    def write(self, path: Path) -> None:
        if not self._fits(suffix := require_room(self.like, path)):
            raise InputError(f"A {suffix} file cannot hold this series. Write .mha or .nrrd.")
        if not suffix.startswith(".nii"):
            write_stored(self._stored(), path)
        elif self.timing.is_space and self.like.grid.nifti is None:
            write_image(self._stored().image(), path)
        else:
            self.to_nibabel().to_filename(path)

    def _fits(self, suffix: str) -> bool:
        is_volume = self.timing.is_space and self.like.grid.nifti is None
        return self.like.channels == 1 or is_volume if suffix.startswith(".nii") else suffix != ".png"

    def _stored(self) -> Stored:
        like, timing = Stored.of(self.like), self.timing
        return replace(
            like,
            pixels=self.pixels.astype(like.pixels.dtype, copy=False),
            grid=like.grid.with_last_axis(len(self.pixels), timing.step),
            series=None if timing.is_space else "time series",
            seconds=timing.step if timing.is_in_seconds else None,
        )


def as_series(source: ImageSource, dimension: int) -> Series | ImageSource:
    """A series if it has one axis more than `dimension`. Anything else is given back, read if it is a file."""
    if (isinstance(source, sitk.Image) and source.GetDimension() == dimension) or not (stored := _as_stored(source)):
        return source
    is_nibabel, size = is_nibabel_image(source), stored.grid.size
    is_of_slices = dimension == 2 and len(size) == 4 and size[2] == 1  # as NIfTI holds 2D frames
    if (len(size) != dimension + 1 and not is_of_slices) or size[-1] == 1:
        is_plain = len(size) == dimension and not stored.series and not is_nibabel
        return stored.image() if is_plain else as_image(source, "image")
    like = replace(stored.frames()[0], kind="nibabel" if is_nibabel else "sitk")
    if is_of_slices:
        like = replace(like, pixels=like.pixels[0], grid=like.grid.without_last_axis())
    return Series(stored.pixels.reshape(-1, *like.pixels.shape), like, Timing.of(stored, like.grid))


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
    if stored.has_listed_channels:
        stored = stored.with_channels_as_frames("list of images")
    frames = [replace(frame, **own) for frame in stored.frames()]
    return frames, Timing.of(stored, frames[0].grid)


def frame_names(count: int) -> list[str]:
    return [f"frame{number:03}" for number in range(count)]


def _as_stored(source: Any) -> Stored | None:
    """Read any source that may have four axes. It gives None for the others."""
    if isinstance(source, str | os.PathLike):
        return read_stored(source)
    if isinstance(source, sitk.Image):
        return Stored.from_sitk(source)
    return Stored.from_nibabel(source) if is_nibabel_image(source) else None
