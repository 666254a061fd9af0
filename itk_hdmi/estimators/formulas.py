"""Each nearest-neighbour formula, once, for the estimators and the measures alike.

Formulas take logarithms of distances or of ball volumes, as arrays (sample, rank) or stacks of such batches, in
which only the `used` samples count. They return a value for each batch and its derivative with respect to each entry,
which the estimators ignore and the measures pass back to the samples.
"""

from collections.abc import Sequence
from math import lgamma, log, pi
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, gammaln

from ..errors import InputError

Array = NDArray[np.float64]

_EDGES = (-2, -1)


def require_order(alpha: float, lowest: float, highest: float, where: str) -> None:
    if not isinstance(alpha, Real) or not lowest < alpha < highest:
        raise InputError(f"alpha must lie strictly between {lowest:g} and {highest:g} {where}, not {alpha!r}.")


def log_unit_ball(dimension: int, norm: float = 2) -> float:
    """The log volume of the ball of radius 1."""
    return dimension / 2 * log(pi) - lgamma(1 + dimension / 2) if norm == 2 else dimension * log(2)


def log_volumes(log_radii: Array, dimension: int, population: Any, norm: float = 2) -> Array:
    """The log of each ball's volume times the number of points that could have fallen in it."""
    return dimension * log_radii + (log_unit_ball(dimension, norm) + np.log(population))


def entropy_sum(
    volumes: Sequence[Array], weights: Sequence[float], ranks: NDArray, alpha: float = 1, used: Any = True
) -> tuple[Any, list[Array]]:
    """`log E[Π p ^ (weight * (α - 1))] / (1 - α)`, from `log_volumes` in each density p around the same samples.

    One density gives Rényi's entropy (Leonenko, Pronzato and Savani). Weights (1, -1) give minus his divergence
    (Póczos and Schneider), and (1, -1, -1) minus his information. At α = 1 it is the weighted sum of Kozachenko and
    Leonenko's entropies, and takes every sample. The volume that reaches rank j has a gamma distribution of shape j,
    hence the constants.
    """
    total = sum((weight * part for weight, part in zip(weights[1:], volumes[1:], strict=True)), weights[0] * volumes[0])
    if alpha == 1:
        shares: Any = 1 / (total.shape[-2] * total.shape[-1])
        value = total.sum(axis=_EDGES) * shares - sum(weights) * digamma(ranks).sum() / len(ranks)
    else:
        constants = sum(gammaln(ranks) - gammaln(ranks + weight * (1 - alpha)) for weight in weights)
        log_total, shares = _log_sum_exp((1 - alpha) * total + constants, used)
        value = (log_total - np.log(np.broadcast_to(used, total.shape).sum(axis=_EDGES).clip(1))) / (1 - alpha)
    return value, [weight * shares for weight in weights]


def graph_entropy(log_lengths: Array, dimension: int, count: Any, alpha: float, used: Any = True) -> tuple[Any, Array]:
    """Hero and Michel's Rényi entropy from the edges of a minimal graph on `count` points, before its constant."""
    log_length, shares = _log_sum_exp(dimension * (1 - alpha) * log_lengths.astype(float, copy=False), used)
    return (log_length - alpha * np.log(count)) / (1 - alpha), dimension * shares


def graph_information(
    joint: Array, marginals: Sequence[Array], dimension: int, count: Any, alpha: float, used: Any = True
) -> tuple[Any, list[Array]]:
    """Staring's Rényi information, from plain edge lengths. `dimension` is the joint one, whose slopes come first."""
    lengths = [joint, *marginals]
    sums = [np.einsum("...j->...", part)[..., None].astype(float) for part in lengths]
    weights = [1.0] + [-1 / len(marginals)] * len(marginals)
    log_ratios = np.sum([weight * np.log(part) for weight, part in zip(weights, sums, strict=True)], axis=0)
    value, slopes = graph_entropy(log_ratios, dimension, count, alpha, used)
    return -value, [-weight * slopes / total * part for weight, total, part in zip(weights, sums, lengths, strict=True)]


def tsallis_of_renyi(entropy: float, alpha: float) -> float:
    """Convert Rényi's entropy to Tsallis', which has the same integral without the logarithm."""
    return entropy if alpha == 1 else float(np.expm1((1 - alpha) * entropy) / (1 - alpha))


# These take the sum of the marginal entropies and the joint one, as numbers or as scores that carry their slopes.


def normalized_information(marginal: Any, joint: Any) -> Any:
    return marginal / joint


def correlation_coefficient(marginal: Any, joint: Any) -> Any:
    return (marginal - joint) * 2 / marginal


def exclusive_information(marginal: Any, joint: Any) -> Any:
    return marginal - joint * 2


def _log_sum_exp(exponents: Array, used: Any) -> tuple[Any, Array]:
    """Also gives its derivatives, which are each term's share. SciPy's takes six times as long, without them."""
    exponents = np.where(used, exponents, -1e30)
    largest = exponents.max(axis=_EDGES, keepdims=True)
    terms = np.exp(exponents - largest)
    total = terms.sum(axis=_EDGES, keepdims=True)
    return (largest + np.log(total))[..., 0, 0], terms / total
