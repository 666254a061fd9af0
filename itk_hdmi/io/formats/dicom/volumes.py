"""From the frames of one series to a volume on an even grid, or to a series of images."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ....errors import InputError, notify, require_memory
from ....grid import Grid
from ..stored import Stored
from . import with_dcm2niix
from .files import Headers, pixel_count
from .frames import Frame, interval, read_frames, stated_frames

_SLICE_TOLERANCE = 0.1  # of the gap; headers round positions


def assembled(headers: Headers, source: Path) -> Stored:
    """`source` is the file or the folder, for a notice."""
    require_memory([sum(map(pixel_count, headers.values()))], np.float32)
    paths = sorted(headers, key=lambda path: int(headers[path].get("InstanceNumber") or 0))
    stated = {path: stated_frames(headers[path]) for path in paths}
    first, every = headers[paths[0]], [frame for path in paths for frame in stated[path]]
    is_mosaic = "MOSAIC" in (first.get("ImageType") or ())
    if (volumes := _volume_count(every)) > 1 or is_mosaic:
        return with_dcm2niix.read(paths, len(paths) if is_mosaic else volumes)

    frames = [frame for path in paths for frame in read_frames(path, headers[path], stated[path])]
    if len(frames) == 1:
        return frames[0]
    grid = frames[0].grid
    if any(_differ(frame.grid, grid) for frame in frames):
        raise InputError("Its slices differ in size, spacing or direction. Pass one volume, with no localizer.")
    if all(abs(grid.to_index(frame.grid.origin)).max() < 1e-3 for frame in frames):
        return replace(
            frames[0],
            pixels=np.concatenate([frame.pixels for frame in frames]),
            grid=Grid.create([*grid.size[:2], len(frames)], [*grid.spacing[:2], 1], grid.origin, grid.direction),
            series="time series, or other frames that all lie in one place",
            seconds=interval(first, every),
        )
    frames.sort(key=lambda frame: float(frame.grid.origin @ grid.direction[:, 2]))
    if len(places := _places(frames)) == 0:
        return _stack(frames, np.concatenate([frame.pixels for frame in frames]))
    if _has_gaps([headers[path].get("InstanceNumber") for path in paths]) or first.get("Modality") == "SEG":
        raise InputError("Its slices are not evenly spaced, because some are missing. Pass the whole series.")
    evened = _stack(frames, _evened(frames, places))
    gaps, count = np.diff([frame.grid.origin @ grid.direction[:, 2] for frame in frames]), len(evened.pixels)
    notify(
        f"The {len(frames)} slices of {source} lie from {gaps.min():.3g} to {gaps.max():.3g} mm apart. They were "
        f"interpolated onto an even grid of {count}, which lie {gaps.sum() / (count - 1):.3g} mm apart."
    )
    return evened


def _volume_count(frames: list[Frame]) -> int:
    """How often a stack of slices is repeated."""
    counts = Counter(tuple(round(own, 2) for own in frame.get("ImagePositionPatient", ())) for frame in frames)
    if len(set(counts.values())) > 1:
        raise InputError(
            f"It has from {min(counts.values())} to {max(counts.values())} frames at each position, so some are "
            "missing or repeated. Pass the whole series, with each file once."
        )
    return max(counts.values()) if len(counts) > 1 else 1


def _differ(one: Grid, other: Grid) -> bool:
    changes = [*(one.direction - other.direction).ravel(), *(one.spacing[:2] / other.spacing[:2] - 1)]
    return one.shape != other.shape or np.abs(changes).max() > 1e-3


def _places(slices: list[Stored]) -> NDArray[np.float64]:
    """Where slices that are in order lie, from 0 at the first to 1 at the last. It is empty if they lie evenly."""
    offsets = np.array([own.grid.origin for own in slices]) - slices[0].grid.origin
    heights, even = offsets @ slices[0].grid.direction[:, 2], np.linspace(0, 1, len(slices))
    tolerance = _SLICE_TOLERANCE * np.median(np.diff(heights))
    if np.linalg.norm(offsets - np.outer(even, offsets[-1]), axis=1).max() < tolerance:
        return np.empty(0)
    if np.diff(heights).min() <= tolerance:
        raise InputError("Its slices are not evenly spaced, and some nearly share a position. Pass one volume.")
    if np.linalg.norm(offsets - np.outer(heights / heights[-1], offsets[-1]), axis=1).max() >= tolerance:
        raise InputError("Its slices do not lie along one line. Pass one volume.")
    return heights / heights[-1]


def _has_gaps(numbers: list[int | None]) -> bool:
    """Whether the numbers of the files skip some."""
    return len(numbers) > 1 and None not in numbers and len(set(np.diff(np.array(numbers, int)))) > 1


def _evened(slices: list[Stored], places: NDArray[np.float64]) -> NDArray:
    """Interpolated linearly, at about the smallest gap so that no detail is lost."""
    count, dtype = round(1 / np.diff(places).min()) + 1, np.result_type(*{own.pixels.dtype for own in slices})
    require_memory([count, *slices[0].pixels.shape], dtype)
    pixels = np.empty((count, *slices[0].pixels.shape[1:]), dtype)
    for target, index in zip(pixels, np.interp(np.linspace(0, 1, count), places, range(len(places))), strict=True):
        below = min(int(index), len(slices) - 2)
        blend = (below + 1 - index) * slices[below].pixels[0] + (index - below) * slices[below + 1].pixels[0]
        target[...] = blend if dtype.kind == "f" else np.rint(blend)
    return pixels


def _stack(slices: list[Stored], pixels: NDArray) -> Stored:
    """These pixels, spread evenly from the first slice to the last."""
    first = slices[0].grid
    step, normal = (slices[-1].grid.origin - first.origin) / (len(pixels) - 1), first.direction[:, 2]
    matrix = first.index_to_physical.copy()
    is_tilted = np.linalg.norm(np.cross(step, normal)) > 1e-3 * np.linalg.norm(step)
    matrix[:3, 2] = step if is_tilted else normal * (step @ normal)
    return replace(slices[0], pixels=pixels, grid=Grid.from_matrix(pixels.shape[-2::-1], matrix))
