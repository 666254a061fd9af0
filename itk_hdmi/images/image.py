"""An image as the user gave it: every channel, in its own pixel type."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..grid import Grid
from .source import Box
from .with_nibabel import meaning_of, nifti_image, unpack

Meaning = Literal["dose", "tensors", "vectors"]


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """Pixels with their place in physical space. `read_image` and `Image.from_array` make one.

    Attributes
    ----------
    pixels
        An array (y, x, channel) or (z, y, x, channel).
    grid
        Where the pixels lie. It has a `size`, `spacing` and `origin` in the order (x, y, z), and a `direction` matrix.
    kind
        What the image was given as, and so what results are given back as.
    has_alpha
        Whether the last channel is opacity, in which 0 marks a missing pixel.
    channel_axis
        Where the array that it was made from has its channels.
    is_picture
        Whether it was read from a format such as PNG, which need not state any geometry.
    meaning
        "dose", "tensors" or "vectors", if its file says that the pixels are such. It decides how they are resampled.
    no_data
        The value that its file states for a missing pixel.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> hdmi.Image.from_array(np.zeros((480, 640, 3)), channel_axis=-1, spacing=0.5)
    <Image: 640 x 480 pixels, spacing 0.5 x 0.5, 3 channels of float64>
    """

    pixels: NDArray
    grid: Grid
    kind: Literal["sitk", "itk", "nibabel", "array"] = "sitk"
    has_alpha: bool = False
    channel_axis: int | None = None
    is_picture: bool = False
    meaning: Meaning | None = None
    no_data: float | None = None

    def __post_init__(self) -> None:
        if self.grid.dimension not in (2, 3):
            raise InputError(
                f"The image has {self.grid.dimension} axes, of size {self.grid.size.tolist()}, but 2 or 3 are needed. "
                "Pass one frame of it, or register its frames to each other with register_group (itk-hdmi group)."
            )
        if self.pixels.dtype.kind not in "biuf":
            raise InputError(f"Pixels of type {self.pixels.dtype} cannot be registered. Pass real numbers.")
        if self.pixels.size == 0:
            raise InputError(f"The image is empty: its size is {self.grid.size.tolist()}. Pass one with pixels.")
        matrix = self.grid.index_to_physical
        if (
            not np.isfinite(matrix).all()
            or min(*self.grid.spacing, abs(np.linalg.det(self.grid.direction)) - 1e-6) <= 0
        ):
            raise InputError("The image's geometry is degenerate. Give it positive spacings and independent axes.")

    def __repr__(self) -> str:
        size, spacing = (
            " x ".join(f"{value:.7g}" for value in own.round(4)) for own in (self.grid.size, self.grid.spacing)
        )
        channels = f"{self.channels} channel{'s' * (self.channels > 1)}"
        return f"<Image: {size} pixels, spacing {spacing}, {channels} of {self.pixels.dtype}>"

    @classmethod
    def from_array(
        cls,
        array: ArrayLike,
        *,
        channel_axis: int | None = None,
        spacing: ArrayLike = 1.0,
        origin: ArrayLike = 0.0,
        direction: ArrayLike | None = None,
    ) -> Image:
        """Make an image of an array, and state its channels and its geometry.

        Parameters
        ----------
        array
            Indexed (y, x) or (z, y, x), plus any axis of channels.
        channel_axis
            The axis of the channels, or None if there is none.
        spacing, origin
            One number, or one for each axis in ITK's order (x, y, z), which is the reverse of the array's.
        direction
            A matrix whose columns are the physical directions of the axes. The default is the identity.

        Returns
        -------
        Image
            Results for it come back as arrays.
        """
        pixels = np.asarray(array)
        try:
            pixels = pixels[..., None] if channel_axis is None else np.moveaxis(pixels, channel_axis, -1)
            grid = Grid.create(pixels.shape[-2::-1], spacing, origin, direction)
        except ValueError as error:
            raise InputError(f"The channel axis or geometry does not fit shape {np.shape(array)}: {error}") from error
        return cls(pixels, grid, "array", channel_axis=channel_axis)

    @classmethod
    def from_sitk(cls, image: sitk.Image) -> Image:
        """Convert from SimpleITK.

        Parameters
        ----------
        image
            A 2D or 3D image, of scalars or vectors.

        Returns
        -------
        Image
            Results for it come back as SimpleITK's images.
        """
        grid = Grid.of(image)
        return cls(sitk.GetArrayFromImage(image).reshape(*grid.shape, -1), grid)

    @classmethod
    def from_itk(cls, image: Any) -> Image:
        """Convert from ITK, without copying the pixels.

        Parameters
        ----------
        image
            A 2D or 3D image, of scalars or vectors.

        Returns
        -------
        Image
            Results for it come back as ITK's images.
        """
        import itk

        grid = grid_of_itk(image, image.GetBufferedRegion())
        has_alpha = type(image).__name__.startswith("itkImageRGBA")
        return cls(np.asarray(itk.array_view_from_image(image).reshape(*grid.shape, -1)), grid, "itk", has_alpha)

    @classmethod
    def from_nibabel(cls, image: Any) -> Image:
        """Convert from nibabel.

        Parameters
        ----------
        image
            A 2D or 3D image.

        Returns
        -------
        Image
            Results for it come back as nibabel's images.
        """
        pixels, grid, has_alpha = unpack(image)
        while grid.dimension > 3 and len(pixels) == 1:
            pixels, grid = pixels[0], grid.without_last_axis()
        return cls(pixels, grid, "nibabel", has_alpha, meaning=meaning_of(image, pixels))

    @property
    def channels(self) -> int:
        return self.pixels.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.pixels.dtype

    @property
    def levels(self) -> list[Grid]:
        """The grid of each stored resolution. An image in memory has one."""
        return [self.grid]

    def read(self, level: int, box: Box) -> NDArray:
        """Give some of the pixels.

        Parameters
        ----------
        level
            The number of one of the `levels`.
        box
            A tuple of slices, along the leading axes of `pixels`. The empty one gives them all.

        Returns
        -------
        numpy.ndarray
            With all channels. It is no copy.
        """
        if level:
            raise InputError(f"The image has only the level 0, and no level {level}.")
        return self.pixels[box]

    @property
    def has_geometry(self) -> bool:
        """False for an array or a picture that was given no spacing, origin or direction."""
        return not ((self.is_picture or self.kind == "array") and self.grid.is_in_pixels)

    def to_sitk(self) -> sitk.Image:
        """Convert to SimpleITK.

        Returns
        -------
        SimpleITK.Image
            It is a vector image if there are several channels.
        """
        pixels = self.storable() if self.channels > 1 else self.storable()[..., 0]
        return self.grid.stamp(sitk.GetImageFromArray(pixels, isVector=self.channels > 1))

    def to_nibabel(self) -> Any:
        """Convert to nibabel.

        Returns
        -------
        nibabel.Nifti1Image
            With the same place in physical space.
        """
        return nifti_image(self.storable(), self.grid, self.meaning == "tensors")

    def storable(self) -> NDArray:
        """Give the pixels in a type that files and ITK can hold.

        Returns
        -------
        numpy.ndarray
            Shaped like `pixels`.
        """
        name = self.pixels.dtype.str[1:]
        return self.pixels.astype({"b1": "u1", "f2": "f4"}.get(name, name), copy=False)

    def as_given(self) -> Any:
        """Convert to the type that `kind` names.

        Returns
        -------
        image
            A SimpleITK, ITK or nibabel image, or an array.
        """
        if self.kind == "sitk":
            return self.to_sitk()
        if self.kind == "nibabel":
            return self.to_nibabel()
        if self.kind == "array":
            return self.pixels[..., 0] if self.channel_axis is None else np.moveaxis(self.pixels, -1, self.channel_axis)
        import itk

        pixels = self.pixels if self.channels > 1 else self.pixels[..., 0]
        return self.grid.stamp_itk(itk.image_from_array(np.ascontiguousarray(pixels), is_vector=self.channels > 1))


def is_itk_object(value: object) -> bool:
    """Whether it is one of ITK's objects. This does not import itk, which takes seconds."""
    return any(base.__module__.startswith("itk.") for base in type(value).__mro__)


def grid_of_itk(image: Any, region: Any) -> Grid:
    """The grid of one region of an ITK image."""
    axes = range(len(image.GetSpacing()))
    direction = [[image.GetDirection()(row, column) for column in axes] for row in axes]
    whole = Grid.create(list(region.GetSize()), list(image.GetSpacing()), list(image.GetOrigin()), direction)
    return whole.cropped(list(region.GetIndex()), whole.size)
