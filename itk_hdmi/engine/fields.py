"""A dense displacement field as a model: its grid, its gradient, and its freedom from folds."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._native import fields as kernels
from ..geometry.splines import Field, Spline
from ..geometry.transforms import Chain, Forces, Transform
from ..grid import Grid
from ..parallel import team
from ..similarity.scale import PATCH_WIDTH
from .composing import Composer, as_volume
from .models import Parameters, SplineModel, Stepper, spline_of

VOXELS_PER_FIELD_CELL = 2  # finer cells gained nothing, since the forces are smoother than that
LEAST_DENSE_DETERMINANT = 0.05  # anywhere in a cell


def as_field(start: Spline, image: Grid, voxel_size: float) -> Field:
    """Approximate a displacement by a field, on the grid that suits a level."""
    grid = field_grid(image, voxel_size)
    return start if isinstance(start, Field) and start.grid.matches(grid) else unfolded(start.sampled_on(grid))


def field_grid(image: Grid, voxel_size: float) -> Grid:
    """The grid of a field. It covers the image to the outer edges of its pixels, and is nowhere finer than those."""
    spacing = np.maximum(VOXELS_PER_FIELD_CELL * voxel_size, image.spacing)
    size = np.where(image.size > 1, np.ceil(image.extent / spacing - 1e-6) + 1, 1)
    return Grid.create(size, spacing, image.center - image.direction @ ((size - 1) / 2 * spacing), image.direction)


class SmoothField(Field):
    """A patch is no wider than a cell, so the field is taken to be linear across it."""

    is_smooth = True


class FieldModel(SplineModel):
    """A displacement field for each image that moves. It takes its own steps."""

    name = "dense"

    def __init__(
        self, fields: Sequence[Field], following: Sequence[Transform], voxel_size: float, stiffness: float
    ) -> None:
        super().__init__(fields, following)
        self._voxel_size, self._stiffness = voxel_size, stiffness

    def splines(self, parameters: Parameters) -> list[Spline]:
        return [unfolded(Field(vectors, self.grid)) for vectors in parameters]

    def transforms(self, parameters: Parameters) -> list[Transform]:
        return [SmoothField(one, self.grid).then(rest) for one, rest in zip(parameters, self.following, strict=True)]

    def gradient(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> Parameters:
        """Two for each: the sum of those from the two halves of the samples, and their difference, which is noise."""
        gradients = np.zeros((len(transforms), 2, *self.start.shape[1:]))
        for transform, pull, (total, difference) in zip(transforms, forces, gradients, strict=True):
            for part in pull:
                points, vectors, moments = on_field = cast(Chain, transform).forces_on(0, part)
                signs = kernels.chessboard(points, PATCH_WIDTH * self._voxel_size)[:, None]
                spline_of(transform).add_gradient(on_field, total)
                moments = None if moments is None else signs[..., None] * moments
                spline_of(transform).add_gradient(Forces(points, signs * vectors, moments), difference)
        return gradients

    def stepper(self, start: Parameters) -> Stepper:
        return Composer(start, self.grid, self._voxel_size, self._stiffness)


def unfolded(field: Field) -> Field:
    """Smooth the field around every cell in which it may fold or nearly does, ever more widely, until none is left."""
    grid, vectors, least = field.grid, field.coefficients.copy(), LEAST_DENSE_DETERMINANT
    rows, axes = vectors.reshape(-1, grid.dimension), np.eye(grid.dimension, dtype=int)
    cells, rounds = np.arange(len(rows)), 0

    def around(nodes: NDArray[np.int64], offsets: Any) -> NDArray[np.int64]:
        places = np.transpose(np.unravel_index(nodes, grid.shape))[:, None] + offsets
        return np.ravel_multi_index(tuple(places.T), grid.shape, "clip")

    while True:
        bounds = kernels.least_determinants(team(), grid.physical_to_index, as_volume(vectors), cells, least)
        if not (bounds < least).any():
            return Field(vectors, grid)
        nodes, margin, rounds = cells[bounds < least], rounds // 10, rounds + 1
        for axis in axes:
            nodes = np.unique(around(nodes, np.outer(range(-margin, 2 + margin), axis)))
        neighbours, cells = around(nodes, np.vstack([axes, -axes])), nodes
        for _ in range(1 + margin):
            rows[nodes] = (rows[nodes] + rows.take(neighbours, axis=0).mean(axis=0)) / 2
        for axis in axes:
            cells = np.union1d(cells, around(cells, -axis))
