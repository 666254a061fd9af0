"""Writing images in formats that lose nothing."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...grid import Grid
from ...images.image import Image
from ...paths import name_for_itk, not_whole
from . import nrrd, tiff
from .reading import read_stored
from .stored import Stored

_PICTURES = {".png": ".png", ".jpg": ".png", ".jpeg": ".png", ".tif": ".tif", ".tiff": ".tif"}
_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha", ".png", ".tif", ".tiff")
_LONGEST_NIFTI_AXIS = 32_767
_SLIGHT_SLANT = 0.25  # voxels


def suffix_for(image: Image, like: str) -> str:
    """That of the file named `like`, or the nearest that holds the image. DICOM and the rest become NIfTI."""
    name = like.lower()
    known = _PICTURES | {".nhdr": ".nrrd", ".mhd": ".mha"} | {suffix: suffix for suffix in _SUFFIXES[:4]}
    suffix = next((kept for given, kept in known.items() if name.endswith(given)), ".nii.gz")
    return next((own for own in (suffix, ".mha", ".nrrd", ".nii.gz") if _loss(image, own) is None), suffix)


def require_writable(path: Path) -> str:
    """The path's suffix, if it is one that we write."""
    for suffix in _SUFFIXES:
        if path.name.endswith(suffix):
            return suffix
    raise InputError(f"Cannot write {path.name} in that format. End the name with one of {', '.join(_SUFFIXES)}.")


def write_image(image: Image, path: Path) -> None:
    """Raises `OSError` if the file did not get written whole."""
    if require_room(image, path).startswith(".nii"):
        image.to_nibabel().to_filename(path)
    else:
        write_stored(Stored.of(image), path)


def require_room(image: Image, path: Path) -> str:
    """The path's suffix, if its format holds all of the image."""
    suffix = require_writable(path)
    if loss := _loss(image, suffix):
        raise InputError(f"A {suffix} file cannot hold this image's {loss}. Write {suffix_for(image, path.name)}.")
    return suffix


def write_stored(stored: Stored, path: Path) -> None:
    """In any format but NIfTI. ITK's writers do not all notice when they run out of room, so theirs are read back."""
    if path.suffix in (".tif", ".tiff"):
        tiff.write(stored, path)
        return
    stored = nrrd.with_whole_tensors(stored) if stored.meaning == "tensors" else stored
    try:
        with name_for_itk(path) as name:
            sitk.WriteImage(stored.to_sitk(), name, useCompression=True, compressionLevel=1)
        is_whole = np.array_equal(read_stored(path).pixels, stored.pixels, equal_nan=stored.pixels.dtype.kind == "f")
    except (RuntimeError, InputError) as error:
        raise not_whole(path) from error
    if not is_whole:
        raise not_whole(path)
    if path.suffix == ".nrrd":
        nrrd.name_axes(path, stored)


def _loss(image: Image, suffix: str) -> str | None:
    grid = image.grid
    if image.meaning == "tensors" and not (suffix.startswith(".nii") or (suffix == ".nrrd" and grid.dimension == 3)):
        return "tensors"
    if grid.geotiff and suffix in (".tif", ".tiff") and image.pixels.dtype.str[1:] != "f2":
        return None
    if suffix == ".png":
        colours = image.channels - image.has_alpha
        if grid.dimension == 3 or image.pixels.dtype.str[1:] not in ("b1", "u1", "u2") or colours not in (1, 3):
            return "axes, channels or pixel type"
    if suffix in (".tif", ".tiff") and image.pixels.dtype.str[1:] in ("i8", "u8", "f2"):
        return "pixel type"
    if suffix in _PICTURES and (grid.origin.any() or not np.allclose(grid.direction, np.eye(grid.dimension))):
        return "origin and direction"
    if suffix.startswith(".nii"):
        if max(*grid.size, image.channels) > _LONGEST_NIFTI_AXIS:
            return "size"
        if grid.dimension == 3 and grid.size[2] == 1 and image.channels > 1:
            return "position, since a single slice with channels is read as 2D"
        if grid.geotiff and not grid.is_in_pixels:
            return "place on a map, for which single precision is too coarse"
        if grid.nifti is None and _slant(grid) > _SLIGHT_SLANT:
            return "slanted axes"
    return None


def _slant(grid: Grid) -> float:
    """How many voxels the image's far corner lies from where a reader that squares its axes puts it."""
    left, _, right = np.linalg.svd(grid.direction)
    return float((np.abs(grid.direction - left @ right) @ grid.extent).max() / grid.spacing.min())
