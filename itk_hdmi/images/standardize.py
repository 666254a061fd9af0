"""From an `Image` in any units to a `Raster` whose channels have a spread of 1.

The map is increasing, so it changes no mutual information, only how well neighbours can estimate it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._native import filters
from ..errors import InputError
from ..parallel import map_ranges
from .channels import MOST_CHANNELS, principal_channels
from .image import Image
from .missing import usable_pixels
from .raster import Raster

EQUALIZATION = 0.7  # how far a histogram is flattened: enough for soft tissue to count beside bone
MOST_VALUES = 2**27  # larger images are shrunk as they are converted
_SLAB_VALUES = 2**19
_SURVEYED_PIXELS = 50_000
_TABLE_SIZE = 4096
_MARKER_DISTANCE = 100  # times the range of the other values
_FEWEST_KNOTS_OF_A_RANGE = 10  # fewer may be labels, of which none is out of place


@dataclass(frozen=True)
class Curve:
    """An increasing map of one channel's values, tabulated evenly from `lowest` to `highest` and flat beyond."""

    channel: int
    lowest: float
    highest: float
    table: NDArray[np.float32]
    of_each_value: NDArray[np.float32] | None = None

    @classmethod
    def fit(cls, channel: int, survey: NDArray[np.float64], equalization: float) -> "Curve":
        """Part of the way to an equalised histogram, so that soft tissue counts beside bone, or beside a hot spot."""
        survey = np.sort(survey)  # which makes all that follows faster
        background = np.median(survey)  # if most pixels share a value, this is it
        knots = np.quantile(survey[survey != background], np.linspace(0.002, 0.998, 33), method="nearest")
        knots = _without_markers(np.unique(np.append(knots, background)))
        heights = np.cumulative_sum((np.diff(knots) / np.ptp(knots)) ** (1 - equalization), include_initial=True)
        mapped = np.interp(survey, knots, heights)
        table = np.interp(np.linspace(knots[0], knots[-1], _TABLE_SIZE), knots, heights - mapped.mean()) / mapped.std()
        return cls(channel, knots[0], knots[-1], table.astype(np.float32))

    def apply(self, pixels: NDArray, out: NDArray[np.float32]) -> None:
        """From (..., channel) pixels into a flat array."""
        values = pixels[..., self.channel].reshape(-1)
        if self.of_each_value is not None:
            filters.take(values.view(f"u{values.itemsize}"), self.of_each_value, out)
            return
        values = values.astype(np.promote_types(values.dtype, np.float32).char.replace("g", "d"), copy=False)
        filters.look_up(values, self.lowest, self.highest, self.table, out)

    def for_type(self, dtype: np.dtype) -> "Curve":
        """With every value of a small integer type worked out in advance."""
        if dtype.kind not in "iu" or dtype.itemsize > 2:
            return self
        values = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)
        replace(self, channel=0).apply(values[:, None], results := np.empty(len(values), np.float32))
        return replace(self, of_each_value=results)


def _without_markers(knots: NDArray[np.float64]) -> NDArray[np.float64]:
    """Leave out a value far from all others, which may be a mark for "no data" that we do not know.

    It would squeeze all real values into one entry of the curve's table.
    """
    if len(knots) < _FEWEST_KNOTS_OF_A_RANGE:
        return knots
    is_far = np.diff(knots)[[0, -1]] > _MARKER_DISTANCE * (knots[-2] - knots[1])
    return knots[int(is_far[0]) : len(knots) - int(is_far[1])]


def find_curves(image: Image, usable: NDArray[np.bool_] | None, name: str, equalization: float) -> list[Curve]:
    """One for each channel that is neither constant nor a copy."""
    kept: list[tuple[int, NDArray]] = []
    for channel in range(image.channels - image.has_alpha):
        values = image.pixels[..., channel].reshape(-1) if usable is None else image.pixels[..., channel][usable]
        survey = survey_of(values)
        if survey.min() == survey.max():  # nearly all background: the few other pixels set the scale
            survey = np.append(survey_of(values[values != values.dtype.type(survey[0])]), survey[0])
        if survey.min() < survey.max() and not any(np.array_equal(survey, other) for _, other in kept):
            kept.append((channel, survey))
    if not kept:
        where = "" if usable is None else " inside its mask"
        raise InputError(f"The {name} is constant{where}, so it has nothing to align. Check that it is the right one.")
    return [Curve.fit(channel, survey, equalization).for_type(image.pixels.dtype) for channel, survey in kept]


def survey_of(values: NDArray) -> NDArray[np.float64]:
    if len(values) > _SURVEYED_PIXELS:
        values = values[np.sort(np.random.default_rng(0).integers(len(values), size=_SURVEYED_PIXELS))]
    return values.astype(float)


def standardize(
    image: Image,
    mask: NDArray[np.bool_] | None,
    name: str,
    reduces: bool = True,
    equalization: float = EQUALIZATION,
) -> Raster:
    """Converts a slab at a time, so that a huge image never exists in floats at its full size.

    If it `reduces`, many channels give way to their first principal components.
    """
    usable = usable_pixels(image, mask)
    if usable is not None and not usable.any():
        raise InputError(f"The {name} has no usable pixel: all are NaN, transparent or masked. Check it and its mask.")
    if reduces and image.channels - image.has_alpha > MOST_CHANNELS:
        image, weights = principal_channels(image, usable, MOST_CHANNELS)
        curves = [
            replace(c, table=c.table * weights[c.channel]) for c in find_curves(image, usable, name, equalization)
        ]
    else:
        curves = find_curves(image, usable, name, equalization)
    factors = np.ones(image.grid.dimension, np.int64)
    while (image.grid.size // factors).prod() * len(curves) > MOST_VALUES and (image.grid.size >= 64 * factors).any():
        spacing = np.where(image.grid.size >= 64 * factors, image.grid.spacing * factors, np.inf)
        factors += spacing <= 1.4 * spacing.min()
    grid = image.grid.shrunk(factors)
    pixels = np.empty((*grid.shape, len(curves)), np.float32)

    def convert(first: int, stop: int) -> None:
        span = slice(first * factors[-1], stop * factors[-1])
        source = image.read(0, (span,))
        slab = pixels[span] if factors.max() == 1 else np.empty((*source.shape[:-1], len(curves)), np.float32)
        for curve, out in zip(curves, slab.reshape(-1, len(curves)).T, strict=True):
            curve.apply(source, out)
        if usable is not None:
            slab[~usable[span]] = np.nan
        if factors.max() > 1:
            part = Raster(slab, image.grid.cropped(0 * factors, slab.shape[-2::-1]), 1, usable is not None)
            pixels[first:stop] = part.smoothed(0.4 * (factors > 1) * grid.spacing, factors).pixels

    map_ranges(convert, len(pixels), max(1, _SLAB_VALUES // image.pixels[0].size))
    return Raster(pixels, grid, may_have_gaps=usable is not None)
