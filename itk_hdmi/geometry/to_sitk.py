"""Making SimpleITK's transforms, and saving them."""

import io
import re
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..paths import name_for_itk, not_whole
from .sitk_classes import downcast, members_of, read_with_sitk


def sitk_of_matrix(matrix: NDArray[np.float64], center: NDArray[np.float64], kind: str) -> sitk.Transform:
    """A transform of the given kind, or of the simplest wider one that can hold the homogeneous matrix."""
    dimension, linear = len(center), matrix[:-1, :-1]
    if kind == "translation" and np.allclose(linear, np.eye(dimension), rtol=0, atol=1e-12):
        return sitk.TranslationTransform(dimension, matrix[:-1, -1].tolist())

    left, scales, right = np.linalg.svd(linear)
    if (
        kind not in ("translation", "rigid", "similarity")
        or np.linalg.det(linear) < 0
        or np.ptp(scales) > 1e-7 * scales[0]
    ):
        transform = sitk.AffineTransform(dimension)
        transform.SetMatrix(linear.ravel().tolist())
    elif kind == "similarity" or abs(scales[0] - 1) > 1e-7:
        transform = _similarity(left @ right, float(scales[0]))
    else:
        transform = _euler(left @ right)
    transform.SetCenter(center.tolist())
    transform.SetTranslation((matrix[:-1, :-1] @ center + matrix[:-1, -1] - center).tolist())
    return transform


def _euler(turn: NDArray[np.float64]) -> sitk.Transform:
    """ITK's own `SetMatrix` finds wrong angles near a quarter turn about x, where those about y and z merge."""
    about_z = np.arctan2(-turn[0, 1], turn[1, 1])
    if len(turn) == 2:
        return sitk.Euler2DTransform([0, 0], about_z)
    cosine, sine = np.cos(about_z), np.sin(about_z)
    rest = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]) @ turn  # this absorbs any error in about_z
    about_x, about_y = np.arctan2(rest[2, 1], rest[1, 1]), np.arctan2(rest[0, 2], rest[0, 0])
    return sitk.Euler3DTransform([0, 0, 0], about_x, about_y, about_z)


def _similarity(turn: NDArray[np.float64], scale: float) -> sitk.Transform:
    if len(turn) == 2:
        return sitk.Similarity2DTransform(scale, np.arctan2(turn[1, 0], turn[0, 0]))
    transform = sitk.Similarity3DTransform()
    transform.SetParameters([*versor_of(turn)[:3], 0, 0, 0, scale])
    return transform


def versor_of(turn: NDArray[np.float64]) -> NDArray[np.float64]:
    """The versor of a rotation, with its last entry positive.

    ITK's parameters leave that entry out and assume that it is positive, but its `SetMatrix` does not ensure that.
    """
    from scipy.spatial.transform import Rotation

    return Rotation.from_matrix(turn).as_quat(canonical=True)


def composite(transforms: list[sitk.Transform]) -> sitk.Transform:
    """A flat composite, as files need it. The last of `transforms` acts first."""
    first, *others = [part for transform in transforms for part in parts_of(transform)] or transforms
    combined = sitk.CompositeTransform(first)  # unlike `AddTransform`, this copies no field
    for part in others:
        combined.AddTransform(part)
    return combined


def parts_of(transform: sitk.Transform) -> list[sitk.Transform]:
    """The transforms in a composite, of which the last acts first. Any other transform is its own only part."""
    transform = downcast(transform)
    if not isinstance(transform, sitk.CompositeTransform):
        return [transform]
    return [part for member in members_of(transform) for part in parts_of(member)]


def write_transform(transform: sitk.Transform, path: Path) -> None:
    """Raises `OSError` if the file does not read back the same. ITK's writer does not notice a full disk."""

    def numbers(whole: sitk.Transform) -> list[tuple]:
        return [(part.GetFixedParameters(), _parameters(part)) for part in parts_of(whole)]

    try:
        with name_for_itk(path) as name:
            if path.suffix in (".h5", ".hdf5"):
                path.write_bytes(_as_hdf5(transform))
            else:
                sitk.WriteTransform(transform, name)
            is_whole = numbers(read_with_sitk(name)) == numbers(transform)
    except RuntimeError as error:
        raise not_whole(path) from error
    if not is_whole:
        raise not_whole(path)


def _as_hdf5(transform: sitk.Transform) -> memoryview:
    """The file that ITK would write. It is made in memory, since HDF5 crashes the process after a write has failed."""
    import h5py

    parts, dimension = parts_of(transform := downcast(transform)), transform.GetDimension()
    with h5py.File(content := io.BytesIO(), "w") as file:
        for number, part in enumerate([transform, *parts] if isinstance(transform, sitk.CompositeTransform) else parts):
            group, name = file.create_group(f"TransformGroup/{number}"), part.GetName()
            name = f"{itk_class_of(part) if name == 'Transform' else name}_double_{dimension}_{dimension}"
            name += f"_{part.GetOrder()}" if isinstance(part, sitk.BSplineTransform) and part.GetOrder() != 3 else ""
            group.create_dataset("TransformType", data=[name], dtype=h5py.string_dtype("ascii"))
            if not isinstance(part, sitk.CompositeTransform):
                field = part.GetDisplacementField() if isinstance(part, sitk.DisplacementFieldTransform) else None
                values = part.GetParameters() if field is None else sitk.GetArrayViewFromImage(field).ravel()
                group["TransformParameters"] = np.asarray(values, float)
                group["TransformFixedParameters"] = np.asarray(part.GetFixedParameters(), float)
    return content.getbuffer()


def itk_class_of(transform: sitk.Transform) -> str:
    """Its description is the only place where SimpleITK tells that."""
    return re.findall(r"(\w+Transform) \((?:0x)?[0-9a-fA-F]+\)", str(transform))[0]


def _parameters(transform: sitk.Transform) -> str | tuple[float, ...]:
    """The parameters, for a comparison. A field's are hashed, since millions of Python floats would fill the memory."""
    is_field = isinstance(transform, sitk.DisplacementFieldTransform)
    return sitk.Hash(transform.GetDisplacementField()) if is_field else transform.GetParameters()
