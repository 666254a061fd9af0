"""Bending further than B-splines can, by dense fields. It serves pairs and groups alike."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from ..engine.candidate import Candidate
from ..engine.fields import FieldModel, as_field, field_grid
from ..engine.fit import Stage, fit
from ..engine.holdout import Holdout, is_kept, is_large
from ..engine.plan import Plan
from ..engine.projections import for_bending
from ..engine.schedule import POOL, Schedule
from ..engine.terms import Similarity
from ..features import Intensity, Neighborhood
from ..similarity.sampling import share_with_structure


@dataclass(frozen=True)
class Flow:
    """How freely a dense field bends, and what it goes by unless the user chose the features."""

    name: str
    levels: dict[int, Schedule]
    """By their voxel sizes, as multiples of the finest."""
    stiffness: float
    normalize: Literal["mean", "contrast"]
    brightness: float
    """The weight of the intensity beside the patch. Within a region, shading is no obstacle to that."""


_REGIONS = partial(Schedule, batch_size=256, is_regional=True)
TRIAL_FLOW = Flow("trial", {1: _REGIONS(0.4, 8, decay=0.1)}, 2, "contrast", 3)  # its steps shrink, to end at rest
CAREFUL_FLOW = Flow(  # many long steps first, to follow an organ that slides
    "careful", {2: _REGIONS(0.6, 60, batch_size=512), 1: _REGIONS(0.3, 20, decay=0.3, batch_size=384)}, 3, "contrast", 3
)
WEAK_FLOW = Flow("stiff", dict.fromkeys((2, 1), _REGIONS(0.4, 30)), 4, "mean", 3)  # unit contrast magnifies noise
BOLD_FLOW = Flow("supple", {4: _REGIONS(0.3, 15), 2: _REGIONS(0.4, 50), 1: _REGIONS(0.4, 30)}, 1, "mean", 9)
FLOW_SAMPLES = 40  # for each step, times the root of the number of voxels that show something
FLOW_POOL_SHARE = 1 / 8  # of the most samples that fit in memory
MOST_FIELD_NODES = 12_000_000  # of all images together, at about 250 bytes each
CLEAR_AGREEMENT = 0.3  # a level with less shows mostly what the images do not share


def flow(plan: Plan, candidate: Candidate) -> Candidate:
    """Fit dense fields. A short trial on held-out samples first decides how freely they bend, if at all."""
    holdout, (trying, going_on) = _at_finest_level(plan, candidate), plan.parts([1, 5])
    finest = holdout.objective.voxel_size
    start = replace(candidate, splines=[as_field(spline, candidate.grid, finest) for spline in candidate.splines])
    gain = holdout.gain(plan.transforms(_fitted(trying, start, TRIAL_FLOW, finest, holdout)))
    way = CAREFUL_FLOW if gain.before > CLEAR_AGREEMENT else WEAK_FLOW
    way = BOLD_FLOW if is_large(gain) else way
    if not is_kept(plan, candidate, gain, f"a {way.name} dense field"):
        return start
    return _fitted(going_on, start, way, finest)


def _at_finest_level(plan: Plan, candidate: Candidate) -> Holdout:
    """Choose the field's last level: the finest that fits in memory and at which the images clearly agree.

    If they agree at none, it is about that of the B-splines.
    """
    problem, grid, voxel_size = candidate.problem, candidate.grid, candidate.problem.voxel_sizes[-1]
    while field_grid(grid, voxel_size).size.prod() * len(candidate.splines) > MOST_FIELD_NODES:
        voxel_size *= 1.1
    while True:
        holdout = Holdout.create(problem.at(voxel_size), candidate, plan)
        if holdout.before.mean > CLEAR_AGREEMENT or (voxel_size := 2 * voxel_size) > candidate.history[-1].voxel:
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
        samples = FLOW_SAMPLES * np.sqrt(objective.voxels * share_with_structure(objective.views[0], plan.rng))
        schedule = replace(schedule, batches=max(1, round(samples / schedule.batch_size))).with_effort(settings.effort)
        count = int(np.clip(schedule.pool_size, POOL, objective.most_samples * FLOW_POOL_SHARE))
        pool = objective.draw(count, plan.rng, model.transforms(model.start))
        objective.require_samples(pool)
        terms = [Similarity(objective, pool if holdout is None else holdout.others(pool), schedule, plan.rng)]
        end, records = fit(Stage(objective, model, terms, schedule, for_bending(problem, voxel_size)), progress)
        candidate = replace(candidate, splines=model.splines(end), history=(*candidate.history, *records))
    return candidate
