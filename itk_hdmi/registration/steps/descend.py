"""Taking a pair's candidates down the pyramid, where the criterion chooses among them."""

from dataclasses import replace

import numpy as np

from ... import presets
from ..choosing import given, leading
from ..level import Level, matrices_of
from ..motions import SIZED
from ..plan import Candidate, Plan
from .start import better_sizes


def descend(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Go down the pyramid, optimising each candidate that may still win. Gives the winner, and then its rivals."""
    first, best = candidates[0], max(own.alignment for own in candidates)
    problem, survey = first.problem, first.survey
    rivals = [own for own in candidates[1:] if own.alignment < presets.CLOSE_IN_EDGES * best]
    candidates = [own for own in candidates if own not in rivals]
    is_open = best < presets.LEAST_PROMINENCE["edges"] or sum(own.may_win for own in candidates) > 1
    # These enter afresh at every level, so that a coarse one cannot lose what was aligned.
    as_given, peak = [_with_alignment(given(plan, first))] * is_open, [first] * (survey is not None)
    if survey is None:
        voxel_sizes = problem.voxel_sizes[1:] or problem.voxel_sizes
    elif is_open:
        voxel_sizes, candidates = problem.voxel_sizes, candidates + as_given
    else:  # coarser levels know the pose less well than the search does
        voxel_sizes = [size for size in problem.voxel_sizes if size * presets.VOXELS_TO_REACH <= survey.cell]
        voxel_sizes = voxel_sizes or problem.voxel_sizes[-1:]

    finest, last_score = problem.voxel_sizes[0] if survey is None else None, 0.0
    for number, voxel_size in enumerate(voxel_sizes):
        plan.progress(number / len(voxel_sizes), f"{plan.kind} at {voxel_size:.3g}")
        is_alone = len(candidates) == 1
        level = Level.create(plan, candidates[0], voxel_size, plan.kind, presets.POOL, is_alone)
        found = level.optimised(candidates, presets.APPROACH if is_alone else presets.MULTI_START)
        if plan.kind in SIZED and is_open:
            factors = np.exp(np.array([-2, 2]) * voxel_size / level.motions.radius)
            found += better_sizes(level, level.ranked(found[:1]), factors)
        ranked = level.ranked(found + as_given + peak)
        # On a faint level the given pose could lead by chance. It must not then displace an optimum that is near it.
        is_doubtful = any(not (own.history or own.alignment or _leads_clearly(own, ranked)) for own in ranked)
        found = level.ranked(found + peak) if is_doubtful else ranked
        if found[0].score < max(presets.FAINTEST_SCORE, presets.FADING * last_score) and finest is not None:
            break
        last_score = found[0].score
        winner, *others = leading(plan, _with_edges(found, best))
        least = min(presets.CLOSE_BEHIND * found[0].score, found[0].score - presets.FAINTEST_SCORE)
        candidates, finest = [winner, *(own for own in others if own.score >= least)], voxel_size
        rivals = [own for own in others if own.score < least and own.history] + rivals
    return [replace(own, voxel_size=finest) for own in candidates] + rivals


def _with_alignment(candidate: Candidate) -> Candidate:
    """Give a candidate the edge alignment of the peak that it lies on, if any, since it may replace that peak."""
    if (survey := candidate.survey) is None:
        return candidate
    distances = survey.edges.motions.distances(matrices_of(survey.peaks), candidate.matrices[0])
    is_on_a_peak = distances.min() < presets.SAME_PEAK * survey.cell / 3
    return replace(candidate, alignment=survey.peaks[distances.argmin()].alignment) if is_on_a_peak else candidate


def _leads_clearly(candidate: Candidate, ranked: list[Candidate]) -> bool:
    return all(candidate.score > other.score + presets.CLEAR_LEAD for other in ranked if other is not candidate)


def _with_edges(ranked: list[Candidate], best: float) -> list[Candidate]:
    """The scores, each times how well the candidate's edges lined up, unless none lined up better than by chance."""
    if best < presets.LEAST_PROMINENCE["edges"]:
        return ranked
    return [replace(own, score=own.score * max(own.alignment / best, presets.CLOSE_IN_EDGES)) for own in ranked]
