"""Numbers as spreadsheets spell them, with a decimal point or a decimal comma."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError

_NUMBER = re.compile(r"\s*[-+−]?[\d.,]*\d[\d.,]*(?:[eE][-+]?\d+)?\s*")
_GROUPED = (
    r"\s*[-+−]?[1-9]\d{{0,2}}(?:[{0}\s']\d{{3}})+(?:[{1}]\d*)?\s*"  # with a mark for thousands, and a decimal one
)
_OTHER = {".": ",", ",": "."}


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def decimal_mark(columns: Sequence[Sequence[str]], delimiter: str) -> str:
    """The table's decimal mark: the one without which some cell could not be read.

    If no cell decides, it is a comma in a table with semicolons, and a point in any other.
    """
    usual = "," if delimiter == ";" else "."
    present = [mark for mark in _OTHER if any(mark in "".join(column) for column in columns)]
    if present in ([], [usual]):
        return usual
    for mark in present:
        as_thousands = re.compile(_GROUPED.format(mark, _OTHER[mark]))
        if any(mark in cell and not as_thousands.fullmatch(cell) for column in columns for cell in column):
            return mark
    example = next(cell for column in columns for cell in column if _OTHER[usual] in cell)
    raise InputError(f"The mark in {example.strip()} may be a decimal one or one for thousands. Pass `decimal`.")


def as_numbers(cells: Sequence[str], decimal: str, rows: NDArray[np.int64]) -> NDArray[np.float64]:
    """`rows` has each cell's row, for a message."""
    if decimal not in _OTHER:
        raise InputError(f'decimal must be "." or ",", not {decimal!r}.')
    values = None
    if _OTHER[decimal] not in "".join(cells):
        with suppress(ValueError):  # the quick way, which serves for most files
            values = np.array(cells if decimal == "." else [cell.replace(",", ".") for cell in cells], float)
    if values is None:
        values = np.array([_number(cell, decimal) for cell in cells])
    if not np.isfinite(values).all():
        first = np.flatnonzero(~np.isfinite(values))[0]
        raise InputError(
            f"Row {rows[first]} has {cells[first]!r} for a coordinate. Put a number there, or clear the row."
        )
    return values


def _number(cell: str, decimal: str) -> float:
    """NaN if it is none."""
    if re.fullmatch(_GROUPED.format(_OTHER[decimal], decimal), cell):
        cell = re.sub(rf"[{_OTHER[decimal]}\s']", "", cell)
    with suppress(ValueError):
        return np.nan if _OTHER[decimal] in cell else float(cell.replace(",", ".").replace("−", "-"))
    return np.nan


def as_texts(values: NDArray[np.float64], decimal: str, unit: float = 1.0) -> list[str]:
    """To six decimals, and to more in a unit of many millimetres, or if they are so small that those say little."""
    largest = float(np.abs(values).max()) or 1.0
    form = f"%.{max(6, 6 + round(np.log10(unit)), 7 - int(np.ceil(np.log10(largest))))}f\n"
    return (form * len(values) % tuple(values.tolist())).replace(".", decimal).split()
