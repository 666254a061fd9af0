"""Reading image files."""

import os

import SimpleITK as sitk

from ..errors import InputError
from .image import Image


def read_image(path: str | os.PathLike) -> Image:
    try:
        return Image.from_sitk(sitk.ReadImage(path))
    except RuntimeError as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[-1]}. Pass a whole image file.") from error
