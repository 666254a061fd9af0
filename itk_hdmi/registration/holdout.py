"""Scattered blocks that a fit does not see, and that then say whether it was a gain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import presets
from ..geometry.transforms import Points, Transform
from ..objective.objective import Objective
from ..objective.sampling import Pool, Samples
from .plan import Candidate, Plan


class Gain(NamedTuple):
    """How much the mean agreement in the held-out blocks has risen. All figures are in nats."""

    before: float
    change: float
    error: float

    @property
    def is_large(self) -> bool:
        return self.change > max(presets.LARGE_GAIN * self.before, presets.CLEAR_GAIN * presets.LEAK)

    def is_enough(self, plan: Plan, candidate: Candidate) -> bool:
        """Whether to keep the bending. Less is needed if a deformation is already likely, and more if it is stiff."""
        least, error = float(presets.CLEAR_GAIN), max(self.error, presets.LEAK)
        problem = candidate.problem
        if problem.has_fixed and max(candidate.uncertainties, default=0) > presets.DEFORMED * problem.pixel_size:
            least = presets.NO_CLEAR_LOSS
        elif candidate.is_bent and self.before > presets.FURTHER_GAIN[0][0]:
            least, error = float(np.interp(self.before, *presets.FURTHER_GAIN)), self.error
        return bool(self.change >= error * (least + presets.GAIN_PER_TENFOLD_STIFFNESS * np.log10(plan.stiffness)))


@dataclass(frozen=True, eq=False)
class Holdout:
    """Samples that are kept from a fit, to test it. They are whole blocks, since neighbouring patches share pixels."""

    objective: Objective
    samples: Samples
    before: NDArray[np.float32]

    @classmethod
    def create(cls, objective: Objective, candidate: Candidate, plan: Plan) -> "Holdout":
        """Choose the held-out samples. Gains will be measured from this candidate."""
        count = min(presets.HELD_OUT_SAMPLES * presets.ONE_HELD_OUT_IN, max(objective.voxels, presets.POOL))
        pool = objective.draw(count, plan.rng, transforms := candidate.transforms(plan))
        pool = replace(pool, rows=pool.rows[_is_held_out(pool.points, objective)[pool.rows]])
        samples = pool.take(pool.split(presets.SCORING_BATCH))
        return cls(objective, samples, objective.agreements(samples, transforms)[samples.present])

    def others(self, pool: Pool) -> Pool:
        """The samples that may be fitted. Where that would leave few, all may."""
        rows = pool.rows[~_is_held_out(pool.points, self.objective)[pool.rows]]
        return replace(pool, rows=rows) if len(rows) > len(pool) / 2 else pool

    def gain(self, transforms: Sequence[Transform]) -> Gain:
        """The gain of a bent candidate. Its standard error comes from how far the blocks differ."""
        if len(self.before) < presets.PARTS:
            return Gain(0, 0, presets.LEAK)
        changes = self.objective.agreements(self.samples, transforms)[self.samples.present] - self.before
        blocks = _blocks(self.samples.points[self.samples.present], self.objective)
        sums = np.bincount(np.unique(blocks, axis=0, return_inverse=True)[1].ravel(), changes - changes.mean())
        return Gain(float(self.before.mean()), float(changes.mean()), float(np.linalg.norm(sums)) / len(changes))


def _blocks(points: Points, objective: Objective) -> NDArray[np.int64]:
    return np.floor(points / (presets.HELD_OUT_SIDE * objective.voxel_size)).astype(int)


def _is_held_out(points: Points, objective: Objective) -> NDArray[np.bool_]:
    """Which points lie in held-out blocks. No two such blocks share a face."""
    return _blocks(points, objective) @ np.arange(1, points.shape[1] + 1) % presets.ONE_HELD_OUT_IN == 0
