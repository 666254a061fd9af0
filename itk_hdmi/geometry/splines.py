"""Transforms that bend: B-splines and displacement fields, and their inverses."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from .._native import deformations
from ..filtering import for_linear_interpolation
from ..grid import Grid
from ..parallel import team
from .transforms import Forces, Points, Transform, as_rows

_INVERSE_SAMPLES_PER_CELL = 12
_MOST_INVERSE_SAMPLES = 3_300_000  # a round trip is then good to about a two-hundredth of a voxel


@dataclass(frozen=True, eq=False)
class Spline(Transform):
    """A displacement by B-splines, as in ITK's BSplineTransform: zero where the coefficients give out."""

    coefficients: NDArray[np.float64]
    """(..., component), on `grid`."""
    grid: Grid
    order: int = 3

    _OVERHANG = 0.0  # cells past the coefficients' reach over which the displacement is held

    @property
    def is_smooth(self) -> bool:
        return self.order > 1

    def map(self, points: Points) -> Points:
        return self._mesh().map(as_rows(points, self.grid.dimension), False)[0]

    def jacobians(self, points: Points) -> NDArray[np.float64]:
        return self.linearized(points)[1]

    def linearized(self, points: Points) -> tuple[Points, NDArray[np.float64]]:
        return self._mesh().map(as_rows(points, self.grid.dimension), True)

    def gradient(self, forces: Forces) -> NDArray[np.float64]:
        return np.moveaxis(self._coefficient_gradient(forces), -1, 0).ravel()

    def _coefficient_gradient(self, forces: Forces) -> NDArray[np.float64]:
        self.add_gradient(forces, gradient := np.zeros(self.coefficients.shape))
        return gradient

    def add_gradient(self, forces: Forces, total: NDArray[np.float64]) -> None:
        """To an array that is shaped like the coefficients."""
        self._mesh().add_gradient(*forces, total.reshape(-1, *total.shape[-3:]))

    def determinants_on(self, grid: Grid) -> NDArray[np.float32]:
        return self._mesh().survey((1, *grid.shape)[-3:], grid.index_to_physical).reshape(grid.shape)

    def inverse(self) -> "Field":
        """On a grid that covers where this one's domain goes. Beyond that, the displacement is taken to go on."""
        grid, margin = self.grid, (self.order - 1) / 2
        in_cells = np.einsum("ij,...j", grid.physical_to_index[:-1, :-1], self.coefficients)
        reach = np.array([np.abs(in_cells[..., axis]).max() for axis in range(grid.dimension)])
        cells = grid.size - 1 - 2 * margin + 2 * reach
        density = 1.0
        if self.order > 1:
            density = min(_INVERSE_SAMPLES_PER_CELL, (_MOST_INVERSE_SAMPLES / cells.prod()) ** (1 / len(cells)))
        size, origin = np.ceil(cells * density) + 1, grid.to_physical(margin - reach)
        fine = Grid.create(size, grid.spacing / density, origin, grid.direction)
        tolerance = 0.015 * fine.spacing.min()  # before Newton's last step, which leaves about its square
        field = self._mesh(np.inf).survey((1, *fine.shape)[-3:], fine.index_to_physical, tolerance)
        field = field.reshape(*fine.shape, -1)
        return Field(for_linear_interpolation(field) if self.order > 1 else field.astype(float), fine)

    def to_sitk(self) -> sitk.Transform:
        components = [sitk.GetImageFromArray(component) for component in np.moveaxis(self.coefficients, -1, 0)]
        return sitk.BSplineTransform([self.grid.stamp(component) for component in components], self.order)

    def _mesh(self, overhang: float | None = None) -> Any:
        volume = self.coefficients if self.grid.dimension == 3 else self.coefficients[None]
        overhang = self._OVERHANG if overhang is None else overhang
        return deformations.Mesh(team(), volume, self.grid.physical_to_index, self.order, overhang)


@dataclass(frozen=True, eq=False)
class Field(Spline):
    """A displacement field, as in ITK's DisplacementFieldTransform: linear, and held for half a pixel past its edge."""

    order: int = 1

    _OVERHANG = 0.5

    def gradient(self, forces: Forces) -> NDArray[np.float64]:
        return self._coefficient_gradient(forces).ravel()

    def to_sitk(self) -> sitk.Transform:
        return sitk.DisplacementFieldTransform(
            self.grid.stamp(sitk.GetImageFromArray(self.coefficients, isVector=True))
        )
