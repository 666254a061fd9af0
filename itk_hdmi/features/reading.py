"""Reading feature vectors through a transform, and the backward pass from their gradient to its parameters."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from .._native import interpolate, warps
from ..geometry.warps import Points, Warp
from .base import Probe


class Reading:
    """What some probes find in an image around `centres`, through `warp` (None for the identity)."""

    def __init__(self, probes: Sequence[Probe], centres: Points, warp: Warp | None, with_slopes: bool = False) -> None:
        self._probes, self._warp = probes, warp
        self._points, self._values, self._slopes = [], [], []
        count, dimension = centres.shape
        self.complete = np.ones(count, bool)
        """Which centres have every value: the others reach past the image or its mask."""
        for probe in probes:
            points = np.empty((count * len(probe.offsets), dimension))
            warps.surround(centres, probe.offsets, points.reshape(count, len(probe.offsets), dimension))
            slopes = np.empty((len(points), probe.raster.channels, dimension)) if with_slopes else None
            values = probe.raster.read(points if warp is None else warp.map(points), slopes)
            values = values.reshape(count, len(probe.offsets), probe.raster.channels)
            self.complete &= np.isfinite(np.einsum("ijk->i", values))
            self._points.append(points)
            self._values.append(values)
            self._slopes.append(slopes)

    def encode(self, kept: NDArray[np.bool_]) -> tuple[NDArray[np.float64], Callable[[NDArray], NDArray]]:
        """Vectors at the `kept` centres, and a function from their gradient to that of the warp's parameters."""
        rows = slice(None) if kept.all() else kept  # which saves copies
        encoded = [probe.encode(values[rows]) for probe, values in zip(self._probes, self._values, strict=True)]

        def backward(gradient: np.ndarray) -> np.ndarray:
            assert self._warp is not None
            points, forces, first = [], [], 0
            for index, (vectors, decode) in enumerate(encoded):
                share = self._probes[index].weight * gradient[:, first : first + vectors.shape[1]]
                value_gradient = np.zeros_like(self._values[index])
                value_gradient[rows] = decode(share)
                points.append(self._points[index])
                forces.append(np.empty_like(points[-1]))
                interpolate.forces(value_gradient.reshape(len(points[-1]), -1), self._slopes[index], forces[-1])
                first += vectors.shape[1]
            return self._warp.gradient(_joined(points, 0), _joined(forces, 0))

        weighted = [probe.weight * vectors for probe, (vectors, _) in zip(self._probes, encoded, strict=True)]
        return _joined(weighted, 1), backward


def _joined(arrays: list[NDArray[np.float64]], axis: int) -> NDArray[np.float64]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)
