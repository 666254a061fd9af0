"""One level of a pair's linear registration: optimising many candidates at once, and scoring them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .. import presets
from ..geometry.transforms import Affine, Matrix
from ..objective.objective import Objective
from ..objective.problem import Problem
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
        cls, plan: Plan, problem: Problem, voxel_size: float, kind: str, count: int, around: Candidate | None = None
    ) -> "Level":
        """With samples from the overlap under one candidate, or else from the whole fixed image."""
        objective, oversampling, count = problem.at(voxel_size), 1.0, int(count * max(plan.effort, 1))
        pool = None
        if around is not None:
            pool = objective.draw(count, plan.rng, [Affine(around.matrices[0]).then(*plan.following)])
        if pool is None or len(pool) < count / 10:
            fixed, moving = (pyramid.original.volume for pyramid in problem.pyramids)
            oversampling = float(np.clip(fixed / moving, 1, presets.MOST_OVERSAMPLING))
            pool = objective.draw(int(min(count, presets.POOL) * oversampling), plan.rng)
            objective.require_samples(pool)
        points = pool.points[pool.rows[:_POINTS_FOR_SCALES]]
        return cls(plan, objective, pool, Motions(kind, points, objective.views[0].axes, plan.held), oversampling)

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

    def scores(
        self, matrices: Matrix, batch_size: int = presets.SCORING_BATCH, batches: int = presets.SCORING_BATCHES
    ) -> NDArray[np.float64]:
        """The mean agreement under each of a stack, all on the same samples. One outside the moving image adds 0."""
        size = int(batch_size * self.oversampling)
        rows, sums = self.pool.split(size, size * batches), []
        for stack in np.array_split(
            matrices, -(-len(matrices) // max(1, _SAMPLES_AT_A_TIME // (batch_size * batches)))
        ):
            transform, own = Affine(stack).then(*self.plan.following), np.tile(rows, (len(stack), 1))
            own = own if self.oversampling < 2 else self.objective.landing(self.pool, own, [transform])
            sums.append(self.objective.agreements(self.pool.take(own), transform).reshape(len(stack), -1).sum(axis=1))
        return np.concatenate(sums) * self.oversampling / np.count_nonzero(rows >= 0)

    def ranked(self, candidates: list[Candidate], *sizes: int) -> list[Candidate]:
        """With their `scores`, the best first, and without any that all but repeats a better one."""
        matrices = matrices_of(candidates)
        scores = self.scores(matrices, *sizes)
        return [replace(candidates[n], score=float(scores[n])) for n in self.best_distinct(matrices, scores)]

    def best_distinct(self, matrices: Matrix, scores: NDArray[np.float64], most: int | None = None) -> list[int]:
        """Their numbers, the highest score first."""
        kept: list[int] = []
        waiting = np.argsort(-scores, kind="stable")
        while len(waiting) and len(kept) != most:
            kept.append(int(waiting[0]))
            distances = self.motions.distances(matrices[waiting], matrices[waiting[0]])
            waiting = waiting[distances > presets.SAME_POSE * self.voxel_size]
        return kept


def matrices_of(candidates: list[Candidate]) -> Matrix:
    return np.concatenate([candidate.matrices for candidate in candidates])
