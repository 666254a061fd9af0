"""Separable filters of whole arrays (..., channel): smoothing and thinning, and enlarging."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ._native import filters
from .parallel import team

Table = tuple[NDArray[np.int32], NDArray[np.float32]]
"""For each output along an axis, its first source and its weights."""

_GAPS = {None: filters.NO_GAPS, "keep": filters.KEEP_GAPS, "fill": filters.FILL_GAPS}


def smoothed(
    pixels: NDArray, sigmas: Sequence[float], factors: Sequence[int], gaps: Literal["keep", "fill"] | None = None
) -> NDArray[np.float32]:
    """By a Gaussian of so many pixels along each axis, with one output for each block of `factors`.

    With `gaps`, NaN takes no part. An output whose own pixel is NaN then keeps that, or is filled from around it.
    """
    tables = [_gaussian(*each) for each in zip(pixels.shape[:-1], sigmas, factors, strict=True)]
    return _filtered(pixels, tables, gaps, np.float32)


def enlarged(pixels: NDArray, factor: int) -> NDArray[np.float64]:
    """With `factor` - 1 more samples between any two, from the cubic through the nearest four."""
    t = np.arange(factor) / factor
    weights = (
        np.stack([-t * (t - 1) * (t - 2) / 3, (t * t - 1) * (t - 2), -t * (t + 1) * (t - 2), t * (t * t - 1) / 3], 1)
        / 2
    )
    outputs = [np.arange((size - 1) * factor + 1, dtype=np.int32) for size in pixels.shape[:-1]]
    return _filtered(
        pixels, [(n // factor - 1, weights[n % factor].astype(np.float32)) for n in outputs], None, np.float64
    )


def _gaussian(size: int, sigma: float, factor: int) -> Table:
    """It is centred on a block of `factor`, so between two pixels if that is even."""
    taps = 2 * int(2.5 * sigma + (0.5 if factor % 2 else 1)) + factor % 2
    distances = (np.arange(taps) - (taps - 1) / 2) ** 2
    weights = np.exp(-0.5 * (distances - distances.min()) / max(sigma, 1e-3) ** 2)
    firsts = (np.arange(size // factor) * factor + (factor - taps) // 2).astype(np.int32)
    return firsts, np.tile((weights / weights.sum()).astype(np.float32), (len(firsts), 1))


def _filtered(pixels: NDArray, tables: list[Table], gaps: str | None, dtype: type) -> NDArray:
    source = np.ascontiguousarray(pixels, np.float32)
    result: NDArray = np.empty([*(len(firsts) for firsts, _ in tables), pixels.shape[-1]], dtype)
    if len(tables) == 2:
        filters.separable(team(), source[None], [_gaussian(1, 0, 1), *tables], _GAPS[gaps], result[None])
    else:
        filters.separable(team(), source, tables, _GAPS[gaps], result)
    return result
