"""One level of a registration by matrices: fitting many candidates at once, and scoring them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import RegistrationError
from ..geometry.transforms import Affine, Chain, Forces, Matrix, Points, joined
from ..similarity.objective import Objective
from ..similarity.sampling import Pool
from .candidate import Candidate, matrices_of
from .compare import SCORING_BATCH, SCORING_BATCHES, Score
from .fit import Stage, fit
from .models import LinearModel
from .motions import Motions
from .plan import Plan
from .projections import Projection, zero_mean
from .schedule import POOL, REFINE, Schedule
from .terms import Similarity

MOST_OVERSAMPLING = 50  # for a moving image that covers little of the fixed one
SAME_POSE = 1.5  # candidates that are closer than this would reach the same optimum
_POINTS_FOR_SCALES = 1000
_SAMPLES_AT_A_TIME = 8192  # so that their values stay in the cache from one stage to the next

Scored = tuple[Candidate, Score]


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
        cls, plan: Plan, leader: Candidate, voxel_size: float, count: int = POOL, is_alone: bool = False
    ) -> "Level":
        """Draw the level's samples. They cover the fixed image, or only the leader's overlap if it has no rivals."""
        problem, count = leader.problem, int(count * max(plan.settings.effort, 1))
        objective, oversampling = problem.at(voxel_size), 1.0
        pool = objective.draw(count, plan.rng, plan.linear_parts(leader)) if is_alone else None
        fixed, moving = (pyramid.original for pyramid in problem.pyramids[:2])
        if pool is None or (problem.has_fixed and len(pool) < count / 10):
            ratio = fixed.volume * abs(np.linalg.det(leader.matrices[0])) / moving.volume
            oversampling = float(np.clip(ratio, 1, MOST_OVERSAMPLING))
            pool = objective.draw(int(min(count, POOL) * oversampling), plan.rng)
            objective.require_samples(pool)
        elif len(pool) < count / 50:
            raise RegistrationError(
                "The images have hardly any region in common. Leave out those that show something else, or register "
                "them in pairs."
            )
        points, is_slice_in_a_volume = pool.points[pool.rows[:_POINTS_FOR_SCALES]], fixed.grid.rank < moving.grid.rank
        motions = Motions(plan.kind, points, objective.views[0].axes, plan.held, is_slice_in_a_volume)
        return cls(plan, objective, pool, motions, oversampling)

    @property
    def voxel_size(self) -> float:
        return self.objective.voxel_size

    def fitted(
        self, candidates: list[Candidate], schedule: Schedule, projections: Sequence[Projection] = ()
    ) -> list[Candidate]:
        """Optimise a pair's candidates, or a group's one."""
        if not len(self.motions):
            return candidates
        members, schedule = len(candidates[0].matrices), schedule.with_effort(self.plan.settings.effort)
        model = LinearModel(self.motions, matrices_of(candidates), members, self.plan.following)
        terms = [Similarity(self.objective, self.pool, schedule, self.plan.rng, self.oversampling)]
        end, records = fit(Stage(self.objective, model, terms, schedule, [zero_mean] if members > 1 else projections))
        stacks = np.split(model.matrices(end), len(candidates))
        return [
            replace(candidate, matrices=matrices, history=(*candidate.history, record))
            for candidate, matrices, record in zip(candidates, stacks, records, strict=True)
        ]

    def pull(self, matrices: Matrix, samples: int) -> Forces:
        """The forces under a stack of matrices. It serves as an `uncertainty.Pull`."""
        rows = self.pool.split(int(REFINE.batch_size * self.oversampling), int(samples * self.oversampling))
        transform, rows = Affine(matrices).then(*self.plan.following), np.tile(rows, (len(matrices), 1))
        found = self.objective.evaluate(self.pool.take(rows), [transform], candidates=len(matrices)).forces[0]
        found = [transform.forces_on(0, part) if isinstance(transform, Chain) else part for part in found]
        return joined(found, len(matrices))

    def agreements(self, matrices: Matrix, batches: int = SCORING_BATCHES) -> tuple[Points, NDArray[np.float32]]:
        """Some sample points, and their agreement (matrix, sample) under each matrix. It is 0 outside the overlap."""
        size = int(SCORING_BATCH * self.oversampling)
        rows = self.pool.split(size, size * batches)
        found = np.zeros((len(matrices), len(self.pool.points) + 1), np.float32)  # the last column takes the padding
        at_a_time = max(1, _SAMPLES_AT_A_TIME // (SCORING_BATCH * batches))
        for numbers in np.array_split(np.arange(len(matrices)), -(-len(matrices) // at_a_time)):
            stack, used = [Affine(matrices[numbers]).then(*self.plan.following)], np.tile(rows, (len(numbers), 1))
            used = used if self.oversampling < 2 else self.objective.landing(self.pool, used, stack)
            found[numbers.repeat(len(rows))[:, None], used] = self.objective.agreements(self.pool.take(used), stack)
        return self.pool.points[rows[rows >= 0]], found[:, rows[rows >= 0]] * np.float32(self.oversampling)

    def scores(self, matrices: Matrix, batches: int = SCORING_BATCHES) -> list[Score]:
        """One for each of a stack. All scores of a level come from the same samples, so any two can be compared."""
        points, agreements = self.agreements(matrices, batches)
        return [Score(points, row) for row in agreements]

    def ranked(self, candidates: list[Candidate]) -> list[Scored]:
        """Sort candidates by their mean agreement, the best first. Any that nearly repeats a better one is dropped."""
        if not candidates:
            return []
        scores = self.scores(matrices := matrices_of(candidates))
        means = np.array([score.mean for score in scores])
        return [
            (replace(candidates[n], agreement=means[n], voxel_size=self.voxel_size), scores[n])
            for n in self.best_distinct(matrices, means)
        ]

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
            waiting = waiting[distances > max(apart, SAME_POSE * self.voxel_size)]
        return kept
