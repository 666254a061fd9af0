"""Whether a pose stands out from those near it and from its rivals, given the noise of the score."""

from dataclasses import replace

import numpy as np

from ... import presets
from ..level import Level, matrices_of
from ..plan import Candidate, Plan
from ..verdict import Verdict


def judge(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """From the two levels at which the first stands out most, since a real match shows at more than one scale."""
    plan.progress(0, "judging")
    winner, verdicts = candidates[0], []
    plan = replace(plan, held=None, effort=1)  # so that a verdict means the same under any settings
    kind, count = (
        "translation" if plan.kind == "translation" else "rigid",
        presets.SCORING_BATCH * presets.SCORING_BATCHES,
    )
    for voxel_size in winner.problem.voxel_sizes[1:] + winner.problem.voxel_sizes[:1]:
        verdicts.append(_judge_at(Level.create(plan, winner.problem, voxel_size, kind, count, winner), candidates))
        if verdicts[-1].reliable and verdicts[-1].prominence > presets.BEYOND_DOUBT:
            return [replace(winner, verdicts=verdicts[-1:])]
    best = sorted(verdicts, key=lambda verdict: -verdict.prominence)[:2]
    verdict = Verdict(float(np.mean([own.prominence for own in best])), min(own.rival for own in best))
    return [replace(winner, verdicts=[verdict])]


def _judge_at(level: Level, candidates: list[Candidate]) -> Verdict:
    matrices, distance = matrices_of(candidates), presets.NEARBY * level.voxel_size
    directions = level.plan.rng.normal(size=(presets.NEARBY_POSES, len(level.motions)))
    nearby = level.motions.moved(
        matrices[:1], directions * distance / np.linalg.norm(directions, axis=1, keepdims=True)
    )
    distant = matrices[level.motions.distances(matrices, matrices[0]) > distance]
    own, *others = level.scores(np.concatenate([matrices[:1], nearby, distant]))
    ground, noise = np.mean(others[: len(nearby)]), np.std(others[: len(nearby)], ddof=1)
    height = max(own - ground, 1e-9)
    return Verdict(float(height / max(noise, 1e-3)), float(min((max(others) - ground) / height, 1)))
