"""Tables of points as spreadsheets and viewers save them, Slicer's .fcsv among them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...geometry.transforms import Points
from .base import PointFile
from .columns import Layout, find_layout
from .numbers import as_numbers, as_texts, decimal_mark

_DELIMITERS = ";\t,| "  # a comma comes after those that allow a decimal comma
_MOST_TITLE_ROWS = 50
_MISSING = {"", "na", "n/a", "nan", "#n/a"}
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_BYTE_ORDER_MARK = "\ufeff"


class _Table(NamedTuple):
    delimiter: str
    layout: Layout


def read_table(
    text: str, dimension: int | None, columns: Sequence[str] | None, decimal: str | None, side: str
) -> PointFile:
    mark, text = _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK), text.removeprefix(_BYTE_ORDER_MARK)
    try:
        delimiter, layout = _find_table(text, dimension, columns, side)
        lines = io.StringIO(text, newline="")
        reader = _reader(lines, delimiter)
        list(islice(reader, layout.first_row))
        head, rows = text[: lines.tell()], list(reader)
    except csv.Error as error:
        raise InputError(f"It is no whole table ({error}). Check its quotation marks.") from error
    numbers, cells = _cells(rows, layout)
    decimal = decimal or decimal_mark(cells, delimiter)
    points = np.column_stack([as_numbers(own, decimal, layout.first_row + 1 + np.array(numbers)) for own in cells])

    def with_points(others: Points) -> str:
        for column, values in zip(layout.columns, others.T, strict=True):
            for number, cell in zip(numbers, as_texts(values, decimal), strict=True):
                rows[number][column] = cell
        body = io.StringIO(newline="")
        csv.writer(body, delimiter=delimiter, lineterminator="\r\n" if "\r" in text else "\n").writerows(rows)
        return mark + head + body.getvalue()

    return PointFile(points, with_points, _slicers_coordinates(head) or layout.coordinates)


def _reader(lines: io.StringIO, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter in ", ")


def _find_table(text: str, dimension: int | None, columns: Sequence[str] | None, side: str) -> _Table:
    """Find the delimiter and the layout. Every delimiter is tried for a header, before any is tried without one."""
    tops = {
        own: list(islice(_reader(io.StringIO(text[:200_000], newline=""), own), _MOST_TITLE_ROWS))
        for own in _DELIMITERS
    }
    for is_named in (True, False):
        for delimiter, rows in tops.items():
            if layout := find_layout(rows, dimension, columns, side, is_named):
                return _Table(delimiter, layout)
    wanted = ", ".join(columns or "xyz"[: dimension or 2])
    raise InputError(f"No row names the columns {wanted}. Name them so, or list the coordinates' columns as `columns`.")


def _cells(rows: Sequence[Sequence[str]], layout: Layout) -> tuple[list[int], list[list[str]]]:
    """The numbers of the rows that have a point, and for each axis their cells."""
    first, last = layout.columns[0], max(layout.columns)
    numbers = []
    for number, row in enumerate(rows):
        if len(row) > layout.width and any(row[layout.width :]):
            raise InputError(
                f"Row {layout.first_row + number + 1} has more cells than the first. If its numbers have decimal "
                "commas, save it with semicolons."
            )
        if len(row) > last and row[first].strip().lower() not in _MISSING:
            numbers.append(number)
        elif _has_any(row, layout.columns) and not row[0].startswith("#"):
            raise InputError(f"Row {layout.first_row + number + 1} lacks a coordinate. Fill it in, or clear the row.")
    if not numbers:
        raise InputError("It has no row with a point. Check that it is the right file.")
    if _SUMMARIES.intersection(cell.strip(" :").lower() for cell in rows[numbers[-1]]):
        raise InputError(f"Row {layout.first_row + numbers[-1] + 1} seems to sum up the others. Remove or rename it.")
    return numbers, [[rows[number][column] for number in numbers] for column in layout.columns]


def _has_any(row: Sequence[str], columns: list[int]) -> bool:
    return any(row[column].strip().lower() not in _MISSING for column in columns if column < len(row))


def _slicers_coordinates(head: str) -> str | None:
    """An .fcsv file that names none is from a Slicer that knew only RAS."""
    if not re.match(r"\W*Markups fiducial file", head):
        return None
    named = re.search(r"CoordinateSystem\s*=\s*(\w+)", head)
    coordinates = {"0": "ras", "RAS": "ras", "1": "lps", "LPS": "lps"}.get(named[1] if named else "RAS")
    if coordinates is None:
        raise InputError("Its coordinate system is neither LPS nor RAS. Save it again from Slicer.")
    return coordinates
