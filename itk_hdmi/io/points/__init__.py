"""Files of points: tables, Slicer's markups and GeoJSON. Each is written back with only its coordinates changed."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from .base import COORDINATES, Grids, PointFile
from .documents import read_document
from .pairing import partners
from .tables import read_table

__all__ = ["COORDINATES", "Grids", "PointFile", "partners", "read_points"]


def read_points(
    path: str | os.PathLike,
    dimension: int | None,
    columns: Sequence[str | int] | None = None,
    decimal: str | None = None,
    side: str = "",
) -> PointFile:
    """`side` is "fixed" or "moving", and chooses among the columns of a table that has both."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"The file of points {path} does not exist. Check the path.")
    text = path.read_bytes().decode(errors="surrogateescape")  # so that text in any encoding is written back as it is
    try:
        if "\0" in text:
            raise InputError("It is not plain text in UTF-8. Save it as CSV UTF-8.")
        if path.suffix.lower() in (".json", ".geojson"):
            return read_document(text, dimension)
        if text.startswith("Point\t0\t; InputIndex"):  # transformix's output. Its other figures would go stale
            found = re.findall(r"OutputPoint = \[ (.*?) \]", text)
            text, columns = "\n".join(["point", str(len(found)), *found, ""]), None
        names = None if columns is None else list(map(str, columns))
        return read_table(text, path.suffix.lower() == ".fcsv", dimension, names, decimal, side)
    except InputError as error:
        raise InputError(f"Cannot use {path}. {error}") from error.__cause__
