"""DICOM files and folders. Both are taken apart into frames, which then get the same checks.

ITK's own series reader is not used. It would cast all slices to the first one's type, take their gaps for even, and
pass over a broken file.
"""

from pathlib import Path

from ....errors import InputError
from ..stored import Stored
from .files import chosen_series, header_of, is_dicom, series_in
from .volumes import assembled

__all__ = ["chosen_series", "is_dicom", "read", "read_folder", "series_in"]


def read(path: Path) -> Stored:
    header = header_of(path)
    if header is None:
        raise InputError("It is a DICOM object with no pixels, such as a structure set or a report. Pass an image.")
    return assembled({path: header}, path)


def read_folder(folder: Path, series: str | None) -> Stored:
    found = series_in(folder)
    return assembled(found[chosen_series(found, series)], folder)
