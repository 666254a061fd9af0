"""Taking a pair's candidates down the pyramid, and refining the winner."""

from dataclasses import replace

import numpy as np

from ... import presets
from ..level import Level
from ..plan import Candidate, Plan
from .start import SIZED, better_sizes, given


def descend(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """All are optimised at each level, until one is clearly ahead. Gives the winner, and then its last rivals."""
    problem = candidates[0].problem
    voxel_sizes, finest = problem.voxel_sizes[1:] or problem.voxel_sizes, problem.voxel_sizes[0]
    rivals: list[Candidate] = []
    for number, voxel_size in enumerate(voxel_sizes):
        plan.progress(number / len(voxel_sizes), f"{plan.kind} at {voxel_size:.3g}")
        is_alone = len(candidates) == 1
        level = Level.create(plan, problem, voxel_size, plan.kind, presets.POOL, candidates[0] if is_alone else None)
        found = level.optimised(candidates, presets.APPROACH if is_alone else presets.MULTI_START)
        # The given pose enters afresh at every level, so that a coarse level cannot lose what was aligned. On a
        # second try it has had its chance, and could only win by the noise of a faint level.
        afresh = [] if plan.is_retry else [given(plan, found[0])]
        if plan.kind in SIZED:
            factors = np.exp(np.array([-2, 2]) * voxel_size / level.motions.radius)
            found += better_sizes(level, level.ranked(found)[0], factors)
        found = level.ranked(found + afresh)
        if found[0].score < presets.FAINTEST_SCORE:
            break
        candidates = [candidate for candidate in found if candidate.score >= presets.CLOSE_BEHIND * found[0].score]
        finest, rivals = voxel_size, found[1:] if len(found) > 2 or len(candidates) > 1 else rivals
    return [replace(candidates[0], voxel_size=finest), *rivals]


def refine(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """The winner goes on at its finest level, until its mean position is known well."""
    plan.progress(0, "refining")
    winner, *rivals = candidates
    assert winner.voxel_size is not None
    level = Level.create(plan, winner.problem, winner.voxel_size, plan.kind, presets.FINAL_POOL, winner)
    for schedule in (presets.REFINE, presets.REFINE_A_HARD_PAIR):
        tolerance = schedule.tolerance * winner.problem.slice_factor**2
        (winner,) = level.optimised([winner], replace(schedule, tolerance=tolerance))
        if winner.history[-1].stop_reason == "converged":
            break
    return [winner, *rivals]
