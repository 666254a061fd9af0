"""Whether a pose stands out from those near it and from its rivals, given the noise of the score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from .level import Level, Pose

_NEARBY_POSES = 20
_NEARBY = 6  # voxels: far enough that no patch meets its old partner
_LEAST_PROMINENCE = 4.5
_BEYOND_DOUBT = 9
_CLOSEST_RIVAL = 0.9


@dataclass(frozen=True)
class Verdict:
    prominence: float
    """The score's height over that of nearby poses, in their standard deviations."""
    rival: float
    """The height of the best distant pose, as a share of this one's."""

    @property
    def reliable(self) -> bool:
        return self.prominence >= _LEAST_PROMINENCE and self.rival <= _CLOSEST_RIVAL

    def __str__(self) -> str:
        figures = f"{self.prominence:.1f} standard deviations above nearby poses"
        if self.prominence < _LEAST_PROMINENCE:
            return f"unreliable: the match is only {figures}, and {_LEAST_PROMINENCE} are needed"
        if not self.reliable:
            return f"unreliable: a distant pose matches {self.rival:.0%} as well"
        return f"reliable: the match is {figures}"


def judge(levels: Iterable[Level], pose: Pose, rivals: Sequence[Pose], rng: np.random.Generator) -> Verdict:
    """From the two levels at which the pose stands out most, since a real match shows at more than one scale."""
    verdicts = []
    for level in levels:
        verdicts.append(_judge_at(level, pose, rivals, rng))
        if verdicts[-1].reliable and verdicts[-1].prominence > _BEYOND_DOUBT:
            return verdicts[-1]
    best = sorted(verdicts, key=lambda verdict: -verdict.prominence)[:2]
    return Verdict(float(np.mean([verdict.prominence for verdict in best])), min(verdict.rival for verdict in best))


def _judge_at(level: Level, pose: Pose, rivals: Sequence[Pose], rng: np.random.Generator) -> Verdict:
    directions = rng.normal(size=(_NEARBY_POSES, len(level.motions)))
    motions = directions * (_NEARBY * level.voxel / np.linalg.norm(directions, axis=1, keepdims=True))
    nearby = [Pose(level.motions.moved(pose.matrix, motion)) for motion in motions]
    distant = [rival for rival in rivals if level.motions.distance(rival.matrix, pose.matrix) > _NEARBY * level.voxel]
    own, *others = (scored.score for scored in level.scored([pose, *nearby, *distant], 384, 4))
    ground, noise = float(np.mean(others[:_NEARBY_POSES])), float(np.std(others[:_NEARBY_POSES], ddof=1))
    height = max(own - ground, 1e-9)
    return Verdict(float(height / max(noise, 1e-3)), float(min((max(others) - ground) / height, 1)))
