"""The coarse global search: score many poses, then let the best climb in rounds that each keep fewer."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm

from ..parallel import map_threads
from .ascent import Schedule
from .level import Level, Pose
from .motions import Matrix

_BATCH = 192
_WIDEST_TURN = np.radians(45)
_POSES = {2: 1500, 3: 400}  # a 2D peak is narrower against the range, and a 2D pose is cheaper
_ROUNDS = ((20, Schedule(0.7, 10, decay=0.6)), (8, Schedule(0.5, 16, decay=0.4)))
_APART = 1.5  # voxels


def search(
    level: Level, starts: list[Pose], turns: bool, any_rotation: bool, effort: int, rng: np.random.Generator
) -> list[Pose]:
    """Distinct summits, best first. Poses are spread around the last of `starts`."""
    axes = np.linalg.qr(level.comparison.fixed.frame.T)[0].T
    count = effort * _POSES[len(axes)] * (4 if any_rotation else 1)
    widest = np.pi if any_rotation else _WIDEST_TURN if turns else 0.0
    poses = [Pose(matrix) for matrix in _spread(level, starts[-1].matrix, axes, widest, count, rng)]
    poses = map_threads(lambda pose: level.scored(pose, _BATCH, 1), poses)

    for number, (survivors, schedule) in enumerate(_ROUNDS):
        poses = level.best_distinct(poses, effort * survivors * (2 if any_rotation else 1), _APART)
        poses = climb_all(level, poses + (starts if number == 0 else []), schedule, _BATCH, 2 + 2 * number, rng)
    return level.best_distinct(poses, len(poses), _APART)


def climb_all(
    level: Level, poses: list[Pose], schedule: Schedule, batch_size: int, scored_batches: int, rng: np.random.Generator
) -> list[Pose]:
    """Each pose after its own climb, with its score."""

    def climb(task: tuple[Pose, np.random.Generator]) -> Pose:
        return level.scored(level.climb(task[0], schedule, batch_size, 1, task[1]), batch_size, scored_batches)

    return map_threads(climb, list(zip(poses, rng.spawn(len(poses)), strict=True)))


def _spread(
    level: Level, start: Matrix, axes: NDArray[np.float64], widest: float, count: int, rng: np.random.Generator
) -> list[Matrix]:
    """Turns up to `widest`, and shifts that keep most of the smaller image inside the larger."""
    fixed, moving = level.comparison.fixed.raster, level.comparison.moving.raster
    fixed_points, moving_points = fixed.draw(2000, rng), moving.draw(2000, rng)
    center = fixed_points.mean(axis=0)
    directions = axes @ start[:-1, :-1].T
    lengths = np.sqrt(12) * np.array([(fixed_points @ axes.T).std(axis=0), (moving_points @ directions.T).std(axis=0)])
    reach = np.abs(lengths[0] - lengths[1]) / 2 + 0.15 * lengths.min(axis=0)

    cube = _even_points(count, len(axes) + (1 if len(axes) == 2 else 3), rng)
    shifts = (2 * cube[:, : len(axes)] - 1) * reach @ directions
    matrices = []
    for shift, spin in zip(shifts, _spins(cube[:, len(axes) :], widest), strict=True):
        motion = np.eye(len(start))
        motion[:-1, :-1] = expm(axes.T @ spin @ axes)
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
