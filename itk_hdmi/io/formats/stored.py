"""What every reader returns, and the check that it makes before it allocates."""

from dataclasses import dataclass, replace
from pathlib import Path

import SimpleITK as sitk
from numpy.typing import NDArray

from ...errors import InputError
from ...grid import Grid
from ...images.image import Image

_BEST_DEFLATION = 1032  # the most by which zlib and gzip can shrink anything


@dataclass(frozen=True, eq=False)
class Stored:
    """Pixels (..., channel) with any number of axes: an image, or a series of them."""

    pixels: NDArray
    grid: Grid
    has_alpha: bool = False
    series: str | None = None
    """If the file says that its last axis is not space, what it is instead, such as "time series"."""
    is_picture: bool = False

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> "Stored":
        grid = Grid.of(image)
        return cls(sitk.GetArrayFromImage(image).reshape(*grid.shape, -1), grid)

    def image(self) -> Image:
        if (self.series or self.grid.dimension > 3) and self.grid.size[-1] == 1:
            return self._frame(0).image()
        if self.series:
            raise InputError(
                f"It is a {self.series}. Pass one frame, or align them with register_group (itk-hdmi group)."
            )
        return Image(self.pixels, self.grid, has_alpha=self.has_alpha, is_picture=self.is_picture)

    def frames(self) -> list[Image]:
        """One image for each position on the last axis."""
        frames = [self._frame(number) for number in range(len(self.pixels))]
        return frames[0].frames() if len(frames) == 1 else [frame.image() for frame in frames]

    def _frame(self, number: int) -> "Stored":
        return replace(self, pixels=self.pixels[number], grid=self.grid.without_last_axis(), series=None)


def require_bytes(path: Path, promised: int, is_deflated: bool = False) -> None:
    """Refuses a file that is too short to hold so many bytes of pixels."""
    if path.stat().st_size * (_BEST_DEFLATION if is_deflated else 1) < promised:
        raise truncated()


def truncated(what: str = "It") -> InputError:
    return InputError(f"{what} is truncated: it holds fewer pixels than its header promises. Copy or export it again.")
