"""Separable filters of whole arrays (..., channel): smoothing, thinning and sharpening."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ._native import filters
from .parallel import team

Kernel = tuple[NDArray[np.float32], int]
"""Weights, and the factor by which to thin. The two are both odd or both even, so that they share a centre."""

_GAPS = {None: filters.NO_GAPS, "keep": filters.KEEP_GAPS, "fill": filters.FILL_GAPS}


def smoothed(
    pixels: NDArray, sigmas: Iterable[float], factors: Iterable[int], gaps: Literal["keep", "fill"] | None = None
) -> NDArray[np.float32]:
    """Blur by a Gaussian of so many pixels along each axis, with one output for each block of `factors`.

    With `gaps`, NaN takes no part. An output whose own pixel is NaN then keeps that, or is filled from around it.
    """
    return _filtered(pixels, list(map(_gaussian, sigmas, factors)), gaps, np.float32)


def diffused(pixels: NDArray, variances: Sequence[float], result: NDArray) -> None:
    """Blur slightly into `result`, by diffusion. A sampled Gaussian of under half a pixel would do almost nothing."""
    shares = np.minimum(variances, 0.5) / 2
    _filter(pixels, [(np.array([own, 1 - 2 * own, own], np.float32), 1) for own in shares], None, result)


def for_linear_interpolation(samples: NDArray) -> NDArray[np.float64]:
    """Sharpen the samples of a smooth function a little, which halves the worst error of linear interpolation.

    The line between two samples lies wholly on one side of the curve. Moving it by half its greatest distance from the
    curve spreads the error over both sides.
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
    shape = [size // factor for size, (_, factor) in zip(pixels.shape, kernels, strict=False)]
    _filter(pixels, kernels, gaps, result := np.empty((*shape, pixels.shape[-1]), dtype))
    return result


def _filter(pixels: NDArray, kernels: list[Kernel], gaps: str | None, result: NDArray) -> None:
    source = np.ascontiguousarray(pixels, np.float32)
    if len(kernels) == 2:
        filters.separable(team(), source[None], [_gaussian(0, 1), *kernels], _GAPS[gaps], result[None])
    else:
        filters.separable(team(), source, kernels, _GAPS[gaps], result)
