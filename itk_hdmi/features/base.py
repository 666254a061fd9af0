"""What a feature is: values read around a point, and a differentiable way to turn them into a vector."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, require_positive
from ..grid import Grid
from ..images.raster import Raster

MOST_PATCH_POINTS = 5000
LARGEST_RADIUS = 34  # what that allows in 2D

Backward = Callable[[NDArray[np.float64]], NDArray[np.float64]]
Encoder = Callable[[NDArray[np.float64]], tuple[NDArray[np.float64], Backward]]
"""Takes values (sample, offset, channel). Gives vectors (sample, entry), and the way back for their gradient."""


def flatten(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], Backward]:
    """The encoder that only puts the values in a row."""
    return values.reshape(len(values), values.shape[1] * values.shape[2]), lambda gradient: gradient.reshape(
        values.shape
    )


@dataclass(frozen=True, eq=False)
class View:
    """One image at one scale, as a feature sees it."""

    raster: Raster
    role: Literal["fixed", "moving", "member"]
    axes: NDArray[np.float64]
    """(axis, dimension) physical steps of one voxel in the fixed space. Axes too thin for a patch are left out."""
    blur: float = 0.0
    """The physical width of the Gaussian that the raster has been through."""
    original_grid: Grid | None = None
    """The image's grid before the pyramid thinned it."""

    @property
    def voxel_size(self) -> float:
        """The length of the longest step."""
        return float(np.linalg.norm(self.axes, axis=1).max())

    def at_scale(self, voxels: float) -> "View":
        """Blurred to a Gaussian width of so many voxels in all."""
        blur = max(voxels * self.voxel_size, self.blur)
        if blur > self.raster.grid.extent.max():
            raise InputError(f"A scale of {voxels:g} voxels is wider than the {self.role} image. Pass a smaller one.")
        pixels = self.raster.smoothed(np.sqrt(blur**2 - self.blur**2)).pixels
        return replace(self, raster=self.raster.with_pixels(pixels), blur=blur)

    def lattice(self, steps: NDArray | list[float]) -> NDArray[np.float64]:
        """The physical offsets of every combination of `steps` along the patch axes, the last changing fastest."""
        if len(steps) ** len(self.axes) > MOST_PATCH_POINTS:
            raise InputError(f"A patch would have over {MOST_PATCH_POINTS:,} points. Lower its radius.")
        return np.array(list(product(steps, repeat=len(self.axes))), float) @ self.axes


@dataclass(frozen=True, eq=False)
class Encoding:
    """The ways from a stencil's values to a vector that run natively. They apply in this order."""

    removes_mean: bool = False
    """Of each channel."""
    contrast_floor: float = 0.0
    """If it is above 0, the values are divided by sqrt(their mean square + contrast_floor²)."""
    matrix: NDArray[np.floating] | None = None
    """(entry, offset * channel)."""


@dataclass(frozen=True, eq=False)
class Stencil:
    """Reads a raster at T(x + offset) for each offset. The offsets turn with T, and so does what is made of them."""

    raster: Raster
    offsets: NDArray[np.float64]
    encode: Encoding | Encoder = Encoding()
    weight: float = 1.0


class Feature(ABC):
    """A description of an image around a point. `a + b` joins two, and `0.5 * a` weighs one."""

    @abstractmethod
    def stencils(self, view: View) -> list[Stencil]:
        """How to read this feature from one image. Entries should have a spread near 1."""

    def __add__(self, other: "Feature") -> "Feature":
        return Joined((self, other)) if isinstance(other, Feature) else NotImplemented

    def __mul__(self, weight: float) -> "Feature":
        return Weighted(self, float(weight)) if isinstance(weight, Real) else NotImplemented

    __rmul__ = __mul__


@dataclass(frozen=True)
class Joined(Feature):
    """Several features in one vector."""

    parts: tuple[Feature, ...]

    def stencils(self, view: View) -> list[Stencil]:
        return [stencil for part in self.parts for stencil in part.stencils(view)]


@dataclass(frozen=True)
class Weighted(Feature):
    """A feature whose entries count `weight` times as much in distances."""

    feature: Feature
    weight: float

    def __post_init__(self) -> None:
        require_positive("A feature's weight", self.weight)

    def stencils(self, view: View) -> list[Stencil]:
        return [replace(stencil, weight=stencil.weight * self.weight) for stencil in self.feature.stencils(view)]
