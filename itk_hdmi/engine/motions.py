"""Families of matrices, with parameters that each move the image by the same amount."""

from itertools import combinations, combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from .._native.affine import exponentials
from ..geometry.transforms import Affine, Forces, Matrix, Points
from .held import Held

LINEAR_KINDS = ("translation", "rigid", "similarity", "affine")
SIZED = LINEAR_KINDS[2:]


class Motions:
    """The ways in which a matrix can change and stay of its kind, with their scales.

    A unit of any parameter moves `points` by a root mean square of 1, so no other scaling is needed. Motion is along
    the `patch_axes`. So a single slice stays in its plane, unless it `may_leave` it to find its place in a volume.
    """

    def __init__(
        self,
        kind: str,
        points: Points,
        patch_axes: NDArray[np.float64],
        held: Held | None = None,
        may_leave: bool = False,
    ) -> None:
        mean, dimension = points.mean(axis=0), points.shape[1]
        self.kind, self.pivot, self.held = kind, mean if held is None else held.pivot, held
        self._patch_axes = own = unit_axes(patch_axes)
        self.leaves_plane = may_leave and len(own) < dimension
        axes = np.vstack([own, np.cross(*own)]) if self.leaves_plane else own
        self.axes = axes = axes if held is None else np.eye(dimension)
        self.directions = axes if held is None else held.directions
        planes = combinations(range(len(axes)), 2) if held is None else held.planes
        self.planes = [] if kind == "translation" else list(planes)
        parts = [np.outer(axes[a], axes[b]) - np.outer(axes[b], axes[a]) for a, b in self.planes]
        if kind == "similarity":
            parts += [np.eye(dimension)]
        if kind == "affine":
            parts += [np.outer(a, b) + np.outer(b, a) for a, b in combinations_with_replacement(own, 2)]
        generators = np.zeros((len(self.directions) + len(parts), dimension, dimension + 1))  # about the pivot
        generators[: len(self.directions), :, -1] = self.directions
        generators[len(self.directions) :, :, :-1] = np.reshape(parts, (-1, dimension, dimension))

        # A few points with the same second moments stand for them all.
        variances, directions = np.linalg.eigh(np.einsum("ni,nj->ij", *[points - mean] * 2) / len(points))
        self.radius = float(np.sqrt(variances.sum()))
        arms = np.sqrt(dimension * variances.clip(variances[-1] / 400))[:, None] * directions.T
        self._landmarks = np.hstack([mean + np.vstack([arms, -arms]), np.ones((2 * dimension, 1))]).T
        moves = (generators @ (self._landmarks - np.append(self.pivot, 0)[:, None])).reshape(
            len(generators), 2 * dimension**2
        )
        strengths, directions = np.linalg.eigh(moves @ moves.T / (2 * dimension))
        generators = np.tensordot(directions / np.sqrt(strengths) @ directions.T, generators, 1)
        self._linear, self._shifts = generators[..., :-1].reshape(-1, dimension**2), generators[..., -1].copy()

    def like(self, kind: str, points: Points) -> "Motions":
        """The motions of another kind of transform and for other points, along the same axes."""
        return Motions(kind, points, self._patch_axes, self.held, self.leaves_plane)

    def __len__(self) -> int:
        return len(self._shifts)

    def moved(self, matrices: Matrix, parameters: NDArray[np.float64]) -> Matrix:
        """A stack of matrices, each after the motion of the fixed space that one row of parameters gives."""
        generators = (parameters @ self._linear).reshape(len(parameters), len(self.pivot), -1)
        if self.held is not None and len(self.planes) == 2:
            outer, turned = self.held.outer_part(generators), self.held.relative(matrices)
            turns = np.linalg.solve(turned, exponentials(outer) @ turned) @ exponentials(generators - outer)
        else:
            turns = exponentials(generators)
        return self.changed(matrices, turns, parameters @ self._shifts)

    def changed(self, matrices: Matrix, about_pivot: NDArray[np.float64], shifts: NDArray[np.float64]) -> Matrix:
        """Matrices that first apply a linear map about the pivot and a shift.

        A single matrix is used for all of those.
        """
        linear, result = matrices[:, :-1, :-1], np.empty((len(shifts), *matrices.shape[1:]))
        result[:] = matrices
        result[:, :-1, :-1] = turned = linear @ about_pivot
        result[:, :-1, -1] += (linear - turned) @ self.pivot + (self._shift_axes(linear) @ shifts[..., None])[..., 0]
        return result

    def shifted(self, matrices: Matrix, shifts: NDArray[np.float64]) -> Matrix:
        """One matrix with each of some shifts of the fixed space applied first."""
        return self.changed(matrices, np.tile(np.eye(len(self.pivot)), (len(shifts), 1, 1)), shifts)

    def between(self, matrix: Matrix, other: Matrix) -> NDArray[np.float64]:
        """The parameters that take one matrix as near as possible to another.

        The two may differ by only a small turn.
        """
        generator = _logarithm(np.linalg.solve(matrix[:-1, :-1], other[:-1, :-1]))
        gap = np.linalg.solve(self._shift_axes(matrix[:-1, :-1]), (other - matrix)[:-1] @ [*self.pivot, 1])
        generators = np.hstack([self.radius * self._linear, self._shifts])
        return np.linalg.lstsq(generators.T, np.append(self.radius * generator, gap))[0]

    def pulled(self, forces: Forces, start: Matrix, matrices: Matrix) -> NDArray[np.float64]:
        """The `gradient` from forces. They are split evenly among a stack of matrices that lie near one start."""
        return self.gradient(start[None], matrices, Affine(matrices).gradient(forces).reshape(matrices[:, :-1].shape))

    def gradient(self, starts: Matrix, matrices: Matrix, entries: NDArray[np.float64]) -> NDArray[np.float64]:
        """Apply the chain rule, from the gradient of matrices' entries to that of their parameters.

        The matrices have moved from `starts`, and only their top rows count.
        """
        forces = entries[..., -1:]
        torques = matrices[:, :-1, :-1].mT @ (entries[..., :-1] - forces * self.pivot)
        if self.held is not None and len(self.planes) == 2:
            turned = self.held.relative(matrices)
            torques += self.held.outer_part(np.linalg.solve(turned.mT, torques @ turned.mT) - torques)
        pulls = forces.mT @ self._shift_axes(starts[:, :-1, :-1])
        return torques.reshape(len(matrices), -1) @ self._linear.T + pulls[:, 0] @ self._shifts.T

    def distances(self, matrices: Matrix, other: Matrix) -> NDArray[np.float64]:
        """How far each of a stack puts the points from where another matrix does, in the root mean square."""
        return np.sqrt((((matrices - other) @ self._landmarks) ** 2).sum(axis=(-2, -1)) / self._landmarks.shape[1])

    def _shift_axes(self, linear: NDArray[np.float64]) -> NDArray[np.float64]:
        """The directions of the free shifts. If some are held, the rest must not turn with the candidate."""
        return linear if self.held is None else self.held.start[..., :-1, :-1]


def _logarithm(matrix: NDArray[np.floating]) -> NDArray[np.float64]:
    """By quadrature, for eigenvalues with positive real parts. SciPy's warns of errors that are only rounding."""
    nodes, weights = np.polynomial.legendre.leggauss(24)
    change = matrix - np.eye(len(matrix))
    along = np.eye(len(matrix)) + (nodes[:, None, None] + 1) / 2 * change
    return np.tensordot(weights / 2, np.linalg.solve(along, change), 1)


def is_turned_little(matrix: Matrix, other: Matrix) -> bool:
    """Whether one matrix differs from another by less than about a quarter turn, and is not its mirror image."""
    return bool(np.linalg.eigvals(np.linalg.solve(matrix[:-1, :-1], other[:-1, :-1])).real.min() > 0.1)


def rigid_or_less(kind: str) -> str:
    return "translation" if kind == "translation" else "rigid"


def drift_of(matrices: Matrix, center: NDArray[np.float64]) -> Matrix:
    """The motion of a stack's common space that brings the mean of their logarithms to 0, if it acts before each."""
    from scipy.linalg import logm

    shift, whole = np.eye(len(center) + 1), np.eye(len(center) + 1)
    shift[:-1, -1] = center
    centred = np.linalg.solve(shift, matrices) @ shift
    for _ in range(20):
        left = np.mean([logm(matrix).real for matrix in centred @ whole], axis=0)
        whole = whole @ exponentials(-left[None])[0]
        if np.abs(left).max() < 1e-8:
            break
    return shift @ whole @ np.linalg.inv(shift)


def unit_axes(patch_axes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Orthonormal rows that span the patch axes."""
    return np.linalg.qr(patch_axes.T)[0].T
