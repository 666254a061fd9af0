"""Reading feature vectors through a transform, and the way back from their gradient to forces at points."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._native import stencils as kernels
from .._native.rows import empty
from ..errors import InputError
from ..geometry.transforms import Forces, Points, Transform, as_rows
from ..neighbors.points import LANES
from ..parallel import team
from .base import Encoding, Stencil

Floats = NDArray[np.float32]


def padded(count: int) -> int:
    """Batches and vectors are filled up to a whole number of the kernels' blocks."""
    return -(-count // LANES) * LANES


class Reading(NamedTuple):
    vectors: Floats
    """(sample, entry)."""
    backward: Callable[[Floats], list[Forces]]
    """From the vectors' gradient."""


class FeatureReader:
    """The stencils of one image at one scale, whose entries are joined in one vector."""

    def __init__(self, stencils: Sequence[Stencil]) -> None:
        self._parts = [(_Sampler(stencil), _encoder_of(stencil)) for stencil in stencils]
        self._columns = np.cumsum([0, *(encoder.entries for _, encoder in self._parts)]).tolist()
        self.width: int = self._columns[-1]
        self.values_per_sample = sum(len(stencil.offsets) * stencil.raster.channels for stencil in stencils)

    def read(
        self, points: Points, transform: Transform | None, complete: NDArray[np.bool_], with_slopes: bool = False
    ) -> Reading:
        """Read the features around each point, through the transform.

        `complete` is cleared for the points whose stencil leaves the image or its mask.
        """
        vectors, ways_back = empty((len(points), padded(self.width)), np.float32), []
        linearized: tuple[Points, NDArray[np.float64]] | None = None
        if transform is None:
            linearized = points, np.eye(points.shape[1])[None]
        elif transform.is_smooth:
            linearized = transform.linearized(points)
        for (sampler, encoder), column in zip(self._parts if len(points) else [], self._columns, strict=False):
            values, push = sampler.read(points, transform, linearized, complete, with_slopes)
            ways_back.append((encoder.encode(values, vectors, column), push))
        return Reading(vectors, lambda gradient: _merged([push(decode(gradient)) for decode, push in ways_back]))


def _merged(parts: list[Forces]) -> list[Forces]:
    """Forces at the same points add up, which saves taking each through the transform."""
    if len(parts) < 2 or any(part.points is not parts[0].points for part in parts):
        return parts
    _, vectors, moments = zip(*parts, strict=True)
    return [Forces(parts[0].points, reduce(np.add, vectors), reduce(np.add, moments))]


class _Sampler:
    """Gives a stencil's values in blocks (block, offset * channel, lane), and the way back from their gradient."""

    def __init__(self, stencil: Stencil) -> None:
        self._raster, self._offsets = stencil.raster, as_rows(stencil.offsets, stencil.raster.grid.dimension)
        self._whole = stencil.raster.reader(self._offsets)

    def read(
        self, points: Points, transform: Any, linearized: Any, complete: NDArray[np.bool_], with_slopes: bool
    ) -> tuple[Floats, Callable[[Floats], Forces]]:
        if linearized is None or not self._raster.is_linear:
            return self._read_each_point(points, transform, complete, with_slopes)
        values, slopes = self._whole.read(team(), *linearized, complete, with_slopes)
        return values, lambda gradient: Forces(points, *self._whole.push(team(), gradient, slopes, len(points), True))

    def _read_each_point(
        self, centres: Points, transform: Transform | None, complete: NDArray[np.bool_], with_slopes: bool
    ) -> tuple[Floats, Callable[[Floats], Forces]]:
        """Each point is mapped by itself and read as a sample of its own, in the order that gives the same blocks."""
        raster, dimension, channels = self._raster, centres.shape[1], self._raster.channels
        blocks = np.resize(centres, (padded(len(centres)) // LANES, 1, LANES, dimension))
        points = (blocks + self._offsets[:, None]).reshape(-1, dimension)
        mapped = points if transform is None else as_rows(transform.map(points), dimension).reshape(points.shape)
        found = np.ones(len(points), bool)
        if raster.is_linear:
            reader = raster.reader(np.zeros((1, dimension)))
            values, slopes = reader.read(team(), mapped, np.eye(dimension)[None], found, with_slopes)
        else:  # its slopes are along the physical axes, as are those of an image with spacing 1
            reader = kernels.Reader(
                np.zeros((1, 1, 1, channels), "f4"), np.eye(dimension + 1), np.zeros((1, dimension))
            )
            slopes = np.zeros((len(points), channels, dimension)) if with_slopes else None
            values = raster.read(mapped, slopes)
            found[:] = np.isfinite(values).all(axis=1)
            values, slopes = _in_blocks(values), None if slopes is None else _in_blocks(slopes)
        complete &= found.reshape(len(blocks), -1, LANES).all(axis=1).ravel()[: len(centres)]

        def push(gradient: Floats) -> Forces:
            return Forces(points, *reader.push(team(), gradient.reshape(values.shape), slopes, len(points), False))

        return values.reshape(len(blocks), -1, LANES), push


def _in_blocks(rows: NDArray) -> Floats:
    return np.nan_to_num(np.moveaxis(rows.reshape(-1, LANES, *rows.shape[1:]), 1, -1).astype(np.float32, order="C"))


def _encoder_of(stencil: Stencil) -> "_NativeEncoder | _PythonEncoder":
    shape = len(stencil.offsets), stencil.raster.channels
    if isinstance(stencil.encode, Encoding):
        return _NativeEncoder(shape, stencil.encode, stencil.weight)
    return _PythonEncoder(shape, stencil.encode, stencil.weight)


class _NativeEncoder:
    def __init__(self, shape: tuple[int, int], encoding: Encoding, weight: float) -> None:
        matrix = None if encoding.matrix is None else np.ascontiguousarray(encoding.matrix, np.float32)
        if matrix is not None and matrix.shape[1:] != (shape[0] * shape[1],):
            raise InputError(f"An encoding's matrix needs {shape[0] * shape[1]} columns, not shape {matrix.shape}.")
        self._kernel = kernels.Encoder(*shape, encoding.removes_mean, encoding.contrast_floor, matrix, weight)
        self.entries: int = self._kernel.entries

    def encode(self, values: Floats, vectors: Floats, column: int) -> Callable[[Floats], Floats]:
        """Writes into the vectors from a column on. Gives the way from their gradient to that of the values."""
        self._kernel.encode(team(), values, vectors, column)
        return lambda gradient: self._kernel.decode(team(), values, gradient, column)


class _PythonEncoder:
    """Calls a feature's own function, once for the whole stack."""

    def __init__(self, shape: tuple[int, int], function: Any, weight: float) -> None:
        self._shape, self._function, self._weight = shape, function, weight
        self._into_rows = _NativeEncoder(shape, Encoding(), 1)
        self.entries: int = function(np.zeros((1, *shape)))[0].shape[1]

    def encode(self, values: Floats, vectors: Floats, column: int) -> Callable[[Floats], Floats]:
        rows, stop = np.empty((len(vectors), self._into_rows.entries), np.float32), column + self.entries
        into_blocks = self._into_rows.encode(values, rows, 0)
        entries, backward = self._function(rows.reshape(-1, *self._shape).astype(float))
        vectors[:, column:stop], vectors[:, stop:] = np.nan_to_num(self._weight * entries, posinf=0, neginf=0), 0

        def decode(gradient: Floats) -> Floats:
            of_rows = backward(self._weight * gradient[:, column:stop].astype(float))
            return into_blocks(
                np.nan_to_num(of_rows.reshape(rows.shape).astype(np.float32, order="C"), posinf=0, neginf=0)
            )

        return decode
