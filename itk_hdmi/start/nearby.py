"""The first candidates without a search: the optima near the given pose."""

from dataclasses import replace
from operator import attrgetter

import numpy as np

from ..engine.candidate import Candidate
from ..engine.compare import compare
from ..engine.level import Level
from ..engine.motions import SIZED, rigid_or_less
from ..engine.plan import Plan
from ..engine.schedule import MULTI_START, Schedule
from .choosing import leading

WITHOUT_A_SEARCH = Schedule(0.6, 36, decay=0.4, batch_size=384)  # long steps, to make up for it
OTHER_SIZES = (0.8, 0.9, 1.12, 1.25)  # tried without a search, and spaced by about the width of an optimum


def nearby_optima(plan: Plan, given: Candidate) -> list[Candidate]:
    """At the coarsest level. With no initial transform, the pose that aligns the images' centres is a start too."""
    plan.progress(0, "starting")
    level = Level.create(plan.changed(transform=rigid_or_less(plan.kind)), given, given.problem.voxel_sizes[0])
    starts = [given] if plan.has_start else [given, _centred(plan, given, level)]
    found = [candidate for candidate, _ in level.ranked(level.fitted(starts, WITHOUT_A_SEARCH))]
    found += _better_size(plan, [found[0], *starts]) if plan.kind in SIZED else []
    return leading(plan, found, attrgetter("agreement"))


def _centred(plan: Plan, given: Candidate, level: Level) -> Candidate:
    (fixed, moving), matrix = level.objective.views, np.eye(given.problem.dimension + 1)
    matrix[:-1, -1] = moving.raster.centroid - fixed.raster.centroid
    matrix = matrix if plan.held is None else plan.held.projected(matrix[None])[0]
    return plan.placed(given.problem, matrix, "the pose that aligns the centres")


def _better_size(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """The best optimum from other sizes of the candidates, if it is clearly better than they are.

    A wrong size can match in part, as the inner rim of a skull matches the outer one, and would trap the optimiser.
    """
    level = Level.create(plan.changed(transform="similarity"), candidates[0], candidates[0].problem.voxel_sizes[0])
    zooms, ranked = np.multiply.outer(OTHER_SIZES, np.eye(len(level.motions.pivot))), level.ranked(candidates)
    sized = [
        replace(candidate, matrices=matrix[None], origin="another size")
        for candidate, _ in ranked
        for matrix in level.motions.changed(candidate.matrices, zooms, np.zeros(zooms.shape[:2]))
    ]
    best, score = level.ranked(level.fitted(sized, MULTI_START))[0]
    gain = compare(score, ranked[0][1])
    plan.decisions.append(gain.decision("other sizes of the image at the start", gain.is_clear))
    return [best] * gain.is_clear
