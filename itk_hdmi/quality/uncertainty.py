"""How well a pose is known, from how far separate parts of the overlap pull it in different directions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..engine.motions import Motions
from ..engine.parts import PARTS, parts
from ..geometry.transforms import Forces, Matrix

FLATTEST = 0.25  # of the curvature that a direction's gradients lead one to expect. Less would be noise
_SHARES = 8  # into which each part's samples are dealt

Pull = Callable[[Matrix, int], Forces]
"""The mean forces on each of a stack of matrices, from the same samples: from about so many."""


class Estimate(NamedTuple):
    matrix: Matrix
    covariance: NDArray[np.float64]
    """Of the parameters of some `Motions`."""

    @property
    def uncertainty(self) -> float:
        """The root mean square error that is expected of a point, since a unit of any parameter moves it by 1."""
        return float(np.sqrt(np.trace(self.covariance)))


def estimate(pull: Pull, motions: Motions, matrix: Matrix, reach: float, samples: int) -> Estimate:
    """Estimate a pose's covariance by Huber's sandwich formula.

    That is the scatter of the gradients from parts of the overlap, over the curvature within about `reach` of the
    optimum. Finite differences are too noisy for a whole Hessian. So its axes are taken from the scatter of the
    samples' own gradients, which has nearly its shape, and only the curvature and the scatter along each are measured.
    """
    forces, count = pull(matrix[None], 12 * samples), len(motions)
    unknown = Estimate(matrix, np.eye(count) * motions.radius**2 / max(count, 1))
    if len(forces.points) < PARTS * _SHARES or not count or not forces.vectors.any():
        return unknown
    order = parts(forces.points)
    order = order[:, : order.shape[1] // _SHARES * _SHARES].reshape(len(order), -1, _SHARES).swapaxes(1, 2).ravel()
    ordered = Forces._make(None if own is None else own.take(order, axis=0) for own in forces)
    shares = motions.pulled(ordered, matrix, np.tile(matrix, (PARTS * _SHARES, 1, 1)))
    shares -= shares.mean(axis=0)
    strengths, axes = np.linalg.eigh(shares.T @ shares)
    strengths = np.maximum(strengths / strengths[-1], 1e-6)

    steps = reach * np.minimum(strengths**-0.5, 3)  # longer where it is flatter
    around = motions.moved(matrix[None], np.concatenate([(axes * steps).T, -(axes * steps).T]))
    ahead, behind = np.split(motions.pulled(pull(around, samples), matrix, around), 2)
    curvatures = np.diag((behind - ahead) @ axes) / (2 * steps)
    if curvatures.sum() <= 0:
        return unknown
    curvatures = np.maximum(curvatures, FLATTEST * strengths * curvatures.sum() / strengths.sum())
    errors = shares.reshape(PARTS, _SHARES, count).sum(axis=1) @ axes / curvatures
    variances = np.square(errors).sum(axis=0) * PARTS / (PARTS - count)
    return Estimate(matrix, axes * variances @ axes.T)


def combined(estimates: Sequence[Estimate], motions: Motions, bias: float) -> Estimate:
    """The mean of estimates, weighted by their precisions. Each may also have a `bias` that its scatter cannot show.

    They come from the same images, so their errors are not taken to average out.
    """
    weights = np.array([1 / (own.uncertainty**2 + bias**2) for own in estimates])
    weights /= weights.sum()
    best = estimates[int(weights.argmax())].matrix
    moves = np.array([motions.between(best, own.matrix) for own in estimates])
    mean, scales = weights @ moves, np.sqrt(weights**3)
    covariance = np.tensordot(scales, [own.covariance for own in estimates], 1) * np.sqrt(weights).sum()
    return Estimate(motions.moved(best[None], mean[None])[0], covariance + (moves - mean).T * weights @ (moves - mean))
