"""How well two images' edges line up under any pose, and the nearest pose under which they line up best."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..engine.models import MOMENTUM
from ..engine.motions import Motions
from ..engine.parts import PARTS, breadth
from ..geometry.transforms import Affine, Forces, Matrix, Points
from ..images.raster import Raster
from ..similarity.problem import Problem
from .orientations import Orientations, mixers

VOXELS_PER_SEARCH_CELL = {2: 4, 3: 3}  # edges are found at a finer scale than the cells, where vessels still show
POLISHING_STEP, POLISHING_STEPS = 0.7, 10  # the first step, in cells
POLISHING_SAMPLES = 60_000  # the most that a step reads
MOST_SCATTERED = 6  # points for each pixel, which is enough that their places add no noise
_SCALES_PER_OCTAVE = 3  # at which orientations are worked out. Sizes in between share them
_POINTS_FOR_BREADTH = 8192


@dataclass(frozen=True, eq=False)
class Edges:
    """Both images' orientations, in the fixed space and along the axes of `motions`.

    The moving image is brought there by `start`.
    """

    problem: Problem
    motions: Motions
    start: Matrix
    _seen: dict[tuple[int, int], Orientations] = field(default_factory=dict, init=False)

    @property
    def dimension(self) -> int:
        """2 for two slices that are placed in 3D."""
        return len(self.motions.axes)

    @cached_property
    def zoom(self) -> float:
        """The change of size that the start makes."""
        return _zoom(self.start[:-1, :-1] @ self.motions.axes.T)

    def of(self, number: int, cell: float) -> Orientations:
        """The orientations of the fixed image, which is number 0, or of the moving one."""
        step = round(np.log2(cell) * _SCALES_PER_OCTAVE)
        if (number, step) not in self._seen:
            cell, ladder = 2 ** (step / _SCALES_PER_OCTAVE) * self.zoom**number, self.problem.voxel_sizes
            raster = self.problem.compared[number].between(
                max(cell / VOXELS_PER_SEARCH_CELL[self.dimension], ladder[-1]), ladder
            )
            onto = self.motions.axes @ (np.linalg.inv(self.start) if number else np.eye(len(self.start)))[:-1]
            self._seen[number, step] = Orientations.of(raster, cell, onto, self.problem.keeps_contrast)
        return self._seen[number, step]

    def overlap(self, matrix: Matrix, cell: float) -> "Overlap":
        fixed, moving = self.of(0, cell), self.of(1, cell * _zoom(self.relative(matrix[None])[0]))
        lands = np.flatnonzero(moving.raster.covers(Affine(matrix).map(fixed.places)))
        points, tensors = fixed.places.take(lands, axis=0), fixed.tensors.take(lands, axis=0)
        return Overlap(self, cell, points, tensors, fixed.energies[lands], moving.raster, fixed.density(cell))

    def scattered(self, matrix: Matrix, cell: float) -> "Overlap":
        """As `overlap`, at more points that lie between the pixels. It is slower, and has no bias.

        On the pixels themselves, interpolation favours the poses that make the two images' pixels coincide.
        """
        overlap, fixed = self.overlap(matrix, cell), self.of(0, cell).raster
        copies = int(np.clip(POLISHING_SAMPLES // max(len(overlap.points), 1), 1, MOST_SCATTERED))
        offsets = np.random.default_rng(0).uniform(-0.5, 0.5, (copies, *overlap.points.shape)) * (fixed.grid.size > 1)
        points = np.concatenate(overlap.points + offsets @ fixed.grid.index_to_physical[:-1, :-1].T)
        tensors, energies = np.nan_to_num(fixed.read(points)).astype(np.float32), np.tile(overlap.energies, copies)
        return replace(overlap, points=points, tensors=tensors, energies=energies, density=copies * overlap.density)

    def polished(self, matrix: Matrix, cell: float, kind: str) -> tuple[Matrix, float]:
        """Improve a pose to its nearest peak. Gives that, and the `Overlap.alignment` there."""
        overlap = self.overlap(matrix, cell)
        matrix = overlap.optimum(matrix, kind)
        return matrix, overlap.alignment(matrix)

    def relative(self, matrices: Matrix) -> NDArray[np.float64]:
        """The linear parts of a stack of matrices, relative to that of the start."""
        return self.motions.axes @ np.linalg.solve(self.start, matrices)[:, :-1, :-1] @ self.motions.axes.T


@dataclass(frozen=True, eq=False)
class Overlap:
    """Those of the fixed image's orientations that land in the moving one, under some pose and those near it."""

    edges: Edges
    cell: float
    points: Points
    tensors: NDArray[np.float32]
    energies: NDArray[np.float32]
    moving: Raster
    density: float

    def optimum(self, matrix: Matrix, kind: str) -> Matrix:
        if len(self.points) < PARTS:
            return matrix
        motions = self.edges.motions.like(kind, self.points)
        matrices, size, heading = matrix[None], POLISHING_STEP * self.cell, np.zeros(len(motions))
        for _ in range(POLISHING_STEPS if len(motions) else 0):
            (gradient,) = motions.pulled(self.pull(matrices, POLISHING_SAMPLES), matrices[0], matrices)
            direction = gradient / max(np.linalg.norm(gradient), 1e-30)
            size *= 0.8 + 0.3 * direction @ heading  # shorter, once it turns back
            heading = direction + MOMENTUM * heading
            heading /= max(np.linalg.norm(heading), 1)
            matrices = motions.moved(matrices, size * heading[None])
        return matrices[0]

    def pull(self, matrices: Matrix, samples: int | None = None) -> Forces:
        """The forces under a stack of matrices. It serves as an `uncertainty.Pull`."""
        some = slice(None, None, 1 + len(self.points) // (samples or len(self.points) + 1))
        points = np.tile(self.points[some], (len(matrices), 1))
        weights = self._turned(self.tensors[some], matrices, some.step)
        return Forces(points, self.moving.weighted_slopes(Affine(matrices).map(points), weights))

    def alignment(self, matrix: Matrix) -> float:
        """The correlation, in about the standard deviations that chance would give it."""
        tensors, found = self._pairs(matrix)
        chance = np.einsum("nc,nc->n", tensors, tensors) * np.einsum("nc,nc->n", found, found) / found.shape[1]
        return float((tensors * found).sum() / np.sqrt(max(chance.sum() * self.density, 1e-30)))

    def breadth(self, matrix: Matrix) -> float:
        """How evenly the match is spread, as in `parts.breadth`.

        The parts hold equal amounts of structure, so that a lone object counts as the whole image.
        """
        if not self.energies.any():
            return 0.0
        ordered = np.sort(self.energies)
        totals = np.cumsum(ordered, dtype=float)
        totals = np.cumsum(np.minimum(self.energies, ordered[np.searchsorted(totals, totals[-1] / 2)]), dtype=float)
        chosen = np.searchsorted(totals, (np.arange(_POINTS_FOR_BREADTH) + 0.5) * totals[-1] / _POINTS_FOR_BREADTH)
        return breadth(self.points[chosen], np.einsum("nc,nc->n", *self._pairs(matrix))[chosen])

    def _pairs(self, matrix: Matrix) -> tuple[NDArray, NDArray]:
        return self._turned(self.tensors, matrix[None]), np.nan_to_num(
            self.moving.read(Affine(matrix).map(self.points)), copy=False
        )

    def _turned(self, tensors: NDArray[np.float32], matrices: Matrix, factor: float = 1) -> NDArray[np.float32]:
        left, _, right = np.linalg.svd(self.edges.relative(matrices))
        return (tensors @ (factor * mixers(left @ right).mT)).reshape(-1, tensors.shape[1])


def _zoom(linear: NDArray[np.float64]) -> float:
    return float(np.exp(np.log(np.linalg.svd(linear)[1]).mean()))
