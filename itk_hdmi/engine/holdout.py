"""Scattered blocks that a fit does not see, and that then say whether it was a gain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Points, Transform
from ..similarity.objective import Objective
from ..similarity.sampling import Pool, Samples
from .candidate import Candidate
from .compare import CLEAR_GAIN, SCORING_BATCH, Gain, Score, compare
from .parts import PARTS
from .plan import Plan
from .schedule import POOL

HELD_OUT_SIDE, ONE_HELD_OUT_IN = 6, 4  # blocks are wider than a patch, and small enough to be bent with those around
HELD_OUT_SAMPLES = 12_000
# The least gain, in standard errors. The more that already speaks for a deformation, the less it takes.
NO_CLEAR_LOSS = -2  # enough where the matrix is so uncertain that the images must be deformed
DEFORMED = 4  # that uncertainty, in pixels
FURTHER_GAIN = ((1.2, 2, 2.5), (2, 2, NO_CLEAR_LOSS))  # once bent, by the agreement: the higher, the less noise to fit
GAIN_PER_TENFOLD_STIFFNESS = 2
LEAK = 0.02  # the least standard error otherwise. Fitting noise gains so much, by the pixels that blocks' rims share
LARGE_GAIN = 0.1  # as a share. Two people's brains gain far more, and one person's lungs or heart far less


def is_large(gain: Gain) -> bool:
    return gain.change > max(LARGE_GAIN * gain.before, CLEAR_GAIN * LEAK)


def is_kept(plan: Plan, candidate: Candidate, gain: Gain, bending: str) -> bool:
    """Decide whether to go on bending. Less is needed if a deformation is already likely, and more if it is stiff."""
    least, error, problem = float(CLEAR_GAIN), max(gain.error, LEAK), candidate.problem
    if problem.has_fixed and max(candidate.uncertainties, default=0) > DEFORMED * problem.pixel_size:
        least = NO_CLEAR_LOSS
    elif candidate.is_bent and gain.before > FURTHER_GAIN[0][0]:
        least, error = float(np.interp(gain.before, *FURTHER_GAIN)), gain.error
    needed = error * (least + GAIN_PER_TENFOLD_STIFFNESS * np.log10(plan.settings.stiffness))
    tried = f"{bending}, which needed a gain of {needed:.2g} on held-out samples"
    plan.decisions.append(gain.decision(tried, gain.change >= needed))
    return plan.decisions[-1].kept


@dataclass(frozen=True, eq=False)
class Holdout:
    """Samples that are kept from a fit, to test it. They are whole blocks, since neighbouring patches share pixels."""

    objective: Objective
    samples: Samples
    before: Score

    @classmethod
    def create(cls, objective: Objective, candidate: Candidate, plan: Plan) -> "Holdout":
        """Choose the held-out samples. Gains will be measured from this candidate."""
        count = min(HELD_OUT_SAMPLES * ONE_HELD_OUT_IN, max(objective.voxels, POOL))
        pool = objective.draw(count, plan.rng, transforms := plan.transforms(candidate))
        pool = replace(pool, rows=pool.rows[_is_held_out(pool.points, objective)[pool.rows]])
        samples = pool.take(pool.split(SCORING_BATCH))
        agreements = objective.agreements(samples, transforms)[samples.present]
        return cls(objective, samples, Score(samples.points[samples.present], agreements))

    def others(self, pool: Pool) -> Pool:
        """The samples that may be fitted. Where that would leave few, all may."""
        rows = pool.rows[~_is_held_out(pool.points, self.objective)[pool.rows]]
        return replace(pool, rows=rows) if len(rows) > len(pool) / 2 else pool

    def gain(self, transforms: Sequence[Transform]) -> Gain:
        """The gain of a bent candidate."""
        if len(self.before.agreements) < PARTS:
            return Gain(0, 0, LEAK)
        after = self.objective.agreements(self.samples, transforms)[self.samples.present]
        blocks = np.unique(_blocks(self.before.points, self.objective), axis=0, return_inverse=True)[1].ravel()
        return compare(Score(self.before.points, after), self.before, blocks=blocks)


def _blocks(points: Points, objective: Objective) -> NDArray[np.int64]:
    return np.floor(points / (HELD_OUT_SIDE * objective.voxel_size)).astype(int)


def _is_held_out(points: Points, objective: Objective) -> NDArray[np.bool_]:
    """Which points lie in held-out blocks. No two such blocks share a face."""
    return _blocks(points, objective) @ np.arange(1, points.shape[1] + 1) % ONE_HELD_OUT_IN == 0
