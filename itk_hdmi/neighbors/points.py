"""What every search takes and returns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, require_count

LANES = 16  # queries or samples that the kernels work on together
MAX_POINTS = 2**30

# Magnitudes whose squared differences neither overflow nor vanish.
_SAFE_RANGE = {np.dtype(np.float32): (1e-10, 1e15), np.dtype(np.float64): (1e-140, 1e140)}


class Neighbors(NamedTuple):
    """The k nearest points of each query, nearest first. Equal points are neighbours at distance 0.

    Attributes
    ----------
    distances
        An array (n, k), in the points' precision.
    indices
        An array (n, k) of row numbers.
    multiplicities
        For each query, the number of stored points that equal it. It is at least 1 for a point of the set itself.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> distances, indices, multiplicities = hdmi.neighbors.all_nearest([[0.0], [0.0], [5.0]])
    >>> distances.ravel(), multiplicities.tolist()
    (array([0., 0., 5.]), [2, 2, 1])
    """

    distances: NDArray
    indices: NDArray[np.int64]
    multiplicities: NDArray[np.int32]


def as_points(values: ArrayLike, name: str = "points", dtype: np.dtype | None = None) -> NDArray:
    """A finite, contiguous (n, d) array. Unless `dtype` is given, float32 stays and the rest becomes float64."""
    points = np.asarray(values)
    if points.dtype.kind not in "biuf":
        raise InputError(f"{name} must be real numbers, not {points.dtype}.")
    if points.ndim != 2 or points.size == 0:
        raise InputError(
            f"{name} must have shape (n, d), one point a row, not {points.shape}. For scalars use x[:, None]."
        )
    if len(points) > MAX_POINTS:
        raise InputError(f"{name} has {len(points):,} rows, over the limit of {MAX_POINTS:,}. Pass a sample.")
    magnitude = max(-float(points.min()), float(points.max()))
    if not np.isfinite(magnitude):
        row = np.flatnonzero(~np.isfinite(points).all(axis=1))[0]
        raise InputError(f"{name} has NaN or infinity, first in row {row}. Remove or replace such rows.")

    def fits(precision: np.dtype) -> bool:
        least, most = _SAFE_RANGE[precision]
        return magnitude <= most and (magnitude >= least or magnitude == 0 or dtype is not None)

    single = points.dtype == np.float32 and fits(points.dtype)
    chosen = np.dtype(np.float32 if single else np.float64) if dtype is None else dtype
    if not fits(chosen):
        raise InputError(f"{name} has magnitude {magnitude:.3g}, whose square {chosen} cannot hold. Rescale it.")
    return np.require(points, chosen, ["C_CONTIGUOUS", "ALIGNED"])


def is_chebyshev(norm: float) -> bool:
    """Whether `norm` is ℓ∞ rather than ℓ2."""
    if norm not in (2, np.inf):
        raise InputError(f"norm must be 2 or numpy.inf, not {norm!r}.")
    return norm != 2


def empty_lists(queries: int, k: int, candidates: int, dtype: np.dtype) -> tuple[NDArray, NDArray[np.int64]]:
    """Room for the distances and indices of a search in which each query has `candidates` points to choose from."""
    if require_count("k", k) > candidates:
        raise InputError(f"k = {k} is more than the {candidates} possible neighbours. Lower k or pass more points.")
    return np.empty((queries, k), dtype), np.empty((queries, k), np.int64)


def queries_per_task(work_per_query: float, queries: int) -> int:
    """Enough for a task to outweigh its dispatch, and few enough to share out and to answer Ctrl-C soon."""
    size = min(max(queries / 32, 4e6 / work_per_query), 4e8 / work_per_query)
    return LANES * max(1, int(size) // LANES)
