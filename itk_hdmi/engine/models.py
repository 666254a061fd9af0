"""What an optimiser moves: parameters that give transforms, and that forces pull on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

from .._native.updates import Adam
from ..geometry.splines import Spline
from ..geometry.transforms import Affine, Chain, Forces, Matrix, Transform, stages_of
from ..parallel import team
from .meshes import unfolded
from .motions import Motions

MOMENTUM, MEMORY = 0.6, 0.9  # Adam's; both are short, since a run has only tens of steps

Parameters = NDArray[np.float64]
"""(row, ...), in physical units. A row is one of a pair's candidates, or one of a group's members."""


class Stepper(Protocol):
    """Takes the steps of one run, in place."""

    position: Parameters
    average: Parameters

    def step(self, gradient: Parameters, size: float, weight: float) -> None:
        """Take one step of about this size. The new position gets this `weight` in the running average."""


class _Adam:
    def __init__(self, start: Parameters) -> None:
        self.position, self.average = start.copy(), start.copy()
        self._kernel = Adam(self.position.reshape(-1), self.average.reshape(-1), MOMENTUM, MEMORY)

    def step(self, gradient: Parameters, size: float, weight: float) -> None:
        self._kernel.step(team(), gradient.ravel(), size, weight)


class Model(ABC):
    name: str
    """That of its kind of transform."""
    start: Parameters
    candidates = 1

    @abstractmethod
    def transforms(self, parameters: Parameters) -> list[Transform]:
        """One for each image that moves."""

    @abstractmethod
    def gradient(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> Parameters:
        """From the forces on each transform."""

    def stepper(self, start: Parameters) -> Stepper:
        return _Adam(start)


class LinearModel(Model):
    """A stack of matrices: a pair's candidates, or a group's members. The `following` transforms act afterwards."""

    def __init__(self, motions: Motions, matrices: Matrix, members: int, following: Sequence[Transform] = ()) -> None:
        self.name, self.start = motions.kind, np.zeros((len(matrices), len(motions)))
        self.candidates = len(matrices) // members
        self._motions, self._matrices, self._following = motions, matrices, following

    def matrices(self, parameters: Parameters) -> Matrix:
        return self._motions.moved(self._matrices, parameters)

    def transforms(self, parameters: Parameters) -> list[Transform]:
        stacks = self.matrices(parameters).reshape(-1, self.candidates, *self._matrices.shape[1:])
        return [Affine(stack).then(*self._following) for stack in stacks]

    def gradient(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> Parameters:
        moved = np.concatenate([cast(Affine, stages_of(transform)[0]).matrix for transform in transforms])
        entries = [sum(map(transform.gradient, pull)) for transform, pull in zip(transforms, forces, strict=True)]
        return self._motions.gradient(self._matrices, moved, np.array(entries).reshape(moved[:, :-1].shape))


class SplineModel(Model):
    """A cubic B-spline for each image that moves. Each acts before a transform that stays as it is."""

    name = "bspline"

    def __init__(self, splines: Sequence[Spline], following: Sequence[Transform]) -> None:
        coefficients, self.grid, self.following = [one.coefficients for one in splines], splines[0].grid, following
        self.start = coefficients[0][None] if len(splines) == 1 else np.stack(coefficients)  # a field's may be huge

    def splines(self, parameters: Parameters) -> list[Spline]:
        """The finished ones, which do not fold."""
        return [unfolded(Spline(coefficients, self.grid)) for coefficients in parameters]

    def transforms(self, parameters: Parameters) -> list[Transform]:
        return [Spline(one, self.grid).then(rest) for one, rest in zip(parameters, self.following, strict=True)]

    def gradient(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> Parameters:
        gradients = np.zeros(self.start.shape)
        for transform, pull, gradient in zip(transforms, forces, gradients, strict=True):
            for part in pull:
                spline_of(transform).add_gradient(cast(Chain, transform).forces_on(0, part), gradient)
        return gradients


def spline_of(transform: Transform) -> Spline:
    """The stage that a `SplineModel` moves."""
    return cast(Spline, stages_of(transform)[0])
