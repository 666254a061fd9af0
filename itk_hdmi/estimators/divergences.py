"""Divergences between two samples of one space. They may differ in size."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from . import formulas
from .entropies import ready_renyi_entropy
from .formulas import Array
from .samples import as_samples, without_constants
from .settings import Options, Settings, require_method


def divergence(x: ArrayLike, y: ArrayLike, **options: Unpack[Options]) -> float:
    """Kullback and Leibler's D(X ‖ Y)."""
    return renyi_divergence(x, y, 1, **options)


def symmetric_divergence(x: ArrayLike, y: ArrayLike, **options: Unpack[Options]) -> float:
    """The mean of D(X ‖ Y) and D(Y ‖ X)."""
    return (divergence(x, y, **options) + divergence(y, x, **options)) / 2


def renyi_divergence(x: ArrayLike, y: ArrayLike, alpha: float, **options: Unpack[Options]) -> float:
    """log ∫ p^α q^(1 - α) / (α - 1), for 0 < α < k + 1."""
    settings = Settings(**options)

    def estimate(x: Array, y: Array) -> float:
        if not x.size:
            return 0.0
        return -settings.entropy_sum([settings.log_volumes(x), settings.log_volumes(x, y)], [1, -1], alpha)

    return settings.averaged(estimate, *_scaled_together(x, y, settings), paired=False)


def chernoff_divergence(x: ArrayLike, y: ArrayLike, alpha: float, **options: Unpack[Options]) -> float:
    """(∫ p^α q^(1 - α) - 1) / (α - 1), for 0 < α < k + 1."""
    return -formulas.tsallis_of_renyi(-renyi_divergence(x, y, alpha, **options), alpha)


def jensen_difference(
    x: ArrayLike,
    y: ArrayLike,
    alpha: float = 1,
    *,
    weight: float = 0.5,
    method: str = "knn",
    **options: Unpack[Options],
) -> float:
    """H(mixture) - weight * H(X) - (1 - weight) * H(Y), in Rényi entropies, with the methods of `renyi_entropy`."""
    require_method(method, options, {"knn": (), "graph": (), "mst": ("k", "device")})
    settings = Settings(**options)

    def estimate(x: Array, y: Array) -> float:
        mixture = _mixture(x, y, weight, settings)
        entropies = [ready_renyi_entropy(points, alpha, method, settings) for points in (mixture, x, y)]
        return float(np.dot(entropies, [1, -weight, weight - 1]))

    return settings.averaged(estimate, *_scaled_together(x, y, settings), paired=False)


def geometric_arithmetic_divergence(
    x: ArrayLike, y: ArrayLike, alpha: float = 1, *, weight: float = 0.5, **options: Unpack[Options]
) -> float:
    """Rényi's divergence of the densities' weighted arithmetic mean from their geometric one, for 0 < α < k + 1."""
    settings = Settings(**options)

    def estimate(x: Array, y: Array) -> float:
        if not x.size:
            return 0.0
        # The constants hold for independent volumes, so the mixture gets one half of each sample to itself.
        x, y = settings.rng.permutation(x), settings.rng.permutation(y)
        mixture = _mixture(x[::2], y[::2], weight, settings)
        volumes = [settings.log_volumes(mixture, among) for among in (None, x[1::2], y[1::2])]
        return -settings.entropy_sum(volumes, [1, -weight, weight - 1], alpha)

    return settings.averaged(estimate, *_scaled_together(x, y, settings), paired=False)


def _scaled_together(x: ArrayLike, y: ArrayLike, settings: Settings) -> list[Array]:
    x, y = as_samples(x, "x"), as_samples(y, "y")
    if x.shape[1] != y.shape[1]:
        raise InputError(f"x has {x.shape[1]} columns and y has {y.shape[1]}. A divergence needs samples of one space.")
    return np.split(settings.scaled(without_constants(np.vstack([x, y])))[0], [len(x)])


def _mixture(x: Array, y: Array, weight: float, settings: Settings) -> Array:
    """The largest sample in which `weight` of the points come from x."""
    if not 0 < weight < 1:
        raise InputError(f"weight must lie strictly between 0 and 1, not {weight!r}.")
    size = min(len(x) / weight, len(y) / (1 - weight))
    shares = (x, weight), (y, 1 - weight)
    return np.vstack([settings.rng.permutation(points)[: round(size * share)] for points, share in shares])
