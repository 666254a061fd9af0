"""A raster that is read by another library's interpolator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .image import Image
from .raster import Raster

Lookup = Callable[[NDArray[np.float64]], NDArray[np.floating]]
"""Resamples through a displacement field of unit spacing at the origin. What is outside the image is NaN."""
Interpolation = Callable[[Image], Lookup]

_STEP = 0.05  # of a pixel; a truncated kernel has small jumps, which a shorter step would magnify


@dataclass(frozen=True, eq=False)
class ForeignRaster(Raster):
    """Slopes are central differences of the interpolator's own values, so the two describe one function."""

    interpolation: Interpolation = field(kw_only=True)

    @property
    def is_linear(self) -> bool:
        return False

    def read(self, points: NDArray[np.float64], slopes: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
        if slopes is not None:
            step = _STEP * self.grid.spacing.min()
            for axis, nudge in enumerate(step * np.eye(points.shape[1])):
                slopes[..., axis] = np.nan_to_num(self.read(points + nudge) - self.read(points - nudge)) / (2 * step)
        if not len(points):
            return np.empty((0, self.channels))
        displacements = points.copy()  # from the pixels of one row
        displacements[:, 0] -= np.arange(len(points))
        row = displacements.reshape(*[1] * (self.grid.dimension - 1), *points.shape)
        return np.stack([lookup(row).ravel() for lookup in self._lookups], axis=1, dtype=float)

    @cached_property
    def _lookups(self) -> list[Lookup]:
        return [self.interpolation(Image(channel[..., None], self.grid)) for channel in np.moveaxis(self.pixels, -1, 0)]
