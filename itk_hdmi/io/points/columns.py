"""Which row of a table is its header, and which columns hold the coordinates."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...errors import InputError
from .frames import AXES, words_of
from .numbers import is_number

MISSING = {"", "na", "n/a", "nan", "#n/a"}

_REMARK = re.compile(r"\s*[#%]+\s*(columns\s*=\s*)?")  # before the header, as NumPy and Slicer write it


class Layout(NamedTuple):
    first_row: int
    """That after any titles and the header."""
    columns: list[int]
    width: int
    header: list[str]
    """Empty if there is none."""


def find_layout(
    rows: list[list[str]],
    delimiter: str,
    dimension: int | None,
    columns: Sequence[str] | None,
    side: str,
    is_named: bool,
) -> Layout | None:
    """By the names in a header, or else from the first row of bare numbers. `columns` may count from 1 instead."""
    if columns is not None and len(columns) not in ([dimension] if dimension else [2, 3]):
        raise InputError(f"columns must list {dimension or '2 or 3'} columns, one for each axis, not {len(columns)}.")
    headers = [_as_header(row, delimiter) for row in rows]
    for number, (row, header) in enumerate(zip(rows, headers, strict=True)):
        if is_named:
            if found := _of_header(header, dimension, columns, side):
                return Layout(number + 1, found, len(header), header)
        elif found := _of_pandas(row, rows[number + 1 :], dimension, columns):
            return Layout(number + 1, found, len(row), header)
        elif found := _of_numbers(row, dimension, columns):
            above = [own for own in headers[:number] if len(own) == len(row) and all(own[n] for n in found)]
            if above and columns is None and not rows[headers.index(above[-1])][0].startswith("#"):
                return None  # a header that names other things, or the axes in an order that is not known
            return Layout(number, found, len(row), above[-1] if above else [])
    return None


def _as_header(row: list[str], delimiter: str) -> list[str]:
    if not row or not (remark := _REMARK.match(row[0])):
        return row
    first = row[0][remark.end() :]
    return [first, *row[1:]] if first or delimiter != " " else row[1:]


def _of_header(row: list[str], dimension: int | None, columns: Sequence[str] | None, side: str) -> list[int] | None:
    if columns is not None:
        names, wanted = ([name.strip().casefold() for name in own] for own in (row, columns))
        is_there = set(wanted) <= set(names) and not all(map(str.isdigit, wanted))
        return [names.index(name) for name in wanted] if is_there else None
    words = list(map(words_of, row))
    for axes in AXES:
        if found_sets := _sets_of(words, axes[: dimension or 3], 2 if axes == "xyz" else 3):
            chosen = [own for own in found_sets if side in words[own[0]]] or found_sets
            if len(chosen) > 1:
                sets = " or ".join(" ".join(row[column] for column in own) for own in chosen)
                raise InputError(f"The coordinates could be {sets}. Choose some as `columns`.")
            if dimension and len(chosen[0]) < dimension:
                raise InputError(
                    f"It has no column for {axes[-1]} that is named like the others, and the transform is 3D. Add one, "
                    "or list all three as `columns`."
                )
            return chosen[0]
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


def _of_pandas(
    row: list[str], below: list[list[str]], dimension: int | None, columns: Sequence[str] | None
) -> list[int] | None:
    """Columns that pandas has numbered from 0, perhaps after its index."""
    has_index = row[:1] == [""]
    if len(row) < 2 + has_index or row[has_index:] != list(map(str, range(len(row) - has_index))):
        return None
    found = _of_numbers(row, dimension, columns)
    are_floats = bool(below) and all(re.search(r"[.,a-z]|^$", cell) for own in below for cell in own)
    if found and not has_index and not are_floats:
        raise InputError(f"The row {','.join(row)} may be a point or a header. Put a header such as x,y,z at the top.")
    return found


def _of_numbers(row: list[str], dimension: int | None, columns: Sequence[str] | None) -> list[int] | None:
    """The row may be that of a missing point, as NumPy writes it."""
    if columns is None:
        found = [number for number, cell in enumerate(row) if cell.strip()]
        is_whole = len(found) in ([dimension] if dimension else [2, 3])
    else:
        found = [int(name) - 1 for name in columns if name.isdigit()]
        is_whole = len(found) == len(columns) and all(0 <= column < len(row) for column in found)
    cells = [row[column].strip().lower() for column in found] if is_whole else [""]
    return found if all(is_number(cell) or cell in MISSING - {""} for cell in cells) else None
