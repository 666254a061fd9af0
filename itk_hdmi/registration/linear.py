"""Linear registration, coarse to fine. Several poses race down the pyramid until one is clearly ahead."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError, RegistrationError
from ..geometry.warps import Affine, Chain, Warp
from ..objective.pair import Pair
from .ascent import Schedule
from .level import Level, Pose
from .motions import Matrix, Motions
from .progress import Progress
from .search import Range, search
from .slices import are_parallel, laid_onto
from .verdict import Verdict, judge

_RACE = Schedule(0.35, 21, decay=0.4, batch_size=384)
APPROACH = Schedule(0.25, 60, tolerance=0.25, fewest_steps=12, batch_size=384, batches=2)
SETTLE = Schedule(0.12, 120, tolerance=0.025, fewest_steps=60, batches=2)
_SETTLE_A_HARD_PAIR = replace(SETTLE, most_steps=240, batch_size=1024)  # larger batches have less bias
_RUNNERS = 4
SIZED = ("similarity", "affine")
_CLOSE_BEHIND = 0.6  # of the leader's score
_CLEAR_LEAD = 0.05  # a few times the noise of a score
_FAINTEST_SCORE = 0.03  # a level that shows less has only noise to add


@dataclass(frozen=True)
class Plan:
    """`initial` is where to start, or None for the images' own positions and their centres."""

    kind: str
    initial: Warp | None = None
    search: bool = True
    any_rotation: bool = False
    settle: bool = True
    """False if a finer registration follows."""
    widen: bool = True
    """Whether a second search follows one in which nothing stood out."""


class LinearRegistration:
    def __init__(self, pair: Pair, plan: Plan, rng: np.random.Generator) -> None:
        self._pair, self._plan, self._rng = pair, plan, rng
        self._outer = None if isinstance(plan.initial, Affine) else plan.initial
        if plan.kind == "translation" and plan.initial is None and not are_parallel(pair.fixed.grid, pair.moving.grid):
            raise InputError(
                "The two slices are not parallel, so no translation aligns them. Choose a rigid transform."
            )
        self._given = self._start(
            plan.initial.matrix if isinstance(plan.initial, Affine) else np.eye(pair.dimension + 1)
        )

    def run(self, progress: Progress, *known: Pose) -> tuple[Pose, Verdict]:
        """If nothing stands out after the usual search, a wider and denser one follows. `known` poses race too."""
        kind, any_rotation = self._plan.kind, self._plan.any_rotation
        turn = 0.0 if kind == "translation" else np.pi if any_rotation else np.pi / 4
        usual = Range(turn, overhang=0.15, zoom=1.0, effort=4 if any_rotation else 1)
        pose, verdict = self._attempt(usual if self._plan.search else None, progress, *known)
        if self._plan.search and self._plan.widen and not verdict.reliable:
            zoom = 1.4 if kind in SIZED else 1.0
            wide = Range(min(turn * 4 / 3, np.pi), overhang=0.45, zoom=zoom, effort=usual.effort + 4)
            return self._attempt(wide, progress, pose, *known)
        return pose, verdict

    def judge(self, pose: Pose, rivals: list[Pose]) -> Verdict:
        voxels = self._pair.voxels
        kind = "translation" if self._plan.kind == "translation" else "rigid"
        levels = (self._level(voxel, kind, 1536, pose) for voxel in voxels[1:] + voxels[:1])
        return judge(levels, pose, rivals, self._rng)

    def _attempt(self, extent: Range | None, progress: Progress, *known: Pose) -> tuple[Pose, Verdict]:
        progress(0.1, "searching")
        poses = [*self._first_poses(extent), *known]
        voxels = self._pair.voxels[1:] or self._pair.voxels
        finest = self._pair.voxels[0]
        rivals: list[Pose] = []
        for number, voxel in enumerate(voxels):
            progress(0.45 + 0.3 * number / len(voxels), f"{self._plan.kind} at {voxel:.2g}")
            level = self._level(voxel, self._plan.kind, 4000, poses[0] if len(poses) == 1 else None)
            raced = level.climb_all(poses, _RACE if len(poses) > 1 else APPROACH, 4, self._rng)
            raced += self._better_sizes(level, raced, np.exp(np.array([-2, 2]) * voxel / level.motions.radius))
            # The given pose enters afresh at every level, so that a coarse level cannot lose what was aligned. On a
            # second try it has had its chance, and could only win by the noise of a faint level.
            raced += level.scored([] if known else [self._given], _RACE.batch_size, 4)
            raced = level.best_distinct(raced, len(raced))
            if raced[0].score < _FAINTEST_SCORE:
                break
            poses = [pose for pose in raced if pose.score >= _CLOSE_BEHIND * raced[0].score]
            finest, rivals = voxel, raced[1:] if len(raced) > 2 or len(poses) > 1 else rivals

        pose = poses[0]
        if self._plan.settle:
            progress(0.75, "settling")
            level = self._level(finest, self._plan.kind, 32_000, pose)
            for schedule in (SETTLE, _SETTLE_A_HARD_PAIR):
                tolerance = schedule.tolerance * self._pair.slice_factor**2
                pose = level.climb(pose, replace(schedule, tolerance=tolerance), self._rng)
                if pose.history[-1].stop_reason == "converged":
                    break
        progress(0.9, "judging")
        return pose, self.judge(pose, rivals)

    def _first_poses(self, extent: Range | None) -> list[Pose]:
        """Those that leave the coarsest level, which is too coarse to show shear."""
        kind = self._plan.kind
        kind = kind if kind == "translation" else "similarity" if extent and extent.zoom > 1 else "rigid"
        level = self._level(self._pair.voxels[0], kind, 4000, None)
        if self._plan.initial is not None:
            if not level.comparison.evaluate(level.pool.split(1024), level.warp(self._given.matrix), False).used:
                raise RegistrationError(
                    "The images do not overlap under the initial transform. Check that it maps fixed points to moving "
                    "ones, or leave it out to start from the images' centres."
                )
            starts = [self._given]
        else:
            starts = [self._given, self._centred()]
        if extent is None:
            climbed = level.climb_all(starts, replace(_RACE, step=0.6, most_steps=36), 4, self._rng)
            poses = level.best_distinct(climbed, 2)
        else:
            poses = search(level, starts, extent, self._rng)[: _RUNNERS + extent.effort - 1]
        if self._plan.kind not in SIZED:
            return poses
        level = self._level(self._pair.voxels[0], "similarity", 4000, None)
        return self._better_sizes(level, level.scored(poses, _RACE.batch_size, 4), [0.8, 0.9, 1.12, 1.25])[:1] + poses

    def _better_sizes(self, level: Level, poses: list[Pose], factors: Iterable[float]) -> list[Pose]:
        """Summits from other sizes of the leader that clearly beat it, the best first.

        A wrong size matches in part, as one rim of a skull does another, and would hold a climb.
        """
        if self._plan.kind not in SIZED:
            return []
        leader = max(poses, key=lambda pose: pose.score)
        starts = [replace(leader, matrix=level.motions.zoomed(leader.matrix, factor)) for factor in factors]
        climbed = level.best_distinct(level.climb_all(starts, _RACE, 4, self._rng), len(starts))
        return [pose for pose in climbed if pose.score > leader.score + _CLEAR_LEAD]

    def _centred(self) -> Pose:
        fixed, moving = (pyramid.at(self._pair.voxels[0], self._pair.voxels) for pyramid in self._pair.pyramids)
        matrix = np.eye(self._pair.dimension + 1)
        matrix[:-1, -1] = moving.centroid - fixed.centroid
        return self._start(matrix)

    def _start(self, matrix: Matrix) -> Pose:
        if self._outer is not None:
            return Pose(matrix)
        may_turn = self._plan.kind != "translation" or self._plan.initial is not None
        return Pose(laid_onto(matrix, self._pair.fixed.grid, self._pair.moving.grid, may_turn))

    def _level(self, voxel: float, kind: str, count: int, around: Pose | None) -> Level:
        """With samples from the overlap under one pose, or else from the whole fixed image."""
        comparison = self._pair.at(voxel)
        fixed, moving = (pyramid.original for pyramid in self._pair.pyramids)
        if around is not None:
            warp = Affine(around.matrix)
            pool = comparison.draw(count, self._rng, warp if self._outer is None else Chain([warp, self._outer]))
            if len(pool) >= count / 10:
                return Level(comparison, voxel, pool, Motions(kind, pool.centres, comparison.fixed.frame), self._outer)
        surplus = float(np.clip(fixed.volume / moving.volume, 1, 50))
        pool = comparison.draw(int(min(count, 4000) * surplus), self._rng)
        comparison.require_samples(pool)
        return Level(comparison, voxel, pool, Motions(kind, pool.centres, comparison.fixed.frame), self._outer, surplus)
