"""From users' arrays to samples that a neighbour search can be trusted with: no ties, no units, no dead columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri

from ..errors import InputError
from ..neighbors.points import as_points
from .formulas import Array

_ROUNDING = 16  # units in the last place, so that 0.1 * 3 and 0.3 are one value
_GULF = 30  # times the width of a column's bulk


def as_samples(values: ArrayLike, name: str = "samples") -> Array:
    """An (n, d) array of floats, from (n,) or (n, d)."""
    array = np.asarray(values)
    return as_points(array[:, None] if array.ndim == 1 else array, name, np.dtype(float))


def as_variables(variables: Sequence[ArrayLike]) -> list[Array]:
    """Samples that are observed together, less their constant columns."""
    arrays = [as_samples(variable) for variable in variables]
    if len({len(array) for array in arrays}) != 1:
        raise InputError(f"The variables have {[len(array) for array in arrays]} rows. Pass one row per observation.")
    return [without_constants(array) for array in arrays]


def without_constants(samples: Array) -> Array:
    return samples[:, [column.min() < column.max() for column in samples.T]]


def without_gulfs(samples: Array) -> Array:
    """With outlying values moved up to the rest, whose scale and digits they would otherwise swamp.

    Shifting the parts of a distribution that an empty gulf separates changes no entropy and no information.
    """
    result = samples.copy()
    for column, closed in zip(samples.T, result.T, strict=True):
        values = np.unique(column)
        gaps, is_gap = _gaps(values)
        real = gaps[is_gap]
        width = len(real) * np.quantile(real, 0.5, method="lower") if len(real) else np.inf  # about the bulk's range
        starts = np.flatnonzero(gaps > _GULF * width) + 1
        if len(starts):
            firsts, lasts = values[[0, *starts]], values[[*(starts - 1), -1]]
            places = np.cumulative_sum((lasts - firsts)[:-1] + width, include_initial=True)
            part = np.searchsorted(firsts, column, "right") - 1
            closed[:] = (column - firsts[part]) + places[part]
    return result


def quantization_steps(samples: Array) -> Array:
    """For each column, the smallest gap beside a repeated value, or 0 if no value repeats.

    It is at most the median gap, since a repeated outlier says nothing of how the other values were rounded.
    """
    steps = np.zeros(samples.shape[1])
    for axis, column in enumerate(samples.T):
        gaps, is_gap = _gaps(np.sort(column))
        repeats = np.diff(np.flatnonzero(is_gap), prepend=-1, append=len(gaps)) > 1
        beside_a_repeat = gaps[is_gap][repeats[:-1] | repeats[1:]]
        if len(beside_a_repeat):
            steps[axis] = min(beside_a_repeat.min(), np.median(gaps[is_gap]))
        elif not is_gap.any():
            steps[axis] = gaps.max()
    return steps


def _gaps(values: Array) -> tuple[Array, NDArray[np.bool_]]:
    """The gaps between sorted values, and which of them are larger than rounding errors."""
    gaps = np.diff(values)
    return gaps, gaps > _ROUNDING * np.spacing(np.abs(values[1:]))


def dithered(samples: Array, steps: Array, rng: np.random.Generator) -> Array:
    """Spread evenly over the cells they were rounded to. That removes ties and changes no mutual information."""
    if not steps.any():
        return samples
    return samples - np.median(samples, axis=0) + steps * rng.uniform(-0.5, 0.5, samples.shape)


def spreads(samples: Array) -> Array:
    """A scale for each column: its standard deviation, unless a few extreme values would set that."""
    bulk = np.diff(np.quantile(samples, [0.025, 0.975], axis=0), axis=0)[0] / 2
    deviations = np.array([column.std() for column in samples.T])
    return np.where(bulk > 1e-6 * deviations, np.minimum(deviations, bulk), deviations)


def rank_transform(x: ArrayLike) -> NDArray[np.float64]:
    """Replace each column by the normal quantiles of its ranks.

    That changes no mutual information, which is then estimated better if the data are skewed or heavy-tailed.

    Parameters
    ----------
    x
        Samples, shaped (n,) or (n, d).

    Returns
    -------
    numpy.ndarray
        In the same shape. Equal values stay equal.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.estimators.rank_transform([1, 10, 1000]).round(2)
    array([-0.97,  0.  ,  0.97])
    """
    samples = as_samples(x).copy()
    for column in samples.T:
        _, positions, counts = np.unique(column, return_inverse=True, return_counts=True)
        column[:] = ndtri((counts.cumsum() - counts / 2) / len(column))[positions]
    return samples.reshape(np.shape(x))
