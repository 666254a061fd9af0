"""Our transforms, from SimpleITK's."""

from functools import partial

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..grid import Grid
from .sitk_classes import downcast
from .splines import Field, Spline
from .to_sitk import parts_of
from .transforms import Affine, Chain, Transform, affine_through, homogeneous, simplex

_NUDGE = 2.0**-18


def from_sitk(transform: sitk.Transform) -> Transform:
    """A snapshot of the transform, with its parameters in its own order."""
    transform, dimension = downcast(transform), transform.GetDimension()
    if isinstance(transform, sitk.CompositeTransform):  # the last one added acts first, and has the parameters
        return Chain([from_sitk(part) for part in parts_of(transform)[::-1]] or [Affine(np.eye(dimension + 1))])
    if isinstance(transform, sitk.BSplineTransform):
        images = transform.GetCoefficientImages()
        coefficients = np.stack([sitk.GetArrayViewFromImage(image) for image in images], axis=-1)
        return Spline(
            coefficients, Grid.from_parameters(transform.GetFixedParameters(), dimension), transform.GetOrder()
        )
    if isinstance(transform, sitk.DisplacementFieldTransform):
        field = transform.GetDisplacementField()
        return Field(sitk.GetArrayFromImage(field), Grid.of(field))
    matrix = homogeneous(affine_through([transform.TransformPoint(corner) for corner in simplex(dimension)]))
    is_foreign = isinstance(transform, sitk.ComposeScaleSkewVersor3DTransform)  # SimpleITK cannot read or pickle it
    return Affine(matrix, partial(_matrix_derivatives, transform), None if is_foreign else transform)


def _matrix_derivatives(transform: sitk.Transform) -> NDArray[np.float64]:
    """By central differences, since SimpleITK has no Jacobians. This serves every kind of matrix."""
    nudged, dimension = sitk.Transform(transform), transform.GetDimension()
    parameters = np.array(transform.GetParameters())
    nudges, corners, images = _NUDGE * np.eye(len(parameters)), simplex(dimension), []
    for setting in np.vstack([parameters + nudges, parameters - nudges]).tolist():
        nudged.SetParameters(setting)
        images.append([nudged.TransformPoint(corner) for corner in corners])
    after, before = affine_through(np.swapaxes(images, 0, 1)).reshape(2, len(parameters), dimension, dimension + 1)
    return (after - before) / (2 * _NUDGE)
