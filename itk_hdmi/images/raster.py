"""An image as the criterion reads it: floats between which it interpolates, with NaN for what is missing."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._native import interpolate, stencils
from ..filtering import smoothed
from ..grid import Grid
from ..parallel import team


@dataclass(frozen=True, eq=False)
class Raster:
    """An image as features read it. A `View` holds one.

    Attributes
    ----------
    pixels, grid
        Floats (..., channel), and where they lie. A missing pixel is NaN in every channel.
    order
        Of interpolation: 0 nearest, 1 linear, 2 to 5 B-spline.
    may_have_gaps
        False saves looking for missing pixels.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> image = hdmi.read_image("fixed.mha")
    >>> hdmi.Raster(image.pixels.astype("float32"), image.grid).channels
    1
    """

    pixels: NDArray[np.floating]
    grid: Grid
    order: int = 1
    may_have_gaps: bool = True

    @property
    def channels(self) -> int:
        return self.pixels.shape[-1]

    @cached_property
    def present(self) -> NDArray[np.bool_] | None:
        """Which pixels are not missing, or None if all are there."""
        if not self.may_have_gaps:
            return None
        present = self.pixels[..., 0] == self.pixels[..., 0]
        return None if present.all() else present

    @cached_property
    def volume(self) -> float:
        """The physical size of what is present, over the axes that have more than one pixel."""
        return float(self._present_share * self.grid.extent[self.grid.size > 1].prod())

    @cached_property
    def centroid(self) -> NDArray[np.float64]:
        """The physical centre of the pixels that are present."""
        if self.present is None or not self.present.any():
            return self.grid.center
        return self.grid.to_physical(self.grid.indices_at(np.flatnonzero(self.present)).mean(axis=0))

    def along(self, offsets: NDArray[np.float64]) -> NDArray[np.float64]:
        """Physical offsets, laid into the raster's plane if it is a single slice."""
        axes = self.grid.direction[:, self.grid.size > 1]
        return offsets if axes.shape[1] == self.grid.dimension else offsets @ axes @ axes.T

    def read(self, points: NDArray[np.float64], slopes: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        """Values (n, channel) at physical points, NaN where there are none. Fills `slopes` (n, channel, axis) too."""
        values = np.empty((len(points), self.channels))
        interpolate.read(self._coefficients, self.grid.physical_to_index, self.order, points, values, slopes)
        if self.order == 0 and slopes is not None:  # steps have no gradient, so that of linear interpolation is used
            interpolate.read(self._coefficients, self.grid.physical_to_index, 1, points, values.copy(), slopes)
            np.nan_to_num(slopes, copy=False)
        return values

    def weighted_slopes(self, points: NDArray[np.float64], weights: NDArray[np.float32]) -> NDArray[np.float64]:
        """The gradient (n, axis) of a weighted sum of the channels, with each point's own weights.

        The channels are interpolated linearly. The gradient is 0 at a point that has no value.
        """
        slopes, pixels = np.empty(points.shape), self.pixels.reshape(-1, *self.pixels.shape[-3:])
        interpolate.weighted_slopes(pixels, self.grid.physical_to_index, points, weights, slopes)
        return slopes

    @cached_property
    def _coefficients(self) -> NDArray[np.floating]:
        coefficients = self.pixels
        if self.order > 1:
            from scipy.ndimage import spline_filter1d

            if self.present is not None:  # the filter would spread NaN everywhere, and ring at a jump to zero
                spread = smoothed(self.pixels, [2.0] * self.grid.dimension, [1] * self.grid.dimension, "fill")
                coefficients = np.where(self.present[..., None], self.pixels, np.nan_to_num(spread))
            for axis in range(self.grid.dimension):
                coefficients = spline_filter1d(coefficients, self.order, axis, self.pixels.dtype, "mirror")
            if self.present is not None:
                coefficients[~self.present] = np.nan
        return coefficients if self.grid.dimension == 3 else coefficients[None]

    @property
    def is_linear(self) -> bool:
        """Whether `reader` gives the same values as `read`."""
        return self.order == 1

    def reader(self, offsets: NDArray[np.float64]) -> Any:
        """The kernel that interpolates linearly at these physical offsets around many points."""
        pixels = np.ascontiguousarray(self.pixels, np.float32).reshape(-1, *self.pixels.shape[-3:])
        return stencils.Reader(pixels, self.grid.physical_to_index, np.ascontiguousarray(offsets, float))

    def covers(self, points: NDArray[np.float64], offsets: NDArray[np.float64] | None = None) -> NDArray[np.bool_]:
        """Which points have a value, or have one at every offset."""
        inside, identity = np.ones(len(points), bool), np.eye(self.grid.dimension)[None]
        if len(points):
            self.reader(0 * identity[0, :1] if offsets is None else offsets).read(
                team(), points, identity, inside, False
            )
        return inside

    def smoothed(self, sigma: NDArray | float, factors: ArrayLike = 1) -> "Raster":
        """Blurred by a Gaussian of physical width `sigma`, and thinned by `factors`. Missing pixels take no part."""
        factors, has_gaps = np.minimum(factors, self.grid.size), self.present is not None
        sigmas, steps = self.grid.per_array_axis(sigma / self.grid.spacing), self.grid.per_array_axis(factors)
        pixels = smoothed(self.pixels, sigmas, steps, "keep" if has_gaps else None)
        return Raster(pixels, self.grid.shrunk(factors), may_have_gaps=has_gaps)

    def with_pixels(self, pixels: NDArray) -> "Raster":
        """Other values on the same grid, read in the same way."""
        return replace(self, pixels=np.ascontiguousarray(pixels, np.float32), may_have_gaps=True)

    @cached_property
    def _present_share(self) -> float:
        return 1.0 if self.present is None else np.count_nonzero(self.present) / self.present.size

    @cached_property
    def _present_positions(self) -> NDArray[np.int64] | None:
        """The positions of the present pixels.

        They are listed only if so few that random points would seldom hit one.
        """
        return None if self.present is None or self._present_share > 0.3 else np.flatnonzero(self.present)

    def draw(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """About `count` physical points, spread evenly over what is present, in the order of the pixels' memory."""
        positions = self._present_positions
        if positions is None:
            points = self.grid.scatter(int(count / self._present_share), rng)
            return points if self.present is None else points[self.covers(points)]
        flat = positions[np.sort(rng.integers(len(positions), size=count))] if len(positions) else positions
        jitter = rng.uniform(-0.5, 0.5, (len(flat), self.grid.dimension)) * (self.grid.size > 1)
        return self.grid.to_physical(self.grid.indices_at(flat) + jitter)
