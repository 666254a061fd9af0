"""The verdict on a transform that was found elsewhere."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.candidate import Candidate
from ..engine.compare import SCORING_BATCH, compare
from ..engine.level import Level
from ..engine.plan import Plan, running
from ..engine.schedule import POOL
from ..engine.settings import Settings
from ..geometry.transforms import Affine, Points, Transform, fitted_matrix, flattened
from ..io.images import ImageSource
from ..io.transforms import as_transform
from ..quality.deformation import doubt_of, surveyed
from ..quality.verdict import Doubt, Verdict
from ..results.links import between
from ..results.mapping import OTHER
from ..results.space import Space
from ..similarity.problem import Problem
from ..start.nearby import WITHOUT_A_SEARCH
from .matrix import exact_matrix, rough_matrix, with_second_tries
from .pair import require_sane

FARTHEST_FROM_THE_BEST = (2, 3)  # for a transform found elsewhere: so many pixels, or uncertainties if that is more


def judge(
    fixed: ImageSource,
    moving: ImageSource,
    transform: Any,
    *,
    fixed_mask: ImageSource | None = None,
    moving_mask: ImageSource | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Verdict:
    """Say whether a transform from any tool aligns two images, and if not, give the likely cause.

    The images are registered afresh. The transform is reliable if that result is, and if it lies within 2 pixels or 3
    uncertainties of it. A deformation is judged in this way by its affine part, and then by how it bends.

    Parameters
    ----------
    transform
        A SimpleITK or ITK transform, an `hdmi.Transform` or a file. It maps points of `fixed` to those of `moving`.
    fixed, moving, fixed_mask, moving_mask, seed, threads
        As in `register`.

    Returns
    -------
    Verdict
        Its `reliable` is the answer, and its text says what to try.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import itk_hdmi as hdmi
    >>> hdmi.judge("fixed.mha", "moving.mha", "truth.tfm").reliable
    True
    >>> hdmi.judge("fixed.mha", "moving.mha", sitk.Euler3DTransform()).doubt
    'off'
    """
    with running(Settings.among(locals() | {"transform": "rigid", "search": True})) as plan:
        problem = Problem.create({"fixed": fixed, "moving": moving}, [fixed_mask, moving_mask], None, None)
        grid, objective = problem.images[0].grid, problem.at(problem.voxel_sizes[0])
        spaces = {side: Space(image.grid) for side, image in zip(OTHER, problem.images, strict=True)}
        given = flattened(as_transform(between(transform, spaces), grid.dimension))
        pool = objective.draw(POOL, plan.rng, [given])
        if len(pool) < SCORING_BATCH:
            return Verdict(0.0, 0.0, "outside")
        points = pool.points[pool.rows]
        linear = given if isinstance(given, Affine) else Affine(fitted_matrix(points, given.map(points)))
        require_sane(linear, grid, "transform")
        part = linear.matrix[:-1, :-1]
        is_rigid = linear is given and np.allclose(part @ part.T, np.eye(grid.dimension), atol=1e-4)
        plan = plan.changed(transform="rigid" if is_rigid else "affine").starting_at(linear, grid)
        best, (verdict,), *_ = with_second_tries(exact_matrix if linear is given else rough_matrix, plan, problem)
        if not verdict.reliable:
            return verdict
        if _distance(linear, Affine(best.matrices), points) > _tolerance(best) + _distance(linear, given, points):
            return replace(verdict, doubt="off")
        return verdict if linear is given else replace(verdict, doubt=_doubt_of_bending(plan, best, given))


def _doubt_of_bending(plan: Plan, best: Candidate, given: Transform) -> Doubt | None:
    """Any doubt about another tool's deformation.

    It must not match clearly worse than the best matrix, must gain nothing from a shift, and must pass our checks.
    """
    assert best.voxel_size is not None
    still = replace(best, matrices=np.eye(best.grid.dimension + 1)[None])
    level = Level.create(
        plan.changed(transform="translation").starting_at(given, best.grid), still, best.voxel_size, is_alone=True
    )
    gain = compare(*replace(level, plan=plan).scores(best.matrices), *level.scores(still.matrices))
    shift = level.fitted([still], WITHOUT_A_SEARCH)[0].matrices[0, :-1, -1]
    if gain.is_clear or np.linalg.norm(shift) > FARTHEST_FROM_THE_BEST[0] * best.problem.pixel_size:
        return "off"
    points, agreements = surveyed(level.objective, [given], plan.rng)
    return doubt_of(given.determinants(points) / np.linalg.det(best.matrices[0]), points, agreements)


def _tolerance(best: Candidate) -> float:
    pixels, uncertainties = FARTHEST_FROM_THE_BEST
    return max(pixels * best.problem.pixel_size, uncertainties * best.uncertainties[0])


def _distance(first: Transform, second: Transform, points: Points) -> float:
    return float(np.sqrt(np.square(first.map(points) - second.map(points)).sum(axis=1).mean()))
