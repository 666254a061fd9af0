"""Choosing a file's reader, and naming the file in whatever goes wrong."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import InputError
from ...images.image import Image
from ...paths import split_series
from . import dicom, nifti, pictures, tiff, with_sitk
from .stored import Stored

_SIGNATURES = {
    b"\x89PNG": pictures.read_png,
    b"\xff\xd8\xff": pictures.read_jpeg,
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], tiff.read),
}


def read_image(path: str | os.PathLike, series: str | None = None) -> Image:
    """Read a 2D or 3D image, with all its channels and its geometry.

    Parameters
    ----------
    path
        A file, or a folder of DICOM slices.
    series
        The number, modality, description or UID of one DICOM series, for a folder that holds several. Wherever an image
        is taken, the path "FOLDER:SERIES" does the same.

    Returns
    -------
    Image
        `to_sitk` converts it.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.read_image("fixed.mha")
    <Image: 64 x 64 x 64 pixels, spacing 2 x 2 x 2, 1 channel of uint8>
    """
    stored = read_stored(path, series)
    with _naming(path):
        return stored.image()


def read_stored(path: str | os.PathLike, series: str | None = None) -> Stored:
    path, named = split_series(Path(path))
    with _naming(path):
        if path.is_dir():
            return dicom.read_folder(path, named if series is None else str(series))
        if not path.exists():
            raise InputError("It does not exist. Check the path.")
        if series is not None:
            raise InputError("series picks from a DICOM folder. Pass the folder, or leave it out.")
        with path.open("rb") as file:
            head = file.read(132)
        for signature, read in _SIGNATURES.items():
            if head.startswith(signature) and not head.endswith(b"DICM"):
                return read(path)
        if path.name.lower().endswith(nifti.SUFFIXES):
            return nifti.read(path)
        return dicom.read(path) if dicom.is_dicom(head) else with_sitk.read(path)


@contextmanager
def _naming(path: str | os.PathLike) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from error.__cause__
    except Exception as error:  # every library has errors of its own for a damaged file
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1].rstrip(". ")
        raise InputError(
            f"Cannot read {path}, which may be truncated, damaged or no image ({cause}). Pass a whole NIfTI, NRRD, "
            "MetaImage, MGZ, PNG, JPEG or TIFF file, or a DICOM folder."
        ) from error
