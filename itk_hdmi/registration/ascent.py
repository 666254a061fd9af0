"""Stochastic gradient ascent, for every kind of transform."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..objective.comparison import Evaluation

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
    batch_size: int = 512
    batches: int = 1

    @property
    def pool_size(self) -> int:
        """Enough samples that a whole climb uses each about four times."""
        return self.most_steps * self.batches * self.batch_size // 4


@dataclass(frozen=True)
class Stage:
    """One climb, at one level of the pyramid."""

    transform: str
    voxel: float
    """The level's voxel size, in physical units."""
    values: list[float]
    """The criterion at each step, each from fresh samples."""
    stop_reason: str


def ascend(
    evaluate: Callable[[Vector], Evaluation], start: Vector, voxel: float, schedule: Schedule, transform: str
) -> tuple[Vector, Stage]:
    """Adam's steps on parameters that are in physical units, and Polyak's mean of where they went.

    The step stays large enough to forget the start, and the mean takes out the noise. A hard pair thus simply runs
    longer, until stretches of its path agree.
    """
    position, mean, mean_square = start, np.zeros_like(start), np.zeros_like(start)
    path: list[Vector] = []  # kept only where a tolerance needs it, since a spline's would fill the memory
    average = start
    values: list[float] = []
    for count in range(1, schedule.most_steps + 1):
        evaluation = evaluate(position)
        if evaluation.gradient is None:
            return start, Stage(transform, voxel, values, "lost the overlap")
        values.append(evaluation.value)
        mean += (evaluation.gradient - mean) * ((1 - _MOMENTUM) / (1 - _MOMENTUM**count))
        mean_square += (evaluation.gradient**2 - mean_square) * ((1 - _MEMORY) / (1 - _MEMORY**count))
        step = voxel * schedule.step * schedule.decay ** (count / schedule.most_steps)
        position = position + step * mean / np.sqrt(mean_square + 1e-30)
        if not schedule.tolerance:
            average = average + (position - average) / max(1, count - 2 * schedule.most_steps // 3)
            continue
        path.append(position)
        if count % _BLOCKS == 0:
            recent = np.array(path[count // 3 :])
            average = recent.mean(axis=0)
            if count >= schedule.fewest_steps and _standard_error(recent) < schedule.tolerance * voxel:
                return average, Stage(transform, voxel, values, "converged")
    return average, Stage(transform, voxel, values, "reached the step limit" if path else "finished its schedule")


def _standard_error(path: NDArray[np.float64]) -> float:
    """Of the mean position (of a typical member, in a group), from blocks, since successive steps are correlated."""
    means = np.array([block.mean(axis=0) for block in np.array_split(path, _BLOCKS)])
    return float(np.sqrt(means.var(axis=0, ddof=1).sum(axis=-1).mean() / _BLOCKS))
