"""Taking a pair's candidates down the pyramid, where the criterion chooses among them."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from ..engine.candidate import Candidate
from ..engine.compare import FAINTEST_AGREEMENT, compare
from ..engine.history import AGREEMENT, Decision
from ..engine.level import Level
from ..engine.plan import Plan
from ..engine.schedule import APPROACH, MULTI_START
from .choosing import leading
from .peaks import CLOSEST_RIVAL, LEAST_PROMINENCE, VOXELS_TO_REACH, Survey

FADING = 0.25  # of the last level's agreement. A level that keeps less is not used, since its patches no longer match


def descend_from(plan: Plan, survey: Survey, given: Candidate) -> list[Candidate]:
    """From the search's peaks. Those far behind in their edges are only rivals."""
    (first, *others), voxel_sizes, best = survey.peaks, given.problem.voxel_sizes, survey.best_alignment
    close = [peak for peak in others if peak.alignment >= CLOSEST_RIVAL["edges"] * best]
    rivals = [peak for peak in others if peak not in close]
    afresh = [replace(first, origin=f"{first.origin} as it was found")]
    if best < LEAST_PROMINENCE["edges"] or any(peak.may_win for peak in close):
        return descend(plan, [first, *close, given], voxel_sizes, afresh, [given]) + rivals
    # One peak is sure, and coarser levels know the pose less well than the search does.
    voxel_sizes = [size for size in voxel_sizes if size * VOXELS_TO_REACH <= survey.cell] or voxel_sizes[-1:]
    return descend(plan, [first, *close], voxel_sizes, afresh, [given]) + rivals


def descend(
    plan: Plan,
    candidates: list[Candidate],
    voxel_sizes: Sequence[float],
    afresh: Sequence[Candidate] = (),
    challengers: Sequence[Candidate] = (),
) -> list[Candidate]:
    """Optimise at each level the candidates that are not clearly behind. Gives the winner, and then its rivals.

    A coarse level can lead a good pose astray. So some enter `afresh` at every level, and `challengers` do if they are
    clearly ahead. The descent stops before a level at which the images no longer agree, since that only adds noise.
    """
    rivals: list[Candidate] = []
    for number, voxel_size in enumerate(voxel_sizes):
        plan.progress(number / len(voxel_sizes), f"{plan.kind} at {voxel_size:.3g}")
        level = Level.create(plan, candidates[0], voxel_size, is_alone=len(candidates) == 1)
        found = level.fitted(candidates, APPROACH if len(candidates) == 1 else MULTI_START)
        ranked = level.ranked([*found, *afresh])
        ranked += [one for one in level.ranked([*challengers]) if compare(one[1], ranked[0][1]).is_clear]
        best, last = max(candidate.agreement for candidate, _ in ranked), candidates[0]
        if last.voxel_size is not None and best < max(FAINTEST_AGREEMENT, FADING * last.agreement):
            tried = f"the level of voxel size {voxel_size:.3g}, against the one before"
            plan.decisions.append(Decision(tried, best - last.agreement, None, AGREEMENT, False))
            break

        scores = dict(ranked)
        winner, *others = leading(plan, list(scores), attrgetter("agreement"))
        candidates = [winner]
        for other in others:
            is_behind = compare(scores[winner], scores[other]).is_clear
            if other.history and (is_behind or voxel_size == voxel_sizes[-1]):
                tried = f"{other.origin} at voxel size {voxel_size:.3g}, against {winner.origin}"
                plan.decisions.append(compare(scores[other], scores[winner]).decision(tried, False))
            if not is_behind:
                candidates.append(other)
            elif other.history:
                rivals.insert(0, other)
    return candidates + rivals
