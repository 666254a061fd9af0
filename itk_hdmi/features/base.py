"""What a feature is: values read around a point, and a differentiable way to turn them into a vector."""

from __future__ import annotations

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
    """One image at one scale, as `Feature.stencils` gets it.

    Attributes
    ----------
    raster
        The image's standardised pixels, for a `Stencil` to read.
    role
        "fixed", "moving", or "member" in a group.
    axes
        An array (axis, dimension) of the physical steps of one voxel in the fixed space. Axes that are too thin for a
        patch are left out.
    blur
        The physical width of the Gaussian that the raster has been through.
    original_grid
        The image's grid before the pyramid thinned it.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> class WidePatch(hdmi.features.Feature):
    ...     def stencils(self, view):
    ...         return [hdmi.features.Stencil(view.at_scale(1).raster, view.lattice([-2, 0, 2]))]
    >>> hdmi.register("fixed.mha", "third.mha", features=WidePatch()).reliable
    True
    """

    raster: Raster
    role: Literal["fixed", "moving", "member"]
    axes: NDArray[np.float64]
    blur: float = 0.0
    original_grid: Grid | None = None

    @property
    def voxel_size(self) -> float:
        """The physical length of the longest step in `axes`."""
        return float(np.linalg.norm(self.axes, axis=1).max())

    def at_scale(self, voxels: float) -> View:
        """Blur it further.

        Parameters
        ----------
        voxels
            The width of the Gaussian in all, with the blur that it already has.

        Returns
        -------
        View
            Of the blurred image.
        """
        blur = max(voxels * self.voxel_size, self.blur)
        if blur > self.raster.grid.extent.max():
            raise InputError(f"A scale of {voxels:g} voxels is wider than the {self.role} image. Pass a smaller one.")
        pixels = self.raster.smoothed(np.sqrt(blur**2 - self.blur**2)).pixels
        return replace(self, raster=self.raster.with_pixels(pixels), blur=blur)

    def lattice(self, steps: NDArray | list[float]) -> NDArray[np.float64]:
        """Lay out the points of a patch.

        Parameters
        ----------
        steps
            The positions along each axis, in voxels.

        Returns
        -------
        numpy.ndarray
            The physical offset of every combination of `steps`, with the last axis changing fastest.
        """
        if len(steps) ** len(self.axes) > MOST_PATCH_POINTS:
            raise InputError(f"A patch would have over {MOST_PATCH_POINTS:,} points. Lower its radius.")
        return np.array(list(product(steps, repeat=len(self.axes))), float) @ self.axes


@dataclass(frozen=True, eq=False)
class Encoding:
    """Steps from a stencil's values to a feature vector, which run in compiled code. They apply in this order.

    Parameters
    ----------
    removes_mean
        Whether to subtract the mean of each channel.
    contrast_floor
        If it is above 0, the values are divided by sqrt(their mean square + contrast_floor²).
    matrix
        An array (entry, offset * channel) to multiply them by.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> class MeanFree(hdmi.features.Feature):
    ...     def stencils(self, view):
    ...         encoding = hdmi.features.Encoding(removes_mean=True)
    ...         return [hdmi.features.Stencil(view.raster, view.lattice([-1, 0, 1]), encoding)]
    >>> hdmi.register("fixed.mha", "third.mha", features=MeanFree()).reliable
    True
    """

    removes_mean: bool = False
    contrast_floor: float = 0.0
    matrix: NDArray[np.floating] | None = None


@dataclass(frozen=True, eq=False)
class Stencil:
    """A set of offsets at which an image is read around each sample, and how the values become a vector.

    The moving image is read at T(x + offset), so the offsets turn with the transform T.

    Parameters
    ----------
    raster
        The `raster` of a `View`.
    offsets
        An array (offset, dimension), in physical units.
    encode
        An `Encoding`, or a function. That takes values (sample, offset, channel). It returns the vectors, and a
        function from their gradient to that of the values.
    weight
        A factor on the vector.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> class Cross(hdmi.features.Feature):
    ...     def stencils(self, view):
    ...         return [hdmi.features.Stencil(view.raster, np.vstack([view.axes, -view.axes]))]
    >>> hdmi.register("fixed.mha", "third.mha", features=Cross()).reliable
    True
    """

    raster: Raster
    offsets: NDArray[np.float64]
    encode: Encoding | Encoder = Encoding()
    weight: float = 1.0


class Feature(ABC):
    """The base class of features, which describe an image around a point by a vector.

    `a + b` joins two features, and `0.5 * a` weighs one. To make your own, write `stencils` in a subclass.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> class Corners(hdmi.features.Feature):
    ...     def stencils(self, view):
    ...         return [hdmi.features.Stencil(view.raster, view.lattice([-1, 1]))]
    >>> hdmi.register("fixed.mha", "third.mha", features=Corners()).reliable
    True
    """

    @abstractmethod
    def stencils(self, view: View) -> list[Stencil]:
        """Say how to read this feature from one image.

        Parameters
        ----------
        view
            The image at one level of the pyramid.

        Returns
        -------
        list of Stencil
            Their vectors are joined. Each entry should have a spread near 1.
        """

    def __add__(self, other: Feature) -> Feature:
        return Joined((self, other)) if isinstance(other, Feature) else NotImplemented

    def __mul__(self, weight: float) -> Feature:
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
