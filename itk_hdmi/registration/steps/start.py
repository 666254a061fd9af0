"""The first candidates of a pair: the peaks of the search, or else the optima near the given pose."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ... import presets
from ...errors import RegistrationError
from ...geometry.transforms import Affine
from ...parallel import map_threads
from ..choosing import given, leading, nearest_first, placed
from ..correlation import repeats
from ..edges import Edges
from ..level import Level, matrices_of
from ..motions import SIZED, rigid_or_less
from ..plan import Candidate, Plan, Survey
from ..search import Search
from ..turns import angles


def start(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    plan.progress(0, "searching")
    first = given(plan, candidates[0])
    kind = "similarity" if plan.kind in SIZED and plan.search is not None else rigid_or_less(plan.kind)
    level = Level.create(plan, first, first.problem.voxel_sizes[0], kind, presets.POOL)
    if plan.initial is not None or plan.following:
        _require_overlap(level, first)
    if plan.search is not None:
        edges = Edges(first.problem, level.motions, first.matrices[0], plan.search.keeps_contrast)
        return _searched(level, Search(edges, plan.search), first)

    starts = [first] if plan.initial is not None or plan.following else [first, _centred(level, first)]
    found = level.ranked(level.optimised(starts, presets.WITHOUT_A_SEARCH))
    if plan.kind in SIZED:
        sizing = Level.create(plan, first, level.voxel_size, "similarity", presets.POOL)
        found = better_sizes(sizing, sizing.ranked([found[0], *starts]), presets.OTHER_SIZES)[:1] + found
    return leading(plan, found)


def better_sizes(level: Level, ranked: list[Candidate], factors: Iterable[float]) -> list[Candidate]:
    """Try other sizes of some candidates. Gives the optima that clearly beat them all, the best first.

    A wrong size can match in part, as the inner rim of a skull matches the outer one, and would trap the optimiser.
    """
    zooms = np.multiply.outer(list(factors), np.eye(ranked[0].problem.dimension))
    sized = [
        replace(own, matrices=matrix[None])
        for own in ranked
        for matrix in level.motions.changed(own.matrices, zooms, np.zeros(zooms.shape[:2]))
    ]
    found = level.ranked(level.optimised(sized, presets.MULTI_START))
    return [candidate for candidate in found if candidate.score > ranked[0].score + presets.CLEAR_LEAD]


def _searched(level: Level, search: Search, first: Candidate) -> list[Candidate]:
    """The search's peaks, improved on its own cells and then on finer ones, and any repeats of the best one."""
    plan, cell, (rough, close, *_) = level.plan, search.cell, presets.POLISHING[search.edges.dimension]

    def polish(fineness: float, candidate: Candidate) -> Candidate:
        matrix, alignment = search.edges.polished(candidate.matrices[0], cell / fineness, plan.kind)
        return replace(candidate, matrices=matrix[None], score=alignment, alignment=alignment)

    def polished(candidates: list[Candidate], fineness: float) -> list[Candidate]:
        found = nearest_first(plan, map_threads(partial(polish, fineness), candidates))
        order = -np.arange(len(found), dtype=float)
        return [found[n] for n in level.best_distinct(matrices_of(found), order, apart=presets.SAME_PEAK * cell)]

    found = leading(plan, polished([*_peaks(level, search, first), first], rough), presets.POLISHED_PEAKS)
    found = leading(plan, polished(found + _repeats_of(found[0], level, cell, first), close))
    survey = Survey(search.edges, cell, found)
    return [replace(candidate, survey=survey) for candidate in found]


def _peaks(level: Level, search: Search, first: Candidate) -> list[Candidate]:
    """The highest peaks, with the highest one that is turned little from the start, and the highest mirror images."""
    plan, (matrices, heights) = level.plan, search.poses()
    is_usual = angles(np.linalg.solve(first.matrices, matrices)[:, :-1, :-1]) <= presets.USUAL_TURN
    is_mirrored, is_high = plan.is_mirrored(matrices), heights >= presets.LOW_PEAK * heights.max()
    may_win, count = plan.allow_mirror | ~is_mirrored, int(np.ceil(search.thoroughness.peaks * plan.effort))
    chosen: list[int] = []
    for among, most in [(may_win, 2), (may_win & is_high, count), (is_usual, 2), (is_mirrored & is_high, 3)]:
        numbers = np.flatnonzero(among)
        chosen += numbers[level.best_distinct(matrices[numbers], heights[numbers], most, 2 * search.cell)].tolist()
    return [replace(first, matrices=matrices[n, None], may_win=bool(may_win[n])) for n in dict.fromkeys(chosen)]


def _repeats_of(leader: Candidate, level: Level, cell: float, first: Candidate) -> list[Candidate]:
    """Poses that differ from the leader by a period of the fixed image's pattern.

    They are those next to the leader, and the one that is nearest to the given pose.
    """
    ladder, motions = leader.problem.voxel_sizes, level.motions
    voxel_size = min(ladder, key=lambda size: abs(np.log(presets.VOXELS_TO_REACH * size / cell)))
    shifts = repeats(leader.problem.compared[0].at(voxel_size, ladder), voxel_size, presets.SAME_PEAK * cell)
    if not len(shifts) or motions.held is not None:
        return []
    way_back = np.linalg.solve(leader.matrices[0], first.matrices[0] @ [*motions.pivot, 1])[:-1] - motions.pivot
    shifts = np.vstack([shifts, np.linalg.lstsq(shifts.T, way_back, rcond=0.1)[0].round() @ shifts])
    return [replace(leader, matrices=matrix[None]) for matrix in motions.shifted(leader.matrices, shifts)]


def _centred(level: Level, like: Candidate) -> Candidate:
    (fixed, moving), matrix = level.objective.views, np.eye(like.problem.dimension + 1)
    matrix[:-1, -1] = moving.raster.centroid - fixed.raster.centroid
    if level.plan.held is not None:
        matrix[:-1, -1] = matrix[:-1, -1] @ level.motions.directions.T @ level.motions.directions
    return placed(level.plan, like, matrix)


def _require_overlap(level: Level, candidate: Candidate) -> None:
    samples, transform = level.pool.take(level.pool.split(1024)), Affine(candidate.matrices).then(*level.plan.following)
    if not level.objective.evaluate(samples, [transform], with_forces=False).used.any():
        raise RegistrationError(
            "The images do not overlap under the initial transform. Check that it maps fixed points to moving "
            "ones, or leave it out to start from the images' centres."
        )
