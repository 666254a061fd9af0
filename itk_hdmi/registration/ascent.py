"""Stochastic gradient ascent, for every kind of transform."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..criterion.comparison import Evaluation

Vector = NDArray[np.float64]

_MOMENTUM = 0.6
_MEMORY = 0.9  # of the squared gradient
_BLOCKS = 6


@dataclass(frozen=True)
class Schedule:
    """Steps and tolerances are in voxels."""

    step: float
    most_steps: int
    tolerance: float = 0.0
    """Stop once the mean position is known this well."""
    fewest_steps: int = 18
    decay: float = 1.0
    """The last step as a share of the first."""


@dataclass(frozen=True)
class Summit:
    parameters: Vector
    values: list[float]
    stop_reason: str


def ascend(evaluate: Callable[[Vector], Evaluation], start: Vector, voxel: float, schedule: Schedule) -> Summit:
    """Adam's steps on parameters that are in physical units, and Polyak's mean of where they went.

    The step stays large enough to forget the start, and the mean takes out the noise. A hard pair thus simply runs
    longer, until stretches of its path agree.
    """
    position, mean, mean_square = start, np.zeros_like(start), np.zeros_like(start)
    path: deque[Vector] = deque([start])
    values: list[float] = []
    for count in range(1, schedule.most_steps + 1):
        evaluation = evaluate(position)
        if evaluation.gradient is None:
            return Summit(path[0], values, "lost the overlap")
        values.append(evaluation.value)
        mean += (evaluation.gradient - mean) * (1 - _MOMENTUM) / (1 - _MOMENTUM**count)
        mean_square += (evaluation.gradient**2 - mean_square) * (1 - _MEMORY) / (1 - _MEMORY**count)
        step = voxel * schedule.step * schedule.decay ** (count / schedule.most_steps)
        position = position + step * mean / np.sqrt(mean_square + 1e-30)
        path.append(position)
        while len(path) > max(1, count * (2 / 3 if schedule.tolerance else 1 / 4)):
            path.popleft()
        is_due = schedule.tolerance and count >= schedule.fewest_steps and count % _BLOCKS == 0
        if is_due and _standard_error(np.array(path)) < schedule.tolerance * voxel:
            return Summit(np.mean(path, axis=0), values, "converged")
    return Summit(np.mean(path, axis=0), values, "reached the step limit")


def _standard_error(path: NDArray[np.float64]) -> float:
    """Of the mean position, from blocks, since successive steps are correlated."""
    means = np.array([block.mean(axis=0) for block in np.array_split(path, _BLOCKS)])
    return float(np.sqrt(means.var(axis=0, ddof=1).sum() / _BLOCKS))
