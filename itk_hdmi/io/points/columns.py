"""Which row of a table is its header, and which columns hold the coordinates."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError
from .numbers import is_number

_AXES = {"xyz": None, "lps": "lps", "ras": "ras", "ijk": "pixel"}  # and the coordinates that they state
_STATED = {"lps": "lps", "ras": "ras"} | dict.fromkeys(["px", "pixel", "pixels", "voxel", "voxels", "vox"], "pixel")
_OTHER_UNITS = {"µm", "μm", "um", "micron", "microns", "nm", "cm"}


class Layout(NamedTuple):
    first_row: int
    """That after any titles and the header."""
    columns: list[int]
    width: int
    coordinates: str | None = None


def find_layout(
    rows: list[list[str]], dimension: int | None, columns: Sequence[str] | None, side: str, is_named: bool
) -> Layout | None:
    """By the names in a header, or else from the first row of bare numbers. `columns` may count from 1 instead."""
    if columns is not None and len(columns) not in ([dimension] if dimension else [2, 3]):
        raise InputError(f"columns must list {dimension or '2 or 3'} columns, one for each axis, not {len(columns)}.")
    for number, row in enumerate(rows):
        layout = _of_header(row, dimension, columns, side) if is_named else _of_numbers(row, dimension, columns)
        if layout is not None:
            if (
                not is_named
                and columns is None
                and any(len(above) == len(row) and all(above) for above in rows[:number])
            ):
                return None  # a header that names other things, or the axes in an order that is not known
            return layout._replace(first_row=number + is_named)
    return None


def _of_header(row: list[str], dimension: int | None, columns: Sequence[str] | None, side: str) -> Layout | None:
    words = [re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower()) for cell in row]
    if columns is not None:
        names = [cell.strip().casefold() for cell in row]
        wanted = [str(name).strip().casefold() for name in columns]
        if not set(wanted) <= set(names) or all(name.isdigit() for name in wanted):
            return None
        found = [names.index(name) for name in wanted]
        return Layout(0, found, len(row), _stated(words[found[0]]))
    for axes, implied in _AXES.items():
        if found_sets := _sets_of(words, axes[: dimension or 3], 2 if axes == "xyz" else 3):
            chosen = [own for own in found_sets if side in words[own[0]]] or found_sets
            if len(chosen) > 1:
                sets = " or ".join(" ".join(row[column] for column in own) for own in chosen)
                raise InputError(f"The coordinates could be {sets}. Choose some as `columns`.")
            if dimension and len(chosen[0]) < dimension:
                raise InputError(f"It has no column for {axes[-1]}, and the transform is 3D. Add one.")
            return Layout(0, chosen[0], len(row), _stated(words[chosen[0][0]]) or implied)
    return None


def _sets_of(words: list[list[str]], axes: str, fewest: int) -> list[list[int]]:
    """Columns whose names differ only in their axis, such as "Centroid X px" and "Centroid Y px"."""
    sets = []
    for first, name in enumerate(words):
        if axes[0] not in name:
            continue
        others = [[axis if word == axes[0] else word for word in name] for axis in axes[1:]]
        columns = [first, *(words.index(other) for other in others if other in words)]
        if len(columns) >= fewest and others[0] in words:
            sets.append(columns)
    return sets


def _stated(name: list[str]) -> str | None:
    if unit := _OTHER_UNITS.intersection(name):
        raise InputError(f"Its coordinates are in {unit.pop()}. Convert them to millimetres or to pixels.")
    return next((_STATED[word] for word in name if word in _STATED), None)


def _of_numbers(row: list[str], dimension: int | None, columns: Sequence[str] | None) -> Layout | None:
    if columns is None:
        found = [number for number, cell in enumerate(row) if cell.strip()]
        is_whole = len(found) in ([dimension] if dimension else [2, 3])
    else:
        found = [int(name) - 1 for name in columns if str(name).isdigit()]
        is_whole = len(found) == len(columns) and all(0 <= column < len(row) for column in found)
    return Layout(0, found, len(row)) if is_whole and all(is_number(row[column]) for column in found) else None
