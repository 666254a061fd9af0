"""Families of matrices, with parameters that each move the image by the same amount."""

from itertools import combinations, combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from ..geometry.warps import Affine, Points

Matrix = NDArray[np.float64]  # homogeneous
LINEAR_KINDS = ("translation", "rigid", "similarity", "affine")


class Motions:
    """The matrices exp(Σ θ G) of one kind. A unit of any θ moves `points` by a root mean square of 1.

    That is the whole of parameter scaling. `frame` (axis, dimension) spans the directions in which to move, so that a
    single slice stays in its plane.
    """

    def __init__(self, kind: str, points: Points, frame: NDArray[np.float64]) -> None:
        self.kind, axes = kind, unit_axes(frame)
        self.center = points.mean(axis=0)
        parts = []
        if kind != "translation":
            parts += [np.outer(a, b) - np.outer(b, a) for a, b in combinations(axes, 2)]
        if kind == "similarity":
            parts += [np.eye(len(self.center))]
        if kind == "affine":
            parts += [np.outer(a, b) + np.outer(b, a) for a, b in combinations_with_replacement(axes, 2)]
        generators = np.zeros((len(axes) + len(parts), len(self.center) + 1, len(self.center) + 1))
        generators[: len(axes), :-1, -1] = axes
        for generator, part in zip(generators[len(axes) :], parts, strict=True):
            generator[:-1, :-1], generator[:-1, -1] = part, -part @ self.center

        # A few points with the same second moments stand for them all.
        variances, directions = np.linalg.eigh(np.einsum("ni,nj->ij", *[points - self.center] * 2) / len(points))
        self.radius = float(np.sqrt(variances.sum()))
        arms = np.sqrt(len(self.center) * variances.clip(variances[-1] / 400))[:, None] * directions.T
        self.landmarks = np.hstack([self.center + np.vstack([arms, -arms]), np.ones((2 * len(arms), 1))]).T
        shifts = (generators @ self.landmarks).reshape(len(generators), -1)
        strengths, directions = np.linalg.eigh(shifts @ shifts.T / self.landmarks.shape[1])
        self.generators = np.tensordot(directions / np.sqrt(strengths) @ directions.T, generators, 1)

    def __len__(self) -> int:
        return len(self.generators)

    def moved(self, matrix: Matrix, parameters: NDArray[np.float64]) -> Matrix:
        """`matrix`, after a motion of the fixed space."""
        generator = np.einsum("p,pij->ij", parameters, self.generators)
        shift = generator[:-1, :-1] @ self.center + generator[:-1, -1]
        generator[:-1, -1] = shift  # about the centre, where a far origin costs no digits
        motion = exponential(generator)
        motion[:-1, -1] += self.center - motion[:-1, :-1] @ self.center
        return matrix @ motion

    def zoomed(self, matrix: Matrix, factor: float) -> Matrix:
        """`matrix`, after a change of size about the points' centre."""
        zoom = np.diag([factor] * len(self.center) + [1])
        zoom[:-1, -1] = (1 - factor) * self.center
        return matrix @ zoom

    def warp(self, matrix: Matrix) -> Affine:
        """Its parameters are the θ of `moved(matrix, θ)`, at θ = 0."""
        return Affine(matrix, lambda: matrix[:-1] @ self.generators)

    def distance(self, first: Matrix, second: Matrix) -> float:
        """How far apart the two put the points, in the root mean square."""
        return float(np.linalg.norm((first - second) @ self.landmarks) / np.sqrt(self.landmarks.shape[1]))


def without_drift(matrices: list[Matrix], center: NDArray[np.float64]) -> list[Matrix]:
    """After one motion of their common space, which brings the mean of their logarithms to 0."""
    from scipy.linalg import logm

    shift = np.eye(len(center) + 1)
    shift[:-1, -1] = center
    centred = np.linalg.solve(shift, np.array(matrices)) @ shift
    for _ in range(20):
        drift = np.mean([logm(matrix).real for matrix in centred], axis=0)
        centred = centred @ exponential(-drift)
        if np.abs(drift).max() < 1e-8:
            break
    return list(shift @ centred @ np.linalg.inv(shift))


def exponential(generator: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of a small matrix. SciPy's wakes the BLAS threads, which then spin on the cores that the kernels need."""
    halvings = int(np.log2(1 + 32 * np.abs(generator).max()))
    small, result = generator / 2**halvings, np.eye(len(generator))
    identity = result
    for term in range(8, 0, -1):
        result = identity + small @ result / term
    for _ in range(halvings):
        result = result @ result
    return result


def unit_axes(frame: NDArray[np.float64]) -> NDArray[np.float64]:
    """Orthonormal rows that span the frame."""
    return np.linalg.qr(frame.T)[0].T
