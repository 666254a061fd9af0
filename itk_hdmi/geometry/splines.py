"""Transforms that bend: B-splines and displacement fields, and their inverses."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from .._native import deformations
from ..filtering import for_linear_interpolation
from ..grid import Grid
from ..parallel import team
from .transforms import Affine, Forces, Points, Transform, as_rows, fitted_matrix

_NEWTON_STEPS = 6


@dataclass(frozen=True, eq=False)
class Spline(Transform):
    """A displacement by B-splines, as in ITK's BSplineTransform: zero where the coefficients give out."""

    coefficients: NDArray[np.float64]
    """(..., component), on `grid`."""
    grid: Grid
    order: int = 3

    _OVERHANG = 0.0  # cells past the coefficients' reach over which the displacement is held
    _INVERSE_SAMPLES = 12, 3_300_000  # for each cell and in all, which makes a round trip good to 0.005 voxels

    @property
    def dimension(self) -> int:
        return self.grid.dimension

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

    def sampled_on(self, grid: Grid) -> "Field":
        """Tabulate the displacement on a grid. Beyond the spline's own domain, it is extended from the edge."""
        mesh = self._mesh(np.inf)
        return Field(grid.tabulate(lambda points: mesh.map(points, False)[0] - points, float, grid.dimension), grid)

    def inverse(self) -> Transform:
        """Its table starts from the identity, and grows with the displacement. So a far pose is first taken out."""
        apart = self.with_pose_apart()
        return self._tabulated_inverse() if apart is self else apart.inverse()

    def with_pose_apart(self) -> Transform:
        """If most of a long displacement is a matrix, the rest of it and then that matrix. Otherwise it is itself."""
        if (self._reach <= self.grid.size / 4).all():
            return self
        nodes = self.grid.points()
        targets, few = nodes + self.coefficients.reshape(nodes.shape), np.random.default_rng(0).choice(len(nodes), 5000)
        pose = Affine(fitted_matrix(nodes[few], targets[few]))
        rest = replace(self, coefficients=(pose.inverse().map(targets) - nodes).reshape(self.coefficients.shape))
        return rest.then(pose) if rest._reach.max() < self._reach.max() / 2 else self

    @cached_property
    def _reach(self) -> NDArray[np.float64]:
        """The largest displacement along each axis, in cells."""
        in_cells = np.einsum("ij,...j", self.grid.physical_to_index[:-1, :-1], self.coefficients)
        return np.array([np.abs(in_cells[..., axis]).max() for axis in range(self.grid.dimension)])

    def _tabulated_inverse(self) -> "Field":
        """On a grid that covers where this spline's domain is taken. Beyond that it is extended."""
        grid, margin = self.grid, (self.order - 1) / 2
        reach = self._reach + min(self._OVERHANG, 0.5) * (grid.size > 1)
        cells = grid.size - 1 - 2 * margin + 2 * reach
        per_cell, most = self._INVERSE_SAMPLES
        density = max(min(per_cell, (most / np.maximum(cells, 1).prod()) ** (1 / np.count_nonzero(grid.size > 1))), 1)
        size, origin = np.ceil(cells * density) + 1, grid.to_physical(margin - reach)
        fine = Grid.create(size, grid.spacing / density, origin, grid.direction)
        tolerance = 0.015 * fine.spacing.min()  # before Newton's last step, which leaves about its square
        table = self._mesh(np.inf).survey((1, *fine.shape)[-3:], fine.index_to_physical, tolerance)
        table = table.reshape(*fine.shape, -1)
        return (
            Field(for_linear_interpolation(table), fine)
            if self.order > 1
            else Inverse(table.astype(float), fine, of=self)
        )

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
    _INVERSE_SAMPLES = 6, 12_000_000  # it has creases, which a table follows less well

    def gradient(self, forces: Forces) -> NDArray[np.float64]:
        return self._coefficient_gradient(forces).ravel()

    def to_sitk(self) -> sitk.Transform:
        return sitk.DisplacementFieldTransform(
            self.grid.stamp(sitk.GetImageFromArray(self.coefficients, isVector=True))
        )


@dataclass(frozen=True, eq=False)
class Inverse(Field):
    """The inverse of a field. It maps points by Newton's method, starting from a table, and converts to that table."""

    of: Spline = field(kw_only=True)

    def map(self, points: Points) -> Points:
        targets, mesh = as_rows(points, self.grid.dimension), self.of._mesh(np.inf)
        found, waiting = super().map(targets), np.flatnonzero(self.grid.contains(targets))
        trials, least = found[waiting], np.full(len(waiting), np.inf)
        for _ in range(_NEWTON_STEPS):
            mapped, jacobians = mesh.map(trials, True)
            errors = np.linalg.norm(misses := targets[waiting] - mapped, axis=1)
            found[waiting[errors < least]] = trials[errors < least]
            goes_on = (errors > 1e-3 * self.grid.spacing.min()) & (np.linalg.det(jacobians) > 0)
            trials = trials[goes_on] + np.linalg.solve(jacobians[goes_on], misses[goes_on, :, None])[..., 0]
            waiting, least = waiting[goes_on], np.minimum(errors, least)[goes_on]
        return found

    def inverse(self) -> Transform:
        return self.of
