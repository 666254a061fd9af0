"""One level of a linear registration: climbing from a pose, and judging one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..criterion.comparison import Comparison, Evaluation, Samples
from ..measures.agreement import agreement
from ..parallel import map_threads
from ..transforms.warps import Affine, Chain, Warp
from .ascent import Schedule, ascend
from .motions import Matrix, Motions


@dataclass(frozen=True, eq=False)
class Pose:
    """A candidate for the answer."""

    matrix: Matrix
    score: float = 0.0
    history: tuple[tuple[float, list[float]], ...] = ()
    """The voxel size and the criterion's values, for each climb that led here."""
    stop_reason: str = ""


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
        inner = Affine(matrix, lambda: self.motions.derivatives(matrix))
        return inner if self.outer is None else Chain([inner, self.outer])

    def climb(self, pose: Pose, schedule: Schedule, batch_size: int, batches: int, rng: np.random.Generator) -> Pose:
        """Every step sees fresh batches from the pool."""

        def evaluate(parameters: NDArray[np.float64]) -> Evaluation:
            warp = self.warp(self.motions.moved(pose.matrix, parameters))
            picks = [self._landing(self.pool.pick(int(batch_size * self.surplus), rng), warp) for _ in range(batches)]
            return self.comparison.evaluate(picks, warp)

        summit = ascend(evaluate, np.zeros(len(self.motions)), self.voxel, schedule)
        history = (*pose.history, (self.voxel, summit.values))
        return Pose(self.motions.moved(pose.matrix, summit.parameters), 0.0, history, summit.stop_reason)

    def scored(self, pose: Pose, batch_size: int, batches: int) -> Pose:
        """With its `agreement`, always on the same samples. Those that miss the moving image count as 0."""
        warp, size = self.warp(pose.matrix), int(batch_size * self.surplus)
        picks = self.pool[: size * batches].split(size)
        sums = map_threads(lambda batch: agreement(*self.comparison.vectors(self._landing(batch, warp), warp)), picks)
        return replace(pose, score=sum(sums) * self.surplus / sum(map(len, picks)))

    def best_distinct(self, poses: list[Pose], count: int, apart: float) -> list[Pose]:
        """The highest scores first, without any that is within `apart` voxels of a better one."""
        kept: list[Pose] = []
        for pose in sorted(poses, key=lambda pose: -pose.score):
            if all(self.motions.distance(pose.matrix, other.matrix) > apart * self.voxel for other in kept):
                kept.append(pose)
                if len(kept) == count:
                    break
        return kept

    def _landing(self, batch: Samples, warp: Warp) -> Samples:
        return batch if self.surplus < 2 else batch[self.comparison.lands(batch.centres, warp)]
