"""What every reader returns, and the check that it makes before it allocates."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

import numpy as np
import psutil
import SimpleITK as sitk
from numpy.typing import NDArray

from ...errors import InputError
from ...grid import Grid
from ..image import Image


@dataclass(frozen=True, eq=False)
class Stored:
    """Pixels (..., channel) with any number of axes: an image, or a series of them."""

    pixels: NDArray
    grid: Grid
    has_alpha: bool = False
    is_series: bool = False
    """Whether the file says that its last axis is time."""

    @classmethod
    def from_sitk(cls, image: sitk.Image, has_alpha: bool = False) -> "Stored":
        grid = Grid.of(image)
        return cls(sitk.GetArrayFromImage(image).reshape(*grid.shape, -1), grid, has_alpha)

    def image(self) -> Image:
        if self.grid.dimension > 3 and self.grid.size[-1] == 1:
            return Stored(self.pixels[0], self.grid.without_last_axis(), self.has_alpha).image()
        if self.is_series:
            raise InputError("It is a time series. Pass one frame, or align them with register_group (itk-hdmi group).")
        return Image(self.pixels, self.grid, has_alpha=self.has_alpha)

    def frames(self) -> list[Image]:
        """One image for each position on the last axis."""
        frames = [Stored(pixels, self.grid.without_last_axis(), self.has_alpha) for pixels in self.pixels]
        return frames[0].frames() if len(frames) == 1 else [frame.image() for frame in frames]


def require_memory(shape: Iterable[int], dtype: np.dtype | type) -> None:
    """Decoding needs room for two copies."""
    needed, total = prod(map(int, shape)) * np.dtype(dtype).itemsize, psutil.virtual_memory().total
    if 2 * needed > total:
        raise InputError(
            f"Its header promises {needed / 1e9:,.1f} GB of pixels, over half of the {total / 1e9:.1f} GB of memory. "
            "If the header is right, pass a cropped or shrunk copy."
        )
