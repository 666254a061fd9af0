"""One level of a pair's linear registration: optimising many candidates at once, and scoring them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .. import presets
from ..geometry.transforms import Affine, Chain, Forces, Matrix, Points, joined
from ..objective.objective import Objective
from ..objective.sampling import Pool
from ..presets import Schedule
from .ascent import ascend
from .models import LinearModel
from .motions import Motions
from .plan import Candidate, Plan

_POINTS_FOR_SCALES = 1000
_SAMPLES_AT_A_TIME = 8192  # so that their values stay in the cache from one stage to the next


@dataclass(frozen=True, eq=False)
class Level:
    plan: Plan
    objective: Objective
    pool: Pool
    motions: Motions
    oversampling: float = 1.0
    """How many samples to offer for each that should land in the moving image."""

    @classmethod
    def create(
        cls, plan: Plan, leader: Candidate, voxel_size: float, kind: str, count: int, is_alone: bool = False
    ) -> "Level":
        """Draw the level's samples. They cover the fixed image, or only the leader's overlap if it has no rivals."""
        problem, transform = leader.problem, Affine(leader.matrices[0]).then(*plan.following)
        objective, oversampling, count = problem.at(voxel_size), 1.0, int(count * max(plan.effort, 1))
        pool = objective.draw(count, plan.rng, [transform]) if is_alone else None
        fixed, moving = (pyramid.original for pyramid in problem.pyramids)
        is_slice_in_a_volume = fixed.grid.rank < moving.grid.rank
        if pool is None or len(pool) < count / 10:
            ratio = fixed.volume * abs(np.linalg.det(leader.matrices[0])) / moving.volume
            oversampling = float(np.clip(ratio, 1, presets.MOST_OVERSAMPLING))
            pool = objective.draw(int(min(count, presets.POOL) * oversampling), plan.rng)
            objective.require_samples(pool)
        points = pool.points[pool.rows[:_POINTS_FOR_SCALES]]
        motions = Motions(kind, points, objective.views[0].axes, plan.held, is_slice_in_a_volume)
        return cls(plan, objective, pool, motions, oversampling)

    @property
    def voxel_size(self) -> float:
        return self.objective.voxel_size

    def optimised(self, candidates: list[Candidate], schedule: Schedule) -> list[Candidate]:
        if not len(self.motions):
            return candidates
        model = LinearModel(self.motions, matrices_of(candidates), self.plan.following)
        schedule = schedule.with_effort(self.plan.effort)
        found, stages = ascend(self.objective, self.pool, model, schedule, self.plan.rng, self.oversampling)
        assert isinstance(found, LinearModel)
        return [
            replace(candidate, matrices=matrix[None], history=(*candidate.history, stage))
            for candidate, matrix, stage in zip(candidates, found.matrices, stages, strict=True)
        ]

    def pull(self, matrices: Matrix, samples: int) -> Forces:
        """The forces under a stack of matrices. It serves as an `uncertainty.Pull`."""
        rows = self.pool.split(int(presets.REFINE.batch_size * self.oversampling), int(samples * self.oversampling))
        transform, rows = Affine(matrices).then(*self.plan.following), np.tile(rows, (len(matrices), 1))
        found = self.objective.evaluate(self.pool.take(rows), [transform], candidates=len(matrices)).forces[0]
        found = [transform.forces_on(0, own) if isinstance(transform, Chain) else own for own in found]
        return joined(found, len(matrices))

    def agreements(
        self, matrices: Matrix, batch_size: int = presets.SCORING_BATCH, batches: int = presets.SCORING_BATCHES
    ) -> tuple[Points, NDArray[np.float32]]:
        """Some sample points, and their agreement (matrix, sample) under each matrix. It is 0 outside the overlap."""
        size = int(batch_size * self.oversampling)
        rows = self.pool.split(size, size * batches)
        found = np.zeros((len(matrices), len(self.pool.points) + 1), np.float32)  # the last column takes the padding
        at_a_time = max(1, _SAMPLES_AT_A_TIME // (batch_size * batches))
        for numbers in np.array_split(np.arange(len(matrices)), -(-len(matrices) // at_a_time)):
            transform, own = Affine(matrices[numbers]).then(*self.plan.following), np.tile(rows, (len(numbers), 1))
            own = own if self.oversampling < 2 else self.objective.landing(self.pool, own, [transform])
            found[numbers.repeat(len(rows))[:, None], own] = self.objective.agreements(self.pool.take(own), [transform])
        return self.pool.points[rows[rows >= 0]], found[:, rows[rows >= 0]] * np.float32(self.oversampling)

    def ranked(self, candidates: list[Candidate], *sizes: int) -> list[Candidate]:
        """Sort candidates by their mean agreement, the best first. Any that nearly repeats a better one is dropped."""
        matrices = matrices_of(candidates)
        scores = self.agreements(matrices, *sizes)[1].mean(axis=1, dtype=float)
        return [replace(candidates[n], score=float(scores[n])) for n in self.best_distinct(matrices, scores)]

    def best_distinct(
        self, matrices: Matrix, scores: NDArray[np.float64], most: int | None = None, apart: float = 0
    ) -> list[int]:
        """The numbers of the distinct poses, the highest score first.

        Two poses are distinct if they lie so far `apart`, which by default is a voxel or two.
        """
        kept: list[int] = []
        waiting = np.argsort(-scores, kind="stable")
        while len(waiting) and len(kept) != most:
            kept.append(int(waiting[0]))
            distances = self.motions.distances(matrices[waiting], matrices[waiting[0]])
            waiting = waiting[distances > max(apart, presets.SAME_POSE * self.voxel_size)]
        return kept


def matrices_of(candidates: list[Candidate]) -> Matrix:
    return np.concatenate([candidate.matrices for candidate in candidates])
