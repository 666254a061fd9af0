"""Tables of points as spreadsheets and viewers save them, Slicer's .fcsv and elastix's among them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ...errors import InputError
from ...geometry.transforms import Points
from .base import Frame, PointFile
from .columns import MISSING, Layout, find_layout
from .frames import frame_of
from .numbers import as_numbers, as_texts, decimal_mark, is_number

Rows = list[list[str]]

_DELIMITERS = ";\t,| "  # a comma comes after those that allow a decimal comma
_MOST_TITLE_ROWS = 50
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}
_BYTE_ORDER_MARK = "\ufeff"
_NAMES = ("label", "name", "landmark", "id", "")  # of the column that names the points. The last is pandas' index
_FCSV_STATUS = 14  # Slicer 5 writes this column, and one more, without naming them. It has 2 for a point that is placed


def read_table(
    text: str, is_fcsv: bool, dimension: int | None, columns: Sequence[str] | None, decimal: str | None, side: str
) -> PointFile:
    mark, text = _BYTE_ORDER_MARK * text.startswith(_BYTE_ORDER_MARK), text.removeprefix(_BYTE_ORDER_MARK)
    is_fcsv = is_fcsv or bool(re.match(r"\W*(Markups fiducial|Fiducial List) file", text))
    try:
        delimiter, layout = _find_table(text, dimension, columns, side)
        lines = io.StringIO(text, newline="")
        reader = _reader(lines, delimiter)
        list(islice(reader, layout.first_row))
        head, rows = text[: lines.tell()], list(reader)
    except csv.Error as error:
        raise InputError(f"It is no whole table ({error}). Check its quotation marks.") from error
    if '"' in text:
        _require_no_swallowed_row(rows, layout, delimiter)
    layout = layout._replace(width=max(layout.width, _FCSV_STATUS + 2)) if is_fcsv else layout
    listed, present = _points_among(rows, layout, is_fcsv)
    if delimiter == " " and sum(map(bool, layout.header)) > sum(map(bool, rows[present[0]])):
        raise InputError("Its header has more words than its rows have cells. Separate the cells by commas or tabs.")
    cells = [[rows[number][column] for number in present] for column in layout.columns]
    decimal, places = decimal or decimal_mark(cells, delimiter), np.searchsorted(listed, present)
    points = np.full((len(listed), len(cells)), np.nan)
    points[places] = np.column_stack(
        [as_numbers(own, decimal, layout.first_row + 1 + np.array(present)) for own in cells]
    )

    def with_points(others: Points) -> str:
        for column, values in zip(layout.columns, others[places].T, strict=True):
            for number, cell in zip(present, as_texts(values, decimal, max(frame.units or [1])), strict=True):
                rows[number][column] = cell
        body = io.StringIO(newline="")
        csv.writer(body, delimiter=delimiter, lineterminator="\r\n" if "\r" in text else "\n").writerows(rows)
        return mark + head + body.getvalue()

    def cells_under(*names: str) -> list[str] | None:
        column = _column(layout, *names)
        return None if column is None else ["".join(rows[number][column : column + 1]).strip() for number in listed]

    if is_fcsv:
        frame = _of_slicer(head)
    else:
        units = list(set(cells_under("unit", "units") or ()))
        frame = _of_elastix(head, len(listed)) or frame_of(head, layout.header, layout.columns, units)
    blanks = tuple(int(n) for n in np.flatnonzero(np.isnan(points[:, 0])) if not "".join(rows[listed[n]]).strip())
    return PointFile(points, with_points, frame, lambda: cells_under(*_NAMES), blanks)


def _reader(lines: io.StringIO, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter in ", ")


def _find_table(text: str, dimension: int | None, columns: Sequence[str] | None, side: str) -> tuple[str, Layout]:
    """Find the delimiter and the layout. Every delimiter is tried for a header, before any is tried without one."""
    tops = {
        own: list(islice(_reader(io.StringIO(text[:200_000], newline=""), own), _MOST_TITLE_ROWS))
        for own in _DELIMITERS
    }
    for is_named in (True, False):
        for delimiter, rows in tops.items():
            if layout := find_layout(rows, delimiter, dimension, columns, side, is_named):
                return delimiter, layout
    wanted = ", ".join(columns or "xyz"[: dimension or 2])
    raise InputError(
        f"No row names the columns {wanted}. Name them so, or list the coordinates' columns as `columns`, by their "
        "names or by their numbers from 1."
    )


def _column(layout: Layout, *names: str) -> int | None:
    """The first that has one of these names."""
    header = [cell.strip().lower() for cell in layout.header]
    return next((header.index(name) for name in names if name in header), None)


def _require_no_swallowed_row(rows: Rows, layout: Layout, delimiter: str) -> None:
    """A lone quotation mark, as for inches or ditto, makes the rows after it part of its cell."""
    for number, row in enumerate(rows):
        for line in (line for cell in row if "\n" in cell or "\r" in cell for line in cell.splitlines()[1:]):
            cells = line.split(None if delimiter == " " else delimiter)
            if len(cells) > max(layout.columns) and all(is_number(cells[column]) for column in layout.columns):
                raise InputError(
                    f"A quotation mark in row {layout.first_row + number + 1} opens a cell that takes in the next "
                    "points. Remove it."
                )


def _points_among(rows: Rows, layout: Layout, is_fcsv: bool) -> tuple[list[int], list[int]]:
    """The numbers of the rows that stand for a point, and of those whose point is not missing."""
    first, last = layout.columns[0], max(layout.columns)
    status, undefined = (_FCSV_STATUS, {"0", "1", "3"}) if is_fcsv else (_column(layout, "defined"), {"0"})
    listed, present = [], []
    for number, row in enumerate(rows):
        if len(row) > layout.width and any(row[layout.width :]):
            raise InputError(
                f"Row {layout.first_row + number + 1} has more cells than the first. If its numbers have decimal "
                "commas, save it with semicolons."
            )
        if len(row) > last and (cell := row[first].strip().lower()) not in MISSING and cell[0] != "#":
            if status is None or undefined.isdisjoint(row[status : status + 1]):
                present.append(number)
        elif len(row) <= last and not _has_any(row, layout.columns) or row[0].startswith("#") and row[0] != "#N/A":
            continue
        elif _has_any(row, layout.columns):
            raise InputError(f"Row {layout.first_row + number + 1} lacks a coordinate. Fill it in, or clear the row.")
        listed.append(number)
    if not present:
        raise InputError("It has no row with a point. Check that it is the right file.")
    if _SUMMARIES.intersection(cell.strip(" :").lower() for cell in rows[present[-1]]):
        raise InputError(f"Row {layout.first_row + present[-1] + 1} seems to sum up the others. Remove or rename it.")
    return listed, present


def _has_any(row: Sequence[str], columns: list[int]) -> bool:
    return any(row[column].strip().lower() not in MISSING for column in columns if column < len(row))


def _of_slicer(head: str) -> Frame:
    """An .fcsv file that names no coordinate system is in RAS, which was all that Slicer once knew."""
    named = re.search(r"CoordinateSystem\s*=\s*(\w+)", head)
    coordinates = {"0": "ras", "RAS": "ras", "1": "lps", "LPS": "lps"}.get(named[1] if named else "RAS")
    if coordinates is None:
        raise InputError("Its coordinate system is neither LPS nor RAS. Save it again from Slicer.")
    return Frame(coordinates)


def _of_elastix(head: str, count: int) -> Frame | None:
    """Its files begin with their kind and their count. To it a count alone means indices, but not to others."""
    if not (found := re.fullmatch(r"\s*(index|point)?\s*(\d+)\s*", head)):
        return None
    if int(found[2]) != count:
        raise InputError(f"It announces {found[2]} points, and has {count}. Mend the count.")
    return Frame({"index": "pixel", "point": "lps"}.get(found[1]), usual=None)
