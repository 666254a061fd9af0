"""The coarse global search: score many poses, then let the best climb in rounds that each keep fewer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .ascent import Schedule
from .level import Level, Pose
from .motions import Matrix, exponential, unit_axes

_BATCH = 192
_POSES = {2: 1500, 3: 300}  # a 2D peak is narrower against the range, and a 2D pose is cheaper
_ROUNDS = ((16, Schedule(0.7, 10, decay=0.6, batch_size=_BATCH)), (6, Schedule(0.5, 15, decay=0.4, batch_size=_BATCH)))


@dataclass(frozen=True)
class Range:
    """Where to look, and how hard."""

    turn: float
    """In radians."""
    overhang: float
    """How far the smaller image may stick out of the larger, as a share of its side."""
    zoom: float
    effort: int


def search(level: Level, starts: list[Pose], extent: Range, rng: np.random.Generator) -> list[Pose]:
    """Distinct summits, best first. The `starts` always climb, and the other poses are spread around the last."""
    poses = level.scored([Pose(matrix) for matrix in spread(level, starts[-1].matrix, extent, rng)], _BATCH, 1)
    for number, (survivors, schedule) in enumerate(_ROUNDS):
        poses = level.best_distinct(poses, extent.effort * survivors) + (starts if number == 0 else [])
        poses = level.climb_all(poses, schedule, 2 + 2 * number, rng)
    return level.best_distinct(poses, len(poses))


def spread(level: Level, start: Matrix, extent: Range, rng: np.random.Generator) -> list[Matrix]:
    fixed, moving = level.comparison.fixed, level.comparison.moving
    axes = unit_axes(fixed.frame)
    directions = axes @ start[:-1, :-1].T
    fixed_points, moving_points = fixed.raster.draw(2000, rng), moving.raster.draw(2000, rng)
    center = fixed_points.mean(axis=0)
    sides = np.sqrt(12) * np.array([(fixed_points @ axes.T).std(axis=0), (moving_points @ directions.T).std(axis=0)])
    reach = np.abs(sides[0] - sides[1]) / 2 + extent.overhang * sides.min(axis=0)

    # Two slabs would lose each other at a steep tilt. Their search is then nearly 2D, and needs as many poses.
    thinness = np.minimum(1.5 * sides.max(axis=0)[:, None] / sides.min(axis=0), 1)
    tilts = np.minimum(thinness, thinness.T)
    count = extent.effort * int(np.clip(_POSES[len(axes)] / tilts.min(), None, _POSES[2]))
    cube = _even_points(count, 4 if len(axes) == 2 else 7, rng)
    shifts = (2 * cube[:, : len(axes)] - 1) * reach @ directions
    zooms = (2 * cube[:, -1] - 1) * np.log(extent.zoom)
    matrices = []
    for shift, spin, zoom in zip(shifts, _spins(cube[:, len(axes) : -1], extent.turn), zooms, strict=True):
        motion = np.eye(len(start))
        motion[:-1, :-1] = exponential(axes.T @ (tilts * spin) @ axes) * np.exp(zoom)
        motion[:-1, -1] = center - motion[:-1, :-1] @ center
        matrices.append(start @ motion)
        matrices[-1][:-1, -1] += shift
    return matrices


def _even_points(count: int, dimension: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Roberts' additive sequence in the unit cube, which leaves smaller holes than random points do."""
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
