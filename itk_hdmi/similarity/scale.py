"""The rules that choose the levels, and a patch's size and shape, from the images."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from ..images.raster import Raster

COARSEST_VOXELS = {2: 1500, 3: 10_000}  # the fewest in which a pose still stands out
STEPS_ACROSS_A_THIN_IMAGE = 8  # a default patch spans 3, which leaves its centre room to move
PATCH_REACH = 1.5  # of a default patch, from its centre
PATCH_WIDTH = 4  # with the blur: samples that are closer than this share pixels
LEAST_SHARE_IN_A_MASK = 0.15  # patches shrink until so many of them fit


def finest_voxel_size(grids: Sequence[Grid]) -> float:
    """The geometric mean, over the images, of the median spacing. Thick slices thus leave it at the in-plane size."""
    if not all(grid.rank for grid in grids):
        raise InputError("An image or a level is a single pixel. Pass a larger image, or a smaller shrink factor.")
    return float(np.exp(np.mean([np.log(np.median(grid.spacing[grid.size > 1])) for grid in grids])))


def voxel_sizes(rasters: Sequence[Raster]) -> list[float]:
    """The levels, from coarse to fine, about a factor of 2 apart. The first leaves just enough pixels to search."""
    finest = finest_voxel_size([raster.grid for raster in rasters])
    axes = rasters[0].grid.rank
    coarsest = (min(raster.volume for raster in rasters) / COARSEST_VOXELS[axes]) ** (1 / axes)
    if coarsest < 1.2 * finest:
        return [finest]
    return np.geomspace(coarsest, finest, 1 + int(np.ceil(np.log2(coarsest / finest) - 0.1))).tolist()


def patch_axes(first: Grid, others: Sequence[Grid], voxel_size: float) -> NDArray[np.float64]:
    """Physical steps (axis, dimension) of one voxel along the first grid's axes, shortened where an image is thin."""
    axes = first.direction.T[first.size > 1]
    if len(axes) < 2:
        raise InputError(f"The fixed image, of size {first.size.tolist()}, is a line. Pass a 2D or 3D image.")
    steps = np.full(len(axes), voxel_size)
    for grid in (first, *others):
        if grid.rank < len(axes):
            raise InputError("The moving image is a single slice of a volume. Swap the two, and invert the result.")
        slant = np.abs(axes @ grid.direction[:, grid.size > 1]).clip(1e-9)
        steps = np.minimum(steps, (grid.extent[grid.size > 1] / slant).min(axis=1) / STEPS_ACROSS_A_THIN_IMAGE)
    return axes * steps[:, None]


def fitted_to_masks(axes: NDArray[np.float64], rasters: Sequence[Raster]) -> NDArray[np.float64]:
    """The patch axes, shrunk until a fair share of default patches fit inside what is present in each raster."""
    signs = PATCH_REACH * np.stack(np.meshgrid(*[[-1, 1]] * len(axes)), axis=-1).reshape(-1, len(axes))
    for raster in rasters:
        if raster.present is None or not len(centres := raster.draw(300, np.random.default_rng(0))):
            continue
        for _ in range(8):
            if raster.covers(centres, raster.along(signs @ axes)).mean() > LEAST_SHARE_IN_A_MASK:
                break
            axes = axes * 0.6
    return axes
