"""Entropies of one sample."""

from functools import lru_cache
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..neighbors import KDTree
from . import baselines, formulas
from .formulas import Array
from .samples import as_variables
from .settings import Options, Settings, require_method

_MONTE_CARLO_POINTS = 50_000


def entropy(x: ArrayLike, *, method: str = "knn", bins: int | None = None, **options: Unpack[Options]) -> float:
    """Shannon's differential entropy. `method` is "knn" (Kozachenko and Leonenko), "histogram" or "parzen"."""
    require_method(method, {**options, "bins": bins}, {"knn": ("bins",), **baselines.REFUSALS})
    settings = Settings(**options)
    points, offset = settings.scaled(as_variables([x])[0])
    return offset + settings.averaged(lambda batch: shannon_entropy(batch, method, bins, settings), points)


def shannon_entropy(points: Array, method: str, bins: int | None, settings: Settings) -> float:
    """Of points that are ready."""
    if points.size and method == "histogram":
        return baselines.histogram_entropy(points, bins)
    return baselines.parzen_entropy(points) if points.size and method == "parzen" else settings.entropy(points)


def joint_entropy(*variables: ArrayLike, **options: Unpack[Options]) -> float:
    """H(X, Y, ...)."""
    points = np.hstack(as_variables(variables))
    return entropy(points, **options) if points.size else 0.0


def conditional_entropy(x: ArrayLike, given: ArrayLike, **options: Unpack[Options]) -> float:
    """H(X | Y) = H(X, Y) - H(Y)."""
    return joint_entropy(given, x, **options) - entropy(given, **options)


def renyi_entropy(x: ArrayLike, alpha: float, *, method: str = "knn", **options: Unpack[Options]) -> float:
    """`method` is "knn" (0 < α < k + 1), or "graph" or "mst" (0 < α < 1) for the length of that entropic graph."""
    require_method(method, options, {"knn": (), "graph": (), "mst": ("k", "device")})
    settings = Settings(**options)
    points, offset = settings.scaled(as_variables([x])[0])
    return offset + settings.averaged(lambda batch: ready_renyi_entropy(batch, alpha, method, settings), points)


def tsallis_entropy(x: ArrayLike, alpha: float, *, method: str = "knn", **options: Unpack[Options]) -> float:
    """(1 - ∫ p^α) / (α - 1), with the methods of `renyi_entropy`."""
    return formulas.tsallis_of_renyi(renyi_entropy(x, alpha, method=method, **options), alpha)


def ready_renyi_entropy(points: Array, alpha: float, method: str, settings: Settings) -> float:
    """Of points that are ready."""
    if method == "knn" or not points.size:
        return settings.entropy(points, alpha)
    formulas.require_order(alpha, 0, 1, "for an entropic graph")
    shape = min(len(points), _MONTE_CARLO_POINTS), points.shape[1]
    bias = _graph_bias(shape, alpha, method, Settings(k=settings.k, norm=settings.norm, device=settings.device))
    return _graph_entropy(points, alpha, method, settings) - bias


def _graph_entropy(points: Array, alpha: float, method: str, settings: Settings) -> float:
    if method == "mst":
        lengths = KDTree(points, norm=settings.norm).minimum_spanning_tree().lengths[:, None]
    else:
        lengths = settings.nearest(points).distances
    return formulas.graph_entropy(np.log(settings.lengths(lengths)), points.shape[1], len(points), alpha)[0]


@lru_cache(256)
def _graph_bias(shape: tuple[int, int], alpha: float, method: str, settings: Settings) -> float:
    """What the graph gives for uniform points in the unit cube, whose entropy is 0."""
    runs = range(min(_MONTE_CARLO_POINTS // shape[0], 100))
    return float(np.mean([_graph_entropy(settings.rng.random(shape), alpha, method, settings) for _ in runs]))
