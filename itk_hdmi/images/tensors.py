"""Pixels that point somewhere, and so must turn with the image: diffusion tensors, and vectors.

A tensor is held as in NIfTI: its lower triangle row by row, along the axes of its image's grid.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry.transforms import Affine, Points, Transform, flattened
from ..grid import Grid
from .image import Image

VECTORS = ("channels", "lps", "ras", "pixel")
"""What a user can say of an image's components: that they do not turn, or along which axes they lie."""


def as_matrices(triangles: NDArray) -> NDArray:
    size = int(np.sqrt(2 * triangles.shape[-1]))
    lower, higher = np.sort(np.indices((size, size)), axis=0)
    return triangles[..., higher * (higher + 1) // 2 + lower]


def as_triangles(matrices: NDArray) -> NDArray:
    return matrices[(..., *np.tril_indices(matrices.shape[-1]))]


def axes_to_turn(image: Image, vectors: str | None) -> str | None:
    """Along which axes the image's components lie, or None if they are plain channels."""
    if vectors not in (None, *VECTORS):
        raise InputError(f"vectors must be one of {', '.join(VECTORS)}, not {vectors!r}.")
    if vectors == "channels":
        return None
    if image.meaning == "tensors":
        return vectors or "pixel"
    could_point = image.channels == image.grid.dimension and image.pixels.dtype.kind == "f"
    if vectors and not could_point:
        raise InputError("To be turned, vectors need a real number for each axis. Leave out the option vectors.")
    if image.meaning == "vectors" and could_point and not vectors:
        raise InputError(
            "The image holds vectors, and its file does not say whether they turn with it. Pass --vectors (vectors=) "
            "with channels to carry them as they are, or with lps, ras or pixel for the axes along which they lie."
        )
    return vectors


def turned(moved: Image, source: Grid, transform: Transform, axes: str) -> Image:
    """Turn the pixels of an image that has been resampled from `source`, by the rotation nearest each Jacobian.

    That is the finite strain method of Alexander et al. (2001). It keeps lengths and eigenvalues.
    """
    grid, linear = moved.grid, flattened(transform)
    before, after = _basis(source, axes), np.linalg.inv(_basis(grid, axes))
    pixels = moved.pixels.reshape(-1, moved.channels)

    def turn(points: Points) -> NDArray:
        left, _, right = np.linalg.svd(transform.jacobians(points[:1] if isinstance(linear, Affine) else points))
        turns, values = after @ (left @ right).mT @ before, pixels[grid.nearest_pixels(points)]
        if moved.meaning == "tensors":
            return as_triangles(turns @ as_matrices(values) @ turns.mT)
        return turns @ values[..., None]

    return replace(moved, pixels=grid.tabulate(turn, np.result_type(pixels, np.float32).type, moved.channels))


def _basis(grid: Grid, axes: str) -> NDArray[np.float64]:
    signs = [-1.0, -1, 1] if axes == "ras" else [1.0, 1, 1]
    return grid.direction if axes == "pixel" else np.diag(signs[: grid.dimension])
