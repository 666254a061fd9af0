"""Fitting B-splines, coarse to fine, ahead of matrices that are already found. It serves pairs and groups alike."""

from dataclasses import replace

import numpy as np

from ... import presets
from ...geometry.splines import Spline
from ...geometry.transforms import Affine
from ...grid import Grid
from ...presets import Schedule
from ..ascent import ascend
from ..holdout import Holdout
from ..meshes import bending_weight, plan_meshes
from ..models import SplineModel, members_of, together
from ..motions import plane_of
from ..plan import Candidate, Plan
from ..testimony import without_rivals


def bend(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Each mesh is fitted without some held-out samples. Only if those gain is the bending kept, and fitted to all."""
    start = replace(candidates[0], stiffness=_stiffness(plan, candidates[0]))
    meshes = plan_meshes(start.grid, start.problem.voxel_sizes, plan.grid_spacing)
    *stretches, last = plan.progress.parts([1] * len(meshes) + [4])
    holdout, bent = Holdout.create(start.problem.at(meshes[-1][1]), start, plan), _flat(start, meshes[0][0])
    for mesh, progress in zip(meshes, stretches, strict=True):
        bent = _fitted(replace(plan, progress=progress), bent, *mesh, presets.COARSE_MESH, holdout)

    # An overfitted spline may still be right at half its size.
    halved = replace(bent, splines=[replace(own, coefficients=own.coefficients / 2) for own in bent.splines])
    gain = max((holdout.gain(own.transforms(plan)) for own in (bent, halved)), key=lambda own: own.change)
    if not gain.is_enough(plan, start):
        return [_flat(bent, meshes[-1][0])]
    return [_fitted(replace(plan, progress=last), bent, *meshes[-1], presets.FINE_MESH)]


def _flat(candidate: Candidate, grid: Grid) -> Candidate:
    spline = Spline(np.zeros((*grid.shape, grid.dimension)), grid)
    return replace(candidate, splines=[spline] * len(candidate.matrices))


def _fitted(
    plan: Plan, candidate: Candidate, grid: Grid, voxel_size: float, schedule: Schedule, holdout: Holdout | None = None
) -> Candidate:
    assert candidate.stiffness is not None
    problem, objective = candidate.problem, candidate.problem.at(voxel_size)
    axes, linear = objective.views[0].axes, [Affine(matrix).then(*plan.following) for matrix in candidate.matrices]
    weight = candidate.stiffness * bending_weight(grid, voxel_size, problem.volume, len(axes))
    models = [
        SplineModel(spline, own, plane_of(axes)).refined(grid, weight)
        for spline, own in zip(candidate.splines, linear, strict=True)
    ]
    size = problem.volume / problem.voxel_sizes[-1] ** len(axes) / presets.VOXELS_FOR_FULL_EFFORT[len(axes)]
    schedule = schedule.with_effort(plan.effort * float(np.clip(size, 0.25, 1)))
    pool = objective.draw(schedule.pool_size, plan.rng, linear)
    objective.require_samples(pool)
    pool = pool if holdout is None else holdout.others(pool)
    model, stages = ascend(objective, pool, together(models), schedule, plan.rng, progress=plan.progress)
    splines = [member.spline for member in members_of(model)]
    return replace(candidate, splines=splines, history=(*candidate.history, *stages))


def _stiffness(plan: Plan, candidate: Candidate) -> float:
    """A factor on the penalty. The weaker a pair's match is, the less it may bend."""
    if not candidate.problem.has_fixed:
        return plan.stiffness
    weakness = presets.USUAL_PROMINENCE / max(without_rivals(plan, candidate).prominence, 1e-9)
    return plan.stiffness * float(np.clip(weakness, *presets.STIFFNESS_RANGE))
