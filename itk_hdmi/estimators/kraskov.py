"""Kraskov, Stögbauer and Grassberger's estimates: one ℓ∞ ball in the joint space, and counts in its projections."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from ..neighbors import all_nearest
from ..neighbors.search import count_within
from .formulas import Array
from .settings import Settings

Terms = Mapping[tuple[int, ...], int]
"""A sum of joint entropies: the numbers of the variables in each, and its coefficient."""


def first_method(variables: Sequence[Array], terms: Terms, settings: Settings) -> float:
    """Estimate a sum of entropies in which each variable's coefficients add up to 0, so the ball's size cancels."""
    joint = np.hstack(variables)
    radii = all_nearest(joint, settings.k, norm=np.inf, device=settings.device).distances[:, -1]
    total = 0.0
    for numbers, coefficient in terms.items():
        points = np.hstack([variables[number] for number in numbers])
        if points.shape == joint.shape:
            total += coefficient * float(digamma(len(joint)) - digamma(settings.k))
        elif points.size:
            counts = count_within(points, radii, True, settings.device) + 1
            total += coefficient * (digamma(len(joint)) - _mean_digamma(counts))
    return total


def second_method(variables: Sequence[Array], settings: Settings) -> float:
    """Multi-information, with the ball trimmed to the box that just holds the neighbours."""
    variables = [variable for variable in variables if variable.size]
    neighbours = all_nearest(np.hstack(variables), settings.k, norm=np.inf, device=settings.device).indices
    total = digamma(settings.k) + (len(variables) - 1) * (digamma(len(neighbours)) - 1 / settings.k)
    for points in variables:
        radii = np.max([np.abs(points[rank] - points).max(axis=1) for rank in neighbours.T], axis=0)
        total -= _mean_digamma(count_within(points, radii, False, settings.device))
    return float(total)


def _mean_digamma(counts: NDArray[np.int64]) -> float:
    frequencies = np.bincount(counts)[1:]
    return float((frequencies * digamma(np.arange(1, len(frequencies) + 1))).sum() / len(counts))
