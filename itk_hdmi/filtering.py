"""Separable filters of whole arrays (..., channel): smoothing, thinning and sharpening."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ._native import filters
from .parallel import team

Kernel = tuple[NDArray[np.float32], int]
"""Weights, and the factor by which to thin. The two are both odd or both even, so that they share a centre."""

_GAPS = {None: filters.NO_GAPS, "keep": filters.KEEP_GAPS, "fill": filters.FILL_GAPS}


def smoothed(
    pixels: NDArray, sigmas: Sequence[float], factors: Sequence[int], gaps: Literal["keep", "fill"] | None = None
) -> NDArray[np.float32]:
    """By a Gaussian of so many pixels along each axis, with one output for each block of `factors`.

    With `gaps`, NaN takes no part. An output whose own pixel is NaN then keeps that, or is filled from around it.
    """
    return _filtered(pixels, list(map(_gaussian, sigmas, factors)), gaps, np.float32)


def for_linear_interpolation(samples: NDArray) -> NDArray[np.float64]:
    """Samples of a smooth function, sharpened a little so that linear interpolation's worst error is halved.

    A chord lies wholly on one side of a curve. Moved by half its greatest gap, it lies as much on the other.
    """
    weights = np.array([-1 / 16, 18 / 16, -1 / 16], np.float32)
    return _filtered(samples, [(weights, 1)] * (samples.ndim - 1), None, np.float64)


def _gaussian(sigma: float, factor: int) -> Kernel:
    """It is centred on a block of `factor`, so between two pixels if that is even."""
    taps = 2 * int(2.5 * sigma + (0.5 if factor % 2 else 1)) + factor % 2
    distances = (np.arange(taps) - (taps - 1) / 2) ** 2
    weights = np.exp(-0.5 * (distances - distances.min()) / max(sigma, 1e-3) ** 2)
    return (weights / weights.sum()).astype(np.float32), factor


def _filtered(pixels: NDArray, kernels: list[Kernel], gaps: str | None, dtype: type) -> NDArray:
    source = np.ascontiguousarray(pixels, np.float32)
    shape = [size // factor for size, (_, factor) in zip(pixels.shape, kernels, strict=False)]
    result: NDArray = np.empty((*shape, pixels.shape[-1]), dtype)
    if len(kernels) == 2:
        filters.separable(team(), source[None], [_gaussian(0, 1), *kernels], _GAPS[gaps], result[None])
    else:
        filters.separable(team(), source, kernels, _GAPS[gaps], result)
    return result
