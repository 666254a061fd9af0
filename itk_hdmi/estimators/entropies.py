"""Entropies of one sample."""

from __future__ import annotations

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
    """Estimate Shannon's differential entropy.

    Parameters
    ----------
    x
        Samples, shaped (n,) or (n, d).
    method
        "knn" is the nearest-neighbour estimate of Kozachenko and Leonenko. "histogram" and "parzen" are baselines for
        up to 3 dimensions.
    bins
        The number along each axis, for "histogram". The default is the cube root of n.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x = np.random.default_rng(0).normal(size=20_000)
    >>> round(hdmi.estimators.entropy(x), 1)
    1.4
    """
    require_method(method, {**options, "bins": bins}, {"knn": ("bins",), **baselines.REFUSALS})
    settings = Settings(**options)
    points, offset = settings.scaled(as_variables([x])[0])
    return offset + settings.averaged(lambda batch: shannon_entropy(batch, method, bins, settings), points)


def shannon_entropy(points: Array, method: str, bins: int | None, settings: Settings) -> float:
    """The entropy of points that `Settings.scaled` has already prepared."""
    if points.size and method == "histogram":
        return baselines.histogram_entropy(points, bins)
    return baselines.parzen_entropy(points) if points.size and method == "parzen" else settings.entropy(points)


def joint_entropy(*variables: ArrayLike, **options: Unpack[Options]) -> float:
    """Estimate the joint entropy H(X, Y, ...).

    Parameters
    ----------
    *variables
        Arrays, each shaped (n,) or (n, d). Row i of all is one observation.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.joint_entropy(x, y), 1)
    2.8
    """
    points = np.hstack(as_variables(variables))
    return entropy(points, **options) if points.size else 0.0


def conditional_entropy(x: ArrayLike, given: ArrayLike, **options: Unpack[Options]) -> float:
    """Estimate the conditional entropy H(X | Y), which is H(X, Y) - H(Y).

    Parameters
    ----------
    x
        Samples, shaped (n,) or (n, d).
    given
        The samples of Y that go with them, row by row.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.conditional_entropy(x + y, given=y), 1)
    1.4
    """
    return joint_entropy(given, x, **options) - entropy(given, **options)


def renyi_entropy(x: ArrayLike, alpha: float, *, method: str = "knn", **options: Unpack[Options]) -> float:
    """Estimate Rényi's entropy, log ∫ p^α / (1 - α).

    Parameters
    ----------
    x
        Samples, shaped (n,) or (n, d).
    alpha
        The order α, between 0 and k + 1.
    method
        "knn" takes the distance to the k-th neighbour. "graph" and "mst" take the length of the k-nearest-neighbour
        graph or of the minimum spanning tree, and need α < 1.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate, in nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x = np.random.default_rng(0).normal(size=20_000)
    >>> round(hdmi.estimators.renyi_entropy(x, alpha=2), 1)
    1.3
    """
    require_method(method, options, {"knn": (), "graph": (), "mst": ("k", "device")})
    settings = Settings(**options)
    points, offset = settings.scaled(as_variables([x])[0])
    return offset + settings.averaged(lambda batch: ready_renyi_entropy(batch, alpha, method, settings), points)


def tsallis_entropy(x: ArrayLike, alpha: float, *, method: str = "knn", **options: Unpack[Options]) -> float:
    """Estimate Tsallis' entropy, (1 - ∫ p^α) / (α - 1).

    Parameters
    ----------
    x
        Samples, shaped (n,) or (n, d).
    alpha
        The order α, between 0 and k + 1.
    method
        "knn" takes the distance to the k-th neighbour. "graph" and "mst" take the length of the k-nearest-neighbour
        graph or of the minimum spanning tree, and need α < 1.
    **options
        The keywords that all estimators share: `k`, `norm`, `accuracy`, `batch_size`, `seed`, `threads` and `device`.
        `help(hdmi.estimators)` describes them.

    Returns
    -------
    float
        The estimate.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x = np.random.default_rng(0).normal(size=20_000)
    >>> round(hdmi.estimators.tsallis_entropy(x, alpha=2), 1)
    0.7
    """
    return formulas.tsallis_of_renyi(renyi_entropy(x, alpha, method=method, **options), alpha)


def ready_renyi_entropy(points: Array, alpha: float, method: str, settings: Settings) -> float:
    """Rényi's entropy of points that `Settings.scaled` has already prepared."""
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
