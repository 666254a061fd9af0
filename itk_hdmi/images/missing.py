"""Pixels that hold no measurement: those that are not finite, are transparent, or have a mark for no data."""

import numpy as np
from numpy.typing import NDArray

from .image import Image

_USUAL_MARKS = (-9999, -32767, -32768, -99999, -(2**31))
_HUGE = 1e30  # marks near the end of the range of floats differ from program to program


def no_data_of(image: Image) -> float | None:
    """The mark that its file states. Or else a customary one, if no other value comes even halfway to it."""
    pixels = image.pixels
    if image.no_data is not None or pixels.dtype.kind not in "if" or pixels.dtype.itemsize == 1:
        return image.no_data
    lowest, highest = float(np.fmin.reduce(pixels, None)), float(np.fmax.reduce(pixels, None))
    for mark in (lowest, highest):
        if mark in _USUAL_MARKS or _HUGE < abs(mark) < np.inf:
            beyond = pixels < mark / 2 if mark < 0 else pixels > mark / 2
            if not beyond.all() and (pixels[beyond] == mark).all():
                return mark
    return None


def usable_pixels(image: Image, mask: NDArray[np.bool_] | None) -> NDArray[np.bool_] | None:
    """The mask, less the missing pixels. None stands for all."""
    usable, pixels = mask, image.pixels
    if image.has_alpha:
        usable = _both(usable, pixels[..., -1] > 0)
    if pixels.dtype.kind == "f" and not np.isfinite([pixels.min(), pixels.max()]).all():
        usable = _both(usable, np.isfinite(pixels).all(axis=-1))
    if (mark := no_data_of(image)) is not None:
        usable = _both(usable, (pixels != mark).all(axis=-1))
    return None if usable is None or usable.all() else usable


def _both(mask: NDArray[np.bool_] | None, other: NDArray[np.bool_]) -> NDArray[np.bool_]:
    return other if mask is None else mask & other
