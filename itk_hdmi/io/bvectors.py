"""The directions of a diffusion series' gradients, as FSL and BIDS store them."""

import os
import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..grid import Grid

_LENGTH_TOLERANCE = 0.05  # over 1. Some scanners shorten a vector to lower its b-value, but none lengthens it


def as_bvectors(source: str | os.PathLike | ArrayLike, frames: int) -> NDArray[np.float64]:
    """The b-vectors as (frame, component), from a table with a row for each component or for each frame.

    A table of 3 by 3 is read as FSL writes it, with a row for each component.
    """
    rows = _read(Path(source)) if isinstance(source, str | os.PathLike) else source
    try:
        table = np.array(rows, float)
    except ValueError as error:
        cause = "their rows differ in length" if "inhomogeneous" in str(error) else error
        raise InputError(f"Cannot use the b-vectors: {cause}. Pass three rows of numbers, as FSL has them.") from error
    if table.shape not in ((3, frames), (frames, 3)):
        raise InputError(
            f"The b-vectors have shape {table.shape}, but {frames} frames need 3 rows of {frames} numbers."
        )
    vectors = table.T if len(table) == 3 else table
    if (np.linalg.norm(vectors, axis=1) > 1 + _LENGTH_TOLERANCE).any():
        raise InputError("A b-vector is longer than 1. Pass directions, without the b-values.")
    return vectors


def _read(path: Path) -> list[list[str]]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read the b-vectors in {path}: {error}. Pass a text file in UTF-8.") from error
    return [cells for line in lines if (cells := re.findall(r'[^\s,;"]+', line.partition("#")[0]))]


def rotated(vectors: NDArray[np.float64], turns: NDArray[np.float64], before: Grid, after: Grid) -> NDArray[np.float64]:
    """The gradient directions as the subject met them, after making these turns in physical space.

    They are given along the axes of the grid `before`, and returned along those of `after`.
    """
    return (np.linalg.inv(_axes(after)) @ turns.mT @ _axes(before) @ vectors[..., None])[..., 0]


def _axes(grid: Grid) -> NDArray[np.float64]:
    """The axes along which FSL gives b-vectors. They are the image's, with the first reversed if right-handed."""
    return grid.direction * [-np.sign(np.linalg.det(grid.direction)), 1, 1]


def write_bvectors(vectors: NDArray[np.float64], path: Path) -> None:
    np.savetxt(path, vectors.T + 0.0, "%.6f")
