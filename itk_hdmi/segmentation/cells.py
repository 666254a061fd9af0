"""How likely a pixel's feature vector is in each region, estimated by nearest neighbours.

Some pixels' vectors are drawn as centres, and each pixel belongs to the cell of the nearest. That search is made once.
The density of a region is then the share of its pixels in a cell and the cells nearest to it, which is a mere count.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features import Feature, View
from ..features.reading import FeatureReader
from ..grid import Grid
from ..images.raster import Raster
from ..neighbors import KDTree
from ..parallel import map_ranges
from ..similarity.scale import finest_voxel_size, patch_axes
from .lattice import blurred

CELLS, PIXELS_PER_CELL = (32, 1024), 32  # the range of their number, in a space of features
EXAMPLES_PER_POOL, MOST_POOLED_CELLS = 6, 1 / 8  # of the smallest region, and as a share of all cells
LEAST_SHARE = 0.005  # of the densities, so that no one pixel can outweigh all around it
TEXTURE_BLUR = 0.7  # a wider one would move the boundary toward the smoother texture
WEIGHT_OF_DETAIL, FAINT_TEXTURE = 8, 0.02  # the first makes it as large as a difference; the second is of the mean

Pixels = NDArray[np.int64]
"""Positions in the flattened pixel array."""

Describe = Callable[[Pixels], NDArray[np.float32]]
"""Gives their feature vectors, with NaN for those that have none."""

_PIXELS_AT_A_TIME = 2**15


@dataclass(frozen=True, eq=False)
class Cells:
    of_pixels: NDArray[np.uint16]
    """Shaped like the image. A pixel without features has the number after the last cell's."""
    nearest: NDArray
    """(cell, rank): the cells around each, from itself outwards."""

    @classmethod
    def create(cls, describe: Describe, grid: Grid, seeds: Sequence[Pixels], rng: np.random.Generator) -> "Cells":
        """Draw the centres, and assign each pixel.

        A quarter of them are seeds, so that a small region gets its own cells.
        """
        pixels = int(grid.size.prod())
        count = int(np.clip(pixels // PIXELS_PER_CELL, *CELLS))
        drawn = [rng.choice(pixels, 3 * count // 4), *(rng.choice(own, count // 4 // len(seeds) + 1) for own in seeds)]
        centres = np.unique(np.nan_to_num(describe(np.concatenate(drawn))), axis=0)
        tree, of_pixels = KDTree(centres), np.full(pixels, len(centres), np.uint16)

        def assign(first: int, stop: int) -> None:
            vectors = describe(np.arange(first, stop))
            if (has_one := np.isfinite(vectors[:, 0])).any():
                of_pixels[first:stop][has_one] = tree.query(vectors[has_one]).indices[:, 0]

        map_ranges(assign, pixels, _PIXELS_AT_A_TIME)
        most = int(len(centres) * MOST_POOLED_CELLS) + 1
        return cls(of_pixels.reshape(grid.shape), tree.query(centres, most).indices)

    def evidence(self, examples: Sequence[NDArray[np.uint16]]) -> NDArray[np.float32]:
        """(cell, region): the log of each region's share of their summed densities, from the cells of its examples.

        The fewer those are, the more cells are pooled. The last row, for pixels without features, says nothing.
        """
        counts = np.stack([np.bincount(own, minlength=len(self.nearest) + 1)[:-1] for own in examples], axis=1)
        totals = counts.sum(axis=0).clip(1)
        pooled = max(1, int(EXAMPLES_PER_POOL * len(counts) / totals.min()))
        densities = (counts / totals)[self.nearest[:, :pooled]].sum(axis=1) + 0.5 / totals.max()
        densities = np.vstack([densities, np.ones(len(examples))])
        return np.log(densities / densities.sum(axis=1, keepdims=True) + LEAST_SHARE, dtype=np.float32)


def described_by(features: Feature | None, raster: Raster) -> list[Describe]:
    """A function for each space of features. By default there are two: the channels, and the texture."""
    grid = raster.grid
    if features is None:
        return [own.reshape(-1, own.shape[-1]).__getitem__ for own in (raster.pixels, _texture(raster))]
    view = View(raster, "fixed", patch_axes(grid, [], finest_voxel_size([grid])), original_grid=grid)
    reader = FeatureReader(features.stencils(view))

    def describe(pixels: Pixels) -> NDArray[np.float32]:
        vectors = reader.read(
            grid.to_physical(grid.indices_at(pixels)), None, whole := np.ones(len(pixels), bool)
        ).vectors
        return np.where(whole[:, None], vectors[:, : reader.width], np.float32(np.nan))

    return [describe]


def _texture(raster: Raster) -> NDArray[np.float32]:
    """The log of the local energy: of the differences along each axis and two diagonals, and of the finest detail.

    Raw patches hold the same, but a few seeds cannot show it in so many dimensions.
    """
    grid, pixels = raster.grid, raster.pixels
    finest_first = np.argsort(np.where(grid.size > 1, grid.spacing, np.inf), kind="stable")
    axes = np.eye(grid.dimension, dtype=int)[::-1][finest_first[: grid.rank]]
    padded = np.pad(pixels, [(1, 1)] * grid.dimension + [(0, 0)], "reflect")

    def squared_change(step: NDArray[np.int64]) -> NDArray[np.float32]:
        change = padded[tuple(map(slice, 1 + step, 1 + step + grid.shape))] - pixels
        return np.einsum("...c,...c", change, change)

    steps = [*axes, axes[0] + axes[1], axes[0] - axes[1]]
    energies = np.empty((*grid.shape, len(steps) + 1), np.float32)
    for number, step in enumerate(steps):
        energies[..., number] = squared_change(step) + squared_change(-step)
    energies[..., -1] = WEIGHT_OF_DETAIL * np.square(pixels - blurred(pixels, 1, grid)).sum(axis=-1)
    if raster.present is not None:
        energies[np.isnan(energies).any(axis=-1)] = np.nan
    energies = blurred(energies, TEXTURE_BLUR, grid)
    energies += FAINT_TEXTURE * np.ma.masked_invalid(energies.ravel()[::7]).mean() + 1e-12
    return np.log(energies, out=energies)
