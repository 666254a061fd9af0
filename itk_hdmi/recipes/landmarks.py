"""Pairs of points, and the matrix that fits them."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..engine.motions import LINEAR_KINDS
from ..errors import InputError, notify
from ..geometry.transforms import Affine, Matrix, Points, fitted_matrix, homogeneous
from ..io.images import ImageSource
from ..io.points import PointFile, partners, read_points
from ..paths import files_among
from ..results.mapping import Mapping, Side
from ..results.points import grids_of
from ..results.space import Space

_THINNEST = 1e-3  # of the points' length. Across less, the errors of clicking would decide the fit


@dataclass(frozen=True, eq=False, repr=False)
class LandmarkFit(Mapping):
    """What `from_landmarks` gives. It maps and resamples like a result, and can be the `initial` of a registration.

    Attributes
    ----------
    residuals
        For each pair, how far its fixed point lands from its moving one, in physical units.
    transform, spaces, is_itk, inputs
        As in `Mapping`.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.from_landmarks([[0, 0], [4, 0]], [[1, 0], [7, 0]], "translation").residuals
    array([1., 1.])
    """

    residuals: NDArray[np.float64]

    def __repr__(self) -> str:
        return f"<LandmarkFit: residuals of {', '.join(f'{residual:.3g}' for residual in self.residuals)}>"


def from_landmarks(
    fixed_points: Any,
    moving_points: Any,
    transform: str = "similarity",
    *,
    fixed: ImageSource | None = None,
    moving: ImageSource | None = None,
    coordinates: str | None = None,
) -> LandmarkFit:
    """Fit a transform to pairs of points, by least squares.

    Parameters
    ----------
    fixed_points, moving_points
        Arrays (n, dimension) of physical coordinates, or files that `carry_points` reads. Points of the same name
        belong together, or else those of the same number. One table with columns for both sides may be passed twice.
    transform
        "translation", "rigid", "similarity" or "affine".
    fixed, moving
        The images. They are needed for points in pixels, and to resample by the fit.
    coordinates
        As in `carry_points`.

    Returns
    -------
    LandmarkFit
        A `Mapping` with the `residuals` of the points. It can be the `initial` of a registration.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> fit = hdmi.from_landmarks("fixed_points.csv", "moving_points.csv", "rigid")
    >>> bool(fit.residuals.max() < 0.1)
    True
    """
    if transform not in LINEAR_KINDS:
        raise InputError(f"transform must be one of {', '.join(LINEAR_KINDS)}, not {transform!r}.")
    spaces: dict[Side, Space] = {"fixed": Space.of(fixed, "fixed image"), "moving": Space.of(moving, "moving image")}
    fit = fitted(*landmark_pairs(fixed_points, moving_points, spaces, coordinates), transform, spaces)
    return replace(fit, inputs=files_among(fixed_points, moving_points, fixed, moving))


def landmark_pairs(
    fixed_points: Any,
    moving_points: Any,
    spaces: dict[Side, Space],
    coordinates: str | None,
    dimension: int | None = None,
) -> tuple[Points, Points]:
    """In physical coordinates. A pair is left out if either of its points is missing."""
    dimension = next((space.grid.dimension for space in spaces.values() if space.grid is not None), dimension)

    def read(source: Any, side: Side) -> tuple[PointFile, Points]:
        if isinstance(source, str | os.PathLike):
            file = read_points(source, dimension, side=side)
            return file, file.to_physical(coordinates, grids_of(spaces[side]), side)
        points = np.array(source, float)
        if (
            points.ndim != 2
            or points.shape[1] not in ([dimension] if dimension else [2, 3])
            or not np.isfinite(points).all()
        ):
            raise InputError(f"The {side} points must be finite, and have shape (n, {dimension or '2 or 3'}).")
        if coordinates not in (None, "lps"):
            raise InputError("coordinates applies to files. Pass arrays in physical LPS coordinates.")
        return PointFile(points, str), points

    both = read(fixed_points, "fixed"), read(moving_points, "moving")
    files, sides = [file for file, _ in both], [points for _, points in both]
    if sides[0].shape[1] != sides[1].shape[1]:
        raise InputError("One set of points is 2D, and the other 3D. Pass two of one dimension.")
    first, second = (points[numbers] for points, numbers in zip(sides, partners(*files), strict=True))
    is_pair = np.isfinite(first + second).all(axis=1)
    if not is_pair.any():
        raise InputError("No landmark is in both sets of points. Pass one pair or more.")
    if alone := sum(np.isfinite(points[:, 0]).sum() for points in sides) - 2 * is_pair.sum():
        notify(f"{alone} of the points lack a partner and are left out, which leaves {is_pair.sum()} pairs.")
    first, second = first[is_pair], second[is_pair]
    is_one_file = isinstance(fixed_points, str | os.PathLike) and fixed_points == moving_points
    if is_one_file and np.array_equal(files[0].points, files[1].points, equal_nan=True):
        raise InputError(f"{fixed_points} has one set of points. Pass two files, or name columns fixed_x and moving_x.")
    return first, second


def fitted(points: Points, targets: Points, kind: str, spaces: dict[Side, Space]) -> LandmarkFit:
    dimension = points.shape[1]
    needed = {"translation": 0, "affine": dimension}.get(kind, dimension - 1)
    if min(_rank(points), _rank(targets)) < needed:
        shape = ["at one place", "on one line", "in one plane"][needed - 1]
        raise InputError(f"The landmarks lie {shape}, which leaves a transform of the kind {kind} open. Add another.")
    matrix = fitted_matrix(points, targets) if kind == "affine" else _procrustes(points, targets, kind)
    transform = Affine.of_kind(matrix, points.mean(axis=0), kind)
    return LandmarkFit(transform, spaces, np.linalg.norm(transform.map(points) - targets, axis=1))


def start_from(points: Points, targets: Points, transform: str, spaces: dict[Side, Space]) -> LandmarkFit:
    """Fit a registration's start. A few clicks say little of a shear, so it is affine only for a mirror image."""
    kind = transform if transform in LINEAR_KINDS[:2] else "similarity"
    is_solid = min(_rank(points), _rank(targets)) == points.shape[1]
    fit = fitted(points, targets, kind, spaces)
    if is_solid and len(points) > points.shape[1] + 1 and np.linalg.det(fitted_matrix(points, targets)) < 0:
        mirrored = fitted(points, targets, "affine", spaces)
        return mirrored if mirrored.residuals.sum() < fit.residuals.sum() / 5 else fit
    return fit


def _rank(points: Points) -> int:
    lengths = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return int(np.count_nonzero(lengths > max(_THINNEST * lengths[0], 1e-12)))


def _procrustes(points: Points, targets: Points, kind: str) -> Matrix:
    """Umeyama's solution, which never mirrors."""
    centred, linear = points - points.mean(axis=0), np.eye(points.shape[1])
    if kind != "translation":
        left, strengths, right = np.linalg.svd((targets - targets.mean(axis=0)).T @ centred)
        signs = np.append(np.ones(len(left) - 1), np.sign(np.linalg.det(left @ right)))
        linear = (left * signs) @ right * (strengths @ signs / np.square(centred).sum() if kind == "similarity" else 1)
    return homogeneous(np.column_stack([linear, targets.mean(axis=0) - linear @ points.mean(axis=0)]))
