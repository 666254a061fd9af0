"""A dense displacement field as a model: its grid, its gradient, and its freedom from folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import presets
from .._native import fields as kernels
from ..geometry.splines import Field, Spline
from ..geometry.transforms import Chain, Forces, Transform
from ..grid import Grid
from ..parallel import team
from .composing import Composer, as_volume
from .models import Model, Parameters, Stepper


def as_field(start: Spline, image: Grid, voxel_size: float) -> Field:
    """Approximate a displacement by a field, on the grid that suits a level."""
    grid = field_grid(image, voxel_size)
    return start if isinstance(start, Field) and start.grid.matches(grid) else unfolded(start.sampled_on(grid))


def field_grid(image: Grid, voxel_size: float) -> Grid:
    """The grid of a field. It covers the image to the outer edges of its pixels, and is nowhere finer than those."""
    spacing = np.maximum(presets.VOXELS_PER_FIELD_CELL * voxel_size, image.spacing)
    size = np.where(image.size > 1, np.ceil(image.extent / spacing - 1e-6) + 1, 1)
    return Grid.create(size, spacing, image.center - image.direction @ ((size - 1) / 2 * spacing), image.direction)


class SmoothField(Field):
    """A patch is no wider than a cell, so the field is taken to be linear across it."""

    is_smooth = True


@dataclass(frozen=True, eq=False)
class FieldModel(Model):
    """A displacement field to optimise. It acts before a transform that stays as it is."""

    field: Field
    following: Transform
    voxel_size: float
    stiffness: float = 1.0
    plane: NDArray[np.float64] | None = None
    """For a single slice, two orthonormal rows. It bends along them only."""

    @property
    def name(self) -> str:
        return "dense"

    @property
    def start(self) -> Parameters:
        return self.field.coefficients[None]

    def transforms(self, parameters: Parameters) -> list[Transform]:
        return [SmoothField(parameters[0], self.field.grid).then(self.following)]

    def update(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> tuple[Parameters, float]:
        """Two gradients: the sum of those from the two halves of the samples, and their difference, which is noise."""
        (chain,) = transforms
        assert isinstance(chain, Chain) and isinstance(field := chain.stages[0], Field)
        gradients = np.zeros((2, *field.coefficients.shape))
        for part in forces[0]:
            points, vectors, moments = own = chain.forces_on(0, part)
            signs = kernels.chessboard(points, presets.PATCH_WIDTH * self.voxel_size)[:, None]
            field.add_gradient(own, gradients[0])
            moments = None if moments is None else signs[..., None] * moments
            field.add_gradient(Forces(points, signs * vectors, moments), gradients[1])
        return (gradients if self.plane is None else gradients @ (self.plane.T @ self.plane))[None], 0.0

    def stepper(self, start: Parameters) -> Stepper:
        return Composer(start, self.field.grid, self.voxel_size, self.stiffness)

    def at(self, parameters: Parameters) -> "FieldModel":
        return replace(self, field=unfolded(Field(parameters[0], self.field.grid)))


def unfolded(field: Field) -> Field:
    """Smooth the field around every cell in which it may fold or nearly does, ever more widely, until none is left."""
    grid, vectors, least = field.grid, field.coefficients.copy(), presets.LEAST_DENSE_DETERMINANT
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
