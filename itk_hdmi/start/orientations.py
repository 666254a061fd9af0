"""Which way an image's edges run, whatever their sign and contrast. Two modalities mostly agree on that."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from .._native.orientations import slope_products, spread
from ..geometry.transforms import Matrix, Points
from ..images.raster import Raster

POINTS_PER_CELL = 1.3  # along each axis
POOLING, SURROUNDINGS = 0.2, 1.7  # in cells: the blur of the orientations, and that of the mean which they lose
FAINT_EDGES = 0.15  # of the median's energy. Fainter ones are mostly noise, and stay faint


@dataclass(frozen=True, eq=False)
class Orientations:
    """Structure tensors without their trace, at points. Each has 2 entries in 2D and 5 in 3D."""

    raster: Raster
    places: Points
    """The physical points of the pixels that are present."""
    tensors: NDArray[np.float32]
    energies: NDArray[np.float32]
    """The tensors' traces, before they were divided out."""
    points: Points
    """The `places` in the space of the search, from the `centre`."""
    centre: NDArray[np.float64]

    @classmethod
    def of(cls, raster: Raster, cell: float, onto: Matrix, keeps_contrast: bool) -> "Orientations":
        """The orientations of an image, pooled over cells of a physical size.

        `onto` maps physical points to the space of the search.
        """
        grid, dimension = raster.grid, raster.grid.dimension
        products = slope_products(raster.pixels.reshape(-1, *raster.pixels.shape[-3:]), dimension)
        raster = replace(raster, pixels=products.reshape(*grid.shape, -1))
        factors = np.maximum(cell / POINTS_PER_CELL / grid.spacing + 0.25, 1).astype(int)
        raster = raster.smoothed(POOLING * cell, factors)

        to_index = grid.physical_to_index[:-1, :-1] @ np.linalg.pinv(onto[:, :-1])
        parts = to_index @ np.concatenate([_traceless_basis(len(onto)), np.eye(len(onto))[None]]) @ to_index.T
        parts = (parts * (2 - np.eye(dimension)))[:, *np.tril_indices(dimension)].astype(np.float32)
        tensors, traces = np.split(raster.pixels @ parts.T, [-1], axis=-1)
        present = np.isfinite(traces[..., 0])
        energies = traces[present][:, 0]
        raster = raster.with_pixels(tensors / (traces + _floor(energies, keeps_contrast)))
        # What a whole region has in common, such as the grain of a tissue, tells no place from the next.
        raster = raster.with_pixels(raster.pixels - raster.smoothed(SURROUNDINGS * cell).pixels)
        places = raster.grid.points()[present.ravel()]
        points = places @ onto[:, :-1].T + onto[:, -1]
        centre = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.zeros(len(onto))
        return cls(raster, places, raster.pixels[present], energies, points - centre, centre)

    def density(self, cell: float) -> float:
        """The number of points in a cell."""
        grid = self.raster.grid
        return float(np.maximum(cell / grid.spacing[grid.size > 1], 1).prod())

    def on_lattice(self, turns: NDArray[np.float64], cell: float, period: int) -> NDArray[np.float32]:
        """The tensors after each turn about the centre, on a periodic lattice, shaped (turn, entry, x, y[, z])."""
        return spread(self.points, self.tensors, np.ascontiguousarray(turns / cell), mixers(turns), period)


def _floor(energies: NDArray[np.float32], keeps_contrast: bool) -> float:
    """The strength below which an edge is not normalised, and so stays faint. Empty background is ignored."""
    energies = energies[energies > 1e-3 * energies.sum() / max(len(energies), 1)]
    if not len(energies):
        return 1.0
    return float(np.average(energies, weights=energies) if keeps_contrast else FAINT_EDGES * np.median(energies))


def mixers(turns: NDArray[np.float64]) -> NDArray[np.float32]:
    """What each of a stack of turns does to a tensor's entries."""
    basis = _traceless_basis(turns.shape[-1])
    turned = turns[:, None] @ basis @ turns[:, None].mT
    return np.einsum("aij,nbij->nab", basis, turned).astype(np.float32, order="C")


@cache
def _traceless_basis(dimension: int) -> NDArray[np.float64]:
    """Orthonormal symmetric matrices."""
    axes = np.eye(dimension)
    parts = [np.diag(axes[:count].sum(axis=0) - count * axes[count]) for count in range(1, dimension)]
    parts += [np.outer(a, b) + np.outer(b, a) for a, b in combinations(axes, 2)]
    return parts / np.linalg.norm(parts, axis=(1, 2), keepdims=True)
