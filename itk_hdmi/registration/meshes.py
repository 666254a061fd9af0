"""Cubic B-spline meshes: their grids, refinement, bending energy and freedom from folds."""

import numpy as np
from numpy.typing import NDArray

from ..geometry.warps import Spline
from ..grid import Grid
from ..parallel import map_ranges

_CHECKS_PER_CELL = 3
_LEAST_DETERMINANT = 0.1  # at the checked points, which leaves a margin for those between


def knot_grids(image: Grid, spacing: NDArray[np.float64], count: int) -> list[Grid]:
    """Coarse to fine, each with half the spacing of the one before. The last just covers the image, as in ITK."""
    cells = np.maximum(np.round(image.extent / spacing), 1)
    spacing, corner = image.extent / cells, image.to_physical(np.full(image.dimension, -0.5))
    return [
        Grid.create(
            np.ceil(cells / 2**up) + 3, spacing * 2**up, corner - image.direction @ spacing * 2**up, image.direction
        )
        for up in reversed(range(count))
    ]


def refined(knots: NDArray[np.float64], finer: Grid) -> NDArray[np.float64]:
    """The same displacement, exactly, on the next of `knot_grids`. Knots are (..., z, y, x, component)."""
    for axis, size in enumerate(finer.shape, -finer.dimension - 1):
        coarse = np.moveaxis(knots, axis, 0)
        fine = np.empty((2 * len(coarse) - 3, *coarse.shape[1:]))
        fine[::2] = (coarse[:-1] + coarse[1:]) / 2
        fine[1::2] = (coarse[:-2] + 6 * coarse[1:-1] + coarse[2:]) / 8
        knots = np.moveaxis(fine[:size], 0, axis)
    return np.ascontiguousarray(knots)


def bending(knots: NDArray[np.float64], grid: Grid) -> tuple[float, NDArray[np.float64]]:
    """The sum of the knots' squared second differences, which is 0 for an affine map, and its gradient."""
    axes = range(-grid.dimension - 1, -1)
    weights = dict(zip(axes, (grid.spacing.max() / grid.spacing[::-1]).clip(max=2), strict=True))
    energy, gradient = 0.0, np.zeros_like(knots)
    for first in axes:
        slope, pull = np.diff(knots, axis=first), 0.0
        for second in range(first, -1):
            weight = (weights[first] * weights[second]) ** 2 * (1 if first == second else 2)
            curvature = np.diff(slope, axis=second)
            energy += weight * float((curvature**2).sum())
            pull = pull + 2 * weight * np.diff(curvature, axis=second, prepend=0, append=0)
        gradient += np.diff(pull, axis=first, prepend=0, append=0)
    return energy, gradient


def unfolded(spline: Spline) -> Spline:
    """Smooths the knots around every place that folds or nearly does, until none is left."""
    from scipy.ndimage import binary_dilation, uniform_filter

    grid = spline.grid
    checks = Grid.create((grid.size - 3) * _CHECKS_PER_CELL + 1, 1 / _CHECKS_PER_CELL, 1.0)

    def folded_knots(first: int, stop: int) -> NDArray[np.int64]:
        indices = checks.to_physical(checks.indices_at(np.arange(first, stop))).clip(1 + 1e-9, grid.size - 2 - 1e-9)
        return np.rint(indices[spline.determinants(grid.to_physical(indices)) < _LEAST_DETERMINANT]).astype(np.int64)

    rounds = 0
    while len(folds := np.concatenate(map_ranges(folded_knots, int(checks.size.prod()), 2**15))):
        rounds += 1
        near = np.zeros(grid.shape, bool)
        near[tuple(folds.T[::-1])] = True
        near = binary_dilation(near, np.ones([3] * grid.dimension, bool), iterations=1 + rounds // 8)
        smooth = uniform_filter(spline.knots, [3] * grid.dimension + [1], mode="nearest")
        spline = Spline(spline.knots + 0.3 * near[..., None] * (smooth - spline.knots), grid)
    return spline
