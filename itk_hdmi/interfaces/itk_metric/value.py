"""From the information at each scale to one value, of the size that scripts expect of Mattes' metric."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

SOFTNESS_OF_ZERO = 0.1  # unrelated images then get about what Mattes' metric gives them
POWER_OF_SCALES = 4  # a lower one lets fine scales stall a far start, and a higher one lets coarse ones pull the answer


class MetricValue(NamedTuple):
    """Of a level, under one transform."""

    value: float
    """Higher is better."""
    direction: NDArray[np.float64] | None
    used: int
    """How many samples fell in both images."""


def value_of(nats: ArrayLike, voxel_sizes: ArrayLike) -> tuple[float, NDArray[np.float64]]:
    """The value, and its slope with respect to each scale's information.

    A scale's height is asinh of its information, which keeps the far greater figures of coarse scales in bounds. In a
    mean of high powers, a scale then counts by how well it matches. Far from the answer the fine ones hold only noise,
    on which an optimiser would stall, and the coarse ones lead. Near it the fine ones take over, as they must, since a
    coarse scale's optimum may lie some pixels off.
    """
    heights, weights = np.arcsinh(nats) / 2, np.reciprocal(voxel_sizes, dtype=float)
    roots = np.hypot(heights, SOFTNESS_OF_ZERO)
    parts = ((heights + roots) / 2) ** POWER_OF_SCALES * weights / weights.sum()
    value = float(parts.sum() ** (1 / POWER_OF_SCALES))
    return value, value * parts / parts.sum() / roots / np.hypot(nats, 1) / 2
