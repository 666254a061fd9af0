"""One level of a linear registration: climbing from a pose, and scoring one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..geometry.warps import Chain, Warp
from ..objective.comparison import Comparison, Evaluation, Samples
from ..parallel import map_threads
from .ascent import Schedule, Stage, ascend
from .motions import Matrix, Motions

_SAME_POSE = 1.5  # voxels


@dataclass(frozen=True, eq=False)
class Pose:
    """A candidate for the answer."""

    matrix: Matrix
    score: float = 0.0
    history: tuple[Stage, ...] = ()


@dataclass(frozen=True, eq=False)
class Level:
    comparison: Comparison
    voxel: float
    pool: Samples
    motions: Motions
    outer: Warp | None
    """A transform that is not linear, and follows every pose."""
    surplus: float = 1.0
    """How many samples to offer for each that should land in the moving image."""

    def warp(self, matrix: Matrix) -> Warp:
        inner = self.motions.warp(matrix)
        return inner if self.outer is None else Chain([inner, self.outer])

    def climb(self, pose: Pose, schedule: Schedule, rng: np.random.Generator) -> Pose:
        """Every step sees fresh batches from the pool."""
        size = int(schedule.batch_size * self.surplus)

        def evaluate(parameters: NDArray[np.float64]) -> Evaluation:
            warp = self.warp(self.motions.moved(pose.matrix, parameters))
            picks = [self.pool.choose(size, rng) for _ in range(schedule.batches)]
            return Evaluation.mean(
                map_threads(
                    lambda rows: self.comparison.evaluate_batch(self._landing(self.pool[rows], warp), warp), picks
                )
            )

        parameters, stage = ascend(evaluate, np.zeros(len(self.motions)), self.voxel, schedule, self.motions.kind)
        return Pose(self.motions.moved(pose.matrix, parameters), 0.0, (*pose.history, stage))

    def climb_all(self, poses: list[Pose], schedule: Schedule, batches: int, rng: np.random.Generator) -> list[Pose]:
        """Each pose after its own climb, scored on so many batches."""
        tasks = list(zip(poses, rng.spawn(len(poses)), strict=True))
        climbed = map_threads(lambda task: self.climb(task[0], schedule, task[1]), tasks)
        return self.scored(climbed, schedule.batch_size, batches)

    def scored(self, poses: list[Pose], batch_size: int, batches: int) -> list[Pose]:
        """With their mean agreement, all on the same samples. A sample that misses the moving image counts as 0."""
        size = int(batch_size * self.surplus)
        picks = self.pool[: size * batches].split(size)
        tasks = [(batch, self.warp(pose.matrix)) for pose in poses for batch in picks]
        sums = map_threads(lambda task: self.comparison.agreement(self._landing(*task), task[1]), tasks)
        scores = np.reshape(sums, (len(poses), len(picks))).sum(axis=1) * self.surplus / sum(map(len, picks))
        return [replace(pose, score=float(score)) for pose, score in zip(poses, scores, strict=True)]

    def best_distinct(self, poses: list[Pose], count: int) -> list[Pose]:
        """The highest scores first, without any pose that all but repeats a better one."""
        kept: list[Pose] = []
        for pose in sorted(poses, key=lambda pose: -pose.score):
            if all(self.motions.distance(pose.matrix, other.matrix) > _SAME_POSE * self.voxel for other in kept):
                kept.append(pose)
                if len(kept) == count:
                    break
        return kept

    def _landing(self, batch: Samples, warp: Warp) -> Samples:
        return batch if self.surplus < 2 else batch[self.comparison.lands(batch.centres, warp)]
