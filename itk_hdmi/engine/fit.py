"""A stage, and the one loop that fits it: stochastic gradient ascent, for every model and many candidates at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from ..progress import Progress
from ..similarity.objective import Objective
from . import history
from .models import Model, Parameters
from .projections import Projection
from .schedule import Schedule
from .terms import Term

_BLOCKS = 6  # stretches of a path whose means are compared


@dataclass(frozen=True, eq=False)
class Stage:
    """What to move, what to raise, and for how long, at one level of a problem."""

    objective: Objective
    model: Model
    terms: Sequence[Term]
    schedule: Schedule
    projections: Sequence[Projection] = ()

    def projected(self, parameters: Parameters) -> Parameters:
        for projection in self.projections:
            parameters = projection(parameters)
        return parameters


def fit(stage: Stage, progress: Progress | None = None) -> tuple[Parameters, list[history.Stage]]:
    """Optimise a stage's model. Gives the parameters at which it ends, and a record for each of its candidates.

    Unless the model has its own steps, they are Adam's, and the answer is the mean of the positions (Polyak averaging).
    The steps stay large enough to forget the start, and the mean takes out the noise. The run ends when successive
    stretches of its path agree, so a hard pair runs longer.
    """
    model, schedule, voxel_size = stage.model, stage.schedule, stage.objective.voxel_size
    stepper = model.stepper(start := model.start)
    # The path is kept only where a tolerance needs it, since a spline's would fill the memory.
    path, values = np.zeros((schedule.most_steps if schedule.tolerance else 0, *start.shape)), []
    reason = "reached the step limit" if schedule.tolerance else "finished its schedule"
    for count in range(1, schedule.most_steps + 1):
        if progress is not None:
            progress(count / schedule.most_steps, f"{model.name} at {voxel_size:.3g}")
        transforms = model.transforms(stage.projected(stepper.position))
        parts = zip(*(term.evaluate(model, transforms) for term in stage.terms), strict=True)
        value, gradient = (reduce(np.add, each) for each in parts)
        values.append(value)
        if np.isnan(value).all():
            break
        size = voxel_size * schedule.step * schedule.decay ** (count / schedule.most_steps)
        stepper.step(stage.projected(gradient), size, 1 / max(1, count - 2 * schedule.most_steps // 3))
        del gradient, parts  # a field's would otherwise share the memory with the next
        if schedule.tolerance:
            path[count - 1] = stepper.position
            is_due = count % _BLOCKS == 0 and count >= schedule.fewest_steps
            if is_due and _standard_error(path[count // 3 : count]) < schedule.tolerance * voxel_size:
                reason = "converged"
                break

    end = path[count // 3 : count].mean(axis=0) if len(path) else stepper.average
    overlapped, features = np.logical_and.accumulate(~np.isnan(values)).T, repr(stage.objective.features)
    is_lost = np.broadcast_to(~overlapped[:, -1], len(end))
    end[is_lost] = start[is_lost]
    return stage.projected(end), [
        history.Stage(model.name, voxel_size, line[kept].tolist(), reason if kept[-1] else "lost the overlap", features)
        for line, kept in zip(np.transpose(values), overlapped, strict=True)
    ]


def _standard_error(path: NDArray[np.float64]) -> float:
    """The standard error of the mean position, or in a group that of a typical member.

    It comes from the means of blocks of steps, since successive steps are correlated.
    """
    bounds = np.arange(_BLOCKS + 1) * len(path) // _BLOCKS
    means = np.add.reduceat(path.reshape(len(path), -1), bounds[:-1]) / (bounds[1:] - bounds[:-1])[:, None]
    deviations = (means - means.sum(axis=0) / _BLOCKS).ravel()
    return float(np.sqrt(deviations @ deviations * path.shape[-1] / deviations.size / (_BLOCKS - 1)))
