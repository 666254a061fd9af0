"""Cutting an overlap into compact parts, each of which is independent evidence."""

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Points
from ..neighbors.regions import regions

PARTS = 32  # of the overlap: few enough to be independent, and well over an affine transform's 12 parameters


def parts(points: Points) -> NDArray[np.int64]:
    """Cut points into compact parts of equal size. Gives their numbers (part, point). A few are left over."""
    return np.sort(regions(points, PARTS), axis=1)


def part_numbers(points: Points) -> NDArray[np.int64]:
    """The number of each point's part. Those that are left over are each a part of their own."""
    numbers = np.arange(len(points)) + PARTS
    numbers[regions(points, PARTS)] = np.arange(PARTS)[:, None]
    return numbers


def breadth(points: Points, evidence: NDArray[np.floating]) -> float:
    """How evenly the evidence is spread. It is 1 if evenly, and 0 if it all lies in a few parts.

    It is the mean without the best third of the parts, as a share of the mean over all.
    """
    if len(points) < PARTS:
        return 0.0
    means = np.sort(evidence[parts(points)].mean(axis=1))
    return float(means[: 2 * len(means) // 3].mean() / means.mean()) if means.mean() > 0 else 0.0


def centre_of(points: Points, evidence: NDArray[np.floating]) -> NDArray[np.float64]:
    """The middle of the parts that hold the most evidence."""
    if len(points) < PARTS:
        return points.mean(axis=0)
    numbers = parts(points)
    weights = evidence[numbers].mean(axis=1, dtype=float).clip(1e-6) ** 2
    return np.average(points[numbers].mean(axis=1), axis=0, weights=weights)
