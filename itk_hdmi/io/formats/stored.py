"""What every reader returns, and the check that it makes before it allocates."""

from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

import SimpleITK as sitk
from numpy.typing import NDArray

from ...errors import InputError
from ...grid import Grid
from ...images.image import Image, Meaning
from ...images.with_nibabel import meaning_of, seconds_of, slice_timing_of, unpack

_BEST_DEFLATION = 1032  # the most by which zlib and gzip can shrink anything


@dataclass(frozen=True, eq=False)
class Stored:
    """Pixels (..., channel) with any number of axes: an image, or a series of them."""

    pixels: NDArray
    grid: Grid
    has_alpha: bool = False
    _: KW_ONLY
    is_picture: bool = False
    meaning: Meaning | None = None
    no_data: float | None = None
    series: str | None = None
    """If the file says that its last axis is not space, what it is instead, such as "time series"."""
    seconds: float | None = None
    """Between the frames of a series, if the file states that."""
    slice_timing: dict[str, Any] | None = None
    """Those fields of a NIfTI header."""
    has_listed_channels: bool = False
    """Whether the file calls them only a list. They are then frames, wherever a series is expected."""

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> "Stored":
        grid = Grid.of(image)
        return cls(sitk.GetArrayFromImage(image).reshape(*grid.shape, -1), grid)

    @classmethod
    def from_nibabel(cls, image: Any, header: Any = None) -> "Stored":
        """`header` overrides the image's own."""
        pixels, grid, has_alpha = unpack(image, header)
        stored = cls(pixels, grid, has_alpha, meaning=meaning_of(image, pixels))
        if grid.dimension < 4:
            return stored
        return replace(stored, seconds=seconds_of(image), slice_timing=slice_timing_of(image))

    @classmethod
    def of(cls, image: Image) -> "Stored":
        """With pixels that a file can hold."""
        return cls(image.storable(), image.grid, image.has_alpha, meaning=image.meaning, no_data=image.no_data)

    def to_sitk(self) -> sitk.Image:
        is_vector = self.pixels.shape[-1] > 1
        return self.grid.stamp(sitk.GetImageFromArray(self.pixels if is_vector else self.pixels[..., 0], is_vector))

    def image(self) -> Image:
        if (self.series or self.grid.dimension > 3) and self.grid.size[-1] == 1:
            return self._frame(0).image()
        if self.series:
            raise InputError(
                f"It is a {self.series}. Pass one frame, or align them with register_group (itk-hdmi group)."
            )
        return Image(self.pixels, self.grid, "sitk", self.has_alpha, None, self.is_picture, self.meaning, self.no_data)

    def frames(self) -> list[Image]:
        """One image for each position on the last axis."""
        frames = [self._frame(number) for number in range(len(self.pixels))]
        return frames[0].frames() if len(frames) == 1 else [frame.image() for frame in frames]

    def with_channels_as_frames(self, series: str) -> "Stored":
        pixels = self.pixels[None].swapaxes(0, -1)
        return Stored(pixels, self.grid.with_last_axis(len(pixels)), series=series, seconds=self.seconds)

    def _frame(self, number: int) -> "Stored":
        return replace(self, pixels=self.pixels[number], grid=self.grid.without_last_axis(), series=None)


def require_bytes(path: Path, promised: int, is_deflated: bool = False) -> None:
    """Refuses a file that is too short to hold so many bytes of pixels."""
    if path.stat().st_size * (_BEST_DEFLATION if is_deflated else 1) < promised:
        raise truncated()


def truncated(what: str = "It") -> InputError:
    return InputError(f"{what} is truncated: it holds fewer pixels than its header promises. Copy or export it again.")
