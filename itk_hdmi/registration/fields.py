"""A dense displacement field as a model: its grid, its steps, and its freedom from folds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import presets
from .._native import fields as kernels
from ..filtering import diffused, smoothed
from ..geometry.splines import Field, Spline
from ..geometry.transforms import Chain, Forces, Transform
from ..grid import Grid
from ..parallel import team
from .models import Model, Parameters, Stepper


def field_grid(image: Grid, voxel_size: float) -> Grid:
    """It covers the image to the outer edges of its pixels, and is nowhere finer than those."""
    spacing = np.maximum(presets.VOXELS_PER_FIELD_CELL * voxel_size, image.spacing)
    size = np.where(image.size > 1, np.ceil(image.extent / spacing - 1e-6) + 1, 1)
    return Grid.create(size, spacing, image.center - image.direction @ ((size - 1) / 2 * spacing), image.direction)


class _SmoothField(Field):
    """A patch is no wider than a cell, so the field is taken to be linear across it."""

    is_smooth = True


@dataclass(frozen=True, eq=False)
class FieldModel(Model):
    """A displacement field, ahead of a transform that stays."""

    field: Field
    following: Transform
    voxel_size: float
    stiffness: float = 1.0
    plane: NDArray[np.float64] | None = None
    """For a single slice, two orthonormal rows. It bends along them only."""

    @classmethod
    def create(
        cls, start: Spline, image: Grid, following: Transform, voxel_size: float, *settings: Any
    ) -> "FieldModel":
        """With much the same displacement as `start`, on the grid that suits a level."""
        grid = field_grid(image, voxel_size)
        field = start if isinstance(start, Field) and start.grid.matches(grid) else unfolded(start.sampled_on(grid))
        return cls(field, following, voxel_size, *settings)

    @property
    def name(self) -> str:
        return "dense"

    @property
    def start(self) -> Parameters:
        return self.field.coefficients[None]

    def transforms(self, parameters: Parameters) -> list[Transform]:
        return [_SmoothField(parameters[0], self.field.grid).then(self.following)]

    def update(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> tuple[Parameters, float]:
        """The sum of the gradients from a chessboard's black and white squares, and then their difference."""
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
        return _Flow(start, self)

    def at(self, parameters: Parameters) -> "FieldModel":
        return replace(self, field=unfolded(Field(parameters[0], self.field.grid)))


class _Flow:
    """Composes each of some fields with small smooth steps."""

    def __init__(self, start: Parameters, model: FieldModel) -> None:
        self.position = self.average = start.copy()
        fields = self.position.reshape(-1, *model.field.coefficients.shape)
        self._members = [_Member(field, model.field.grid, model.voxel_size, model.stiffness) for field in fields]

    def step(self, gradient: Parameters, size: float, weight: float) -> None:
        gradients = gradient.reshape(len(self._members), 2, *self._members[0].field.shape)
        for member, (total, difference) in zip(self._members, gradients, strict=True):
            member.step(total, difference, size)


class _Member:
    """One field on its way. Its steps are short wherever the chessboard's two colours pull different ways."""

    def __init__(self, field: NDArray[np.float64], grid: Grid, voxel_size: float, stiffness: float) -> None:
        voxels = np.array(grid.per_array_axis(voxel_size / grid.spacing))
        self.field, self._grid = field, grid
        self._sigmas, self._variances = (
            presets.FORCE_BLUR * stiffness**0.25 * voxels,
            presets.DIFFUSION * stiffness * voxels**2,
        )
        self._thinning = np.where((self._sigmas > 0.8) & (np.array(grid.shape) > 3), 2, 1)  # enough for their strength
        self._momenta: list[Any] = [0, 0, 0]
        self._strongest: Any = 0

    def step(self, total: NDArray[np.float64], difference: NDArray[np.float64], size: float) -> None:
        forces = total.astype(np.float32)
        direction = self._with_momentum(0, forces, np.ones_like(self._thinning))
        coarse = self._with_momentum(1, forces, self._thinning), self._with_momentum(2, difference, self._thinning)
        gains, trust = self._gains(*coarse)
        volumes = _as_volume(self.field), _as_volume(direction), _as_volume(size * gains)
        moved = kernels.composed(team(), self._grid.physical_to_index, *volumes, presets.LONGEST_STEP * size)
        diffused(moved.reshape(self.field.shape), trust * self._variances, self.field)

    def _with_momentum(self, number: int, forces: NDArray, thinning: NDArray[np.int64]) -> NDArray[np.float32]:
        self._momenta[number] *= presets.FLOW_MOMENTUM
        self._momenta[number] += smoothed(forces, self._sigmas, thinning)
        return self._momenta[number]

    def _gains(self, total: NDArray, difference: NDArray) -> tuple[NDArray[np.float32], float]:
        """The trust around each place, over the strongest force that there has been; and the mean trust."""
        squares = np.stack([np.einsum("...i,...i", own, own) for own in (total, difference)], axis=-1)
        sigmas = presets.TRUST_BLUR * self._sigmas / self._thinning
        both, noise = np.split(smoothed(squares, sigmas, [1] * len(sigmas)).astype(float) + 1e-60, 2, axis=-1)
        trust = np.clip((both - noise) / (both + noise) / presets.TRUSTED_CORRELATION, 0, 1)
        self._strongest = strongest = np.maximum(both, self._strongest)
        gains = trust / np.sqrt(strongest + presets.FAINT_FORCES * np.average(strongest, weights=strongest))
        return gains.astype(np.float32), float(np.average(trust, weights=both))


def unfolded(field: Field) -> Field:
    """Smoothed around every cell in which it may fold or nearly does, ever more widely, until none is left."""
    grid, vectors, least = field.grid, field.coefficients.copy(), presets.LEAST_DENSE_DETERMINANT
    rows, axes = vectors.reshape(-1, grid.dimension), np.eye(grid.dimension, dtype=int)
    cells, rounds = np.arange(len(rows)), 0

    def around(nodes: NDArray[np.int64], offsets: Any) -> NDArray[np.int64]:
        places = np.transpose(np.unravel_index(nodes, grid.shape))[:, None] + offsets
        return np.ravel_multi_index(tuple(places.T), grid.shape, "clip")

    while True:
        bounds = kernels.least_determinants(team(), grid.physical_to_index, _as_volume(vectors), cells, least)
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


def _as_volume(vectors: NDArray) -> NDArray:
    return vectors.reshape(-1, *vectors.shape[-3:])
