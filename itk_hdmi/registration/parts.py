"""Cutting an overlap into compact parts, each of which is a witness of its own."""

import numpy as np
from numpy.typing import NDArray

from .. import presets
from ..geometry.transforms import Points


def parts(points: Points) -> NDArray[np.int64]:
    """(part, point): the numbers of equally many points in each, by halving again and again. A few are left over."""
    numbers = np.arange(len(points) // presets.PARTS * presets.PARTS)[None]
    while len(numbers) < presets.PARTS:
        places = points.T[:, numbers]
        along = places[np.ptp(places, axis=2).argmax(axis=0), np.arange(len(numbers))]
        halves = along.argpartition(along.shape[1] // 2, axis=1)
        numbers = np.sort(np.take_along_axis(numbers, halves, 1).reshape(2 * len(numbers), -1), axis=1)
    return numbers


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
