"""Derivatives, as differences along the fixed image's axes. Read through a transform, they turn with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from ..errors import InputError, require_positive
from .base import Backward, Feature, Stencil, View, flatten
from .filter_banks import Array, filter_bank
from .patches import survey


@dataclass(frozen=True)
class Gradient(Feature):
    """The gradient of each channel, by central differences. It is usually joined with `Intensity`.

    Parameters
    ----------
    spacing
        How far to either side the values are read, in voxels.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.Intensity() + hdmi.features.Gradient()
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    spacing: float = 1.0

    def __post_init__(self) -> None:
        require_positive("spacing", self.spacing)

    def stencils(self, view: View) -> list[Stencil]:
        identity = np.eye(len(view.axes))
        return [
            filter_bank(view, self.spacing * np.vstack([view.axes, -view.axes]), [np.hstack([identity, -identity])])
        ]


@dataclass(frozen=True)
class _AtScales(Feature):
    scales: Sequence[float] = (1.0, 2.0)

    def __post_init__(self) -> None:
        if np.ndim(self.scales) != 1 or not len(self.scales):
            raise InputError(f"scales must list Gaussian widths in voxels, such as (1, 2), not {self.scales!r}.")
        object.__setattr__(self, "scales", tuple(require_positive("A scale", scale) for scale in self.scales))


@dataclass(frozen=True)
class GaussianDerivatives(_AtScales):
    """The blurred image and its derivatives, at several scales.

    Parameters
    ----------
    scales
        The widths of the Gaussians, in voxels of the pyramid's level.
    order
        That of the highest derivatives, 1 or 2.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.GaussianDerivatives(order=1)
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    order: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (1, 2):
            raise InputError(f"order must be 1 or 2, not {self.order!r}.")

    def stencils(self, view: View) -> list[Stencil]:
        steps, value, slope, curvature = _differences(len(view.axes))
        rows, columns = np.triu_indices(len(view.axes))
        distinct = curvature[rows, columns] * np.where(rows == columns, 1, np.sqrt(2))[:, None]  # keeps the norm
        groups = [value[None], slope, distinct][: self.order + 1]
        used = np.concatenate(groups).any(axis=0)
        return [
            filter_bank(view.at_scale(scale), scale * steps[used] @ view.axes, [group[:, used] for group in groups])
            for scale in self.scales
        ]


@dataclass(frozen=True)
class LocalInvariants(_AtScales):
    """The features of Staring et al., which do not change when the image turns.

    They are the pixel, and at each scale L, gᵀg, gᵀHg, gᵀHHg, tr H, tr HH and tr HHH. L is the blurred image, g its
    gradient and H its Hessian. Each goes through asinh, which tames its heavy tails.

    Parameters
    ----------
    scales
        The widths of the Gaussians, in voxels of the pyramid's level.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.LocalInvariants(scales=[1])
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    def stencils(self, view: View) -> list[Stencil]:
        stencils, steps = [Stencil(view.raster, view.lattice([0]))], _differences(len(view.axes))[0]
        for scale in self.scales:
            blurred, offsets = view.at_scale(scale), scale * steps @ view.axes
            found = _invariants(survey(blurred, offsets), len(view.axes))[0]
            units = np.abs(found).sum(axis=0) / max(len(found), 1) + 1e-30
            stencils.append(
                Stencil(blurred.raster, offsets, partial(_tamed_invariants, axes=len(view.axes), units=units))
            )
        return stencils


def _differences(axes: int) -> tuple[Array, Array, Array, Array]:
    """Steps (offset, axis), and their weights for the value, the gradient (axis, offset) and the Hessian."""
    steps = np.array([step for step in product((-1, 0, 1), repeat=axes) if np.count_nonzero(step) <= 2], float)
    value, on_an_axis, diagonal = (np.count_nonzero(steps, axis=1) == count for count in range(3))
    curvature = steps.T[:, None] * steps.T * diagonal / 4
    curvature[np.diag_indices(axes)] = steps.T**2 * on_an_axis - 2 * value
    return steps, value.astype(float), steps.T * on_an_axis / 2, curvature


def _invariants(values: Array, axes: int) -> tuple[Array, Backward]:
    """(sample, channel, 7), from values on the stencil."""
    _, value, slope, curvature = _differences(axes)
    g, h = np.einsum("io,noc->nci", slope, values)[..., None], np.einsum("ijo,noc->ncij", curvature, values)
    hg, hh = h @ g, h @ h
    products = [g * g, g * hg, hg * hg, h * np.eye(axes), h * h, hh * h]
    found = np.stack([np.einsum("o,noc->nc", value, values), *(np.einsum("ncij->nc", part) for part in products)], -1)

    def backward(gradient: Array) -> Array:
        of_value, of_gg, of_ghg, of_ghhg, of_h, of_hh, of_hhh = np.moveaxis(gradient, -1, 0)[..., None, None]
        of_slope = 2 * (of_gg * g + of_ghg * hg + of_ghhg * (h @ hg))
        of_curvature = (of_ghg * g + 2 * of_ghhg * hg) * g.mT + of_h * np.eye(axes) + 2 * of_hh * h + 3 * of_hhh * hh
        return (
            np.einsum("o,ncij->noc", value, of_value)
            + np.einsum("io,ncij->noc", slope, of_slope)
            + np.einsum("ijo,ncij->noc", curvature, of_curvature)
        )

    return found, backward


def _tamed_invariants(values: Array, axes: int, units: Array) -> tuple[Array, Backward]:
    found, backward = _invariants(values, axes)
    vectors, unflatten = flatten(np.ascontiguousarray(np.arcsinh(found / units)))
    return vectors, lambda gradient: backward(unflatten(gradient) / np.hypot(found, units))
