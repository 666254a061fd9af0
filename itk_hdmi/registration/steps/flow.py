"""Bending further than B-splines can, by dense fields. It serves pairs and groups alike."""

from dataclasses import replace

import numpy as np

from ... import presets
from ...features import Intensity, Neighborhood
from ...geometry.transforms import Affine
from ...objective.sampling import share_with_structure
from ...presets import Flow
from ..ascent import ascend
from ..fields import FieldModel, as_field, field_grid
from ..holdout import Holdout
from ..models import members_of, together
from ..motions import plane_of
from ..plan import Candidate, Plan


def flow(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Fit dense fields. A short trial on held-out samples first decides how freely they bend, if at all."""
    candidate, (trying, going_on) = candidates[0], plan.progress.parts([1, 5])
    holdout = _at_finest_level(plan, candidate)
    finest = holdout.objective.voxel_size
    start = replace(candidate, splines=[as_field(spline, candidate.grid, finest) for spline in candidate.splines])
    trial = replace(plan, progress=trying)
    gain = holdout.gain(_fitted(trial, start, presets.TRIAL_FLOW, finest, holdout).transforms(plan))
    if not gain.is_enough(plan, candidate):
        return [start]
    way = presets.CAREFUL_FLOW if gain.before > presets.CLEAR_AGREEMENT else presets.WEAK_FLOW
    way = presets.BOLD_FLOW if gain.is_large else way
    return [_fitted(replace(plan, progress=going_on), start, way, finest)]


def _at_finest_level(plan: Plan, candidate: Candidate) -> Holdout:
    """Choose the field's last level: the finest that fits in memory and at which the images clearly agree.

    If they agree at none, it is about that of the B-splines.
    """
    problem, grid, voxel_size = candidate.problem, candidate.grid, candidate.problem.voxel_sizes[-1]
    while field_grid(grid, voxel_size).size.prod() * len(candidate.splines) > presets.MOST_FIELD_NODES:
        voxel_size *= 1.1
    while True:
        holdout = Holdout.create(problem.at(voxel_size), candidate, plan)
        if holdout.before.sum() > presets.CLEAR_AGREEMENT * len(holdout.before):
            return holdout
        if (voxel_size := 2 * voxel_size) > candidate.history[-1].voxel:
            return holdout


def _fitted(plan: Plan, candidate: Candidate, way: Flow, finest: float, holdout: Holdout | None = None) -> Candidate:
    problem, coarsest = candidate.problem, max(candidate.problem.voxel_sizes[0], finest)
    if not plan.has_own_features:
        features = Neighborhood(spacing=1, normalize=way.normalize) + way.brightness * Intensity()
        problem = replace(problem, features=features)
    levels = {factor * finest: schedule for factor, schedule in way.levels.items() if factor * finest <= coarsest}
    stretches = plan.progress.parts(voxel_size**-2 for voxel_size in levels)
    for (voxel_size, schedule), progress in zip(levels.items(), stretches, strict=True):
        objective = problem.at(voxel_size)
        model = together(_models(plan, candidate, voxel_size, way.stiffness))
        samples = presets.FLOW_SAMPLES * np.sqrt(objective.voxels * share_with_structure(objective.views[0], plan.rng))
        schedule = replace(schedule, batches=max(1, round(samples / schedule.batch_size))).with_effort(plan.effort)
        count = int(np.clip(schedule.pool_size, presets.POOL, objective.most_samples * presets.FLOW_POOL_SHARE))
        pool = objective.draw(count, plan.rng, model.transforms(model.start))
        objective.require_samples(pool)
        pool = pool if holdout is None else holdout.others(pool)
        model, stages = ascend(objective, pool, model, schedule, plan.rng, progress=progress)
        fields = [member.field for member in members_of(model)]
        candidate = replace(candidate, splines=fields, history=(*candidate.history, *stages))
    return candidate


def _models(plan: Plan, candidate: Candidate, voxel_size: float, stiffness: float) -> list[FieldModel]:
    plane = plane_of(candidate.problem.at(candidate.problem.voxel_sizes[-1]).views[0].axes)
    fields = (as_field(spline, candidate.grid, voxel_size) for spline in candidate.splines)
    return [
        FieldModel(field, Affine(matrix).then(*plan.following), voxel_size, stiffness * plan.stiffness, plane)
        for field, matrix in zip(fields, candidate.matrices, strict=True)
    ]
