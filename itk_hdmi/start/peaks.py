"""From the search's many poses to a few distinct peaks, each improved on finer cells."""

from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..engine.candidate import Candidate, matrices_of
from ..engine.history import Decision
from ..engine.level import Level
from ..engine.motions import SIZED, rigid_or_less
from ..engine.plan import Plan
from ..parallel import map_threads
from .choosing import leading, nearest_first
from .correlation import repeats
from .edges import Edges
from .search import CLOSE_SEARCH, QUICK_SEARCH, Search

LOW_PEAK = 0.35  # of the highest: a lower one is not worth polishing
# How much finer the cells are when all peaks are improved, then the best ones, and then the winner alone.
POLISHING = {2: (1, 2, 4), 3: (1, 1.6, 2.6, 4.2)}
POLISHED_PEAKS = 4  # that go on to the finer cells
SAME_PEAK = 1.5  # in cells
VOXELS_TO_REACH = 2.3  # a level with so many voxels to a cell still reaches its optimum from a peak
LEAST_PROMINENCE = {"edges": 8, "patches": 4.5}  # in standard deviations
CLOSEST_RIVAL = {"edges": 0.6, "patches": 0.8}  # unrelated images keep to one of these limits, but seldom to both
_ALIGNMENT = attrgetter("alignment")


class Survey(NamedTuple):
    """What the search for a start found."""

    edges: Edges
    cell: float
    peaks: list[Candidate]

    @property
    def best_alignment(self) -> float:
        return max(map(_ALIGNMENT, self.peaks))


def survey_of(plan: Plan, given: Candidate) -> Survey:
    """Search all poses. The peaks are improved on the search's own cells and then on finer ones."""
    plan.progress(0, "searching")
    searched = plan.changed(transform="similarity" if plan.kind in SIZED else rigid_or_less(plan.kind))
    level = Level.create(searched, given, given.problem.voxel_sizes[0])
    edges = Edges(given.problem, level.motions, given.matrices[0])
    search = Search(edges, CLOSE_SEARCH if plan.settings.any_rotation else QUICK_SEARCH)
    cell, (rough, close, *_) = search.cell, POLISHING[edges.dimension]

    def polish(fineness: float, candidate: Candidate) -> Candidate:
        matrix, alignment = edges.polished(candidate.matrices[0], cell / fineness, plan.kind)
        return replace(candidate, matrices=matrix[None], alignment=alignment)

    def polished(candidates: list[Candidate], fineness: float, most: int | None = None) -> list[Candidate]:
        found = nearest_first(plan, map_threads(partial(polish, fineness), candidates), _ALIGNMENT)
        numbers = level.best_distinct(matrices_of(found), -np.arange(len(found), dtype=float), apart=SAME_PEAK * cell)
        return leading(plan, [found[n] for n in numbers], _ALIGNMENT, most)

    highest = _highest(level, search, given)
    peaks = polished([*highest, given], rough, POLISHED_PEAKS)
    peaks = polished(peaks + _repeats_of(peaks[0], level, cell, given), close)
    lead = peaks[0].alignment - max((peak.alignment for peak in peaks[1:] if peak.may_win), default=0)
    tried = "the pose at which the search found the edges best aligned, against the next best"
    plan.decisions.append(Decision(tried, lead, None, "standard deviations of chance", True))
    return Survey(edges, cell, [replace(peak, origin=f"peak {n} of the search") for n, peak in enumerate(peaks, 1)])


def _highest(level: Level, search: Search, given: Candidate) -> list[Candidate]:
    """The highest peaks, and the highest mirror images."""
    plan, (matrices, heights) = level.plan, search.poses()
    is_mirrored, is_high = plan.is_mirrored(matrices), heights >= LOW_PEAK * heights.max()
    may_win = plan.settings.allow_mirror | ~is_mirrored
    count = int(np.ceil(search.thoroughness.peaks * plan.settings.effort))
    chosen: list[int] = []
    for among, most in [(may_win, 2), (may_win & is_high, count), (is_mirrored & is_high, 3)]:
        numbers = np.flatnonzero(among)
        chosen += numbers[level.best_distinct(matrices[numbers], heights[numbers], most, 2 * search.cell)].tolist()
    return [replace(given, matrices=matrices[n, None], may_win=bool(may_win[n])) for n in dict.fromkeys(chosen)]


def _repeats_of(leader: Candidate, level: Level, cell: float, given: Candidate) -> list[Candidate]:
    """Poses that differ from the leader by a period of the fixed image's pattern.

    They are those next to the leader, and the one that is nearest to the given pose.
    """
    ladder, motions = leader.problem.voxel_sizes, level.motions
    voxel_size = min(ladder, key=lambda size: abs(np.log(VOXELS_TO_REACH * size / cell)))
    shifts = repeats(leader.problem.compared[0].at(voxel_size, ladder), voxel_size, SAME_PEAK * cell)
    if not len(shifts) or motions.held is not None:
        return []
    way_back = np.linalg.solve(leader.matrices[0], given.matrices[0] @ [*motions.pivot, 1])[:-1] - motions.pivot
    shifts = np.vstack([shifts, np.linalg.lstsq(shifts.T, way_back, rcond=0.1)[0].round() @ shifts])
    return [replace(leader, matrices=matrix[None]) for matrix in motions.shifted(leader.matrices, shifts)]
