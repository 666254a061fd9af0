"""Each nearest-neighbour formula, once, for the estimators and the measures alike.

Formulas take logarithms of distances or of ball volumes, as arrays (sample, rank). They return a value and its
derivative with respect to each entry, which the estimators ignore and the measures pass back to the samples.
"""

from math import lgamma, log, pi

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

Array = NDArray[np.float64]


def log_unit_ball(dimension: int, norm: float = 2) -> float:
    """The log volume of the ball of radius 1."""
    return dimension / 2 * log(pi) - lgamma(1 + dimension / 2) if norm == 2 else dimension * log(2)


def log_volumes(log_radii: Array, dimension: int, population: int, norm: float = 2) -> Array:
    """Of each ball, times the number of points that could have fallen in it."""
    return dimension * log_radii + (log_unit_ball(dimension, norm) + log(population))


def shannon(volumes: Array, ranks: NDArray) -> tuple[float, Array]:
    """Kozachenko and Leonenko's entropy, from `log_volumes` that reach the neighbours of the given ranks."""
    return float(volumes.mean() - digamma(ranks).mean()), np.full(volumes.shape, 1 / volumes.size)
