"""The seeds of a segmentation: a label image, or strokes that were painted in colours."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from ..images.image import Image
from ..images.resampling import resample
from .images import ImageSource, as_label_image, on_grid

_MOST_COLOURS = 12  # beyond which they are taken for the soft edges of a brush


def as_seeds(source: ImageSource, grid: Grid) -> NDArray[np.integer]:
    """Shaped like the image on `grid`, with 0 wherever nothing is known."""
    image = on_grid(source, grid, "seed image")
    is_painted = 1 < image.channels <= 4 and image.pixels.dtype == np.uint8
    marks = as_label_image(_numbered(image) if is_painted else image, grid, "seeds")
    return (marks if marks.grid.matches(grid) else resample(marks, grid, None, "nearest", 0)).pixels[..., 0]


def _numbered(picture: Image) -> Image:
    """Colours count from 1, in the order of their hexadecimal codes. What is clear, or else the commonest, is 0."""
    colours = picture.pixels[..., : picture.channels - picture.has_alpha]
    codes = colours @ 256 ** np.arange(colours.shape[-1])[::-1]
    is_blank = picture.pixels[..., -1] < 128 if picture.has_alpha else np.zeros(codes.shape, bool)
    names, counts = np.unique(codes[~is_blank], return_counts=True)
    if not is_blank.any():
        is_blank, names = codes == names[counts.argmax()], np.delete(names, counts.argmax())
    if len(names) > _MOST_COLOURS:
        raise InputError(
            f"The seeds have {len(names):,} colours. Paint at most {_MOST_COLOURS} on an empty layer, with a hard "
            "pencil, and save it as PNG."
        )
    numbers = np.where(is_blank, 0, np.searchsorted(names, codes) + 1).astype(np.uint8)
    return replace(picture, pixels=numbers[..., None], has_alpha=False, channel_axis=None)
