"""One of the two images of a mapping, and where other images of its space lie."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from ..images.image import Image
from ..images.placing import as_format_1_read_it, needs_placing
from ..images.source import Source, slabs
from ..images.with_nibabel import by_sform
from ..io.formats import read_image
from ..io.images import ImageSource, as_image, on_grid
from ..paths import exists, file_of


@dataclass(frozen=True, eq=False)
class Space:
    """What is known of one of a mapping's two images.

    Attributes
    ----------
    grid, image, file, mask
        Its `Grid`, the `Image` or the file that holds it, the file that it came from, and its mask. Any may be None.
    checksum
        Of the pixels of an image that is left in its file.
    is_of_format_1
        Whether its file is placed as format 1 placed it.
    is_by_sform
        Whether the transform came from a tool that places a NIfTI image by its sform, where ITK may not.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.load("truth.tfm", fixed="fixed.mha").spaces["fixed"].file.name
    'fixed.mha'
    """

    grid: Grid | None = None
    image: Image | Path | None = None
    file: Path | None = None
    mask: NDArray[np.bool_] | None = None
    is_of_format_1: bool = False
    checksum: str | None = None
    is_by_sform: bool = False

    @classmethod
    def of(cls, source: ImageSource | None, name: str) -> Space:
        return cls() if source is None else cls((image := as_image(source, name)).grid, image, file_of(source))

    @property
    def is_at_hand(self) -> bool:
        return isinstance(self.image, Image) or (self.image is not None and exists(self.image))

    def holds(self, image: Image) -> bool:
        """Whether an image has the pixels of its own."""
        return checksum_of(image) == (self.checksum or (self.is_at_hand and checksum_of(self.read())))

    def read(self) -> Image:
        """The image, as its file places it."""
        if isinstance(self.image, Image):
            return self.image
        if self.image is None or not exists(self.image):
            raise InputError(
                "The image is not at hand: it has moved, or was never a file. Pass it, or give it to hdmi.load."
            )
        image = read_image(self.image)
        is_same = self.checksum in (None, checksum_of(image))
        if self.grid is not None:
            is_same &= self.grid.shape == image.grid.shape and self.grid.matches(self.placed(image, "image")[0].grid)
        if not is_same:
            raise InputError(
                f"{self.image} has changed since it was registered. Register it again, or if it is still in the same "
                "place, pass it yourself."
            )
        return image

    def placed(self, source: ImageSource, name: str) -> tuple[Image, bool]:
        """An image of this space, and whether it was taken for a finer copy of the one that was registered."""
        is_bare = self.grid is not None and isinstance(source, np.ndarray | list | tuple)
        image = source if is_bare else as_image(source, name)
        if self.is_by_sform and not is_bare:
            image = replace(image, grid=by_sform(image.grid))
        if self.grid is None:
            return image, False
        if self.is_of_format_1 and not is_bare:
            image = as_format_1_read_it(image, self.grid)
        is_copy = is_bare or needs_placing(image, self.grid)
        image = on_grid(image, self.grid, name)
        return image, is_copy and image.grid.shape > self.grid.shape and not image.grid.geotiff


def checksum_of(source: Source) -> str:
    return f"{reduce(lambda crc, slab: zlib.crc32(slab.data, crc), slabs(source), 0):08x}"
