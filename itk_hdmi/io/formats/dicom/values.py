"""One file's pixels, in the units of its modality, and their grid."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....grid import Grid
from .. import with_sitk
from ..stored import Stored

_RLE = "1.2.840.10008.1.2.5"
_PARAMETRIC_MAP = "1.2.840.10008.5.1.4.1.1.30"


def decoded(path: Path, header: Any, frames: list[dict[str, Any]]) -> Stored:
    """All frames of a file, of which `frames` has what each states.

    ITK has a decoder for every compression. But it fails on doses, parametric maps, deep colour in RLE, and frames
    that share a position.
    """
    is_dose, is_map = header.get("Modality") == "RTDOSE", header.get("SOPClassUID") == _PARAMETRIC_MAP
    is_deep_colour = header.get("SamplesPerPixel", 1) > 1 and header.BitsAllocated > 8
    positions = [tuple(frame["ImagePositionPatient"]) for frame in frames if "ImagePositionPatient" in frame]
    slopes, intercepts = _scales(frames, "RealWorldValue" if is_map else "Rescale")
    if is_deep_colour and header.file_meta.get("TransferSyntaxUID") == _RLE:
        return _by_pydicom(header)
    if is_dose or is_map or len(set(positions)) < len(positions):
        stored = _by_pydicom(header)
        pixels = stored.pixels * (float(header.get("DoseGridScaling") or 1) * slopes) + intercepts
        dtype = stored.pixels.dtype if stored.pixels.dtype.kind == "f" else np.float32
        return replace(stored, pixels=pixels.astype(dtype), meaning="dose" if is_dose else None)

    whole = with_sitk.read(path)
    if header.get("ModalityLUTSequence"):
        return replace(whole, pixels=_looked_up(whole.pixels, header))
    if np.ptp(slopes) or np.ptp(intercepts):  # ITK gives every frame the first one's
        return replace(whole, pixels=(whole.pixels - intercepts[0]) / slopes[0] * slopes + intercepts)
    return whole


def _by_pydicom(header: Any) -> Stored:
    pixels = header.pixel_array.reshape(-1, header.Rows, header.Columns, header.get("SamplesPerPixel", 1))
    return Stored(pixels, stated_grid(Grid.create(pixels.shape[-2::-1]), header))


def stated_grid(grid: Grid, stated: Any) -> Grid:
    """A grid, but for what a header or a frame states."""
    if axes := stated.get("ImageOrientationPatient") or stated.get("ImageOrientationVolume"):
        across, down = np.array(axes, float).reshape(2, 3)
        grid = replace(grid, direction=np.stack([across, down, np.cross(across, down)], axis=1))
    if spacing := stated.get("PixelSpacing"):
        grid = replace(grid, spacing=np.array([*spacing[::-1], 1], float))
    if position := stated.get("ImagePositionPatient") or stated.get("ImagePositionVolume"):
        grid = replace(grid, origin=np.array(position, float))
    return grid


def _scales(frames: list[dict[str, Any]], kind: str) -> NDArray[np.float64]:
    """The slopes and the intercepts, shaped to multiply the frames."""
    scales = [(frame.get(f"{kind}Slope", 1), frame.get(f"{kind}Intercept", 0)) for frame in frames]
    return np.array(scales, float).T.reshape(2, -1, 1, 1, 1)


def _looked_up(pixels: NDArray, header: Any) -> NDArray:
    """Through the modality's table, which ITK passes over. It takes the values as stored, before any inversion."""
    from pydicom.pixels import apply_modality_lut

    def inverted(values: NDArray, bits: int) -> NDArray:
        return 2**bits - 1 - values if header.PhotometricInterpretation == "MONOCHROME1" else values

    values = apply_modality_lut(inverted(pixels.astype(np.int32), header.BitsStored), header)
    return inverted(values, header.ModalityLUTSequence[0].LUTDescriptor[2])
