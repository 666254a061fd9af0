"""Stochastic gradient ascent, for every model, and for many candidates at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..objective.objective import Objective
from ..objective.sampling import Pool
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
    """Optimise a model. Gives the model where it ends, and a record for each of its candidates.

    All candidates see the same fresh batches at each step. Unless the model has its own steps, they are Adam's, and the
    answer is the mean of the positions (Polyak averaging). The steps stay large enough to forget the start, and the
    mean takes out the noise. The run ends when successive stretches of its path agree, so a hard pair runs longer.
    """
    start, voxel_size = model.start, objective.voxel_size
    stepper = model.stepper(start)
    position, average = stepper.position, stepper.average
    batches = pool.deal(schedule.batches, int(schedule.batch_size * oversampling), rng, schedule.is_regional)
    # The path is kept only where a tolerance needs it, since a spline's would fill the memory.
    path = np.zeros((schedule.most_steps if schedule.tolerance else 0, *start.shape))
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
        if not any(evaluation.used):
            break
        size = voxel_size * schedule.step * schedule.decay ** (count / schedule.most_steps)
        stepper.step(gradient, size, 1 / max(1, count - 2 * schedule.most_steps // 3))
        del gradient  # a field's would otherwise share the memory with the next
        if schedule.tolerance:
            path[count - 1] = position
            is_due = count % _BLOCKS == 0 and count >= schedule.fewest_steps
            if is_due and _standard_error(path[count // 3 : count]) < schedule.tolerance * voxel_size:
                reason = "converged"
                break

    end, overlapped = path[count // 3 : count].mean(axis=0) if len(path) else average, np.logical_and.accumulate(used).T
    end[~overlapped[:, -1]] = start[~overlapped[:, -1]]
    return model.at(end), [
        Stage(model.name, voxel_size, own[kept].tolist(), reason if kept[-1] else "lost the overlap")
        for own, kept in zip(np.transpose(values), overlapped, strict=True)
    ]


def _standard_error(path: NDArray[np.float64]) -> float:
    """The standard error of the mean position, or in a group that of a typical member.

    It comes from the means of blocks of steps, since successive steps are correlated.
    """
    bounds = np.arange(_BLOCKS + 1) * len(path) // _BLOCKS
    means = np.add.reduceat(path.reshape(len(path), -1), bounds[:-1]) / (bounds[1:] - bounds[:-1])[:, None]
    deviations = (means - means.sum(axis=0) / _BLOCKS).ravel()
    return float(np.sqrt(deviations @ deviations * path.shape[-1] / deviations.size / (_BLOCKS - 1)))
