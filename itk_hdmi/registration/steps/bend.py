"""Fitting B-splines, coarse to fine, ahead of matrices that are already found. It serves pairs and groups alike."""

from dataclasses import replace

import numpy as np

from ... import presets
from ...geometry.splines import Spline
from ...geometry.transforms import Affine
from ...grid import Grid
from ..ascent import ascend
from ..meshes import plan_meshes
from ..models import SplineModel, members_of, together
from ..motions import unit_axes
from ..plan import Candidate, Plan
from ..testimony import prominence_of


def bend(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    candidate = candidates[0]
    stiffness = _stiffness(plan, candidate)
    problem, history = candidate.problem, list(candidate.history)
    meshes = plan_meshes(candidate.grid, problem.voxel_sizes, plan.grid_spacing)
    schedules = [presets.COARSE_MESH] * (len(meshes) - 1) + [presets.FINE_MESH]
    stretches = plan.progress.parts(schedule.pool_size for schedule in schedules)

    linear = [Affine(matrix).then(*plan.following) for matrix in candidate.matrices]
    axes = unit_axes(problem.at(meshes[0][1]).views[0].axes)
    flat = Spline(np.zeros((*meshes[0][0].shape, problem.dimension)), meshes[0][0])
    models = [SplineModel(flat, own, axes if len(axes) < problem.dimension else None) for own in linear]
    for number, (grid, voxel_size) in enumerate(meshes):
        objective, schedule = problem.at(voxel_size), schedules[number].with_effort(plan.effort)
        weight = stiffness * _bending_weight(grid, voxel_size, problem.volume, len(axes))
        pool = objective.draw(schedule.pool_size, plan.rng, linear)
        objective.require_samples(pool)
        model = together([model.refined(grid, weight) for model in models])
        model, stages = ascend(objective, pool, model, schedule, plan.rng, progress=stretches[number])
        models, history = members_of(model), history + stages
    return [replace(candidate, splines=[model.spline for model in models], history=tuple(history), stiffness=stiffness)]


def _stiffness(plan: Plan, candidate: Candidate) -> float:
    """The weaker a pair's evidence, the less it may bend."""
    if not candidate.problem.has_fixed:
        return plan.stiffness
    weakness = presets.USUAL_PROMINENCE / max(prominence_of(plan, candidate), 1e-9)
    return plan.stiffness * float(np.clip(weakness, *presets.STIFFNESS_RANGE))


def _bending_weight(grid: Grid, voxel_size: float, volume: float, axes: int) -> float:
    """The penalty is a mean over the cells that the samples fill, of differences in voxels."""
    cells = max(volume / np.sort(grid.spacing)[-axes:].prod(), 1)
    fineness = max(presets.VOXELS_PER_CELL * voxel_size / grid.spacing.min(), 1)
    return presets.BENDING / (cells * voxel_size**2) * fineness**presets.STIFFENING
