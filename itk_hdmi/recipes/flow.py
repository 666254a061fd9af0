"""Bending further than B-splines can, by dense fields. It serves pairs and groups alike."""

from dataclasses import replace

import numpy as np

from .. import presets
from ..engine.candidate import Candidate
from ..engine.fields import FieldModel, as_field, field_grid
from ..engine.fit import Stage, fit
from ..engine.holdout import Holdout, is_kept, is_large
from ..engine.plan import Plan
from ..engine.projections import for_bending
from ..engine.terms import Similarity
from ..features import Intensity, Neighborhood
from ..presets import Flow
from ..similarity.sampling import share_with_structure


def flow(plan: Plan, candidate: Candidate) -> Candidate:
    """Fit dense fields. A short trial on held-out samples first decides how freely they bend, if at all."""
    holdout, (trying, going_on) = _at_finest_level(plan, candidate), plan.parts([1, 5])
    finest = holdout.objective.voxel_size
    start = replace(candidate, splines=[as_field(spline, candidate.grid, finest) for spline in candidate.splines])
    gain = holdout.gain(plan.transforms(_fitted(trying, start, presets.TRIAL_FLOW, finest, holdout)))
    way = presets.CAREFUL_FLOW if gain.before > presets.CLEAR_AGREEMENT else presets.WEAK_FLOW
    way = presets.BOLD_FLOW if is_large(gain) else way
    if not is_kept(plan, candidate, gain, f"a {way.name} dense field"):
        return start
    return _fitted(going_on, start, way, finest)


def _at_finest_level(plan: Plan, candidate: Candidate) -> Holdout:
    """Choose the field's last level: the finest that fits in memory and at which the images clearly agree.

    If they agree at none, it is about that of the B-splines.
    """
    problem, grid, voxel_size = candidate.problem, candidate.grid, candidate.problem.voxel_sizes[-1]
    while field_grid(grid, voxel_size).size.prod() * len(candidate.splines) > presets.MOST_FIELD_NODES:
        voxel_size *= 1.1
    while True:
        holdout = Holdout.create(problem.at(voxel_size), candidate, plan)
        if (
            holdout.before.mean > presets.CLEAR_AGREEMENT
            or (voxel_size := 2 * voxel_size) > candidate.history[-1].voxel
        ):
            return holdout


def _fitted(plan: Plan, candidate: Candidate, way: Flow, finest: float, holdout: Holdout | None = None) -> Candidate:
    problem, coarsest, settings = candidate.problem, max(candidate.problem.voxel_sizes[0], finest), plan.settings
    if settings.features is None:
        features = Neighborhood(spacing=1, normalize=way.normalize) + way.brightness * Intensity()
        problem = replace(problem, features=features)
    levels = {factor * finest: schedule for factor, schedule in way.levels.items() if factor * finest <= coarsest}
    stretches = plan.progress.parts(voxel_size**-2 for voxel_size in levels)
    for (voxel_size, schedule), progress in zip(levels.items(), stretches, strict=True):
        objective, fields = (
            problem.at(voxel_size),
            [as_field(one, candidate.grid, voxel_size) for one in candidate.splines],
        )
        model = FieldModel(fields, plan.linear_parts(candidate), voxel_size, way.stiffness * settings.stiffness)
        samples = presets.FLOW_SAMPLES * np.sqrt(objective.voxels * share_with_structure(objective.views[0], plan.rng))
        schedule = replace(schedule, batches=max(1, round(samples / schedule.batch_size))).with_effort(settings.effort)
        count = int(np.clip(schedule.pool_size, presets.POOL, objective.most_samples * presets.FLOW_POOL_SHARE))
        pool = objective.draw(count, plan.rng, model.transforms(model.start))
        objective.require_samples(pool)
        terms = [Similarity(objective, pool if holdout is None else holdout.others(pool), schedule, plan.rng)]
        end, records = fit(Stage(objective, model, terms, schedule, for_bending(problem, voxel_size)), progress)
        candidate = replace(candidate, splines=model.splines(end), history=(*candidate.history, *records))
    return candidate
