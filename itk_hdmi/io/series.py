"""A series of frames on one grid, which keeps its timing on the way from one file to another."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..images.image import Image
from ..images.with_nibabel import is_nibabel_image, nifti_image, unpack
from ..paths import name_for_itk
from .formats import read_stored, require_writable, write_image
from .formats.stored import Stored
from .images import ImageSource, as_image

_UNIT_OF_SPACE = 7  # the low bits of NIfTI's xyzt_units. The others are the unit of time


@dataclass(frozen=True, eq=False)
class Series:
    frames: list[Image]
    interval: float = 1.0
    nifti: dict[str, Any] | None = None
    """The fields of the header that it was read from, which have the interval in the file's own unit."""

    def as_given(self) -> Any:
        """As a nibabel image if it was one, and otherwise as SimpleITK's."""
        return self.to_nibabel() if self.frames[0].kind == "nibabel" else self.to_sitk()

    def to_sitk(self) -> sitk.Image:
        return sitk.JoinSeries([frame.to_sitk() for frame in self.frames], 0, self.interval)

    def to_nibabel(self) -> Any:
        image = nifti_image(np.stack([frame.storable() for frame in self.frames]), self.frames[0].grid)
        header, axis = image.header, self.frames[0].grid.dimension + 1
        header["pixdim"][axis] = self.interval if self.nifti is None else self.nifti["pixdim"][axis]
        if self.nifti is not None:
            header["xyzt_units"] = header["xyzt_units"] & _UNIT_OF_SPACE | self.nifti["xyzt_units"] & ~_UNIT_OF_SPACE
        return image

    def write(self, path: Path) -> None:
        suffix = require_writable(path)
        if self.frames[0].grid.dimension == 2:
            write_image(replace(Image.from_sitk(self.to_sitk()), has_alpha=self.frames[0].has_alpha), path)
        elif suffix.startswith(".nii") and self.frames[0].channels == 1:
            self.to_nibabel().to_filename(path)
        elif suffix in (".mha", ".nrrd"):
            with name_for_itk(path) as name:
                sitk.WriteImage(self.to_sitk(), name, useCompression=True, compressionLevel=1)
        else:
            raise InputError(f"A {suffix} file cannot hold this series. Write .mha or .nrrd.")


def as_series(source: ImageSource, dimension: int) -> Series | ImageSource:
    """A series if it has one axis more than `dimension`. Anything else is given back, read if it is a file."""
    kind: Any = "nibabel" if is_nibabel_image(source) else "sitk"
    if isinstance(source, str | os.PathLike):
        stored = read_stored(source)
    elif isinstance(source, sitk.Image) and source.GetDimension() > dimension:
        stored = Stored.from_sitk(source)
    elif kind == "nibabel":
        stored = Stored(*unpack(source))
    else:
        return source
    if stored.grid.dimension != dimension + 1 or stored.grid.size[-1] == 1:
        is_plain = stored.grid.dimension == dimension and not stored.series and kind == "sitk"
        return stored.image() if is_plain else as_image(source, "image")
    frames = [replace(frame, kind=kind) for frame in stored.frames()]
    return Series(frames, float(stored.grid.spacing[-1]), stored.grid.nifti)
