"""The coarse global search: score many poses, then optimise the best in rounds that each keep fewer."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .. import presets
from .._native.affine import exponentials
from ..geometry.transforms import Matrix
from ..presets import SearchRange
from .level import Level
from .plan import Candidate


def search(level: Level, starts: list[Candidate], extent: SearchRange) -> list[Candidate]:
    """Distinct optima, the best first. The `starts` always take part, and other poses are spread around the last."""
    matrices = spread(level, starts[-1].matrices[0], extent)
    scores = level.scores(matrices, presets.SEARCH_BATCH, 1)
    best = level.best_distinct(matrices, scores, int(extent.density * presets.SEARCH_ROUNDS[0][0]))
    candidates = [replace(starts[-1], matrices=matrices[n, None]) for n in best]
    for number, (survivors, schedule, batches) in enumerate(presets.SEARCH_ROUNDS):
        candidates = candidates[: int(extent.density * survivors)] + (starts if number == 0 else [])
        candidates = level.ranked(level.optimised(candidates, schedule), presets.SEARCH_BATCH, batches)
    return candidates


def spread(level: Level, start: Matrix, extent: SearchRange) -> Matrix:
    """A stack of poses that fill the range evenly."""
    (fixed, moving), motions, rng = level.objective.views, level.motions, level.plan.rng
    axes = motions.axes
    fixed_points, moving_points = fixed.raster.draw(2000, rng), moving.raster.draw(2000, rng)
    sides = np.sqrt(12) * np.array(
        [(fixed_points @ axes.T).std(axis=0), (moving_points @ start[:-1, :-1] @ axes.T).std(axis=0)]
    )
    reach = np.abs(sides[0] - sides[1]) / 2 + extent.overhang * sides.min(axis=0)

    # Two slabs would lose each other at a steep tilt. Their search is then nearly 2D, and needs as many poses.
    thinness = np.minimum(1.5 * sides.max(axis=0)[:, None] / sides.min(axis=0), 1)
    tilts = np.minimum(thinness, thinness.T)
    count = min(presets.SEARCH_POSES[len(axes)] / tilts.min(), presets.SEARCH_POSES[2])
    cube = _even_points(max(1, int(count * extent.density * level.plan.effort)), 4 if len(axes) == 2 else 7, rng)

    is_free = np.zeros_like(tilts)
    for plane in motions.planes:
        is_free[plane] = is_free[plane[::-1]] = 1
    spins = axes.T @ (is_free * tilts * _spins(cube[:, len(axes) : -1], extent.turn)) @ axes
    linear = exponentials(spins) * extent.zoom ** (2 * cube[:, -1, None, None] - 1)
    # They turn about the image's centre, which is not the pivot, and shift only in the free directions.
    shifts = (2 * cube[:, : len(axes)] - 1) * reach @ axes + (linear - np.eye(len(start) - 1)) @ (
        motions.pivot - fixed_points.mean(axis=0)
    )
    return motions.changed(start[None], linear, shifts @ motions.directions.T @ motions.directions)


def _even_points(count: int, dimension: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Roberts' additive sequence in the unit cube. SciPy's Sobol takes longer to import than a registration."""
    root = 2.0
    for _ in range(30):
        root = (1 + root) ** (1 / (dimension + 1))
    return (rng.random(dimension) + np.arange(count)[:, None] * root ** -np.arange(1.0, dimension + 1)) % 1


def _spins(cube: NDArray[np.float64], widest: float) -> NDArray[np.float64]:
    """Skew matrices that fill the ball of turns up to `widest`: in 2D from one coordinate, in 3D from three."""
    if cube.shape[1] == 1:
        return widest * (2 * cube[:, :, None] - 1) * np.array([[0, -1], [1, 0]])
    height, longitude = 2 * cube[:, 0] - 1, 2 * np.pi * cube[:, 1]
    ring = np.sqrt(1 - height**2)
    poles = np.stack([ring * np.cos(longitude), ring * np.sin(longitude), height], axis=1)
    return np.cross(np.eye(3), (widest * np.sqrt(cube[:, 2:]) * poles)[:, None])
