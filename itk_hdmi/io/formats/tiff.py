"""TIFF, through tifffile. Dots per inch describe a printout and not the scene, so they are never taken as spacing."""

from fractions import Fraction
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, require_memory
from ...grid import Grid
from ...images.units import millimetres, seconds
from . import geotiff
from .stored import Stored, truncated

# tifffile's letters for axes. All others, such as times and stage positions, make a series.
_CHANNELS, _SPACE = "CSE", "XYZQI"


def read(path: Path) -> Stored:
    """Pages are slices, unless the file calls them something else."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        first, page = file.series[0], file.pages.first
        parts = [part for part in file.series if part.shape == first.shape]
        require_memory([len(parts), *first.shape], first.dtype)
        _require_whole(file, parts)
        pixels, axes = first.asarray(), first.axes
        if len(parts) > 1:  # in OME these are separate images, and elsewhere pages that were written one by one
            pixels = np.stack([pixels, *(part.asarray() for part in parts[1:])])
            axes = ("R" if file.is_ome else "Q") + axes

        repeats = [axis for axis in axes if axis not in _CHANNELS + _SPACE]
        if len(repeats) > 1:
            raise InputError("It holds several series, such as one for each well. Save each as a file of its own.")
        order = sorted(range(len(axes)), key=lambda position: (axes[position] in _CHANNELS, axes[position] in _SPACE))
        pixels = pixels.transpose(order)
        pixels = pixels.reshape(*pixels.shape[: sum(axis not in _CHANNELS for axis in axes)], -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej:  # there it only tints the display
            pixels = np.asarray(page.colormap).T[pixels[..., 0].astype(np.uint16)]
        has_alpha = page.extrasamples[-1:] in ((1,), (2,)) and pixels.shape[-1] in (2, 4)
        spacing = _measured_spacing(file, min(pixels.ndim - 1 - len(repeats), 3))
        spacing = np.pad(spacing, (0, pixels.ndim - 1 - len(spacing)), constant_values=1)
        grid, no_data = geotiff.placed(Grid.create(pixels.shape[-2::-1], spacing), page), geotiff.no_data_of(page)
        step = _stated_interval(file) if repeats == ["T"] else None

    series = None if not repeats else "time series" if repeats == ["T"] else "list of wells, positions or other images"
    return Stored(pixels, grid, has_alpha, is_picture=True, no_data=no_data, series=series, seconds=step)


def _require_whole(file: Any, parts: list[Any]) -> None:
    """Refuse a file with missing pages or strips. tifffile would only log that, and fill them with zeros."""
    file.filehandle.seek(file.pages.next_page_offset)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise truncated()
    promised = (file.imagej_metadata or {}).get("images", 1) // file.pages.first.samplesperpixel
    # ImageJ lists only the first page of a large stack.
    found = len(file.pages) if file.pages.is_multipage else parts[0].size // file.pages.first.size
    if found < promised:
        raise truncated()
    for page in (page for part in parts for page in part.pages):
        if page is None:
            raise InputError("Some of the planes that it lists are missing. Keep all files of a set in one folder.")
        counts, ends = page.databytecounts, np.add(page.dataoffsets, page.databytecounts)
        layout = page.keyframe
        is_short = sum(counts) < layout.nbytes if layout.is_final else len(counts) < prod(layout.chunked)
        if is_short or not all(counts) or not all(page.dataoffsets) or ends.max() > page.parent.filehandle.size:
            raise truncated()


def _measured_spacing(file: Any, axes: int) -> np.ndarray:
    """In millimetres, along so many of x, y and z, from the programs that record a measured size."""
    steps, units = zip(*_stated_steps(file)[:axes], strict=True)
    return np.array(steps, float) * millimetres(units)


def _stated_steps(file: Any) -> list[tuple[float, str]]:
    """The spacings along x, y and z that the file states, with their units."""
    import tifffile

    page = file.pages.first
    if file.is_ome:
        sizes, keys = _ome_pixels(file), [f"PhysicalSize{axis}" for axis in "XYZ"]
        stated = {key: (sizes[key], sizes.get(f"{key}Unit", "µm")) for key in keys if key in sizes}
        return [stated.get(key, next(iter(stated.values()), (1.0, ""))) for key in keys]  # a missing one is like x
    if file.is_lsm:
        return [(file.lsm_metadata[f"VoxelSize{axis}"], "m") for axis in "XYZ"]
    about = file.imagej_metadata or {}
    if "unit" in about and (about["unit"] != "inch" or "spacing" in about):  # ImageJ passes on a picture's dpi as that
        steps = [*(1 / density for density in page.resolution), abs(about.get("spacing", 1.0))]
        return [(step, str(about.get(f"{axis}unit", about["unit"]))) for axis, step in zip("xyz", steps, strict=True)]
    if page.software == "InsightToolkit" and page.resolutionunit == tifffile.RESUNIT.INCH:
        return [(float(f"{25.4 / density:.6g}"), "mm") for density in page.resolution] + [(1.0, "mm")]
    return [(1.0, "")] * 3


def _stated_interval(file: Any) -> float | None:
    """The seconds between frames."""
    if file.is_ome:
        about = _ome_pixels(file)
        return seconds(about.get("TimeIncrementUnit", "s"), about.get("TimeIncrement", 0))
    if file.is_lsm:
        return seconds("s", file.lsm_metadata.get("TimeIntervall", 0))
    about = file.imagej_metadata or {}
    return seconds(str(about.get("tunit", "s")), about.get("finterval", 0))


def _ome_pixels(file: Any) -> dict[str, Any]:
    import tifffile

    images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
    return (images[0] if isinstance(images, list) else images)["Pixels"]


def _per_centimetre(step: float) -> tuple[int, int]:
    """As a fraction, since tifffile's own may be some millionths off, which adds up over a slide."""
    length = Fraction(step / 10).limit_denominator(int(2**31 / max(step, 1)))
    return length.denominator, length.numerator


def write(stored: Stored, path: Path) -> None:
    """As OME-TIFF, which names its axes and keeps the spacing of each. ITK takes x and y from the resolution.

    A map is written as a GeoTIFF, whose tags have its spacing.
    """
    import tifffile

    grid, channels, is_series = stored.grid, stored.pixels.shape[-1], bool(stored.series)
    spacing = grid.spacing[: grid.dimension - is_series]
    is_measured = (spacing != 1).any() and not grid.geotiff
    metadata: dict[str, Any] = {"axes": "T" * is_series + "ZYX"[-len(spacing) :] + "S" * (channels > 1)}
    for axis, step in zip("XYZ", spacing.tolist() if is_measured else [], strict=False):
        metadata |= {f"PhysicalSize{axis}": step, f"PhysicalSize{axis}Unit": "mm"}
    if stored.seconds:
        metadata |= {"TimeIncrement": stored.seconds, "TimeIncrementUnit": "s"}
    tifffile.imwrite(
        path,
        stored.pixels if channels > 1 else stored.pixels[..., 0],
        photometric="rgb" if channels - stored.has_alpha == 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha"] if stored.has_alpha else None,
        resolution=(_per_centimetre(spacing[0]), _per_centimetre(spacing[1])) if is_measured else None,
        resolutionunit="centimeter" if is_measured else None,
        extratags=geotiff.extra_tags(grid, stored.no_data),
        ome=is_series or not grid.geotiff,
        metadata=metadata,
    )
