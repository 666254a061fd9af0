"""Stochastic gradient ascent, for every model, and for many candidates at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .. import presets
from .._native.updates import Adam
from ..objective.objective import Objective
from ..objective.sampling import Pool
from ..parallel import team
from ..presets import Schedule
from .models import Model
from .progress import Progress

_BLOCKS = 6  # stretches of a path whose means are compared


@dataclass(frozen=True)
class Stage:
    """One run of the optimiser, at one level of the pyramid."""

    transform: str
    voxel: float
    """The level's voxel size, in physical units."""
    values: list[float]
    """The criterion at each step, each from fresh samples."""
    stop_reason: str


def ascend(
    objective: Objective,
    pool: Pool,
    model: Model,
    schedule: Schedule,
    rng: np.random.Generator,
    oversampling: float = 1,
    progress: Progress | None = None,
) -> tuple[Model, list[Stage]]:
    """The model where it ends, and a record for each of its candidates. All see the same fresh batches at each step.

    The steps are Adam's, and the answer is Polyak's mean of where they went. A step stays large enough to forget the
    start, and the mean takes out the noise. A hard pair thus simply runs longer, until stretches of its path agree.
    """
    start, voxel_size = model.start, objective.voxel_size
    position, average = start.copy(), start.copy()
    adam = Adam(position.reshape(-1), average.reshape(-1), presets.MOMENTUM, presets.MEMORY)
    batches = pool.deal(schedule.batches, int(schedule.batch_size * oversampling), rng)
    path: list[NDArray[np.float64]] = []  # kept only where a tolerance needs it, since a spline's would fill the memory
    values, used = [], []
    reason = "reached the step limit" if schedule.tolerance else "finished its schedule"
    for count, rows in zip(range(1, schedule.most_steps + 1), batches, strict=False):
        if progress is not None:
            progress(count / schedule.most_steps, f"{model.name} at {voxel_size:.3g}")
        transforms, rows = model.transforms(position), rows if len(start) == 1 else np.tile(rows, (len(start), 1))
        rows = rows if oversampling < 2 else objective.landing(pool, rows, transforms)
        evaluation = objective.evaluate(pool.take(rows), transforms, candidates=len(start))
        gradient, penalty = model.update(transforms, evaluation.forces)
        values.append(evaluation.values - penalty)
        used.append(evaluation.used)
        if not evaluation.used.any():
            break
        size = voxel_size * schedule.step * schedule.decay ** (count / schedule.most_steps)
        adam.step(team(), gradient.ravel(), size, 1 / max(1, count - 2 * schedule.most_steps // 3))
        if schedule.tolerance:
            path.append(position.copy())
            is_due = count % _BLOCKS == 0 and count >= schedule.fewest_steps
            if is_due and _standard_error(np.array(path[count // 3 :])) < schedule.tolerance * voxel_size:
                reason = "converged"
                break

    end, overlapped = np.mean(path[len(path) // 3 :], axis=0) if path else average, np.logical_and.accumulate(used).T
    end[~overlapped[:, -1]] = start[~overlapped[:, -1]]
    return model.at(end), [
        Stage(model.name, voxel_size, own[kept].tolist(), reason if kept[-1] else "lost the overlap")
        for own, kept in zip(np.transpose(values), overlapped, strict=True)
    ]


def _standard_error(path: NDArray[np.float64]) -> float:
    """Of the mean position (of a typical member, in a group), from blocks, since successive steps are correlated."""
    means = np.array([block.mean(axis=0) for block in np.array_split(path, _BLOCKS)])
    return float(np.sqrt(means.var(axis=0, ddof=1).sum(axis=-1).mean() / _BLOCKS))
