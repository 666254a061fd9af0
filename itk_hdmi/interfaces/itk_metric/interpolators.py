"""Reading rasters as an ITK interpolator does."""

import threading
from dataclasses import replace
from typing import Any

import itk
import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...geometry.transforms import Points
from ...images.foreign import ForeignRaster, Interpolation
from ...images.image import Image
from ...images.raster import Raster

_ORDERS = {"NearestNeighborInterpolateImageFunction": 0, "LinearInterpolateImageFunction": 1}


def read_by(raster: Raster, interpolator: Any, image_type: Any) -> Raster:
    """How to read an image as this ITK interpolator does: by our kernels if they can, or else through it."""
    name = interpolator.GetNameOfClass()
    if name in _ORDERS:
        return replace(raster, order=_ORDERS[name])
    if name == "BSplineInterpolateImageFunction":
        return replace(raster, order=itk.down_cast(interpolator).GetSplineOrder())
    if name in ("BSplineResampleImageFunction", "RayCastInterpolateImageFunction"):
        raise InputError(f"{name} does not interpolate the pixels, so features cannot be read by it. Choose another.")
    return ForeignRaster(raster.pixels, raster.grid, interpolation=_through(interpolator, image_type))


_lock = threading.Lock()  # an interpolator has one image at a time


def _through(interpolator: Any, image_type: Any) -> Interpolation:
    """A resampler does the loop over the points, many times faster than Python could."""
    pixel_type, dimension = itk.template(image_type)[1]

    def prepare(channel: Image) -> Any:
        image = replace(channel, pixels=channel.pixels.astype(pixel_type.dtype), kind="itk").as_given()

        def evaluate(displacements: Points) -> NDArray[np.floating]:
            field = itk.image_view_from_array(displacements, ttype=itk.Image[itk.Vector[itk.D, dimension], dimension])
            resampler = itk.ResampleImageFilter[image_type, image_type].New(image, DefaultPixelValue=np.nan)
            resampler.SetTransform(itk.DisplacementFieldTransform[itk.D, dimension].New(DisplacementField=field))
            resampler.SetSize(itk.size(field))
            resampler.SetInterpolator(interpolator)
            with _lock:
                own_image = interpolator.GetInputImage()
                try:
                    resampler.Update()
                finally:
                    interpolator.SetInputImage(own_image)
            return itk.array_from_image(resampler.GetOutput())

        return evaluate

    return prepare
