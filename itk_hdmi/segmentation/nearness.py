"""How near each pixel is to each region's seeds, along paths that avoid edges."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..filtering import smoothed
from ..grid import Grid
from ..images.raster import Raster
from ..similarity.scale import finest_voxel_size
from .cells import Pixels
from .lattice import Blocks

NODES_FOR_DISTANCES = 60_000
COST_OF_EDGES = 3  # a step across the image's typical slope costs so many more than one on the flat
NEAREST_SEED = 2  # closer than this, a seed says no more


def nearness(raster: Raster, seeds: Sequence[Pixels], on: Grid) -> NDArray[np.float32]:
    """(..., region), on a coarser form of the raster's grid: minus the log of the geodesic distance."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import dijkstra

    fine, blocks = raster.grid, Blocks.of(raster.grid, NODES_FOR_DISTANCES)
    grid, voxel = blocks.grid, finest_voxel_size([fine])
    sigmas = fine.per_array_axis(np.maximum(blocks.factors / 2, voxel / fine.spacing))
    values = smoothed(raster.pixels, sigmas, fine.per_array_axis(blocks.factors), "fill").reshape(-1, raster.channels)
    starts, ends, lengths = _steps(grid)
    lengths /= voxel
    slopes = np.nan_to_num(np.square(values[starts] - values[ends]).sum(axis=1)) / lengths**2
    costs = lengths * (1 + COST_OF_EDGES * slopes / (slopes.mean() or 1))
    graph = coo_array((costs, (starts, ends)), shape=(len(values),) * 2).tocsr()
    distances = [dijkstra(graph, False, np.unique(blocks.holding(own)), min_only=True) for own in seeds]
    logs = np.log(np.stack(distances, axis=-1).reshape(*grid.shape, -1) + NEAREST_SEED, dtype=np.float32)
    inside = grid.to_physical(grid.to_index(on.points()).clip(0, grid.size - 1))
    return -Raster(logs, grid).read(inside).astype(np.float32).reshape(*on.shape, -1)


def _steps(grid: Grid) -> tuple[Pixels, Pixels, NDArray[np.float64]]:
    """Each pair of pixels that touch, once, and the distance between them."""
    numbers, parts = np.arange(grid.size.prod()).reshape(grid.shape), []
    for step in np.array([own for own in product((-1, 0, 1), repeat=grid.dimension) if own > (0,) * grid.dimension]):
        starts, ends = (numbers[tuple(map(slice, (-own).clip(0), grid.shape - own.clip(0)))] for own in (step, -step))
        length = np.linalg.norm(step * grid.per_array_axis(grid.spacing))
        parts.append((starts.ravel(), ends.ravel(), np.full(starts.size, length)))
    starts, ends, lengths = map(np.concatenate, zip(*parts, strict=True))
    return starts, ends, lengths
