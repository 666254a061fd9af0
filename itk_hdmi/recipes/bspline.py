"""Fitting B-splines, coarse to fine, ahead of matrices that are already found. It serves pairs and groups alike."""

from dataclasses import replace

import numpy as np

from ..engine.candidate import Candidate
from ..engine.fit import Stage, fit
from ..engine.holdout import Holdout, is_kept
from ..engine.meshes import bending_weight, plan_meshes, refined
from ..engine.models import SplineModel
from ..engine.plan import Plan
from ..engine.projections import for_bending
from ..engine.schedule import Schedule
from ..engine.terms import Bending, Similarity
from ..geometry.splines import Spline
from ..grid import Grid
from ..quality.patches import without_rivals

COARSE_MESH = Schedule(0.3, 50, decay=0.4, batches=4)
FINE_MESH = Schedule(0.2, 100, decay=0.25, batch_size=1024, batches=4)
VOXELS_FOR_FULL_EFFORT = {2: 10_000, 3: 200_000}  # an image with fewer has few coefficients to fit
USUAL_PROMINENCE = 25
STIFFNESS_RANGE = (0.7, 3)  # of the factor by which a stronger or weaker match may bend more or less


def bend(plan: Plan, start: Candidate) -> Candidate:
    """Each mesh is fitted without some held-out samples. Only if those gain is the bending kept, and fitted to all."""
    stiffened = plan.changed(stiffness=plan.settings.stiffness * _weakness(plan, start))
    meshes = plan_meshes(start.grid, start.problem.voxel_sizes, plan.settings.grid_spacing)
    *stretches, last = stiffened.parts([1] * len(meshes) + [4])
    holdout, bent = Holdout.create(start.problem.at(meshes[-1][1]), start, plan), _flat(start, meshes[0][0])
    for mesh, stretch in zip(meshes, stretches, strict=True):
        bent = _fitted(stretch, bent, *mesh, COARSE_MESH, holdout)

    # An overfitted spline may still be right at half its size.
    halved = replace(bent, splines=[replace(one, coefficients=one.coefficients / 2) for one in bent.splines])
    gain = max((holdout.gain(plan.transforms(one)) for one in (bent, halved)), key=lambda gain: gain.change)
    if not is_kept(plan, start, gain, "a B-spline"):
        return _flat(start, meshes[-1][0])
    return _fitted(last, bent, *meshes[-1], FINE_MESH)


def _flat(candidate: Candidate, grid: Grid) -> Candidate:
    spline = Spline(np.zeros((*grid.shape, grid.dimension)), grid)
    return replace(candidate, splines=[spline] * len(candidate.matrices))


def _fitted(
    plan: Plan, candidate: Candidate, grid: Grid, voxel_size: float, schedule: Schedule, holdout: Holdout | None = None
) -> Candidate:
    problem, objective = candidate.problem, candidate.problem.at(voxel_size)
    rank, linear = len(objective.views[0].axes), plan.linear_parts(candidate)
    splines = [one if one.grid is grid else Spline(refined(one.coefficients, grid), grid) for one in candidate.splines]
    size = problem.volume / problem.voxel_sizes[-1] ** rank / VOXELS_FOR_FULL_EFFORT[rank]
    schedule = schedule.with_effort(plan.settings.effort * float(np.clip(size, 0.25, 1)))
    pool = objective.draw(schedule.pool_size, plan.rng, linear)
    objective.require_samples(pool)
    similarity = Similarity(objective, pool if holdout is None else holdout.others(pool), schedule, plan.rng)
    penalty = Bending(plan.settings.stiffness * bending_weight(grid, voxel_size, problem.volume, rank))
    model = SplineModel(splines, linear)
    stage = Stage(objective, model, [similarity, penalty], schedule, for_bending(problem, voxel_size))
    end, records = fit(stage, plan.progress)
    return replace(candidate, splines=model.splines(end), history=(*candidate.history, *records))


def _weakness(plan: Plan, candidate: Candidate) -> float:
    """A factor on the penalty. The weaker a pair's match is, the less it may bend."""
    if not candidate.problem.has_fixed:
        return 1
    weakness = USUAL_PROMINENCE / max(without_rivals(plan, candidate).prominence, 1e-9)
    return float(np.clip(weakness, *STIFFNESS_RANGE))
