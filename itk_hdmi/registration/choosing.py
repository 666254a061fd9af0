"""The pose that a pair is given in, and how it breaks ties between candidates."""

import numpy as np

from .. import presets
from ..errors import InputError
from ..geometry.transforms import Affine, Matrix
from .plan import Candidate, Plan
from .slices import are_parallel, laid_onto


def given(plan: Plan, like: Candidate) -> Candidate:
    """Where the initial transform, or else the headers, put the images."""
    fixed, moving = (image.grid for image in like.problem.images)
    if plan.kind == "translation" and plan.initial is None and not plan.following and not are_parallel(fixed, moving):
        raise InputError("The two slices are not parallel, so no translation aligns them. Choose a rigid transform.")
    return placed(plan, like, np.eye(fixed.dimension + 1) if plan.initial is None else plan.initial)


def placed(plan: Plan, like: Candidate, matrix: Matrix) -> Candidate:
    """A new candidate at a pose."""
    if not plan.following:
        fixed, moving = (image.grid for image in like.problem.images)
        matrix = laid_onto(matrix, fixed, moving, may_turn=plan.kind != "translation" or plan.initial is not None)
    return Candidate(like.problem, matrix[None], like.grid, survey=like.survey)


def nearest_first(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Sort candidates by score. Of those that are as good as the best, the one nearest the given pose comes first."""
    ranked, corners = sorted(candidates, key=lambda own: -own.score), candidates[0].grid.corners(0.5)
    least = ranked[0].score - presets.EQUAL_SCORES * abs(ranked[0].score)
    start = Affine(given(plan, ranked[0]).matrices).map(corners)
    nearest = min(
        (own for own in ranked if own.score >= least),
        key=lambda own: np.square(Affine(own.matrices).map(corners) - start).sum(),
    )
    return [nearest, *(own for own in ranked if own is not nearest)]


def leading(plan: Plan, candidates: list[Candidate], most: int | None = None) -> list[Candidate]:
    """The candidates that may win, sorted by `nearest_first`, and then the best two that may not, as rivals."""
    ruled_out = sorted((own for own in candidates if not own.may_win), key=lambda own: -own.score)
    return nearest_first(plan, [own for own in candidates if own.may_win])[:most] + ruled_out[:2]
