"""ITK's parts for a SimpleITK script: its metric, and its transform at each level."""

from dataclasses import replace
from typing import Any

import itk
import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry.splines import Spline
from ...geometry.with_itk import from_itk, itk_array, itk_field
from ...grid import Grid
from ...images.foreign import ForeignRaster, Lookup
from ...images.image import Image
from ...images.raster import Raster
from ...io.images import as_mask
from ..itk_metric import HDMIImageToImageMetricv4

_ORDERS = {sitk.sitkNearestNeighbor: 0, sitk.sitkLinear: 1} | {getattr(sitk, f"sitkBSpline{n}"): n for n in range(1, 6)}
_NOT_OF_VALUES = [
    name for name in dir(sitk) if name.startswith(("sitkBSplineResampler", "sitkLabelGau", "sitkLabelLin"))
]


class ScriptMetric(HDMIImageToImageMetricv4):
    """Reads by one of SimpleITK's interpolators, and passes on an error that a command could not raise."""

    interpolator: int = sitk.sitkLinear
    pending_error: BaseException | None = None

    def _read_by(self, interpolator: Any, raster: Raster) -> Raster:
        if self.interpolator in _ORDERS:
            return replace(raster, order=_ORDERS[self.interpolator])
        for name in _NOT_OF_VALUES:
            if getattr(sitk, name) == self.interpolator:
                raise InputError(
                    f"{name} does not interpolate pixel values, so it cannot read features. Choose another."
                )
        kind = self.interpolator
        return ForeignRaster(raster.pixels, raster.grid, interpolation=lambda channel: _lookup(channel.to_sitk(), kind))

    def _evaluate(self, with_gradient: bool) -> Any:
        self.raise_pending_error()
        return super()._evaluate(with_gradient)

    def raise_pending_error(self) -> None:
        error, self.pending_error = self.pending_error, None
        if error is not None:
            raise error


def _lookup(image: sitk.Image, interpolator: int) -> Lookup:
    def evaluate(displacements: NDArray[np.float64]) -> NDArray[np.floating]:
        field = sitk.DisplacementFieldTransform(sitk.GetImageFromArray(displacements, isVector=True))
        size = displacements.shape[-2::-1]
        reference = sitk.Image(size, sitk.sitkUInt8)
        return sitk.GetArrayFromImage(sitk.Resample(image, reference, field, interpolator, np.nan, sitk.sitkFloat64))

    return evaluate


def scalar_image(image: Image) -> Any:
    """For ITK's method, which takes nothing else. Its smoothing would spread NaN everywhere."""
    mean = image.pixels.mean(axis=-1, keepdims=True, dtype=np.float32)
    return Image(np.nan_to_num(mean, copy=False, posinf=0, neginf=0), image.grid, "itk").as_given()


def needs_channels(image: Image) -> bool:
    """Whether `scalar_image` loses anything."""
    return image.channels > 1 or not np.isfinite(image.pixels).all()


def mask_object(mask: sitk.Image, grid: Grid, side: str) -> Any:
    inside = as_mask(mask, grid, f"{side.lower()} mask")
    assert inside is not None
    spatial = itk.ImageMaskSpatialObject[grid.dimension].New(
        Image=Image(inside[..., None].view("u1"), grid, "itk").as_given()
    )
    spatial.Update()
    return spatial


def domain_image(grid: Grid, image_type: Any) -> Any:
    """Geometry without pixels."""
    return grid.stamp_itk(image_type.New(Regions=grid.size.tolist()))


def fit_field_to_level(transform: Any, full: Grid, shrink_factor: int) -> None:
    """ITK needs a field to lie on the level's virtual domain. It wraps no adaptor that would see to that."""
    reference = sitk.Shrink(
        full.stamp(sitk.Image(full.size.tolist(), sitk.sitkUInt8)), [shrink_factor] * full.dimension
    )
    field = Image.from_itk(transform.GetDisplacementField())
    if not field.grid.matches(Grid.of(reference)):
        resampled = sitk.Resample(field.to_sitk(), reference, useNearestNeighborExtrapolator=True)
        transform.SetDisplacementField(itk_field(Image.from_sitk(resampled)))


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
