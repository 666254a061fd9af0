"""What a file states of each of its frames: where it lies, and when it was taken."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....errors import notify
from ....grid import Grid
from ..stored import Stored
from .files import frame_count
from .values import decoded, stated_grid

Frame = dict[str, Any]
"""The elements that hold for one frame, by keyword."""

_OF_A_FILE = (
    *("ImagePositionPatient", "SpacingBetweenSlices"),
    *("TriggerTime", "AcquisitionDate", "AcquisitionTime", "FrameReferenceTime"),
)
_FUNCTIONAL_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence"),
    *("PlanePositionVolumeSequence", "PlaneOrientationVolumeSequence"),
    *("PixelValueTransformationSequence", "RealWorldValueMappingSequence"),
    *("FrameContentSequence", "CardiacSynchronizationSequence"),
)
_SLICE_VECTORS = {"SliceVector", "SliceLocationVector"}
_CENTIMETRES = 3  # the code of that unit in an ultrasound region


def stated_frames(header: Any) -> list[Frame]:
    """Of several frames, the file's own position is only the first one's, so none gets it."""
    count = frame_count(header)
    common = {name: header.get(name) for name in _OF_A_FILE[count > 1 :] if header.get(name) not in (None, "")}
    common |= _elements(header.get("SharedFunctionalGroupsSequence", []))
    each = header.get("PerFrameFunctionalGroupsSequence", [])
    return [common | _elements(each[number : number + 1]) for number in range(count)]


def _elements(groups: Any) -> Frame:
    items = [item for group in groups for name in _FUNCTIONAL_GROUPS for item in group.get(name, [])[:1]]
    return {element.keyword: element.value for item in items for element in item if not element.is_empty}


def read_frames(path: Path, header: Any, frames: list[Frame]) -> list[Stored]:
    """Each is one slice thick, with its own place."""
    whole = decoded(path, header, frames)
    grid = whole.grid
    if spacing := _ultrasound_spacing(path, header):
        whole, grid = replace(whole, is_picture=True), replace(grid, spacing=np.array([*spacing, grid.spacing[2]]))
    depths = _depths(header, frames[0], grid)
    return [
        replace(whole, pixels=pixels[None], grid=stated_grid(grid.cropped([0, 0, depth], [*grid.size[:2], 1]), frame))
        for pixels, frame, depth in zip(whole.pixels, frames, depths, strict=True)
    ]


def _ultrasound_spacing(path: Path, header: Any) -> tuple[float, float] | None:
    """That of the regions that show a plane. Others are traces over time."""
    spacings = {
        (10 * abs(region.PhysicalDeltaX), 10 * abs(region.PhysicalDeltaY))
        for region in header.get("SequenceOfUltrasoundRegions", [])
        if region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
    }
    if len(spacings) > 1 and not np.allclose(list(spacings), min(spacings), rtol=1e-3):
        notify(f"The regions of {path.name} have different scales, so it is measured in pixels.")
        return 1, 1
    return min(spacings, default=None)


def _depths(header: Any, first: Frame, grid: Grid) -> NDArray[np.float64]:
    """How many steps frames with no position of their own lie from the first. It is 0 unless they are slices."""
    from pydicom.datadict import keyword_for_tag

    if grid.size[2] > 1 and (offsets := header.get("GridFrameOffsetVector")):  # a dose grid
        return (np.array(offsets, float) - float(offsets[0])) / grid.spacing[2]
    varying = {keyword_for_tag(int(tag)) for tag in np.ravel(header.get("FrameIncrementPointer") or [])}
    are_slices = varying <= _SLICE_VECTORS if varying else "SpacingBetweenSlices" in first
    return np.arange(grid.size[2], dtype=float) * are_slices


def interval(header: Any, frames: list[Frame]) -> float | None:
    """The mean of the seconds between frames in one place, by the first of the clocks that advances through them."""
    if steps := header.get("FrameTimeVector"):
        return float(np.mean(steps[1:])) / 1000
    if header.get("FrameTime"):
        return float(header.FrameTime) / 1000
    for clock in zip(*map(_clocks, frames), strict=True):
        if None not in clock and (np.diff(clock) > 0).all():
            return float(np.diff(clock).mean())
    return None


def _clocks(frame: Frame) -> list[float | None]:
    """In seconds. A heart's phases come first, since a cine gathers each over many beats."""
    from pydicom.valuerep import DT

    delays = [frame.get(name) for name in ("TriggerTime", "NominalCardiacTriggerDelayTime", "FrameReferenceTime")]
    moment = frame.get("FrameAcquisitionDateTime")
    if "AcquisitionTime" in frame:
        moment = moment or frame.get("AcquisitionDate", "20000101") + frame["AcquisitionTime"].replace(":", "")
    return [*(None if own is None else float(own) / 1000 for own in delays), moment and DT(moment).timestamp()]
