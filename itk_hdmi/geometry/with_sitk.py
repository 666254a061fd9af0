"""Between SimpleITK's transforms and warps."""

from functools import cache

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..grid import Grid
from .warps import Affine, Chain, Field, Spline, Warp, affine_through, homogeneous


def warp_of_sitk(transform: sitk.Transform) -> Warp:
    """A snapshot of the transform, with its parameters in its own order."""
    transform, dimension = transform.Downcast(), transform.GetDimension()
    if isinstance(transform, sitk.CompositeTransform):  # the last one added acts first, and has the parameters
        stages = parts_of(transform)[::-1]
        return Chain([warp_of_sitk(stage) for stage in stages or [sitk.Transform(dimension, sitk.sitkIdentity)]])
    if isinstance(transform, sitk.BSplineTransform):
        knots = np.stack([sitk.GetArrayFromImage(image) for image in transform.GetCoefficientImages()], axis=-1)
        return Spline(knots, Grid.from_parameters(transform.GetFixedParameters(), dimension), transform.GetOrder())
    if isinstance(transform, sitk.DisplacementFieldTransform):
        field = transform.GetDisplacementField()
        return Field(sitk.GetArrayFromImage(field), Grid.of(field))
    matrix = homogeneous(affine_through(transform.TransformPoint, dimension))
    return Affine(matrix, cache(lambda: _matrix_derivatives(transform)))


def parts_of(transform: sitk.Transform) -> list[sitk.Transform]:
    """Those of a composite, of which the last acts first. Any other transform is its own only part."""
    transform = transform.Downcast()
    if not isinstance(transform, sitk.CompositeTransform):
        return [transform]
    return [transform.GetNthTransform(number) for number in range(transform.GetNumberOfTransforms())]


def _matrix_derivatives(transform: sitk.Transform) -> NDArray[np.float64]:
    """By central differences, since SimpleITK has no Jacobians. This serves every kind of matrix."""
    probe, dimension = sitk.Transform(transform), transform.GetDimension()
    parameters, step = np.array(transform.GetParameters()), 2.0**-18

    def matrix_at(values: NDArray) -> NDArray[np.float64]:
        probe.SetParameters(values.tolist())
        return affine_through(probe.TransformPoint, dimension)

    changes = [
        matrix_at(parameters + nudge) - matrix_at(parameters - nudge) for nudge in step * np.eye(len(parameters))
    ]
    return np.reshape(changes, (len(parameters), dimension, dimension + 1)) / (2 * step)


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
    """A file keeps a versor without its last entry, and takes that for positive. `SetMatrix` does not see to it."""
    if len(turn) == 2:
        return sitk.Similarity2DTransform(scale, np.arctan2(turn[1, 0], turn[0, 0]))
    from scipy.spatial.transform import Rotation

    transform = sitk.Similarity3DTransform()
    transform.SetParameters([*Rotation.from_matrix(turn).as_quat(canonical=True)[:3], 0, 0, 0, scale])
    return transform


def sitk_of_warp(warp: Warp, dimension: int) -> sitk.Transform:
    """The same map as a SimpleITK transform."""
    if isinstance(warp, Affine):
        return sitk_of_matrix(warp.matrix, np.zeros(dimension), "affine")
    if isinstance(warp, Field):
        return sitk.DisplacementFieldTransform(warp.grid.stamp(sitk.GetImageFromArray(warp.knots, isVector=True)))
    if isinstance(warp, Spline):
        components = [sitk.GetImageFromArray(component) for component in np.moveaxis(warp.knots, -1, 0)]
        return sitk.BSplineTransform([warp.grid.stamp(component) for component in components], warp.order)
    if isinstance(warp, Chain):
        return composite([sitk_of_warp(stage, dimension) for stage in reversed(warp.stages)], dimension)
    raise TypeError(f"SimpleITK has no transform for a {type(warp).__name__}")


def composite(transforms: list[sitk.Transform], dimension: int) -> sitk.Transform:
    """A flat composite, as files need it. The last of `transforms` acts first."""
    combined = sitk.CompositeTransform(dimension)
    for transform in transforms:
        combined.AddTransform(transform)
    combined.FlattenTransform()
    return combined
