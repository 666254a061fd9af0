"""What SimpleITK passes over in NRRD files: units, time, lists and tensors."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...images.tensors import as_matrices, as_triangles
from ...images.units import in_millimetres, seconds
from .stored import Stored

_SPATIAL_KINDS = ("domain", "space", "???", "none")
_TO_LPS = {"right-anterior-superior": [-1, -1, 1], "ras": [-1, -1, 1], "left-anterior-superior": [1, -1, 1]}
_TO_LPS["las"] = _TO_LPS["left-anterior-superior"]


def as_stated(stored: Stored, fields: dict[str, str]) -> Stored:
    """ITK's reading of a file, completed by its header's fields."""
    count, grid = int(fields["dimension"]), stored.grid
    kinds, units = fields.get("kinds", "none " * count).split(), shlex.split(fields.get("units", '"" ' * count))
    axes = [("time" if seconds(unit) else kind, unit) for kind, unit in zip(kinds, units, strict=True)]
    channels, position = "", None
    if len(axes) > grid.dimension:  # ITK takes one for the channels: a list only if there is no other
        others = [n for n, kind in enumerate(kinds) if kind not in (*_SPATIAL_KINDS, "time")]
        channels = axes.pop(position := min(others, key=lambda n: kinds[n] == "list"))[0]
    if not all(kind in _SPATIAL_KINDS for kind, _ in axes[:-1]):
        raise InputError("One of its first axes is time or a list, not space. Pass one frame, or put that axis last.")
    is_time = axes[-1][0] == "time" or "time" in fields.get("space", "")
    series = "time series" if is_time else None if axes[-1][0] in _SPATIAL_KINDS else "list of images"

    stated = shlex.split(fields.get("spaceunits", "")) or [unit for _, unit in axes]
    stored = Stored(
        stored.pixels,
        in_millimetres(grid, stated[: grid.dimension - bool(series)]),
        channels.startswith("RGBA"),
        meaning="vectors" if channels.endswith(("vector", "gradient", "normal")) else None,
        series=series,
        seconds=seconds(stated[-1], grid.spacing[-1]),
        has_listed_channels=channels == "list" and not series,
    )
    if channels == "3D-matrix":
        return replace(stored, pixels=_along_the_axes(stored, fields), meaning="tensors")
    labels = shlex.split(fields.get("labels", ""))
    if stored.has_listed_channels and (f"axis{position}indextype" in fields or {"frame", "time"} & set(labels)):
        return replace(stored, seconds=_sequence_step(fields, position)).with_channels_as_frames("sequence of Slicer's")
    return stored


def _sequence_step(fields: dict[str, str], axis: int | None) -> float | None:
    """A sequence may be indexed by anything, so its index counts only if it is called time."""
    if fields.get(f"axis{axis}indextype") != "=numeric" or "time" not in fields.get("labels", ""):
        return None
    times = np.array(fields[f"axis{axis}indexvalues"].removeprefix("=").split(), float)
    return float(np.diff(times).mean()) if len(times) > 1 else None


def _along_the_axes(stored: Stored, fields: dict[str, str]) -> NDArray:
    """Tensors, from the file's measurement frame to the axes of its grid."""
    numbers = re.findall(r"[^\s(),]+", fields.get("measurementframe", "(1,0,0) (0,1,0) (0,0,1)"))
    frame = np.diag(_TO_LPS.get(fields.get("space", "").lower(), [1, 1, 1])) @ np.array(numbers, float).reshape(3, 3).T
    change = np.linalg.solve(stored.grid.direction, frame).astype(np.result_type(stored.pixels, np.float32))
    return as_triangles(change @ stored.pixels.reshape(*stored.grid.shape, 3, 3) @ change.T)


def with_whole_tensors(stored: Stored) -> Stored:
    """All nine entries in LPS, as Slicer writes them."""
    axes = stored.grid.direction.astype(stored.pixels.dtype)
    return replace(stored, pixels=(axes @ as_matrices(stored.pixels) @ axes.T).reshape(*stored.grid.shape, -1))


def name_axes(path: Path, stored: Stored) -> None:
    """Tell, in a file that ITK has written, that it holds tensors or ends with time."""
    if stored.meaning != "tensors" and not stored.series:
        return
    header, _, pixels = path.read_bytes().partition(b"\n\n")
    if stored.meaning == "tensors":
        header = header.replace(b"kinds: vector", b"kinds: 3D-matrix") + b"\nmeasurement frame: (1,0,0) (0,1,0) (0,0,1)"
    if stored.series:
        header = re.sub(rb"(?m)^(kinds: .*)domain$", rb"\1time", header)
    if stored.seconds:
        header += b"\nspace units:" + b' "mm"' * (stored.grid.dimension - 1) + b' "s"'
    with path.open("wb") as file:
        file.writelines([header, b"\n\n", pixels])
