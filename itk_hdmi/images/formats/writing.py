"""Writing images in formats that lose nothing."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ..image import Image

_PICTURES = {".png": ".png", ".jpg": ".png", ".jpeg": ".png", ".tif": ".tif", ".tiff": ".tif"}
_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha", ".png", ".tif", ".tiff")


def suffix_for(image: Image, like: str) -> str:
    """That of the file named `like`, or the nearest that holds the image. DICOM and the rest become NIfTI."""
    name = like.lower()
    known = _PICTURES | {".nhdr": ".nrrd", ".mhd": ".mha"} | {suffix: suffix for suffix in _SUFFIXES[:4]}
    suffix = next((kept for given, kept in known.items() if name.endswith(given)), ".nii.gz")
    return suffix if _loss(image, suffix) is None else ".mha"


def require_writable(path: Path) -> str:
    """The path's suffix, if it is one that we write."""
    for suffix in _SUFFIXES:
        if path.name.endswith(suffix):
            return suffix
    raise InputError(f"Cannot write {path.name} in that format. End the name with one of {', '.join(_SUFFIXES)}.")


def write_image(image: Image, path: Path) -> None:
    suffix = require_writable(path)
    if loss := _loss(image, suffix):
        raise InputError(f"A {suffix} file cannot hold this image's {loss}. Write .mha or .nrrd.")
    if suffix in (".tif", ".tiff"):
        _write_tiff(image, path)
    else:
        sitk.WriteImage(image.to_sitk(), str(path), suffix != ".nii", compressionLevel=1)


def _loss(image: Image, suffix: str) -> str | None:
    grid = image.grid
    if suffix == ".png":
        colours = image.channels - image.has_alpha
        if grid.dimension == 3 or image.pixels.dtype.str[1:] not in ("b1", "u1", "u2") or colours not in (1, 3):
            return "axes, channels or pixel type"
    if suffix in (".tif", ".tiff") and image.pixels.dtype.str[1:] in ("i8", "u8", "f2"):
        return "pixel type"
    if suffix in _PICTURES and (grid.origin.any() or not np.allclose(grid.direction, np.eye(grid.dimension))):
        return "origin and direction"
    if suffix.startswith(".nii") and not np.allclose(
        grid.direction.T @ grid.direction, np.eye(grid.dimension), atol=1e-4
    ):
        return "slanted axes"
    return None


def _write_tiff(image: Image, path: Path) -> None:
    """As OME-TIFF, which names its axes and keeps the spacing of each."""
    import tifffile

    axes = "ZYX"[-image.grid.dimension :]
    sizes = {f"PhysicalSize{axis}": step for axis, step in zip("XYZ", image.grid.spacing.tolist(), strict=False)}
    metadata = {} if (image.grid.spacing == 1).all() else sizes | {f"{key}Unit": "mm" for key in sizes}
    tifffile.imwrite(
        path,
        image.pixels if image.channels > 1 else image.pixels[..., 0],
        photometric="rgb" if image.channels - image.has_alpha == 3 else "minisblack",
        planarconfig="contig" if image.channels > 1 else None,
        extrasamples=["unassalpha"] if image.has_alpha else None,
        ome=True,
        metadata=metadata | {"axes": axes + "S" * (image.channels > 1)},
    )
