"""PNG and JPEG. Dots per inch describe a printout and not the scene, so they are never taken as spacing."""

import os
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import require_memory
from ...grid import Grid
from .stored import Stored


def read_png(path: Path) -> Stored:
    """Read by libpng, which keeps 16-bit colour and turns palettes and transparent colours into channels."""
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
    """Read it turned by its EXIF orientation, as viewers show it."""
    from PIL import ImageOps, JpegImagePlugin

    with JpegImagePlugin.JpegImageFile(path) as picture:
        require_memory([*picture.size, len(picture.getbands())], np.uint8)
        ImageOps.exif_transpose(picture, in_place=True)
        return _picture(np.atleast_3d(np.asarray(picture.convert("RGB") if picture.mode == "CMYK" else picture)))


def palette_indices(path: str | os.PathLike) -> NDArray[np.uint8] | None:
    """What a picture with a palette stores, where its reader gives the colours."""
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as picture:
        return np.asarray(picture) if picture.mode == "P" and getattr(picture, "n_frames", 1) == 1 else None
    return None


def _picture(pixels: NDArray, spacing: ArrayLike = 1.0, has_alpha: bool = False) -> Stored:
    return Stored(pixels, Grid.create(pixels.shape[1::-1], spacing), has_alpha, is_picture=True)
