"""Two single slices that are placed in 3D. They overlap only once one plane is laid onto the other."""

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Matrix
from ..grid import Grid

_SLIGHT_RISE = 0.1  # of a slice's thickness, from its centre to its corner


def are_parallel(fixed: Grid, moving: Grid) -> bool:
    """Whether two single slices are parallel. It is true for any other images."""
    if not _are_slices(fixed, moving):
        return True
    tilt = np.linalg.norm(np.cross(_normal(fixed), _normal(moving)))
    return bool(tilt * np.linalg.norm(fixed.extent) / 2 < _SLIGHT_RISE * moving.spacing[moving.size == 1][0])


def laid_onto(matrix: Matrix, fixed: Grid, moving: Grid, may_turn: bool) -> Matrix:
    """`matrix`, followed by the least motion that takes the fixed slice into the moving one's plane."""
    if not _are_slices(fixed, moving):
        return matrix
    source = np.cross(*(matrix[:3, :3] @ fixed.direction[:, fixed.size > 1]).T)
    source, target = source / np.linalg.norm(source), _normal(moving)
    target = target if source @ target >= 0 else -target
    spin = np.outer(target, source) - np.outer(source, target)
    motion, center = np.eye(4), matrix[:3] @ [*fixed.center, 1]
    if may_turn:
        motion[:3, :3] += spin + spin @ spin / (1 + source @ target)  # Rodrigues' formula
    motion[:3, 3] = center + target * (target @ (moving.center - center)) - motion[:3, :3] @ center
    return motion @ matrix


def _are_slices(*grids: Grid) -> bool:
    return all(grid.dimension == 3 and grid.rank == 2 for grid in grids)


def _normal(grid: Grid) -> NDArray[np.float64]:
    normal = np.cross(*grid.direction[:, grid.size > 1].T)
    return normal / np.linalg.norm(normal)
