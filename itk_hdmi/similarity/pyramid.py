"""An image, standardised and masked, at any voxel size."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..images.borders import inside_of_border
from ..images.image import Image
from ..images.raster import Raster
from ..images.standardize import standardize
from ..io.images import ImageSource, as_mask

BLUR = 0.5  # of a level's voxel: enough to keep it from aliasing


def part_to_read(
    image: Image, mask: ImageSource | None, name: str, may_be_blurred: bool = False
) -> NDArray[np.bool_] | None:
    """The pixels that may be read. A mask alone decides that. Without one, any border is left out."""
    return inside_of_border(image, may_be_blurred) if mask is None else as_mask(mask, image.grid, f"{name} mask")


class Pyramid:
    """One image at all its scales. Any number of problems can share one."""

    def __init__(
        self, image: Image, raster: Raster, mask: NDArray[np.bool_] | None = None, blur: NDArray | float = 0.0
    ) -> None:
        self.image, self.original, self.mask, self._blur = image, raster, mask, blur
        self._levels = {0.0: raster}

    @classmethod
    def create(cls, image: Image, mask: ImageSource | None, name: str, may_be_blurred: bool = False) -> "Pyramid":
        """`name` is "fixed", "moving" or whatever else messages should call the image."""
        inside = part_to_read(image, mask, name, may_be_blurred)
        return cls(image, standardize(image, inside, f"{name} image"), inside)

    def unequalized(self) -> "Pyramid":
        """Equalising spreads a noisy background over most of the range, and so can drown a small object."""
        return Pyramid(self.image, standardize(self.image, self.mask, "image", equalization=0), self.mask)

    def blurred(self, sigma: NDArray | float) -> "Pyramid":
        """With a further Gaussian of this physical width at every level. It costs no pass of its own."""
        return Pyramid(self.image, self.original, self.mask, np.hypot(self._blur, sigma))

    def at(self, voxel_size: float, ladder: Sequence[float] = ()) -> Raster:
        """The image at a voxel size. It is made from the next finer size in `ladder`, which is far cheaper."""
        if voxel_size not in self._levels:
            self._levels[voxel_size] = self.between(voxel_size, ladder)
        return self._levels[voxel_size]

    def between(self, voxel_size: float, ladder: Sequence[float]) -> Raster:
        """As `at`, but the result is not cached."""
        finer = max((size for size in ladder if size < voxel_size), default=0.0)
        source = self.at(finer, ladder)
        factors = np.minimum(voxel_size / source.grid.spacing + 0.25, source.grid.size / 8).astype(int).clip(1)
        sigma = np.hypot(BLUR * np.sqrt(voxel_size**2 - finer**2), 0 if finer else self._blur)
        return source.smoothed(sigma, factors)

    @cached_property
    def length(self) -> float:
        """The longest side of the box around what is present."""
        grid, present = self.original.grid, self.original.present
        if present is None:
            return float(grid.extent[grid.size > 1].max())
        axes = set(range(grid.dimension))
        counts = [
            np.ptp(np.flatnonzero(present.any(tuple(axes - {axis})))) + 1
            for axis in grid.per_array_axis(range(grid.dimension))
        ]
        return float((counts * grid.spacing)[grid.size > 1].max())
