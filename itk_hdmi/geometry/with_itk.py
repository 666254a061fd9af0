"""Between ITK's transforms and ours. Importing this imports itk."""

import ctypes
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import itk
import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..grid import Grid
from ..images.image import Image
from .itk_classes import itk_class
from .sitk_classes import downcast, members_of
from .splines import Field, Spline
from .to_sitk import itk_class_of
from .transforms import Affine, Chain, Forces, Points, Transform, affine_through, homogeneous, simplex

_CATEGORY = itk.TransformBaseTemplateEnums


def values_of(array: Any) -> NDArray[np.float64]:
    """A copy of an ITK array of doubles."""
    return np.array(_view(array, array.size()))


def itk_array(values: ArrayLike, array: Any = None) -> Any:
    """Sizes and fills an ITK array of doubles. The default is new, and serves for parameters and for scales."""
    array = itk.OptimizerParameters[itk.D]() if array is None else array
    array.SetSize(np.size(values))
    _view(array, np.size(values))[:] = np.ravel(values)
    return array


def _view(array: Any, size: int) -> NDArray[np.float64]:
    return (
        np.ctypeslib.as_array((ctypes.c_double * size).from_address(int(array.data_block()))) if size else np.empty(0)
    )


def from_itk(transform: Any) -> Transform:
    """The transform as it is now, with its parameters in its own order."""
    name, dimension = transform.GetNameOfClass(), transform.GetInputSpaceDimension()
    if name == "CompositeTransform":  # the last one added acts first
        composite = itk.CompositeTransform[itk.D, dimension].cast(transform)
        numbers = range(composite.GetNumberOfTransforms())[::-1]
        stages = [from_itk(composite.GetNthTransformConstPointer(number)) for number in numbers]
        active = [position for position, number in enumerate(numbers) if composite.GetNthTransformToOptimize(number)]
        return Chain(stages or [Affine(np.eye(dimension + 1))], active)
    if name == "BSplineTransform":
        grid = Grid.from_parameters(values_of(transform.GetFixedParameters()), dimension)
        coefficients = values_of(transform.GetParameters()).reshape(dimension, *grid.shape)
        return Spline(np.ascontiguousarray(np.moveaxis(coefficients, 0, -1)), grid)
    category = transform.GetTransformCategory()
    if category in (_CATEGORY.TransformCategory_DisplacementField, _CATEGORY.TransformCategory_VelocityField):
        return _field(itk_class("DisplacementFieldTransform", "D", dimension).cast(transform))
    foreign = ForeignTransform(transform)
    if category != _CATEGORY.TransformCategory_Linear:
        return foreign
    matrix = homogeneous(affine_through([list(transform.TransformPoint(corner)) for corner in simplex(dimension)]))
    return Affine(matrix, cache(lambda: affine_through(list(map(foreign.parameter_jacobian, simplex(dimension))))))


def _field(transform: Any) -> Field:
    if transform.GetDisplacementField() is None:
        raise InputError(f"The {transform.GetNameOfClass()} has no displacement field yet. Set or integrate one.")
    field = Image.from_itk(transform.GetDisplacementField())
    return Field(field.pixels, field.grid)


@dataclass(frozen=True, eq=False)
class ForeignTransform(Transform):
    """Any ITK transform, a point at a time."""

    transform: Any

    @property
    def dimension(self) -> int:
        return self.transform.GetInputSpaceDimension()

    def map(self, points: Points) -> Points:
        mapped = map(self.transform.TransformPoint, points.tolist())
        axes = range(points.shape[1])
        return np.reshape([[point.GetElement(axis) for axis in axes] for point in mapped], points.shape)

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        """Worked out by differences, since most such transforms do not give their own."""
        step = 1e-6 * (1 + np.abs(points).max(initial=0))
        changes = [self.map(points + nudge) - self.map(points - nudge) for nudge in step * np.eye(points.shape[1])]
        return np.stack(changes, axis=-1) / (2 * step)

    def gradient(self, forces: Forces) -> NDArray[np.float64]:
        total, pushed = np.zeros(self.transform.GetNumberOfParameters()), forces.vectors.any(axis=1)
        for point, force in zip(forces.points[pushed].tolist(), forces.vectors[pushed], strict=True):
            total += self.parameter_jacobian(point) @ force
        return total

    def parameter_jacobian(self, point: list[float]) -> NDArray[np.float64]:
        """(parameter, mapped axis)."""
        jacobian = itk.Array2D[itk.D]()
        self.transform.ComputeJacobianWithRespectToParameters(point, jacobian)
        return np.array(_view(jacobian, jacobian.size())).reshape(len(point), -1).T


def itk_of_sitk(transform: sitk.Transform) -> Any:
    """An ITK transform of the same class, with the same parameters."""
    transform, dimension = downcast(transform), transform.GetDimension()
    if isinstance(transform, sitk.CompositeTransform):
        composite = itk.CompositeTransform[itk.D, dimension].New()
        for member in members_of(transform):
            composite.AddTransform(itk_of_sitk(member))
        composite.SetOnlyMostRecentTransformToOptimizeOn()
        return composite

    if isinstance(transform, sitk.BSplineTransform) and transform.GetOrder() != 3:
        raise InputError(f"ITK wraps only cubic B-spline transforms, not order {transform.GetOrder()}. Pass order=3.")
    result = itk_class(itk_class_of(transform), "D", dimension, 3).New()
    if isinstance(transform, sitk.DisplacementFieldTransform):
        result.SetDisplacementField(itk_field(Image.from_sitk(transform.GetDisplacementField())))
        _copy_smoothing(str(transform), result)
    else:
        result.SetFixedParameters(itk_array(transform.GetFixedParameters()))
        result.SetParametersByValue(itk_array(transform.GetParameters()))
    return result


def itk_field(field: Image) -> Any:
    dimension = field.grid.dimension
    image = itk.Image[itk.Vector[itk.D, dimension], dimension].New(Regions=field.grid.size.tolist())
    image.Allocate()
    itk.array_view_from_image(image)[...] = field.pixels
    return field.grid.stamp_itk(image)


def _copy_smoothing(description: str, transform: Any) -> None:
    """SimpleITK tells how a field is smoothed only in its description."""

    def number(label: str) -> str:
        return re.findall(rf"{label}\W+?(\[.*?\]|[\d.e+-]+)", description)[0]

    for part in ("Update", "Total"):
        if "Gaussian" in transform.GetNameOfClass():
            name = f"GaussianSmoothingVarianceForThe{part}Field"
            getattr(transform, f"Set{name}")(float(number(name)))
        elif "BSpline" in transform.GetNameOfClass():
            name = f"NumberOfControlPointsForThe{part}Field"
            getattr(transform, f"Set{name}")([int(count) for count in re.findall(r"\d+", number(name))])
            transform.SetSplineOrder(int(number("SplineOrder")))
            transform.SetEnforceStationaryBoundary(
                bool(re.search(r"EnforceStationaryBoundary\W+(On|1|true)", description))
            )
