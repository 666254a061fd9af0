"""Inverses: exact for matrices, and a displacement field by Newton's method for the rest."""

from dataclasses import replace

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..parallel import map_ranges
from .warps import Affine, Field, Points, Spline
from .with_sitk import composite, parts_of, sitk_of_matrix, sitk_of_warp, warp_of_sitk

_SAMPLES_PER_CELL = 12
_MOST_SAMPLES = 2**23


def inverse(transform: sitk.Transform) -> sitk.Transform:
    transform, dimension = transform.Downcast(), transform.GetDimension()
    if isinstance(transform, sitk.CompositeTransform):
        return composite([inverse(part) for part in reversed(parts_of(transform))], dimension)
    warp = warp_of_sitk(transform)
    if isinstance(warp, Spline):
        return sitk_of_warp(_inverse_field(warp), dimension)
    assert isinstance(warp, Affine)
    if abs(np.linalg.det(warp.matrix)) < 1e-12:
        raise InputError("The transform flattens space, so it has no inverse.")
    if isinstance(transform, sitk.TranslationTransform):
        return transform.GetInverse()
    if isinstance(transform, sitk.Euler2DTransform | sitk.Euler3DTransform):
        return sitk_of_matrix(np.linalg.inv(warp.matrix), np.array(transform.GetCenter()), "rigid")
    return sitk_of_warp(Affine(np.linalg.inv(warp.matrix)), dimension)


def _inverse_field(warp: Spline) -> Field:
    """On a grid that covers where the warp's domain goes."""
    margin = (warp.order - 1) / 2
    lowest, highest = margin + 1e-9, np.maximum(warp.grid.size - 1 - margin - 1e-9, margin)
    reach = np.abs(warp.knots @ warp.grid.physical_to_index[:-1, :-1].T).reshape(-1, warp.grid.dimension).max(axis=0)
    cells = highest - lowest + 2 * reach
    density = 1 if warp.order == 1 else min(_SAMPLES_PER_CELL, (_MOST_SAMPLES / cells.prod()) ** (1 / len(cells)))
    grid = replace(
        warp.grid,
        size=np.ceil(cells * density).astype(np.int64) + 1,
        spacing=warp.grid.spacing / density,
        origin=warp.grid.to_physical(lowest - reach),
    )
    field = np.empty((grid.size.prod(), grid.dimension))

    def held(points: Points) -> Points:
        """Outside its domain the displacement is taken to go on, and not to jump to 0."""
        return warp.grid.to_physical(warp.grid.to_index(points).clip(lowest, highest))

    def solve(first: int, stop: int) -> None:
        targets = grid.to_physical(grid.indices_at(np.arange(first, stop)))
        points, rows = targets.copy(), np.arange(len(targets))
        for attempt in range(40):
            inside = held(points[rows])
            errors = points[rows] + warp.map(inside) - inside - targets[rows]
            unsolved = np.abs(errors).max(axis=1) > 1e-3 * grid.spacing.min()
            rows, inside, errors = rows[unsolved], inside[unsolved], errors[unsolved]
            if not len(rows):
                break
            if attempt > 1:  # plain steps come first: they are cheap, and bring Newton's within range
                damped = warp.jacobians(inside) + 0.02 * np.eye(grid.dimension)
                errors = np.linalg.solve(damped, errors[..., None])[..., 0] * (1 if attempt < 8 else 0.5)
            points[rows] -= errors.clip(-warp.grid.spacing.min(), warp.grid.spacing.min()) if attempt > 1 else errors
        field[first:stop] = points - targets

    map_ranges(solve, len(field), 2**15)
    return Field(field.reshape(*grid.shape, -1), grid)
