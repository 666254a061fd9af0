"""Transforms: each maps points, and passes forces on the mapped points back to its parameters."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from .._native import affine
from ..errors import InputError
from ..grid import Grid
from ..staging import Destination
from .sitk_classes import downcast
from .to_sitk import composite, sitk_of_matrix, write_transform

Points = NDArray[np.float64]  # (n, dimension), contiguous
Matrix = NDArray[np.float64]  # homogeneous; a stack of them has one more axis in front

_REACH = 1024.0  # far enough that a large offset does not cost the linear part its digits


class Forces(NamedTuple):
    """The gradient of a value with respect to where a transform takes some points. `Transform.gradient` gets it.

    Attributes
    ----------
    points
        An array (n, dimension) of points, before the transform.
    vectors
        For each, the gradient with respect to its place after the transform.
    moments
        Only for a transform that `is_smooth`: the gradient with respect to its Jacobian at each point.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> forces = hdmi.Forces(points=np.zeros((2, 3)), vectors=np.ones((2, 3)))
    >>> forces.vectors.sum(axis=0)  # the gradient for a translation
    array([2., 2., 2.])
    """

    points: Points
    vectors: Points
    moments: NDArray[np.float64] | None = None


def joined(parts: Sequence[Forces], runs: int) -> Forces:
    """Join several `Forces` into one. Each is made of so many equal runs, and the runs of one number stay together."""

    def join(arrays: list[NDArray[np.float64]]) -> NDArray[np.float64]:
        return np.hstack([own.reshape(runs, -1) for own in arrays]).reshape(-1, *arrays[0].shape[1:])

    if len(parts) == 1:
        return parts[0]
    dimension = parts[0].points.shape[1]
    moments = [np.zeros((*own.points.shape, dimension)) if own.moments is None else own.moments for own in parts]
    return Forces(join([own.points for own in parts]), join([own.vectors for own in parts]), join(moments))


class Transform(ABC):
    """A map of physical points, at one setting of its parameters.

    A result's `transform` is one. To make your own for `Criterion`, write `map`, `jacobians` and `gradient` in a
    subclass.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import itk_hdmi as hdmi
    >>> transform = hdmi.load(sitk.TranslationTransform(2, [3, 4])).transform
    >>> transform.then(transform).map([[0, 0]])
    array([[6., 8.]])
    """

    @abstractmethod
    def map(self, points: Points) -> Points:
        """Map points.

        Parameters
        ----------
        points
            An array (n, dimension).

        Returns
        -------
        numpy.ndarray
            Where they go, in the same shape.
        """

    @abstractmethod
    def jacobians(self, points: Points) -> NDArray[np.float64]:
        """Differentiate the map in space.

        Parameters
        ----------
        points
            An array (n, dimension).

        Returns
        -------
        numpy.ndarray
            Shaped (n, mapped axis, axis).
        """

    @abstractmethod
    def gradient(self, forces: Forces) -> NDArray[np.float64]:
        """Gather forces at points into a gradient for the parameters.

        Parameters
        ----------
        forces
            The gradient of some value with respect to where each point is taken.

        Returns
        -------
        numpy.ndarray
            The gradient of `sum(forces.vectors * map(forces.points))`, with the parameters in ITK's order.
        """

    @property
    def dimension(self) -> int:
        """2 or 3."""
        raise InputError(f"A {type(self).__name__} does not say whether it is 2D or 3D. Give it a `dimension`.")

    @property
    def is_smooth(self) -> bool:
        """Whether it is so nearly linear across a patch that its value and Jacobian at the centre will do."""
        return False

    def linearized(self, points: Points) -> tuple[Points, NDArray[np.float64]]:
        """Map points, and differentiate the map there.

        Parameters
        ----------
        points
            An array (n, dimension).

        Returns
        -------
        tuple
            The mapped points and the Jacobians. There may be fewer Jacobians, each for an equal run of points.
        """
        return self.map(points), np.ascontiguousarray(self.jacobians(points), float)

    def determinants(self, points: Points) -> NDArray[np.float64]:
        """Give the local change of volume at some points.

        Parameters
        ----------
        points
            An array (n, dimension).

        Returns
        -------
        numpy.ndarray
            The determinant of the Jacobian at each.
        """
        rows = np.moveaxis(self.jacobians(points), 1, 0)
        if len(rows) == 2:
            return rows[0, :, 0] * rows[1, :, 1] - rows[0, :, 1] * rows[1, :, 0]
        return np.einsum("ni,ni->n", rows[0], np.cross(rows[1], rows[2]))

    def determinants_on(self, grid: Grid) -> NDArray[np.float32]:
        """Give the local change of volume at each pixel of a grid.

        Parameters
        ----------
        grid
            Such as an image's `grid`.

        Returns
        -------
        numpy.ndarray
            Shaped like the grid's pixels.
        """
        return grid.tabulate(self.determinants, np.float32)[..., 0]

    def displacements_on(self, grid: Grid) -> NDArray[np.float64]:
        """Give the displacement of each pixel of a grid.

        Parameters
        ----------
        grid
            Such as an image's `grid`.

        Returns
        -------
        numpy.ndarray
            Shaped like the grid's pixels, with a last axis for the components.
        """
        return grid.tabulate(lambda points: self.map(points) - points, float, grid.dimension)

    def pull_back(self, points: Points, forces: Forces) -> Forces:
        """Apply the chain rule, so that a transform which comes before this one gets its forces.

        Parameters
        ----------
        points
            An array (n, dimension).
        forces
            On the places to which it takes `points`.

        Returns
        -------
        Forces
            On `points` themselves.
        """
        return forces._replace(vectors=np.einsum("nij,ni->nj", self.jacobians(points), forces.vectors, order="C"))

    def then(self, *following: Transform) -> Transform:
        """Chain it with others.

        Parameters
        ----------
        *following
            The transforms that act after this one, in their order.

        Returns
        -------
        Transform
            Its parameters are still this one's.
        """
        return Chain([self, *following]) if following else self

    def inverse(self) -> Transform:
        """Invert it.

        Returns
        -------
        Transform
            A deformation's inverse is numerical.
        """
        raise InputError(f"A {type(self).__name__} has no inverse. Pass a matrix, a B-spline or a displacement field.")

    def to_sitk(self) -> sitk.Transform:
        """Convert to SimpleITK.

        Returns
        -------
        SimpleITK.Transform
            Of the simplest class that holds it.
        """
        raise InputError(f"SimpleITK has no {type(self).__name__}. Pass a matrix, a B-spline or a displacement field.")

    def save(self, path: str | os.PathLike) -> None:
        """Write it in one of ITK's formats.

        Parameters
        ----------
        path
            Its suffix chooses the format. A dense field needs .h5. An earlier file is replaced only by a whole one.
        """
        with Destination((path := Path(path)).parent, overwrite=True).staged(label=path.name) as folder:
            write_transform(self.to_sitk(), folder / path.name)


@dataclass(frozen=True, eq=False)
class Affine(Transform):
    """A homogeneous matrix, or a stack of them. A stack splits any points into equal runs, one for each matrix."""

    matrix: Matrix
    derivatives: Callable[[], NDArray[np.float64]] | None = None
    """Gives d matrix / d parameter, (parameter, dimension, dimension + 1). By default, the entries are those."""
    original: sitk.Transform | None = None
    """The SimpleITK transform that it stands for, which has a kind and a centre besides."""

    @classmethod
    def of_kind(cls, matrix: Matrix, center: NDArray[np.float64], kind: str) -> Affine:
        """One that converts to a transform of this kind about this centre, or to the simplest wider one."""
        return cls(matrix, original=sitk_of_matrix(matrix, center, kind))

    @property
    def is_smooth(self) -> bool:
        return True

    @property
    def dimension(self) -> int:
        return self.matrix.shape[-1] - 1

    @property
    def stack(self) -> Matrix:
        return self.matrix if self.matrix.ndim == 3 else self.matrix[None]

    def map(self, points: Points) -> Points:
        return affine.map_points(self.stack, as_rows(points, self.dimension))

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        return np.repeat(self.stack[:, :-1, :-1], len(points) // len(self.stack), axis=0)

    def linearized(self, points: Points) -> tuple[Points, NDArray[np.float64]]:
        return self.map(points), np.ascontiguousarray(self.stack[:, :-1, :-1])

    def determinants_on(self, grid: Grid) -> NDArray[np.float32]:
        return np.full(grid.shape, np.linalg.det(self.matrix), np.float32)

    def gradient(self, forces: Forces) -> NDArray[np.float64]:
        entries = affine.gradient(len(self.stack), *forces)
        return entries.ravel() if self.derivatives is None else np.einsum("pij,ij->p", self.derivatives(), entries[0])

    def carry(self, jacobians: NDArray[np.float64], transposed: bool = False) -> NDArray[np.float64]:
        """The linear part, or its transpose, times each of many vectors or matrices."""
        linear = self.matrix[:-1, :-1].T if transposed else self.matrix[:-1, :-1]
        return affine.multiply_all(linear, jacobians.reshape(len(jacobians), len(linear), -1)).reshape(jacobians.shape)

    def pull_back(self, points: Points, forces: Forces) -> Forces:
        moments = None if forces.moments is None else self.carry(forces.moments, True)
        return Forces(forces.points, self.carry(forces.vectors, True), moments)

    def inverse(self) -> Affine:
        if abs(np.linalg.det(self.matrix)) < 1e-12:
            raise InputError("The transform flattens space, so it has no inverse.")
        matrix = np.linalg.inv(self.matrix).astype(float)
        if isinstance(self.original, sitk.Euler2DTransform | sitk.Euler3DTransform):
            return Affine.of_kind(matrix, np.array(self.original.GetCenter()), "rigid")
        is_shift = isinstance(self.original, sitk.TranslationTransform)
        return Affine.of_kind(matrix, np.zeros(len(matrix) - 1), "translation") if is_shift else Affine(matrix)

    def to_sitk(self) -> sitk.Transform:
        if self.original is None:
            return sitk_of_matrix(self.matrix, np.zeros(len(self.matrix) - 1), "affine")
        return downcast(self.original)


@dataclass(frozen=True, eq=False)
class Chain(Transform):
    """Transforms applied in order. The parameters are those of the `active` ones, in that order too."""

    stages: Sequence[Transform]
    active: Sequence[int] = (0,)

    @property
    def dimension(self) -> int:
        return self.stages[0].dimension

    @property
    def is_smooth(self) -> bool:
        """The Jacobian of a later stage that bends would change with the parameters of an earlier one."""
        first, *later = self.stages
        return first.is_smooth and all(isinstance(stage, Affine) for stage in later) and tuple(self.active) == (0,)

    def map(self, points: Points) -> Points:
        for stage in self.stages:
            points = stage.map(points)
        return points

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        product = np.broadcast_to(np.eye(points.shape[1]), (*points.shape, points.shape[1]))
        for stage in self.stages:
            product, points = stage.jacobians(points) @ product, stage.map(points)
        return product

    def linearized(self, points: Points) -> tuple[Points, NDArray[np.float64]]:
        if not self.is_smooth:
            return super().linearized(points)
        points, jacobians = self.stages[0].linearized(points)
        for stage in self.stages[1:]:
            assert isinstance(stage, Affine)
            points, jacobians = stage.map(points), stage.carry(jacobians)
        return points, jacobians

    def determinants_on(self, grid: Grid) -> NDArray[np.float32]:
        matrices = [stage.matrix for stage in self.stages[1:] if isinstance(stage, Affine)]
        if len(matrices) < len(self.stages) - 1:
            return super().determinants_on(grid)
        determinants = self.stages[0].determinants_on(grid)
        determinants *= np.prod([np.linalg.det(matrix) for matrix in matrices])
        return determinants

    def pull_back(self, points: Points, forces: Forces) -> Forces:
        inputs = self._inputs(points)
        for stage, own in zip(self.stages[::-1], inputs[::-1], strict=True):
            forces = stage.pull_back(own, forces)
        return forces

    def forces_on(self, position: int, forces: Forces) -> Forces:
        """Forces on where the chain takes points, as forces on where one stage does."""
        inputs = [forces.points] * len(self.stages) if self.is_smooth else self._inputs(forces.points)
        for later in range(len(self.stages) - 1, position, -1):  # a matrix has no use for its input
            forces = self.stages[later].pull_back(inputs[later], forces)
        return forces._replace(points=inputs[position])

    def gradient(self, forces: Forces) -> NDArray[np.float64]:
        parts = [self.stages[position].gradient(self.forces_on(position, forces)) for position in self.active]
        return np.concatenate([np.empty(0), *parts])

    def inverse(self) -> Chain:
        return Chain([stage.inverse() for stage in reversed(self.stages)])

    def to_sitk(self) -> sitk.Transform:
        return composite([stage.to_sitk() for stage in reversed(self.stages)])

    def _inputs(self, points: Points) -> list[Points]:
        inputs = [points]
        for stage in self.stages[:-1]:
            inputs.append(stage.map(inputs[-1]))
        return inputs


class Listed(Chain):
    """Two matrices that a file lists. They may as well be meant for two frames, so they carry no such series."""

    def inverse(self) -> Chain:
        return Listed(super().inverse().stages)


def as_rows(points: ArrayLike, dimension: int) -> Points:
    """Check points, and make them the contiguous rows that the kernels need, since those check no bounds."""
    rows = np.ascontiguousarray(points, float)
    if rows.shape[1:] != (dimension,):
        raise InputError(f"Points must have shape (n, {dimension}), one a row, not {rows.shape}.")
    return rows


def stages_of(transform: Transform) -> list[Transform]:
    """What a chain is made of, in its order. Any other transform is its own only stage."""
    if not isinstance(transform, Chain):
        return [transform]
    return [own for stage in transform.stages for own in stages_of(stage)]


def flattened(transform: Transform) -> Transform:
    """Multiply a chain of matrices into one. Any other transform is returned as it is."""
    stages = [flattened(stage) for stage in transform.stages] if isinstance(transform, Chain) else []
    matrices = [stage.matrix for stage in stages if isinstance(stage, Affine)]
    return Affine(reduce(np.matmul, matrices[::-1])) if stages and len(matrices) == len(stages) else transform


def fitted_matrix(points: Points, targets: Points) -> Matrix:
    """The affine map that takes the points nearest to their targets. Across a plane of points, it changes nothing."""
    centre = points.mean(axis=0)
    moves = targets - points
    change = np.linalg.lstsq(points - centre, moves - moves.mean(axis=0), rcond=1e-9)[0].T
    return homogeneous(np.column_stack([np.eye(len(centre)) + change, moves.mean(axis=0) - change @ centre]))


def simplex(dimension: int) -> list[list[float]]:
    """The points whose images `affine_through` needs."""
    return (_REACH * np.eye(dimension + 1, dimension)).tolist()


def affine_through(images: ArrayLike) -> NDArray[np.float64]:
    """The (..., dimension + 1) linear part and offset of an affine function, from its values on the `simplex`."""
    rows = np.array(images, float)
    rows[:-1] = (rows[:-1] - rows[-1]) / _REACH
    return np.moveaxis(rows, 0, -1)


def homogeneous(rows: NDArray[np.float64]) -> Matrix:
    """Complete a (dimension, dimension + 1) matrix."""
    matrix = np.eye(rows.shape[1])
    matrix[:-1] = rows
    return matrix
