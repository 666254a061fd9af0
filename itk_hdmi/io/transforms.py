"""Turning whatever users pass as a transform into a `Transform`."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.transforms import Affine, Transform, flattened
from ..images.image import is_itk_object
from .matrix_files import matrix_format, read_matrix
from .transform_files import DENSE_TRANSFORM, TRANSFORM, from_finite_sitk, read_transform


def as_transform(source: Any, dimension: int | None = None) -> Transform:
    """A snapshot of a SimpleITK or ITK transform, a result's, a homogeneous matrix, or what a file or folder holds."""
    opened = _opened(source)
    if isinstance(found := getattr(opened, "transform", opened), Transform):
        if isinstance(found, Affine) or found is not source:  # a user's own need not know its dimension
            _require_dimension(found.dimension, dimension)
        return found
    if isinstance(source, np.ndarray | list | tuple):
        return as_transform(_of_matrix(source), dimension)
    is_sitk = isinstance(source, sitk.Transform)
    if not is_sitk and not (is_itk_object(source) and hasattr(source, "TransformPoint")):
        raise InputError(f"The transform is a {type(source).__name__}. Pass a transform, a result or a matrix.")
    own_dimension = source.GetDimension() if is_sitk else source.GetInputSpaceDimension()
    _require_dimension(own_dimension, dimension)
    if is_sitk:
        return from_finite_sitk(source)
    from ..geometry.with_itk import from_itk

    return from_itk(source)


def as_sitk_transform(source: Any, dimension: int) -> sitk.Transform:
    """From whatever `as_transform` takes."""
    transform = as_transform(source, dimension)
    if isinstance(source, str | os.PathLike):
        return transform.to_sitk()
    return source if isinstance(source, sitk.Transform) else flattened(transform).to_sitk()


def _opened(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    path = Path(source)
    if path.is_dir():
        path = path / (DENSE_TRANSFORM if (path / DENSE_TRANSFORM).exists() else TRANSFORM)
    format = matrix_format(path) if path.is_file() else None
    return read_transform(path) if format is None else _of_matrix(read_matrix(path, format).matrix)


def _of_matrix(source: Any) -> Affine:
    try:
        matrix = np.array(source, float)
    except (TypeError, ValueError):
        matrix = np.empty(0)
    is_whole = matrix.shape in ((3, 3), (4, 4)) and np.isfinite(matrix).all()
    if not is_whole or not np.allclose(matrix[-1], np.eye(len(matrix))[-1]):
        raise InputError(
            "A matrix must be finite and homogeneous: 3 × 3 in 2D or 4 × 4 in 3D, with a last row of 0 … 1."
        )
    return Affine(matrix)


def _require_dimension(own: int, wanted: int | None) -> None:
    if wanted not in (None, own):
        raise InputError(f"The transform is {own}D, but the images are {wanted}D. Pass one that fits.")
