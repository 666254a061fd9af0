"""What an optimiser moves: parameters that give transforms, and that forces pull on."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .. import presets
from .._native.updates import Adam
from ..geometry.splines import Spline
from ..geometry.transforms import Affine, Chain, Forces, Matrix, Transform
from ..grid import Grid
from ..parallel import team
from .meshes import bending, refined, unfolded
from .motions import Motions

Parameters = NDArray[np.float64]
"""(candidate, ...), in physical units."""


class Stepper(Protocol):
    """Takes the steps of one run, in place."""

    position: Parameters
    average: Parameters

    def step(self, gradient: Parameters, size: float, weight: float) -> None:
        """Take one step of about this size. The new position gets this `weight` in the running average."""


class _Adam:
    def __init__(self, start: Parameters) -> None:
        self.position, self.average = start.copy(), start.copy()
        self._kernel = Adam(self.position.reshape(-1), self.average.reshape(-1), presets.MOMENTUM, presets.MEMORY)

    def step(self, gradient: Parameters, size: float, weight: float) -> None:
        self._kernel.step(team(), gradient.ravel(), size, weight)


class Model(ABC):
    @property
    @abstractmethod
    def name(self) -> str:
        """The name of its kind of transform."""

    @property
    @abstractmethod
    def start(self) -> Parameters: ...

    @abstractmethod
    def transforms(self, parameters: Parameters) -> list[Transform]:
        """One for each image that moves."""

    @abstractmethod
    def update(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> tuple[Parameters, float]:
        """From the forces on each transform: the gradient of the value less the penalty, and the penalty."""

    @abstractmethod
    def at(self, parameters: Parameters) -> "Model":
        """The model that starts from these parameters."""

    def stepper(self, start: Parameters) -> Stepper:
        """The `Stepper` for this model's parameters, or for those of a group of such models."""
        return _Adam(start)


@dataclass(frozen=True, eq=False)
class LinearModel(Model):
    """A stack of matrices, each a candidate of its own."""

    motions: Motions
    matrices: Matrix
    following: Sequence[Transform] = ()
    """Transforms that act afterwards, and stay as they are."""

    @property
    def name(self) -> str:
        return self.motions.kind

    @property
    def start(self) -> Parameters:
        return np.zeros((len(self.matrices), len(self.motions)))

    def transforms(self, parameters: Parameters) -> list[Transform]:
        return [Affine(self.motions.moved(self.matrices, parameters)).then(*self.following)]

    def update(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> tuple[Parameters, float]:
        own = transforms[0].stages[0] if isinstance(transforms[0], Chain) else transforms[0]
        assert isinstance(own, Affine)
        entries = sum(transforms[0].gradient(part) for part in forces[0])
        return self.motions.gradient(self.matrices, own.matrix, np.reshape(entries, own.matrix[:, :-1].shape)), 0.0

    def at(self, parameters: Parameters) -> "LinearModel":
        return replace(self, matrices=self.motions.moved(self.matrices, parameters))


@dataclass(frozen=True, eq=False)
class SplineModel(Model):
    """A cubic B-spline to optimise. It acts before a transform that stays as it is."""

    spline: Spline
    following: Transform
    plane: NDArray[np.float64] | None = None
    """For a single slice, two orthonormal rows. The parameters lie along them, so it bends within its plane."""
    weight: float = 0.0
    """Of the bending penalty."""

    @property
    def name(self) -> str:
        return "bspline"

    @property
    def start(self) -> Parameters:
        return self._along_axes(self.spline.coefficients)

    def transforms(self, parameters: Parameters) -> list[Transform]:
        return [self._spline_of(parameters).then(self.following)]

    def update(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> tuple[Parameters, float]:
        (chain,) = transforms
        assert isinstance(chain, Chain) and isinstance(spline := chain.stages[0], Spline)
        energy, gradient = bending(spline.coefficients, spline.grid, -self.weight)
        for part in forces[0]:
            spline.add_gradient(chain.forces_on(0, part), gradient)
        return self._along_axes(gradient), -energy

    def at(self, parameters: Parameters) -> "SplineModel":
        return replace(self, spline=unfolded(self._spline_of(parameters)))

    def refined(self, grid: Grid, weight: float) -> "SplineModel":
        """The same displacement on the next finer mesh, or on its own."""
        coefficients = self.spline.coefficients if grid is self.spline.grid else refined(self.spline.coefficients, grid)
        return replace(self, spline=Spline(coefficients, grid), weight=weight)

    def _spline_of(self, parameters: Parameters) -> Spline:
        return Spline(parameters[0] if self.plane is None else parameters[0] @ self.plane, self.spline.grid)

    def _along_axes(self, vectors: NDArray[np.float64]) -> Parameters:
        return (vectors if self.plane is None else vectors @ self.plane.T)[None]


@dataclass(frozen=True, eq=False)
class GroupModel(Model):
    """A model for each member, with the mean of their parameters held at 0. Those are (1, member, ...)."""

    members: Sequence[Model]

    @property
    def name(self) -> str:
        return self.members[0].name

    @property
    def start(self) -> Parameters:
        return np.stack([member.start for member in self.members], axis=1)

    def transforms(self, parameters: Parameters) -> list[Transform]:
        return [member.transforms(own)[0] for member, own in zip(self.members, _of_each(parameters), strict=True)]

    def update(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> tuple[Parameters, float]:
        each = zip(self.members, transforms, forces, strict=True)
        gradients, penalties = zip(*(member.update([own], [pull]) for member, own, pull in each), strict=True)
        return _of_each(np.stack(gradients, axis=1)).swapaxes(0, 1), sum(penalties) / (len(penalties) - 1)

    def stepper(self, start: Parameters) -> Stepper:
        return self.members[0].stepper(start)

    def at(self, parameters: Parameters) -> "GroupModel":
        return GroupModel([member.at(own) for member, own in zip(self.members, _of_each(parameters), strict=True)])


def _of_each(parameters: Parameters) -> Parameters:
    """Split a group's parameters by member, as (member, 1, ...), after taking out their mean."""
    return (parameters - parameters.mean(axis=1, keepdims=True)).swapaxes(0, 1)


def together(models: Sequence[Model]) -> Model:
    """One model for all images that move."""
    return models[0] if len(models) == 1 else GroupModel(models)


def members_of(model: Model) -> list:
    """The inverse of `together`."""
    return list(model.members) if isinstance(model, GroupModel) else [model]
