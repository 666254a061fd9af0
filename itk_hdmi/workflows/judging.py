"""The verdict on a transform that was found elsewhere."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .. import presets
from ..errors import require_count
from ..geometry.transforms import Affine, Points, Transform, fitted_matrix, flattened
from ..io.images import ImageSource
from ..io.transforms import as_transform
from ..objective.problem import Problem
from ..parallel import using_threads
from ..registration.level import Level
from ..registration.mapping import OTHER
from ..registration.plan import Candidate, Plan, run
from ..registration.space import Space
from ..registration.steps import FOR_A_PAIR, FOR_A_START
from ..registration.steps.assess import doubt_of, surveyed
from ..registration.verdict import Doubt, Verdict
from .links import between
from .pair import require_sane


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
    rng = np.random.default_rng(require_count("seed", seed, 0))
    with using_threads(threads):
        problem = Problem.create({"fixed": fixed, "moving": moving}, [fixed_mask, moving_mask], None, None)
        grid, objective = problem.images[0].grid, problem.at(problem.voxel_sizes[0])
        spaces = {side: Space(image.grid) for side, image in zip(OTHER, problem.images, strict=True)}
        given = flattened(as_transform(between(transform, spaces), grid.dimension))
        pool = objective.draw(presets.POOL, rng, [given])
        if len(pool) < presets.SCORING_BATCH:
            return Verdict(0.0, 0.0, "outside")
        points = pool.points[pool.rows]
        linear = given if isinstance(given, Affine) else Affine(fitted_matrix(points, given.map(points)))
        require_sane(linear, grid, "transform")
        part = linear.matrix[:-1, :-1]
        is_rigid = linear is given and np.allclose(part @ part.T, np.eye(grid.dimension), atol=1e-4)
        kind = "rigid" if is_rigid else "affine"
        plan = Plan(kind, rng, presets.QUICK_SEARCH, initial=linear.matrix, may_change_features=True)
        steps = FOR_A_PAIR[kind] if linear is given else FOR_A_START
        (best,) = run(steps, plan, [Candidate(problem, linear.matrix[None], grid)])
        (verdict,) = best.verdicts
        if not verdict.reliable:
            return verdict
        if _distance(linear, Affine(best.matrices), points) > _tolerance(best) + _distance(linear, given, points):
            return replace(verdict, doubt="off")
        return verdict if linear is given else replace(verdict, doubt=_doubt_of_bending(plan, best, given))


def _doubt_of_bending(plan: Plan, best: Candidate, given: Transform) -> Doubt | None:
    """Any doubt about another tool's deformation.

    It must match as well as the best matrix does, gain nothing from a shift, and pass the checks of our own.
    """
    assert best.voxel_size is not None
    objective = best.problem.at(best.voxel_size)
    points, agreements = surveyed(objective, [given], plan.rng)
    unbent = surveyed(objective, [Affine(best.matrices)], plan.rng)[1]
    if agreements.mean() < presets.CLOSE_TO_A_MATRIX * unbent.mean() - presets.SCORE_NOISE:
        return "off"
    plan = replace(plan, initial=None, following=[given])
    still = replace(best, matrices=np.eye(best.grid.dimension + 1)[None])
    level = Level.create(plan, still, best.voxel_size, "translation", presets.POOL, is_alone=True)
    (shifted,) = level.optimised([still], presets.WITHOUT_A_SEARCH)
    if np.linalg.norm(shifted.matrices[0, :-1, -1]) > presets.FARTHEST_FROM_THE_BEST[0] * best.problem.pixel_size:
        return "off"
    return doubt_of(given.determinants(points) / np.linalg.det(best.matrices[0]), points, agreements)


def _tolerance(best: Candidate) -> float:
    pixels, uncertainties = presets.FARTHEST_FROM_THE_BEST
    return max(pixels * best.problem.pixel_size, uncertainties * best.uncertainties[0])


def _distance(first: Transform, second: Transform, points: Points) -> float:
    return float(np.sqrt(np.square(first.map(points) - second.map(points)).sum(axis=1).mean()))
