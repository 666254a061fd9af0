"""Even sets of turns, each as the products of two short lists, so that few lattices serve for many poses."""

from functools import cache
from itertools import permutations, product

import numpy as np
from numpy.typing import NDArray

from .._native.affine import exponentials

Turns = NDArray[np.float64]
"""A stack of orthogonal matrices."""

_BCC_REACH = 0.559  # the farthest that a point is from a body-centred cubic lattice, over the cube's side


def covering(dimension: int, planes: list[tuple[int, int]], gap: float) -> tuple[Turns, Turns]:
    """Two sets of turns whose products come within `gap` radians of any turn in the planes, or its mirror image.

    The first set has slight turns, and the second has the symmetries of the cube.
    """
    symmetries = _of_the_cube(dimension)
    axes = {axis for plane in planes for axis in plane}
    held = [axis for axis in range(dimension) if axis not in axes]
    symmetries = symmetries[(symmetries[:, held, held] == 1).all(axis=1)]
    if len(planes) > 1:  # two planes get all turns, and the caller takes the nearest that lie in them
        return _slight_turns_in_3d(round(gap, 3)), symmetries
    count = int(np.ceil(np.pi / 4 / gap)) if planes else 1
    spins = np.zeros((count, dimension, dimension))
    for a, b in planes:
        spins[:, a, b] = (np.arange(count) - count // 2) * np.pi / 2 / count
    return exponentials(spins - spins.mT), symmetries


def angles(linear: NDArray[np.floating]) -> NDArray[np.float64]:
    """The angle by which each similarity in a stack turns. A mirror image counts as a half-turn."""
    dimension, determinants = linear.shape[-1], np.linalg.det(linear)
    traces = np.trace(linear, axis1=-2, axis2=-1) / np.abs(determinants) ** (1 / dimension)
    return np.where(determinants < 0, np.pi, np.arccos(np.clip((traces - dimension + 2) / 2, -1, 1)))


@cache
def _of_the_cube(dimension: int) -> Turns:
    signs = np.array(list(product((1.0, -1.0), repeat=dimension)))
    return np.concatenate([signs[:, None] * np.array(axes) for axes in permutations(np.eye(dimension))])


@cache
def _slight_turns_in_3d(gap: float) -> Turns:
    """Those that are nearer to no turn than to any other symmetry of the cube, and a few beyond."""
    side = gap / _BCC_REACH
    steps = np.arange(-np.ceil(1.2 / side), np.ceil(1.2 / side) + 1)
    corners = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    vectors = side * np.concatenate([corners, corners + 0.5])
    vectors = vectors[np.linalg.norm(vectors, axis=1) < 1.3]
    turns = exponentials(np.cross(np.eye(3), vectors[:, None]))
    nearest = angles(turns[:, None] @ _of_the_cube(3)).min(axis=1)
    return turns[np.linalg.norm(vectors, axis=1) <= nearest + 0.2 * gap]
