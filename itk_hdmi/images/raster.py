"""An image as the criterion reads it: floats between which it interpolates, with NaN for what is missing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._native import filters, interpolate
from ..grid import Grid


@dataclass(frozen=True, eq=False)
class Raster:
    """Pixels (..., channel) on a grid. A missing pixel is NaN in every channel."""

    pixels: NDArray[np.floating]
    grid: Grid
    order: int = 1
    """Of interpolation: 0 nearest, 1 linear, 2 to 5 B-spline."""

    @property
    def channels(self) -> int:
        return self.pixels.shape[-1]

    @cached_property
    def present(self) -> NDArray[np.bool_] | None:
        """Which pixels are not missing, or None if all are there."""
        missing = np.isnan(self.pixels[..., 0])
        return ~missing if missing.any() else None

    @cached_property
    def volume(self) -> float:
        """The physical size of what is present, over the axes that have more than one pixel."""
        share = 1.0 if self.present is None else np.count_nonzero(self.present) / self.present.size
        return float(share * self.grid.extent[self.grid.size > 1].prod())

    @cached_property
    def centroid(self) -> NDArray[np.float64]:
        """Of what is present."""
        if self.present is None or not self.present.any():
            return self.grid.center
        return self.grid.to_physical(np.mean(np.nonzero(self.present), axis=1)[::-1])

    def along(self, offsets: NDArray[np.float64]) -> NDArray[np.float64]:
        """Physical offsets, laid into the raster's plane if it is a single slice."""
        axes = self.grid.direction[:, self.grid.size > 1]
        return offsets if axes.shape[1] == self.grid.dimension else offsets @ axes @ axes.T

    def read(self, points: NDArray[np.float64], slopes: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """Values (n, channel) at physical points, NaN where there are none. Fills `slopes` (n, channel, axis) too."""
        values = np.empty((len(points), self.channels))
        interpolate.read(self._coefficients, self.grid.physical_to_index, self.order, points, values, slopes)
        if self.order == 0 and slopes is not None:  # steps have none, but over scattered points they average to these
            interpolate.read(self._coefficients, self.grid.physical_to_index, 1, points, values.copy(), slopes)
            np.nan_to_num(slopes, copy=False)
        return values

    @cached_property
    def _coefficients(self) -> NDArray[np.floating]:
        coefficients = self.pixels
        if self.order > 1:
            from scipy.ndimage import spline_filter1d

            if self.present is not None:  # the filter would spread NaN everywhere, and ring at a jump to zero
                spread = _filtered_around_gaps(self.pixels, self.present, [_gaussian(2.0, 1)] * self.grid.dimension)
                coefficients = np.where(self.present[..., None], self.pixels, np.nan_to_num(spread))
            for axis in range(self.grid.dimension):
                coefficients = spline_filter1d(coefficients, self.order, axis, self.pixels.dtype, "mirror")
            if self.present is not None:
                coefficients[~self.present] = np.nan
        return coefficients if self.grid.dimension == 3 else coefficients[None]

    def smoothed(self, sigma: NDArray | float, factors: ArrayLike = 1) -> "Raster":
        """Blurred by a Gaussian of physical width `sigma`, and thinned by `factors`. Missing pixels take no part."""
        factors = np.minimum(factors, self.grid.size)
        kernels = [_gaussian(*pair) for pair in zip(sigma / self.grid.spacing, factors, strict=True)][::-1]
        grid = self.grid.shrunk(factors)
        if self.present is None:
            return Raster(_filtered(self.pixels, kernels), grid)
        pixels = _filtered_around_gaps(self.pixels, self.present, kernels)
        centres = tuple(slice(f // 2, f * size, f) for f, size in zip(factors[::-1], grid.shape, strict=True))
        pixels[~self.present[centres]] = np.nan
        return Raster(pixels, grid)

    def with_pixels(self, pixels: NDArray) -> "Raster":
        """Other values on the same grid, read in the same way."""
        return replace(self, pixels=np.ascontiguousarray(pixels, np.float32))

    def masked(self, inside: NDArray[np.bool_] | None) -> "Raster":
        """With the pixels outside a mask missing."""
        return self if inside is None else replace(self, pixels=np.where(inside[..., None], self.pixels, np.nan))

    @cached_property
    def _present_positions(self) -> NDArray[np.int64] | None:
        """Only where so few are present that drawing anywhere would seldom hit one."""
        return None if self.present is None or self.present.mean() > 0.3 else np.flatnonzero(self.present)

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Physical points spread evenly over the pixels that are present, and not at their centres."""
        if self._present_positions is not None:
            flat = rng.choice(self._present_positions, count if len(self._present_positions) else 0)
        else:
            flat = rng.integers(self.grid.size.prod(), size=count if self.present is None else 4 * count + 64)
            flat = flat if self.present is None else flat[self.present.ravel()[flat]][:count]
        jitter = rng.uniform(-0.5, 0.5, (len(flat), self.grid.dimension)) * (self.grid.size > 1)
        return self.grid.to_physical(self.grid.indices_at(flat) + jitter)


Kernel = tuple[NDArray[np.float32], int]  # weights, and the factor by which to thin
_SLAB_VALUES = 2**18


def _gaussian(sigma: float, factor: int) -> Kernel:
    """In pixels. It is centred on a block of `factor`, so between two pixels if that is even."""
    taps = 2 * int(2.5 * sigma + (0.5 if factor % 2 else 1)) + factor % 2
    distances = (np.arange(taps) - (taps - 1) / 2) ** 2
    weights = np.exp(-0.5 * (distances - distances.min()) / max(sigma, 1e-3) ** 2)
    return (weights / weights.sum()).astype(np.float32), int(factor)


def _filtered(pixels: NDArray, kernels: list[Kernel]) -> NDArray[np.float32]:
    """After the first axis, a slab at a time, so that no second image of the full size is needed."""
    source = np.ascontiguousarray(pixels, np.float32)
    first = _filtered_along(source, 0, *kernels[0])
    shape = len(first), *(size // factor for size, (_, factor) in zip(first.shape[1:], kernels[1:], strict=False))
    is_spare = first is not source and shape == first.shape[:-1]
    result = first if is_spare else np.empty((*shape, first.shape[-1]), np.float32)
    thickness = max(1, _SLAB_VALUES // first[0].size)
    for start in range(0, len(first), thickness):
        slab = first[start : start + thickness]
        for axis, kernel in enumerate(kernels[1:], 1):
            slab = _filtered_along(slab, axis, *kernel)
        result[start : start + thickness] = slab
    return result


def _filtered_along(pixels: NDArray[np.float32], axis: int, weights: NDArray, factor: int) -> NDArray[np.float32]:
    if len(weights) == 1 and factor == 1:
        return pixels
    before, size, after = pixels.shape[:axis], pixels.shape[axis], pixels.shape[axis + 1 :]
    source = pixels.reshape(int(np.prod(before)), size, -1)
    result = np.empty((*before, size // factor, *after), np.float32)
    filters.filter_axis(source, weights, factor, result.reshape(len(source), size // factor, -1))
    return result


def _filtered_around_gaps(pixels: NDArray, present: NDArray[np.bool_], kernels: list[Kernel]) -> NDArray[np.float32]:
    sums = _filtered(np.where(present[..., None], pixels, 0), kernels)
    with np.errstate(invalid="ignore"):
        return np.divide(sums, _filtered(present[..., None], kernels), out=sums)
