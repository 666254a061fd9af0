"""PNG, JPEG and TIFF. Dots per inch describe a printout and not the scene, so they are never taken as spacing."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError
from ...grid import Grid
from .stored import Stored, require_memory

_MILLIMETRES = {"nm": 1e-6, "mm": 1.0, "cm": 10.0, "m": 1e3} | dict.fromkeys(
    ["um", "µm", "μm", "\\u00B5m", "micron", "microns"], 1e-3
)


def read_png(path: Path) -> Stored:
    """By libpng, which keeps 16-bit colour and turns palettes and transparent colours into channels."""
    import imagecodecs
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(path) as header:
        require_memory([*header.size, len(header.getbands())], np.uint8)
        header.verify()
    content = path.read_bytes()
    pixels = np.atleast_3d(imagecodecs.png_decode(content))
    return _picture(pixels, _stated_scale(content), has_alpha=pixels.shape[-1] in (2, 4))


def _stated_scale(png: bytes) -> list[float]:
    """The sCAL chunk, in which ITK keeps the spacing."""
    found = re.search(rb"\0\0\0(.)sCAL.", png[: png.index(b"IDAT")], re.DOTALL)
    return [float(step) for step in png[found.end() :][: ord(found[1]) - 1].split(b"\0")] if found else [1.0, 1.0]


def read_jpeg(path: Path) -> Stored:
    """The right way up, as viewers show it."""
    from PIL import ImageOps, JpegImagePlugin

    with JpegImagePlugin.JpegImageFile(path) as picture:
        require_memory([*picture.size, len(picture.getbands())], np.uint8)
        ImageOps.exif_transpose(picture, in_place=True)
        return _picture(np.atleast_3d(np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)))


def read_tiff(path: Path) -> Stored:
    """Pages are slices, unless the file calls them channels or times."""
    import tifffile

    with tifffile.TiffFile(path) as file:
        series, page = file.series[0], file.pages.first
        same_size = [other for other in file.series if other.shape == series.shape]
        axes = "".join("C" if axis in "CSE" else axis for axis in series.axes)
        require_memory([len(same_size), *series.shape], series.dtype)
        _require_every_page(file)
        pixels = np.stack([other.asarray() for other in same_size]) if len(same_size) > 1 else series.asarray()
        axes = "Q" * (len(same_size) > 1) + axes
        order = sorted(range(len(axes)), key=lambda position: (axes[position] == "C", axes[position] != "T"))
        pixels = pixels.transpose(order)
        pixels = pixels.reshape(*pixels.shape[: len(axes) - axes.count("C")], -1)
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej:  # there it only tints the display
            pixels = np.asarray(page.colormap).T[pixels[..., 0].astype(np.uint16)]
        has_alpha = page.extrasamples[-1:] in ((1,), (2,)) and pixels.shape[-1] in (2, 4)
        spacing = [*_measured_spacing(file), 1.0, 1.0][: pixels.ndim - 1]
    return Stored(pixels, Grid.create(pixels.shape[-2::-1], spacing), has_alpha, is_series="T" in axes)


def _require_every_page(file: Any) -> None:
    """tifffile only logs a broken chain of pages, and returns those before the break."""
    file.filehandle.seek(file.pages.next_page_offset)
    if file.filehandle.read(file.tiff.offsetsize) != bytes(file.tiff.offsetsize):
        raise InputError("Its list of pages breaks off, so it is truncated. Copy or export it again.")


def _measured_spacing(file: Any) -> list[float]:
    """In millimetres, along x, y and z, from the programs that record a measured size."""
    import tifffile

    page = file.pages.first
    if file.is_ome:
        images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        sizes = (images[0] if isinstance(images, list) else images)["Pixels"]
        return [
            sizes[key] * _MILLIMETRES.get(sizes.get(f"{key}Unit", "µm"), 1.0) if key in sizes else 1.0
            for key in ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ")
        ]
    if file.is_imagej and (unit := _MILLIMETRES.get(file.imagej_metadata.get("unit"))):
        return [*(unit / density for density in page.resolution), unit * file.imagej_metadata.get("spacing", 1.0)]
    if page.software == "InsightToolkit" and page.resolutionunit == tifffile.RESUNIT.INCH:
        return [float(f"{25.4 / density:.6g}") for density in page.resolution]
    return [1.0, 1.0]


def _picture(pixels: NDArray, spacing: ArrayLike = 1.0, has_alpha: bool = False) -> Stored:
    return Stored(pixels, Grid.create(pixels.shape[1::-1], spacing), has_alpha)
