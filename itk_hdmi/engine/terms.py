"""The terms that a stage adds up and raises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Transform
from ..similarity.objective import Objective
from ..similarity.sampling import Pool
from .meshes import bending
from .models import Model, Parameters, spline_of
from .schedule import Schedule


class Term(Protocol):
    def evaluate(self, model: Model, transforms: Sequence[Transform]) -> tuple[NDArray[np.float64], Parameters]:
        """Its weighted value for each candidate, and the gradient of that. NaN ends a candidate's run."""


class Similarity:
    """The criterion, from fresh batches at each step. All candidates see the same ones. Its weight is 1."""

    def __init__(
        self, objective: Objective, pool: Pool, schedule: Schedule, rng: np.random.Generator, oversampling: float = 1
    ) -> None:
        self._objective, self._pool, self._oversampling = objective, pool, oversampling
        self._batches = pool.deal(schedule.batches, int(schedule.batch_size * oversampling), rng, schedule.is_regional)

    def evaluate(self, model: Model, transforms: Sequence[Transform]) -> tuple[NDArray[np.float64], Parameters]:
        rows = np.tile(next(self._batches), (model.candidates, 1))
        rows = rows if self._oversampling < 2 else self._objective.landing(self._pool, rows, transforms)
        found = self._objective.evaluate(self._pool.take(rows), transforms, candidates=model.candidates)
        return np.where(found.used, found.values, np.nan), model.gradient(transforms, found.forces)


@dataclass(frozen=True)
class Bending:
    """Minus the bending energy of B-splines. A group's value is for each further image, as its criterion is."""

    weight: float

    def evaluate(self, model: Model, transforms: Sequence[Transform]) -> tuple[NDArray[np.float64], Parameters]:
        splines = map(spline_of, transforms)
        values, gradients = zip(*(bending(one.coefficients, one.grid, -self.weight) for one in splines), strict=True)
        return np.sum(values, keepdims=True) / max(len(values) - 1, 1), np.stack(gradients)
