"""The first candidates of a pair, from the coarsest level."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ... import presets
from ...errors import InputError, RegistrationError
from ...geometry.transforms import Affine, Matrix
from ..level import Level
from ..plan import Candidate, Plan
from ..search import search
from ..slices import are_parallel, laid_onto

SIZED = ("similarity", "affine")


def start(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """The coarsest level is too coarse to show shear, so these are at most similarities."""
    plan.progress(0, "searching")
    problem, starts = candidates[0].problem, [given(plan, candidates[0])]
    is_zooming = plan.search is not None and plan.search.zoom > 1
    kind = plan.kind if plan.kind == "translation" else "similarity" if is_zooming else "rigid"
    level = Level.create(plan, problem, problem.voxel_sizes[0], kind, presets.POOL)
    if plan.initial is None and not plan.following:
        starts.append(_centred(plan, starts[0], level))
    else:
        _require_overlap(level, starts[0])

    if plan.search is None:
        found = level.ranked(level.optimised(starts, presets.WITHOUT_A_SEARCH))
    else:
        found = search(level, starts, plan.search)[: presets.FINALISTS + int(plan.search.density) - 1]
    if plan.kind in SIZED:
        level = Level.create(plan, problem, problem.voxel_sizes[0], "similarity", presets.POOL)
        found = better_sizes(level, level.ranked(found)[0], presets.OTHER_SIZES)[:1] + found
    return found + candidates * plan.is_retry


def given(plan: Plan, like: Candidate) -> Candidate:
    """Where the initial transform, or else the headers, put the images."""
    fixed, moving = (image.grid for image in like.problem.images)
    if plan.kind == "translation" and plan.initial is None and not plan.following and not are_parallel(fixed, moving):
        raise InputError("The two slices are not parallel, so no translation aligns them. Choose a rigid transform.")
    return _at(plan, like, np.eye(fixed.dimension + 1) if plan.initial is None else plan.initial)


def better_sizes(level: Level, leader: Candidate, factors: Iterable[float]) -> list[Candidate]:
    """Optima from other sizes of the leader that clearly beat it, the best first.

    A wrong size matches in part, as one rim of a skull does another, and would hold the optimiser.
    """
    zooms = np.multiply.outer(list(factors), np.eye(leader.problem.dimension))
    matrices = level.motions.changed(leader.matrices, zooms, np.zeros(zooms.shape[:2]))
    found = level.ranked(level.optimised([replace(leader, matrices=m[None]) for m in matrices], presets.MULTI_START))
    return [candidate for candidate in found if candidate.score > leader.score + presets.CLEAR_LEAD]


def _centred(plan: Plan, like: Candidate, level: Level) -> Candidate:
    (fixed, moving), matrix = level.objective.views, np.eye(like.problem.dimension + 1)
    matrix[:-1, -1] = moving.raster.centroid - fixed.raster.centroid
    if plan.held is not None:
        matrix[:-1, -1] = matrix[:-1, -1] @ level.motions.directions.T @ level.motions.directions
    return _at(plan, like, matrix)


def _at(plan: Plan, like: Candidate, matrix: Matrix) -> Candidate:
    if not plan.following:
        fixed, moving = (image.grid for image in like.problem.images)
        matrix = laid_onto(matrix, fixed, moving, may_turn=plan.kind != "translation" or plan.initial is not None)
    return Candidate(like.problem, matrix[None], like.grid)


def _require_overlap(level: Level, candidate: Candidate) -> None:
    samples, transform = level.pool.take(level.pool.split(1024)), Affine(candidate.matrices).then(*level.plan.following)
    if not level.objective.evaluate(samples, [transform], with_forces=False).used.any():
        raise RegistrationError(
            "The images do not overlap under the initial transform. Check that it maps fixed points to moving "
            "ones, or leave it out to start from the images' centres."
        )
