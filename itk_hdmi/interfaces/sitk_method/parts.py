"""The parts of a level for a SimpleITK script: how images are read, and its domain and transform."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import itk
import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry.splines import Spline
from ...geometry.to_sitk import parts_of
from ...geometry.with_itk import from_itk, itk_array, itk_field
from ...grid import Grid
from ...images.foreign import ForeignRaster, Lookup
from ...images.image import Image
from ...images.raster import Raster

_ORDERS = {sitk.sitkNearestNeighbor: 0, sitk.sitkLinear: 1} | {getattr(sitk, f"sitkBSpline{n}"): n for n in range(1, 6)}
_NOT_OF_VALUES = {
    getattr(sitk, name): name
    for name in dir(sitk)
    if name.startswith(("sitkBSplineResampler", "sitkLabelGau", "sitkLabelLin"))
}


def read_by(interpolator: int) -> Callable[[Raster], Raster]:
    """How to read an image as one of SimpleITK's interpolators does."""
    if interpolator in _ORDERS:
        return lambda raster: replace(raster, order=_ORDERS[interpolator])
    if name := _NOT_OF_VALUES.get(interpolator):
        raise InputError(f"{name} does not interpolate pixel values, so it cannot read features. Choose another.")
    return lambda raster: ForeignRaster(
        raster.pixels, raster.grid, interpolation=lambda channel: _lookup(channel.to_sitk(), interpolator)
    )


def _lookup(image: sitk.Image, interpolator: int) -> Lookup:
    def evaluate(displacements: NDArray[np.float64]) -> NDArray[np.floating]:
        field = sitk.DisplacementFieldTransform(sitk.GetImageFromArray(displacements, isVector=True))
        size = displacements.shape[-2::-1]
        reference = sitk.Image(size, sitk.sitkUInt8)
        return sitk.GetArrayFromImage(sitk.Resample(image, reference, field, interpolator, np.nan, sitk.sitkFloat64))

    return evaluate


def domain_image(grid: Grid) -> Any:
    """An ITK image that has the grid's geometry, but no pixels."""
    return grid.stamp_itk(itk.Image[itk.F, grid.dimension].New(Regions=grid.size.tolist()))


def shrunk(grid: Grid, factor: int) -> Grid:
    """As ITK shrinks a virtual domain, which is about its centre."""
    size, spacing = np.maximum(grid.size // factor, 1), grid.spacing * factor
    return Grid.create(size, spacing, grid.center - grid.direction @ ((size - 1) / 2 * spacing), grid.direction)


def inherit_centre(transform: Any, earlier: sitk.Transform) -> None:
    """As ITK's method does, a matrix takes the centre of the last matrix in the moving initial transform."""
    centred = [part for part in parts_of(earlier) if hasattr(part, "GetCenter")]
    if centred and hasattr(transform, "SetCenter"):
        transform.SetCenter(centred[-1].GetCenter())


def fit_field_to_level(transform: Any, grid: Grid) -> None:
    """ITK needs a field to lie on the level's virtual domain."""
    field = from_itk(transform)
    assert isinstance(field, Spline)
    if not field.grid.matches(grid):
        transform.SetDisplacementField(itk_field(Image(field.sampled_on(grid).coefficients, grid)))


def fit_mesh_to_level(transform: Any, cells: NDArray[np.int64]) -> None:
    """The nearest displacement with so many cells over the same domain: the same one, if they divide the old."""
    from scipy.interpolate import BSpline

    spline = from_itk(transform)
    assert isinstance(spline, Spline)
    coefficients, grid = spline.coefficients, spline.grid
    for axis, (old, new) in enumerate(zip(grid.size[::-1] - 3, cells[::-1], strict=True)):
        places = np.linspace(0, 1, 4 * max(old, new) + 1)
        before, after = (BSpline.design_matrix(places, np.arange(-3, n + 4) / n, 3).toarray() for n in (old, new))
        coefficients = np.moveaxis(np.tensordot(np.linalg.lstsq(after, before)[0], coefficients, (1, axis)), 0, axis)
    spacing = grid.spacing * (grid.size - 3) / cells
    finer = Grid.create(cells + 3, spacing, grid.origin + grid.direction @ (grid.spacing - spacing), grid.direction)
    transform.SetFixedParameters(itk_array(finer.parameters()))
    transform.SetParametersByValue(itk_array(np.moveaxis(coefficients, -1, 0)))
