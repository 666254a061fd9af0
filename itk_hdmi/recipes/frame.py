"""One frame of a series, which is taken to have moved little unless the evidence says otherwise."""

from dataclasses import replace

import numpy as np

from ..engine.candidate import Candidate, matrices_of
from ..engine.compare import compare
from ..engine.level import Level
from ..engine.plan import Plan
from ..engine.schedule import FINAL_POOL, POOL, Schedule
from ..features import Neighborhood
from ..geometry.transforms import Affine
from ..quality.estimates import by_criterion
from ..quality.guesses import without_guesses
from ..quality.judging import with_vagueness
from ..quality.patches import BEYOND_DOUBT, without_rivals
from ..quality.verdict import Verdict
from ..similarity.scale import PATCH_WIDTH
from ..start.descent import descend
from .answer import Answer
from .matrix import rough_matrix
from .refining import placed_at

SAME_CONTRAST = 0.98  # a correlation. It is taken at a coarse level, where noise hardly lowers it
SAMPLES_PER_VOXEL = 3  # of a small frame. More would only repeat its pixels
REFINE_A_FRAME = Schedule(0.1, 60, decay=0.2, batches=4)


def place_frame(plan: Plan, starts: list[Candidate]) -> Answer:
    """Follow it from the starts, with no distant pose for a rival. If the match is then in doubt, search all poses."""
    problem = starts[0].problem
    followed = descend(plan, starts, problem.voxel_sizes[:-1] or problem.voxel_sizes)[0]
    near = _refined(plan, followed, without_rivals(plan, followed).verdict())
    if near.verdicts[0].reliable:
        return near

    searched, (verdict,), *_ = rough_matrix(plan.aside().changed(search=True), problem)
    level = Level.create(plan, searched, problem.voxel_sizes[-1])
    moves = level.motions.distances(matrices_of(starts), searched.matrices[0])
    if verdict.doubt == "rival" and moves.min() < PATCH_WIDTH * level.voxel_size:  # a frame seldom jumps
        verdict = replace(verdict, doubt=None)
    far = _refined(plan.aside(), searched, verdict) if verdict.reliable else Answer(searched, [verdict])
    gain = compare(*level.scores(matrices_of([far.found, near.found])))
    is_the_same = level.motions.distances(far.found.matrices, near.found.matrices[0])[0] < problem.pixel_size
    is_kept = far.verdicts[0].reliable and (gain.is_clear or is_the_same)
    plan.decisions.append(gain.decision("a search of all poses, since the frame was in doubt", is_kept))
    return far if is_kept else near


def _refined(plan: Plan, frame: Candidate, verdict: Verdict) -> Answer:
    problem = frame.problem
    if plan.settings.features is None:  # raw intensities withstand noise best, but only if they mean the same in both
        is_alike = _correlation(plan, frame) > SAME_CONTRAST
        patches = Neighborhood(spacing=1, normalize="none" if is_alike else "contrast")
        frame = replace(frame, problem=replace(problem, features=patches))

    voxels = problem.volume / problem.voxel_sizes[-1] ** frame.grid.rank
    count = int(np.clip(SAMPLES_PER_VOXEL * voxels, POOL, FINAL_POOL))
    level = Level.create(plan, frame, problem.voxel_sizes[-1], count, is_alone=True)
    (frame,) = level.fitted([frame], REFINE_A_FRAME.with_effort(count / FINAL_POOL))
    found = by_criterion(level, frame)
    if found.uncertainty > problem.pixel_size / 2:  # small moves matter in a series, so only a vague one may be undone
        found = without_guesses(level, frame, found)
    frame = replace(placed_at(level, frame, found), problem=problem, voxel_size=level.voxel_size)
    if verdict.reliable and verdict.prominence < BEYOND_DOUBT and found.uncertainty >= problem.pixel_size:
        verdict = replace(verdict, doubt="vague")  # among many frames, some match by chance
    return Answer(frame, [with_vagueness(verdict, frame)])


def _correlation(plan: Plan, frame: Candidate) -> float:
    """The correlation of the two images' values, in the channel where it is least."""
    assert frame.voxel_size is not None
    objective = frame.problem.at(frame.voxel_size)
    points, (fixed, moving) = objective.draw(POOL, plan.rng).points, (view.raster for view in objective.views)
    if fixed.channels != moving.channels:
        return 0.0
    values = np.stack([fixed.read(points), moving.read(Affine(frame.matrices[0]).map(points))])
    values = values[:, np.isfinite(values).all(axis=(0, 2))]
    first, second = values - values.sum(axis=1, keepdims=True) / max(values.shape[1], 1)
    return float(np.min((first * second).sum(axis=0) / (np.sqrt((first**2).sum(0) * (second**2).sum(0)) + 1e-12)))
