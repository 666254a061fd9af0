"""Native transforms. Each maps points, and passes forces on the mapped points back to its input or its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from .._native import warps
from ..grid import Grid

Points = NDArray[np.float64]  # (n, dimension), contiguous


class Warp(ABC):
    """A transform at one setting of its parameters."""

    @abstractmethod
    def map(self, points: Points) -> Points: ...

    @abstractmethod
    def jacobians(self, points: Points) -> NDArray[np.float64]:
        """(n, mapped axis, axis) derivatives in space."""

    @abstractmethod
    def gradient(self, points: Points, forces: Points) -> NDArray[np.float64]:
        """The gradient of `sum(forces * map(points))` with respect to the parameters, in ITK's order."""

    def determinants(self, points: Points) -> NDArray[np.float64]:
        """Of the Jacobians."""
        rows = np.moveaxis(self.jacobians(points), 1, 0)
        if len(rows) == 2:
            return rows[0, :, 0] * rows[1, :, 1] - rows[0, :, 1] * rows[1, :, 0]
        return np.einsum("ni,ni->n", rows[0], np.cross(rows[1], rows[2]))

    def pull_back(self, points: Points, forces: Points) -> Points:
        """The gradient of the same sum with respect to the points."""
        return np.einsum("nij,ni->nj", self.jacobians(points), forces, order="C")


@dataclass(frozen=True, eq=False)
class Affine(Warp):
    """A homogeneous matrix."""

    matrix: NDArray
    derivatives: Callable[[], NDArray[np.float64]] | None = None
    """Gives d matrix / d parameter, (parameter, dimension, dimension + 1). By default, the entries are those."""

    def map(self, points: Points) -> Points:
        mapped = np.empty_like(points)
        warps.affine(self.matrix, points, mapped)
        return mapped

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        return np.broadcast_to(self.matrix[:-1, :-1], (*points.shape, points.shape[1]))

    def gradient(self, points: Points, forces: Points) -> NDArray[np.float64]:
        entries = np.empty_like(self.matrix[:-1])
        warps.affine_gradient(points, forces, entries)
        return entries.ravel() if self.derivatives is None else np.einsum("pij,ij->p", self.derivatives(), entries)

    def pull_back(self, points: Points, forces: Points) -> Points:
        transposed = np.eye(len(self.matrix))
        transposed[:-1, :-1] = self.matrix[:-1, :-1].T
        return Affine(transposed).map(forces)


@dataclass(frozen=True, eq=False)
class Spline(Warp):
    """A displacement by B-splines, as in ITK's BSplineTransform: zero where the knots give out."""

    knots: NDArray[np.float64]
    """(..., component), on `grid`."""
    grid: Grid
    order: int = 3

    def map(self, points: Points) -> Points:
        return points + self._evaluate(points, None)

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        slopes = np.zeros((*points.shape, points.shape[1]))
        self._evaluate(points, slopes)
        return np.eye(points.shape[1]) + slopes @ self.grid.physical_to_index[:-1, :-1]

    def gradient(self, points: Points, forces: Points) -> NDArray[np.float64]:
        return np.moveaxis(self.knot_gradient(points, forces), -1, 0).ravel()

    def knot_gradient(self, points: Points, forces: Points) -> NDArray[np.float64]:
        """`gradient`, shaped like the knots."""
        gradient = np.zeros(self.knots.shape)
        warps.spline_gradient(_as_volume(gradient), self.order, self._indices(points), forces)
        return gradient

    def _indices(self, points: Points) -> Points:
        return Affine(self.grid.physical_to_index).map(points)

    def _evaluate(self, points: Points, slopes: NDArray | None) -> Points:
        displacements = np.zeros(points.shape)
        warps.spline(_as_volume(self.knots), self.order, self._indices(points), displacements, slopes)
        return displacements


@dataclass(frozen=True, eq=False)
class Field(Spline):
    """A displacement field, as in ITK's DisplacementFieldTransform: linear, and held for half a pixel past its edge."""

    order: int = 1

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        slopes = np.zeros((*points.shape, points.shape[1]))
        self._evaluate(points, slopes)
        moves_with_the_point = self._indices(points) == super()._indices(points)
        return np.eye(points.shape[1]) + slopes * moves_with_the_point[:, None] @ self.grid.physical_to_index[:-1, :-1]

    def gradient(self, points: Points, forces: Points) -> NDArray[np.float64]:
        return self.knot_gradient(points, forces).ravel()

    def _indices(self, points: Points) -> Points:
        indices = super()._indices(points)
        near = (indices >= -0.5) & (indices < self.grid.size - 0.5)
        return np.where(near, indices.clip(0, self.grid.size - 1), indices)


def _as_volume(knots: NDArray[np.float64]) -> NDArray[np.float64]:
    return knots if knots.ndim == 4 else knots[None]


@dataclass(frozen=True, eq=False)
class Chain(Warp):
    """Warps applied in order. The parameters are those of the `active` ones, in that order too."""

    stages: Sequence[Warp]
    active: Sequence[int] = (0,)

    def map(self, points: Points) -> Points:
        for stage in self.stages:
            points = stage.map(points)
        return points

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        product = np.broadcast_to(np.eye(points.shape[1]), (*points.shape, points.shape[1]))
        for stage in self.stages:
            product, points = stage.jacobians(points) @ product, stage.map(points)
        return product

    def gradient(self, points: Points, forces: Points) -> NDArray[np.float64]:
        inputs = [points]
        for stage in self.stages[:-1]:
            inputs.append(stage.map(inputs[-1]))
        parts = [np.empty(0)]
        first = min(self.active, default=len(self.stages))
        for position in reversed(range(first, len(self.stages))):
            if position in self.active:
                parts.append(self.stages[position].gradient(inputs[position], forces))
            if position > first:
                forces = self.stages[position].pull_back(inputs[position], forces)
        return np.concatenate(parts[::-1])


def flattened(warp: Warp) -> Warp:
    """A chain of nothing but matrices as one, and any other warp as it is."""
    stages = [flattened(stage) for stage in warp.stages] if isinstance(warp, Chain) else []
    matrices = [stage.matrix for stage in stages if isinstance(stage, Affine)]
    return Affine(reduce(np.matmul, matrices[::-1])) if stages and len(matrices) == len(stages) else warp


def affine_through(
    map_point: Callable[[list[float]], Sequence[float] | NDArray], dimension: int
) -> NDArray[np.float64]:
    """The (..., dimension + 1) linear part and offset of an affine function of a point."""
    reach = 1024.0  # far enough that a large offset does not cost the linear part its digits
    images = np.array([map_point(point) for point in (reach * np.eye(dimension + 1, dimension)).tolist()])
    images[:-1] = (images[:-1] - images[-1]) / reach
    return np.moveaxis(images, 0, -1)


def homogeneous(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Complete a (dimension, dimension + 1) matrix."""
    matrix = np.eye(rows.shape[1])
    matrix[:-1] = rows
    return matrix
