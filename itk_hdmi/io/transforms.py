"""Turning whatever users pass as a transform into a warp or a SimpleITK transform."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.warps import Warp, flattened
from ..geometry.with_sitk import sitk_of_warp, warp_of_sitk
from ..images.image import is_itk_object
from .transform_files import read_transform


def as_sitk_transform(source: Any, dimension: int) -> sitk.Transform:
    """From a SimpleITK or ITK transform, or a file."""
    if isinstance(source, str | os.PathLike):
        source = read_transform(Path(source))
    warp = as_warp(source, dimension)
    return source if isinstance(source, sitk.Transform) else sitk_of_warp(flattened(warp), dimension)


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
    from ..geometry.with_itk import warp_of_itk

    return warp_of_itk(transform)
