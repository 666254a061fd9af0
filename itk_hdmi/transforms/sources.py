"""Turning whatever users pass as a transform into a warp or a SimpleITK transform."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..images.image import is_itk_object
from .warps import Warp, flattened
from .with_sitk import sitk_of_warp, warp_of_sitk


def as_sitk_transform(source: Any, dimension: int) -> sitk.Transform:
    """From a SimpleITK or ITK transform, or a file."""
    if isinstance(source, str | os.PathLike):
        source = read_transform(Path(source))
    warp = as_warp(source, dimension)
    return source if isinstance(source, sitk.Transform) else sitk_of_warp(flattened(warp), dimension)


def read_transform(path: Path) -> sitk.Transform:
    if not path.is_file():
        raise InputError(f"The transform {path} does not exist. Check the path.")
    text = path.read_bytes() if path.suffix in (".tfm", ".txt") else b""
    if b"Transform:" in text and b"FixedParameters:" not in text.rpartition(b"Transform:")[2]:
        raise InputError(f"The transform {path} is truncated. Pass a whole one.")  # ITK would read it as the identity
    try:
        return sitk.ReadTransform(str(path))
    except RuntimeError as error:
        raise InputError(f"Cannot read {path} as a transform. Pass a whole .tfm, .mat or .h5 file of ITK's.") from error


def as_warp(transform: Any, dimension: int) -> Warp:
    """A snapshot of a SimpleITK or ITK transform."""
    is_sitk = isinstance(transform, sitk.Transform)
    if not is_sitk and not (is_itk_object(transform) and hasattr(transform, "TransformPoint")):
        raise InputError(f"The transform is a {type(transform).__name__}. Pass a SimpleITK or ITK transform.")
    own_dimension = transform.GetDimension() if is_sitk else transform.GetInputSpaceDimension()
    if own_dimension != dimension:
        raise InputError(f"The transform is {own_dimension}D, but the images are {dimension}D. Pass one that fits.")
    if is_sitk:
        if not np.isfinite(transform.TransformPoint([0.0] * dimension)).all():
            raise InputError("The transform has NaN or infinite parameters. Pass a finite one.")
        return warp_of_sitk(transform)
    from .with_itk import warp_of_itk

    return warp_of_itk(transform)
