"""Cubic B-spline meshes: their grids, refinement, bending energy and freedom from folds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._native import updates
from ..errors import InputError, require_positive
from ..geometry.splines import Spline
from ..grid import Grid
from ..parallel import team

VOXELS_PER_CELL = 12  # a mesh is fitted at the scale where a cell has so many, if the images are that fine
FEWEST_VOXELS_PER_CELL = 5  # a little over a patch
CELLS_ACROSS = {2: 20, 3: 32}  # the most that the default gives a side
BENDING = 0.03  # the penalty's weight, for a match of the usual prominence
STIFFENING = 3.5  # a power of how much finer a mesh is than VOXELS_PER_CELL; such a mesh would fit the noise
CHECKS_PER_CELL = 3  # along each axis, for folds
LEAST_DETERMINANT = 0.1  # at the checked points, which leaves a margin for those between
_MOST_KNOTS = 2_000_000


def plan_meshes(image: Grid, voxel_sizes: list[float], spacing: ArrayLike | None) -> list[tuple[Grid, float]]:
    """The B-spline's meshes from coarse to fine, each with the voxel size at which it is fitted.

    Those sizes stay within the range of the linear stage's pyramid.
    """
    extent, finest = image.extent[image.size > 1], voxel_sizes[-1]
    side = float(np.exp(np.log(extent).mean()))
    if spacing is None:
        spacings = np.array([max(FEWEST_VOXELS_PER_CELL * finest, side / CELLS_ACROSS[len(extent)])])
    else:
        spacings = np.array([require_positive("grid_spacing", value) for value in np.ravel(spacing).tolist()])
        if len(spacings) not in (1, image.dimension):
            raise InputError(f"grid_spacing must be one number or {image.dimension}, not {len(spacings)}.")
    if (image.extent / spacings + 3).prod() > _MOST_KNOTS:
        raise InputError(
            f"grid_spacing={spacing!s} gives over {_MOST_KNOTS:,} knots. It is in physical units: pass a larger one."
        )
    if spacing is not None and spacings.min() < image.spacing[image.size > 1].min():
        raise InputError(f"grid_spacing={spacing!s} is finer than the pixels. It is in physical units: raise it.")
    count = 1 + max(0, int(np.log2(side / spacings.min() / 1.5)))
    sizes = [spacings.min() * 2**up / VOXELS_PER_CELL for up in reversed(range(count))]
    # A size just above the finest would cost a second copy of the images at full size, and show nothing new.
    sizes = [min(float(size), voxel_sizes[0]) if size > 1.4 * finest else finest for size in sizes]
    return list(zip(knot_grids(image, spacings, count), sizes, strict=True))


def knot_grids(image: Grid, spacing: NDArray[np.float64], count: int) -> list[Grid]:
    """The control points of each mesh, at half the spacing of the one before. The last just covers the image."""
    cells = np.maximum(np.round(image.extent / spacing), 1)
    spacing, corner = image.extent / cells, image.to_physical(np.full(image.dimension, -0.5))
    return [
        Grid.create(
            np.ceil(cells / 2**up) + 3, spacing * 2**up, corner - image.direction @ spacing * 2**up, image.direction
        )
        for up in reversed(range(count))
    ]


def refined(coefficients: NDArray[np.float64], finer: Grid) -> NDArray[np.float64]:
    """The same displacement, exactly, on the next of `knot_grids`."""
    for axis, size in enumerate(finer.shape):
        coarse = np.moveaxis(coefficients, axis, 0)
        fine = np.empty((2 * len(coarse) - 3, *coarse.shape[1:]))
        fine[::2] = (coarse[:-1] + coarse[1:]) / 2
        fine[1::2] = (coarse[:-2] + 6 * coarse[1:-1] + coarse[2:]) / 8
        coefficients = np.moveaxis(fine[:size], 0, axis)
    return np.ascontiguousarray(coefficients)


def bending(coefficients: NDArray[np.float64], grid: Grid, scale: float = 1) -> tuple[float, NDArray[np.float64]]:
    """The sum of the coefficients' squared second differences, which is 0 for an affine map, and its gradient."""
    weights = [0.0, *grid.per_array_axis(np.minimum(grid.spacing.max() / grid.spacing, 2) ** 2)][-3:]
    energy, gradient = updates.bending(team(), coefficients.reshape(-1, *coefficients.shape[-3:]), weights, scale)
    return energy, gradient.reshape(coefficients.shape)


def bending_weight(grid: Grid, voxel_size: float, volume: float, axes: int) -> float:
    """The factor that makes `bending` a mean over the cells that the samples fill, with differences in voxels."""
    cells = max(volume / np.sort(grid.spacing)[-axes:].prod(), 1)
    fineness = max(VOXELS_PER_CELL * voxel_size / grid.spacing.min(), 1)
    return BENDING / (cells * voxel_size**2) * fineness**STIFFENING


def unfolded(spline: Spline) -> Spline:
    """Smooths the coefficients around every place that folds or nearly does, until none is left."""
    grid, cells = spline.grid, spline.grid.size - 3
    size = cells * CHECKS_PER_CELL + 1
    in_cells = Grid.create(size, (cells - 2e-9) / (size - 1), 1 + 1e-9)
    checks = Grid.from_matrix(size, grid.index_to_physical @ in_cells.index_to_physical)
    rounds = 0
    while len(folds := np.flatnonzero(spline.determinants_on(checks) < LEAST_DETERMINANT)):
        from scipy.ndimage import binary_dilation, uniform_filter

        rounds += 1
        near = np.zeros(grid.shape, bool)
        near[tuple(np.rint(in_cells.to_physical(checks.indices_at(folds))).astype(int).T[::-1])] = True
        near = binary_dilation(near, np.ones([3] * grid.dimension, bool), iterations=1 + rounds // 8)
        smooth = uniform_filter(spline.coefficients, [3] * grid.dimension + [1], mode="nearest")
        spline = Spline(spline.coefficients + 0.3 * near[..., None] * (smooth - spline.coefficients), grid)
    return spline
