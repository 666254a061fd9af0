"""The exhaustive search for a start: all shifts, at every turn and size, by the correlation of edges' orientations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Matrix
from ..parallel import map_threads
from .correlation import Peaks, best_shifts
from .edges import Edges
from .turns import Turns, covering


@dataclass(frozen=True)
class Thoroughness:
    """How closely the search for a start looks. What differs between 2D and 3D is listed by dimension."""

    cells: dict[int, float]
    """Along a side of the smaller image."""
    zoom: dict[int, float]
    """The greatest change of size, for a transform that has one."""
    work: float
    """The most poses, shifts included, at any one size. Cells grow to keep within it."""
    peaks: int
    """How many of the highest are polished."""


QUICK_SEARCH = Thoroughness({2: 48, 3: 9}, zoom={2: 2, 3: 1}, work=6e7, peaks=8)  # scans mostly know their size
CLOSE_SEARCH = Thoroughness({2: 80, 3: 12}, zoom={2: 2, 3: 2}, work=2e8, peaks=16)
TURN_STEP = 2.25  # divided by the cells along a side, it is how far the nearest turn may err: under a cell
WIDEST_TURN_STEP = 0.27  # in radians
SIZE_STEP = 3.5  # as TURN_STEP, for the logarithm of the size
OVERHANG = 0.25  # of the smaller image. What sticks out farther wraps around, which only adds noise


@dataclass(frozen=True, eq=False)
class Search:
    edges: Edges
    thoroughness: Thoroughness

    def poses(self) -> tuple[Matrix, NDArray[np.float64]]:
        """A stack of matrices, mirror images among them, and the height of each one's peak."""
        found, motions = map_threads(self._at_size, self._sizes()), self.edges.motions
        linear, shifts, heights = (np.concatenate(parts) for parts in zip(*found, strict=True))
        axes, pivot = motions.axes, motions.pivot
        if motions.leaves_plane:  # a slice is its own mirror image, so such a pose is a proper one too
            is_mirrored = np.linalg.det(linear) < 0
            shifts[is_mirrored] += 2 * linear[is_mirrored, :, -1] * (axes[-1] @ pivot)
            linear[is_mirrored, :, -1] *= -1
        changes = linear - np.eye(len(axes))
        moves = (shifts + changes @ axes @ pivot) @ axes @ motions.directions.T @ motions.directions
        matrices = motions.changed(self.edges.start[None], np.eye(len(pivot)) + axes.T @ changes @ axes, moves)
        if motions.held is not None and len(motions.planes) == 2:
            is_proper = np.linalg.det(linear) > 0
            matrices[is_proper] = motions.held.projected(matrices[is_proper])
        return matrices, heights

    @cached_property
    def cell(self) -> float:
        """The physical size of a cell, if the images keep their sizes."""
        return self._lattice(1.0)[0]

    def _sizes(self) -> list[float]:
        if self.edges.motions.kind != "similarity":
            return [1.0]
        widest = np.log(self.thoroughness.zoom[self.edges.dimension])
        count = int(np.ceil(widest * self.thoroughness.cells[self.edges.dimension] / SIZE_STEP))
        return np.exp(np.linspace(-widest, widest, 2 * count + 1)).tolist()

    def _at_size(self, size: float) -> Peaks:
        cell, small, turns, period = self._lattice(size)
        cells = cell, cell * size
        first, second = self.edges.of(small, cells[small]), self.edges.of(1 - small, cells[1 - small])
        peaks = best_shifts((first, second), (cells[small], cells[1 - small]), turns, period)
        if small == 0:
            return peaks
        linear = np.linalg.inv(peaks.linear).astype(float)
        return Peaks(linear, -(linear @ peaks.shifts[..., None])[..., 0], peaks.heights)

    def _lattice(self, size: float) -> tuple[float, int, tuple[Turns, Turns], int]:
        """The fixed image's cell, which image is the smaller, their turns, and the number of cells along a side.

        The smaller image gets the usual number of cells, or fewer if that would be too much work.
        """
        from scipy.fft import next_fast_len

        problem, dimension, zooms = self.edges.problem, self.edges.dimension, np.array([1, size * self.edges.zoom])
        ranks = np.array([pyramid.original.grid.rank for pyramid in problem.compared])
        sides = np.array([pyramid.original.volume for pyramid in problem.compared]) ** (1 / ranks) / zooms
        lengths = np.array([pyramid.length for pyramid in problem.compared]) / zooms
        across = self.thoroughness.cells[dimension] ** (dimension / ranks)  # a slice gets as many as a volume
        cell = max((sides / across).min(), problem.voxel_sizes[-1])
        while True:
            gap = min(TURN_STEP * cell / sides.min(), WIDEST_TURN_STEP)
            turns = covering(dimension, self.edges.motions.planes, gap)
            period = next_fast_len(int((lengths.max() + OVERHANG * lengths.min()) / cell) + 1, real=True)
            if len(turns[0]) * len(turns[1]) * period**dimension <= self.thoroughness.work:
                return cell, int(lengths.argmin()), turns, period
            cell *= 1.06
