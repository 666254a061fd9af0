"""The steps for a frame of a series, which is taken to have moved little unless the evidence says otherwise."""

from dataclasses import replace

import numpy as np

from ... import presets
from ...features import Neighborhood
from ...geometry.transforms import Affine
from ..level import Level, matrices_of
from ..plan import Candidate, Plan, Step, Steps, run
from ..testimony import without_rivals
from .judge import with_vagueness
from .refine import settle


def follow(plan: Plan, starts: list[Candidate]) -> list[Candidate]:
    """Optimise from the best of the starts. Distant poses are not checked, since a frame seldom jumps."""
    problem = starts[0].problem
    for voxel_size in problem.voxel_sizes[:-1] or problem.voxel_sizes:
        level = Level.create(plan, starts[0], voxel_size, plan.kind, presets.POOL, is_alone=len(starts) == 1)
        starts = [starts[n] for n in level.best_distinct(matrices_of(starts), np.zeros(len(starts)))]
        starts = level.ranked(level.optimised(starts, presets.APPROACH))[:1]
    frame = starts[0]
    verdict = without_rivals(plan, frame).verdict()

    if not plan.has_own_features:  # raw intensities withstand noise best, but only if they mean the same in both
        is_alike = _correlation(level, frame) > presets.SAME_CONTRAST
        patches = Neighborhood(spacing=1, normalize="none" if is_alike else "contrast")
        frame = replace(frame, problem=replace(problem, features=patches))
    voxels = problem.volume / problem.voxel_sizes[-1] ** frame.grid.rank
    count = int(np.clip(presets.SAMPLES_PER_VOXEL * voxels, presets.POOL, presets.FINAL_POOL))
    level = Level.create(plan, frame, problem.voxel_sizes[-1], plan.kind, count, is_alone=True)
    schedule = presets.REFINE_A_FRAME.with_effort(count / presets.FINAL_POOL)
    frame = settle(level, level.optimised([frame], schedule)[0])
    if verdict.reliable and verdict.prominence < presets.BEYOND_DOUBT and not _is_known_to_a_pixel(frame):
        verdict = replace(verdict, doubt="vague")  # among many frames, some match by chance
    return [with_vagueness(replace(frame, problem=problem, voxel_size=level.voxel_size, verdicts=[verdict]))]


def _is_known_to_a_pixel(frame: Candidate) -> bool:
    return frame.uncertainties[0] < frame.problem.pixel_size


def _correlation(level: Level, frame: Candidate) -> float:
    """The correlation of the two images' values, in the channel where it is least."""
    points, (fixed, moving) = level.pool.points[level.pool.rows], (view.raster for view in level.objective.views)
    if fixed.channels != moving.channels:
        return 0.0
    values = np.stack([fixed.read(points), moving.read(Affine(frame.matrices[0]).map(points))])
    values = values[:, np.isfinite(values).all(axis=(0, 2))]
    first, second = values - values.sum(axis=1, keepdims=True) / max(values.shape[1], 1)
    return float(np.min((first * second).sum(axis=0) / (np.sqrt((first**2).sum(0) * (second**2).sum(0)) + 1e-12)))


def or_search(search: Steps, usual_score: float) -> Step:
    """If a frame matches poorly, these steps look for it everywhere. What they find must be reliable, and better."""

    def step(plan: Plan, starts: list[Candidate]) -> list[Candidate]:
        (near,) = follow(plan, starts)
        if near.verdicts[0].reliable and near.score > presets.CLOSE_BEHIND * usual_score:
            return [near]
        found = run(search, replace(plan, search=presets.QUICK_SEARCH), starts[:1])[0]
        (verdict,), corners = found.verdicts, near.grid.corners(0.5)
        gap = np.linalg.norm(Affine(found.matrices[0]).map(corners) - Affine(near.matrices[0]).map(corners), axis=1)
        if gap.mean() < near.problem.pixel_size and verdict.doubt in (None, "rival") and _is_known_to_a_pixel(near):
            return [replace(near, verdicts=[replace(verdict, doubt=None)])]  # the search bears it out
        if not verdict.reliable:
            return [near]
        (far,) = follow(replace(plan, initial=found.matrices[0]), [replace(starts[0], matrices=found.matrices)])
        return [far if far.verdicts[0].reliable and far.score > presets.CLEARLY_BETTER * near.score else near]

    return step
