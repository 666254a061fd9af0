"""How a dense field moves: by composition with small, smooth steps."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import fields as kernels
from ..filtering import diffused, smoothed
from ..grid import Grid
from ..parallel import team
from .models import Parameters

FORCE_BLUR = 2  # at a stiffness of 1. It grows with the fourth root, as a thin plate's reach does
DIFFUSION = 0.15  # the variance by which each step blurs the field, times the stiffness
FLOW_MOMENTUM = 0.7
TRUST_BLUR = 3  # times the forces' blur, which takes in enough independent forces for a correlation
TRUSTED_CORRELATION = 0.3  # between the forces on the two colours of a chessboard. With less, steps are shorter
FAINT_FORCES = 0.05  # of the typical square. Fainter ones are not scaled up
LONGEST_STEP = 2  # times the usual one


class Composer:
    """The `Stepper` of one field, or of a group's. Each gradient is a pair, as `FieldModel.gradient` gives it."""

    def __init__(self, start: Parameters, grid: Grid, voxel_size: float, stiffness: float) -> None:
        self.position = self.average = start.copy()
        fields = self.position.reshape(-1, *grid.shape, grid.dimension)
        self._members = [_Member(field, grid, voxel_size, stiffness) for field in fields]

    def step(self, gradient: Parameters, size: float, weight: float) -> None:
        gradients = gradient.reshape(len(self._members), 2, *self._members[0].field.shape)
        for member, (total, difference) in zip(self._members, gradients, strict=True):
            member.step(total, difference, size)


class _Member:
    """One field during its optimisation. Its steps are short wherever the two halves of the samples disagree."""

    def __init__(self, field: NDArray[np.float64], grid: Grid, voxel_size: float, stiffness: float) -> None:
        voxels = np.array(grid.per_array_axis(voxel_size / grid.spacing))
        self.field, self._grid = field, grid
        self._sigmas = FORCE_BLUR * stiffness**0.25 * voxels
        self._variances = DIFFUSION * stiffness * voxels**2
        # Every other node is enough to measure the strength of smooth forces.
        self._thinning = np.where((self._sigmas > 0.8) & (np.array(grid.shape) > 3), 2, 1)
        self._momenta: list[Any] = [0, 0, 0]
        self._strongest: Any = 0

    def step(self, total: NDArray[np.float64], difference: NDArray[np.float64], size: float) -> None:
        forces = total.astype(np.float32)
        direction = self._with_momentum(0, forces, np.ones_like(self._thinning))
        coarse = self._with_momentum(1, forces, self._thinning), self._with_momentum(2, difference, self._thinning)
        gains, trust = self._gains(*coarse)
        volumes = as_volume(self.field), as_volume(direction), as_volume(size * gains)
        moved = kernels.composed(team(), self._grid.physical_to_index, *volumes, LONGEST_STEP * size)
        diffused(moved.reshape(self.field.shape), trust * self._variances, self.field)

    def _with_momentum(self, number: int, forces: NDArray, thinning: NDArray[np.int64]) -> NDArray[np.float32]:
        self._momenta[number] *= FLOW_MOMENTUM
        self._momenta[number] += smoothed(forces, self._sigmas, thinning)
        return self._momenta[number]

    def _gains(self, total: NDArray, difference: NDArray) -> tuple[NDArray[np.float32], float]:
        """The factor by which forces become a step at each place, and the mean trust.

        The samples are split like the squares of a chessboard, and trust is the local correlation of the two halves'
        forces. The factor is the trust divided by the strongest force so far.
        """
        squares = np.stack([np.einsum("...i,...i", own, own) for own in (total, difference)], axis=-1)
        sigmas = TRUST_BLUR * self._sigmas / self._thinning
        both, noise = np.split(smoothed(squares, sigmas, [1] * len(sigmas)).astype(float) + 1e-60, 2, axis=-1)
        trust = np.clip((both - noise) / (both + noise) / TRUSTED_CORRELATION, 0, 1)
        self._strongest = strongest = np.maximum(both, self._strongest)
        gains = trust / np.sqrt(strongest + FAINT_FORCES * np.average(strongest, weights=strongest))
        return gains.astype(np.float32), float(np.average(trust, weights=both))


def as_volume(vectors: NDArray) -> NDArray:
    """With the one slice that the kernels expect of a 2D field."""
    return vectors.reshape(-1, *vectors.shape[-3:])
