"""Turning whatever users pass as a transform into a `Transform`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.from_sitk import from_sitk
from ..geometry.transforms import Transform, flattened
from ..images.image import is_itk_object
from .transform_files import read_transform


def as_transform(source: Any, dimension: int) -> Transform:
    """A snapshot of a SimpleITK or ITK transform, or what a file holds. A `Transform` stays as it is."""
    if isinstance(source, Transform):
        return source
    if isinstance(source, str | os.PathLike):
        source = read_transform(Path(source))
    is_sitk = isinstance(source, sitk.Transform)
    if not is_sitk and not (is_itk_object(source) and hasattr(source, "TransformPoint")):
        raise InputError(f"The transform is a {type(source).__name__}. Pass a SimpleITK or ITK transform.")
    own_dimension = source.GetDimension() if is_sitk else source.GetInputSpaceDimension()
    if own_dimension != dimension:
        raise InputError(f"The transform is {own_dimension}D, but the images are {dimension}D. Pass one that fits.")
    if is_sitk:
        if not np.isfinite(source.TransformPoint([0.0] * dimension)).all():
            raise InputError("The transform has NaN or infinite parameters. Pass a finite one.")
        return from_sitk(source)
    from ..geometry.with_itk import from_itk

    return from_itk(source)


def as_sitk_transform(source: Any, dimension: int) -> sitk.Transform:
    """From whatever `as_transform` takes."""
    if isinstance(source, str | os.PathLike):
        source = read_transform(Path(source))
    transform = as_transform(source, dimension)
    return source if isinstance(source, sitk.Transform) else flattened(transform).to_sitk()
