"""Which files of a folder are DICOM images, whether they are whole, and which series they make."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from ....errors import InputError
from ..stored import truncated

Headers = dict[Path, Any]
"""The files of one series, each with pydicom's data set."""

_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_DEFLATED = "1.2.840.10008.1.2.1.99"
_NAMES = ("SeriesNumber", "Modality", "SeriesDescription")


def is_dicom(head: bytes) -> bool:
    """Tell DICOM by a file's first 132 bytes. Old files have no preamble, and begin with an element of group 2 or 8."""
    return head[128:132] == b"DICM" or (head[:2] in (b"\2\0", b"\x08\0") and head[3:4] == b"\0")


def series_in(folder: Path) -> dict[str, Headers]:
    """By their UIDs."""
    found: dict[str, Headers] = defaultdict(dict)
    for path in _dicom_files(folder):
        if (header := header_of(path)) is not None:
            found[str(header.get("SeriesInstanceUID", ""))][path] = header
    return found


def chosen_series(found: dict[str, Headers], name: str | None) -> str:
    """The UID of the one series that has this UID, number, modality or description."""
    if not found:
        raise InputError("It is a folder with no DICOM files that hold images. Pass an image file, or one series.")
    names = {uid: [str(next(iter(own.values())).get(key) or "") for key in _NAMES] for uid, own in found.items()}
    fitting = [uid for uid in found if not name or name.casefold() in map(str.casefold, [uid, *names[uid]])]
    if len(fitting) == 1:
        return fitting[0]
    listed = "".join(
        f"\n  {number or '-'}  {modality}  {description!r}  {len(found[uid])} file{'s' * (len(found[uid]) > 1)}  {uid}"
        for uid, (number, modality, description) in names.items()
    )
    cause = f"{len(fitting) or 'None'} of its series are called {name!r}" if name else "It holds several series"
    raise InputError(
        f"{cause}. Choose one by its number, modality, description or UID, with --series NAME, as FOLDER:NAME or by "
        f"hdmi.read_image(folder, series=NAME):{listed}"
    )


def _dicom_files(folder: Path) -> list[Path]:
    """The DICOM files of a folder. Any other file that is named like them is refused as a broken slice.

    If it were skipped, and lay at an end of the stack, no gap would show that it is missing.
    """

    def pattern(path: Path) -> str:
        return re.sub(r"\d+", "0", path.name)

    slices: list[Path] = []
    others: list[Path] = []
    for path in sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith(".")):
        with path.open("rb") as file:
            (slices if is_dicom(file.read(132)) else others).append(path)
    patterns = set(map(pattern, slices))
    for path in others:
        if path.suffix.lower() in (".dcm", ".ima") or pattern(path) in patterns:
            raise truncated(f"Its file {path.name}")
    return slices


def header_of(path: Path) -> Any:
    """None for an object that is no image."""
    import pydicom

    try:
        header = pydicom.dcmread(path, defer_size=1024, force=True)
        stored = [header.get_item(keyword, keep_deferred=True) for keyword in _PIXEL_DATA if keyword in header]
        has_class = "SOPInstanceUID" in header  # which follows the class, so that is not cut short
        if not stored and ("FileSetID" in header or (has_class and "Image Storage" not in header.SOPClassUID.name)):
            return None
        is_whole = bool(stored) and _is_whole(header, stored[0], path.stat().st_size)
    except Exception as error:  # a header that breaks off fails in many ways
        raise truncated(f"The file {path.name}") from error
    if not is_whole:
        raise truncated(f"The file {path.name}")
    return header


def _is_whole(header: Any, pixels: Any, file_size: int) -> bool:
    if pixels.length == _UNDEFINED_LENGTH:  # compressed, and pydicom has found its end
        return True
    is_deflated = header.file_meta.get("TransferSyntaxUID") == _DEFLATED
    present = pixels.length if is_deflated else min(pixels.length, file_size - pixels.value_tell)
    return present >= max(pixels.length, pixel_count(header) * header.BitsAllocated // 8)


def pixel_count(header: Any) -> int:
    return header.Rows * header.Columns * frame_count(header)


def frame_count(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)
