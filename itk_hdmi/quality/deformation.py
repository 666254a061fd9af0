"""Looking over a deformation: where the images agree under it, and whether it can be believed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..engine.candidate import Candidate
from ..engine.compare import SCORING_BATCH
from ..engine.parts import PARTS, parts
from ..engine.plan import Plan
from ..engine.schedule import FINAL_POOL, POOL
from ..filtering import smoothed
from ..geometry.transforms import Points, Transform
from ..grid import Grid
from ..images.image import Image
from ..images.placing import resized
from ..similarity.objective import Objective
from .verdict import Doubt

STRAINED = (5, 0.1)  # a change of volume, and the share of the samples that may undergo more
UNMATCHED = (0.2, 0.2)  # a share of the good parts' agreement, and the share of the parts that may have less
SAMPLES_PER_MAP_CELL = 4  # before the map is smoothed


def assess(plan: Plan, candidate: Candidate) -> tuple[list[Doubt | None], Image]:
    """Any doubt about each image's deformation, and the map of agreement."""
    plan.progress(0, "judging")
    objective = candidate.problem.at(candidate.history[-1].voxel)
    points, agreements = surveyed(objective, plan.transforms(candidate), plan.rng)
    doubts = [doubt_of(spline.determinants(points), points, agreements) for spline in candidate.splines]
    return doubts, _map(candidate.grid, points, agreements)


def surveyed(
    objective: Objective, transforms: Sequence[Transform], rng: np.random.Generator
) -> tuple[Points, NDArray[np.float32]]:
    """Samples from all over the overlap, and the agreement at each."""
    pool = objective.draw(int(np.clip(objective.voxels // 4, POOL, FINAL_POOL)), rng, transforms)
    objective.require_samples(pool)
    samples = pool.take(pool.split(SCORING_BATCH))
    return samples.points[samples.present], objective.agreements(samples, transforms)[samples.present]


def doubt_of(determinants: NDArray[np.float64], points: Points, agreements: NDArray[np.float32]) -> Doubt | None:
    """Any doubt about a deformation, from its changes of volume and from the agreement at some points."""
    if len(points) < 2 * PARTS:
        return None
    (factor, most_strained), (faint, most_unmatched) = STRAINED, UNMATCHED
    each = agreements[parts(points)]
    means, errors = each.mean(axis=1), each.std(axis=1) / np.sqrt(each.shape[1])
    if np.mean((determinants < 1 / factor) | (determinants > factor)) > most_strained:
        return "strained"
    return "unmatched" if np.mean(means + 2 * errors < faint * np.quantile(means, 0.75)) > most_unmatched else None


def _map(grid: Grid, points: Points, agreements: NDArray[np.float32]) -> Image:
    """Local means on a coarse grid, and NaN where hardly any samples lie."""
    cell = (grid.extent[grid.size > 1].prod() * SAMPLES_PER_MAP_CELL / len(points)) ** (1 / grid.rank)
    size = np.clip(np.round(grid.extent / cell), 1, grid.size).astype(int)
    coarse = resized(grid, size)
    cells = coarse.nearest_pixels(points)
    sums = np.stack([np.bincount(cells, weights, size.prod()) for weights in (agreements, None)], axis=-1)
    totals, counts = np.split(smoothed(sums.reshape(*coarse.shape, 2), [0.8] * len(size), [1] * len(size)), 2, axis=-1)
    return Image(totals / np.where(counts > 0.5, counts, np.float32(np.nan)), coarse)
