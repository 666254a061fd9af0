"""Divergences between two samples of one space. They may differ in size."""

from __future__ import annotations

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
    """Estimate Kullback and Leibler's divergence D(p ‖ q).

    Parameters
    ----------
    x, y
        Samples of two densities p and q in one space, shaped (n,) or (n, d). They may differ in n.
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
    >>> round(hdmi.estimators.divergence(x, y + 1), 1)
    0.5
    """
    return renyi_divergence(x, y, 1, **options)


def symmetric_divergence(x: ArrayLike, y: ArrayLike, **options: Unpack[Options]) -> float:
    """Estimate the mean of the divergences D(p ‖ q) and D(q ‖ p).

    Parameters
    ----------
    x, y
        Samples of two densities p and q in one space, shaped (n,) or (n, d). They may differ in n.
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
    >>> round(hdmi.estimators.symmetric_divergence(x, y + 1), 1)
    0.5
    """
    return (divergence(x, y, **options) + divergence(y, x, **options)) / 2


def renyi_divergence(x: ArrayLike, y: ArrayLike, alpha: float, **options: Unpack[Options]) -> float:
    """Estimate Rényi's divergence, log ∫ p^α q^(1 - α) / (α - 1).

    Parameters
    ----------
    x, y
        Samples of two densities p and q in one space, shaped (n,) or (n, d). They may differ in n.
    alpha
        The order α, between 0 and k + 1.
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
    >>> round(hdmi.estimators.renyi_divergence(x, y + 1, alpha=0.6), 1)
    0.3
    """
    settings = Settings(**options)

    def estimate(x: Array, y: Array) -> float:
        if not x.size:
            return 0.0
        return -settings.entropy_sum([settings.log_volumes(x), settings.log_volumes(x, y)], [1, -1], alpha)

    return settings.averaged(estimate, *_scaled_together(x, y, settings), paired=False)


def chernoff_divergence(x: ArrayLike, y: ArrayLike, alpha: float, **options: Unpack[Options]) -> float:
    """Estimate Chernoff's divergence, (∫ p^α q^(1 - α) - 1) / (α - 1).

    Parameters
    ----------
    x, y
        Samples of two densities p and q in one space, shaped (n,) or (n, d). They may differ in n.
    alpha
        The order α, between 0 and k + 1.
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
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.chernoff_divergence(x, y + 1, alpha=0.6), 1)
    0.3
    """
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
    """Estimate the Rényi entropy of a mixture of p and q, less the mean of their own entropies.

    Parameters
    ----------
    x, y
        Samples of two densities p and q in one space, shaped (n,) or (n, d). They may differ in n.
    alpha
        The order α, between 0 and k + 1.
    weight
        The share of p in the mixture, between 0 and 1.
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
    >>> x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    >>> round(hdmi.estimators.jensen_difference(x, y + 1), 1)
    0.1
    """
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
    """Estimate Rényi's divergence of the arithmetic mean of p and q from their geometric mean.

    Parameters
    ----------
    x, y
        Samples of two densities p and q in one space, shaped (n,) or (n, d). They may differ in n.
    alpha
        The order α, between 0 and k + 1.
    weight
        The share of p in the mixture, between 0 and 1.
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
    >>> round(hdmi.estimators.geometric_arithmetic_divergence(x, y + 1), 1)
    0.1
    """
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
