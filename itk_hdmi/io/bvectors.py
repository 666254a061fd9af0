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
    """(frame, component), from a row for each component or for each frame. A square table has FSL's, the former."""
    rows = _read(Path(source)) if isinstance(source, str | os.PathLike) else source
    try:
        table = np.array(rows, float)
    except ValueError as error:
        raise InputError("The b-vectors are not a plain table of numbers. Pass three rows, as FSL has them.") from error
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
    return [cells for line in lines if (cells := re.findall(r"[^\s,;]+", line.partition("#")[0]))]


def rotated(vectors: NDArray[np.float64], turns: NDArray[np.float64], before: Grid, after: Grid) -> NDArray[np.float64]:
    """As a subject met them who had made these turns in physical space, and from one grid's axes to another's."""
    return (np.linalg.inv(_axes(after)) @ turns.mT @ _axes(before) @ vectors[..., None])[..., 0]


def _axes(grid: Grid) -> NDArray[np.float64]:
    """FSL's are the image's, except that the first is reversed if those are right-handed."""
    return grid.direction * [-np.sign(np.linalg.det(grid.direction)), 1, 1]


def write_bvectors(vectors: NDArray[np.float64], path: Path) -> None:
    np.savetxt(path, vectors.T + 0.0, "%.6f")
