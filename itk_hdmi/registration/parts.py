"""Cutting an overlap into compact parts, each of which is a witness of its own."""

import numpy as np
from numpy.typing import NDArray

from .. import presets
from ..geometry.transforms import Points
from ..neighbors.regions import regions


def parts(points: Points) -> NDArray[np.int64]:
    """(part, point): the numbers of equally many points in each, in their own order. A few are left over."""
    return np.sort(regions(points, presets.PARTS), axis=1)


def breadth(points: Points, evidence: NDArray[np.floating]) -> float:
    """The mean evidence without the best third of the parts, as a share of that in all. It is 1 if it lies evenly."""
    if len(points) < presets.PARTS:
        return 0.0
    means = np.sort(evidence[parts(points)].mean(axis=1))
    return float(means[: 2 * len(means) // 3].mean() / means.mean()) if means.mean() > 0 else 0.0


def centre_of(points: Points, evidence: NDArray[np.floating]) -> NDArray[np.float64]:
    """The middle of the parts that hold the most evidence."""
    if len(points) < presets.PARTS:
        return points.mean(axis=0)
    numbers = parts(points)
    weights = evidence[numbers].mean(axis=1, dtype=float).clip(1e-6) ** 2
    return np.average(points[numbers].mean(axis=1), axis=0, weights=weights)
