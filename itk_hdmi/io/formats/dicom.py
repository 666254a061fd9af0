"""DICOM files and folders. Both are taken apart into frames, which then get the same checks.

pydicom reads the headers, and SimpleITK decodes each file by itself. ITK's own series reader would cast all slices to
the first one's type, even out their gaps, and pass over a broken file.
"""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, require_memory
from ...grid import Grid
from . import with_sitk
from .stored import Stored, truncated

_SLICE_TOLERANCE = 0.1  # of the gap; headers round positions
_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_UNDEFINED_LENGTH = 0xFFFFFFFF
_DEFLATED = "1.2.840.10008.1.2.1.99"
_SLICE_VECTORS = {"SliceVector", "SliceLocationVector"}
_UNEVEN = (
    "Its slices are not evenly spaced: some are missing, or share a position, as echoes or a time series do. Pass one "
    "whole volume."
)
_FUNCTIONAL_GROUPS = (
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PlanePositionVolumeSequence",
    "PlaneOrientationVolumeSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
)


def is_dicom(head: bytes) -> bool:
    """Tell DICOM by a file's first 132 bytes. Old files have no preamble, and begin with an element of group 2 or 8."""
    return head[128:132] == b"DICM" or (head[:2] in (b"\2\0", b"\x08\0") and head[3:4] == b"\0")


def read(path: Path) -> Stored:
    header = _header(path)
    if header is None:
        raise InputError("It is a DICOM object with no pixels, such as a structure set or a report. Pass an image.")
    return _assembled({path: header})


def read_folder(folder: Path, series: str | None) -> Stored:
    found: dict[str, dict[Path, Any]] = defaultdict(dict)
    for path in _dicom_files(folder):
        if (header := _header(path)) is not None:
            found[str(header.get("SeriesInstanceUID", ""))][path] = header
    if not found:
        raise InputError("It is a folder with no DICOM files that hold images. Pass an image file, or one series.")
    if series not in found if series else len(found) > 1:
        raise InputError(
            f"It holds the series {', '.join(found)}. Pass a folder with one of them, or in Python "
            "hdmi.read_image(folder, series=UID)."
        )
    return _assembled(found[series or next(iter(found))])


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


def _header(path: Path) -> Any:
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
    return present >= max(pixels.length, _pixel_count(header) * header.BitsAllocated // 8)


def _pixel_count(header: Any) -> int:
    return header.Rows * header.Columns * _frame_count(header)


def _frame_count(header: Any) -> int:
    return int(header.get("NumberOfFrames") or 1)


def _assembled(headers: dict[Path, Any]) -> Stored:
    """The frames of some files as one volume, or as a series if they all lie in one place."""
    require_memory([sum(map(_pixel_count, headers.values()))], np.float32)
    paths = sorted(headers, key=lambda path: int(headers[path].get("InstanceNumber") or 0))
    frames = [frame for path in paths for frame in _frames(path, headers[path])]
    if len(frames) == 1:
        return frames[0]
    first = frames[0].grid
    if any(_differ(frame.grid, first) for frame in frames):
        raise InputError("Its slices differ in size, spacing or direction. Pass one volume, with no localizer.")
    if all(abs(first.to_index(frame.grid.origin)).max() < 1e-3 for frame in frames):
        grid = replace(first, size=np.array([*first.size[:2], len(frames)]))
        series = "time series, or other frames that all lie in one place"
        return Stored(np.concatenate([frame.pixels for frame in frames]), grid, series=series)
    frames.sort(key=lambda frame: float(frame.grid.origin @ first.direction[:, 2]))
    return Stored(np.concatenate([frame.pixels for frame in frames]), _stack([frame.grid for frame in frames]))


def _differ(one: Grid, other: Grid) -> bool:
    changes = [*(one.direction - other.direction).ravel(), *(one.spacing[:2] / other.spacing[:2] - 1)]
    return one.shape != other.shape or np.abs(changes).max() > 1e-3


def _stack(slices: list[Grid]) -> Grid:
    """The grid of slices that are in order."""
    first, origins = slices[0], np.array([grid.origin for grid in slices])
    step, normal = (origins[-1] - origins[0]) / (len(slices) - 1), first.direction[:, 2]
    misplaced = origins - origins[0] - np.outer(range(len(slices)), step)
    if np.linalg.norm(misplaced, axis=1).max() >= _SLICE_TOLERANCE * abs(step @ normal):
        raise InputError(_UNEVEN)
    matrix = first.index_to_physical.copy()
    is_tilted = np.linalg.norm(np.cross(step, normal)) > 1e-3 * np.linalg.norm(step)
    matrix[:3, 2] = step if is_tilted else normal * (step @ normal)
    return Grid.from_matrix([*first.size[:2], len(slices)], matrix)


def _frames(path: Path, header: Any) -> list[Stored]:
    """The frames of a file. Each is one slice thick, with its own place and its own scale of values."""
    groups = [_functional_groups(header, number) for number in range(_frame_count(header))]
    positions = [tuple(group["ImagePositionPatient"]) for group in groups if "ImagePositionPatient" in group]
    if len(set(positions)) < len(positions):  # ITK may fail on these, without a word of the cause
        raise InputError(_UNEVEN)
    whole = with_sitk.read(path)
    if len(groups) == 1:
        return [whole]
    scales = [(float(group.get("RescaleSlope", 1)), float(group.get("RescaleIntercept", 0))) for group in groups]
    pixels = whole.pixels
    if len(set(scales)) > 1:  # ITK gives every frame the first one's
        slopes, intercepts = np.array(scales).T.reshape(2, -1, 1, 1, 1)
        pixels = (pixels - intercepts[0]) / slopes[0] * slopes + intercepts
    grids = [
        _frame_grid(whole.grid, group, depth) for group, depth in zip(groups, _depths(header, whole.grid), strict=True)
    ]
    return [Stored(frame[None], grid) for frame, grid in zip(pixels, grids, strict=True)]


def _functional_groups(header: Any, number: int) -> dict[str, Any]:
    """What an enhanced file states of one frame, by keyword."""
    groups = [
        *header.get("SharedFunctionalGroupsSequence", []),
        *header.get("PerFrameFunctionalGroupsSequence", [])[number : number + 1],
    ]
    items = [item for group in groups for name in _FUNCTIONAL_GROUPS for item in group.get(name, [])]
    return {element.keyword: element.value for item in items for element in item if not element.is_empty}


def _depths(header: Any, grid: Grid) -> NDArray[np.float64]:
    """How far frames with no position of their own lie from the first. It is 0 unless the file calls them slices."""
    from pydicom.datadict import keyword_for_tag

    if offsets := header.get("GridFrameOffsetVector"):  # a dose grid
        return np.array(offsets, float) - float(offsets[0])
    varying = {keyword_for_tag(int(tag)) for tag in np.ravel(header.get("FrameIncrementPointer") or [])}
    is_spaced = "SpacingBetweenSlices" in header or "SpacingBetweenSlices" in _functional_groups(header, 0)
    are_slices = varying <= _SLICE_VECTORS if varying else is_spaced
    return np.arange(grid.size[2]) * grid.spacing[2] * are_slices


def _frame_grid(whole: Grid, stated: dict[str, Any], depth: float) -> Grid:
    """ITK's reading of the file, but for what the frame states itself."""
    direction, spacing = whole.direction, whole.spacing
    if axes := stated.get("ImageOrientationPatient") or stated.get("ImageOrientationVolume"):
        across, down = np.array(axes, float).reshape(2, 3)
        direction = np.stack([across, down, np.cross(across, down)], axis=1)
    if "PixelSpacing" in stated:
        spacing = np.array([*stated["PixelSpacing"][::-1], 1], float)
    position = stated.get("ImagePositionPatient") or stated.get("ImagePositionVolume")
    origin = whole.origin + depth * direction[:, 2] if position is None else np.array(position, float)
    return Grid.create([*whole.size[:2], 1], spacing, origin, direction)
