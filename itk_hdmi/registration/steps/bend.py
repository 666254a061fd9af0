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
from ..meshes import plan_meshes
from ..models import Model, SplineModel, members_of, together
from ..motions import plane_of
from ..plan import Candidate, Plan
from ..progress import Progress
from ..testimony import prominence_of


def bend(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Each mesh is fitted without some held-out samples. Only if those gain is the bending kept, and fitted to all."""
    candidate = candidates[0]
    problem, history, stiffness = candidate.problem, list(candidate.history), _stiffness(plan, candidate)
    meshes = plan_meshes(candidate.grid, problem.voxel_sizes, plan.grid_spacing)
    *stretches, last = plan.progress.parts(
        [presets.COARSE_MESH.pool_size] * len(meshes) + [presets.FINE_MESH.pool_size]
    )
    linear = [Affine(matrix).then(*plan.following) for matrix in candidate.matrices]
    axes = problem.at(meshes[0][1]).views[0].axes

    size = problem.at(meshes[-1][1]).voxels / presets.VOXELS_FOR_FULL_EFFORT[len(axes)]
    effort = plan.effort * float(np.clip(size, 0.25, 1))

    def flat(grid: Grid) -> Spline:
        return Spline(np.zeros((*grid.shape, problem.dimension)), grid)

    def fitted(
        mesh: tuple[Grid, float], schedule: Schedule, progress: Progress, holdout: Holdout | None = None
    ) -> Model:
        objective, weight = problem.at(mesh[1]), stiffness * _bending_weight(*mesh, problem.volume, len(axes))
        schedule = schedule.with_effort(effort)
        pool = objective.draw(schedule.pool_size, plan.rng, linear)
        objective.require_samples(pool)
        start = together([own.refined(mesh[0], weight) for own in members_of(model)])
        pool = pool if holdout is None else holdout.others(pool)
        found, stages = ascend(objective, pool, start, schedule, plan.rng, progress=progress)
        history.extend(stages)
        return found

    holdout = Holdout.create(problem.at(meshes[-1][1]), candidate, plan)
    model = together([SplineModel(flat(meshes[0][0]), own, plane_of(axes)) for own in linear])
    for mesh, progress in zip(meshes, stretches, strict=True):
        model = fitted(mesh, presets.COARSE_MESH, progress, holdout)
    # An overfitted spline may still be right at half its size.
    gain = max((holdout.gain(model.transforms(share * model.start)) for share in (1, 0.5)), key=lambda own: own.change)
    splines = [flat(meshes[-1][0])] * len(linear)
    if gain.is_enough(plan, candidate):
        splines = [own.spline for own in members_of(fitted(meshes[-1], presets.FINE_MESH, last))]
    return [replace(candidate, splines=splines, history=tuple(history), stiffness=stiffness)]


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
