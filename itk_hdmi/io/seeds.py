"""The seeds of a segmentation: a label image, or strokes that were painted in colours."""

import os

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from ..images.image import Image
from ..images.resampling import resample
from .formats.pictures import palette_indices
from .images import ImageSource, as_label_image, on_grid

_MOST_COLOURS = 12
_FAINT, _RIPPLE = 1 / 8, 1 / 4  # of the strongest stroke, and of one nearby. JPEG's ripples stay below these
_FLAT, _ALIKE = 8, 32  # the levels by which a stroke's middle may fall short of its peak, and two of one colour differ
_CURE = "Paint on an empty layer, with a hard pencil, and save it as PNG."


def as_seeds(source: ImageSource, grid: Grid) -> NDArray[np.integer]:
    """Shaped like the image on `grid`, with 0 wherever nothing is known."""
    image = on_grid(source, grid, "seed image")
    indices = palette_indices(source) if image.is_picture and isinstance(source, str | os.PathLike) else None
    if indices is not None and image.channels > 1 and np.bincount(indices.ravel()).argmax() == 0:
        image = Image(indices.reshape(*image.grid.shape, 1), image.grid, is_picture=True)
    may_be_painted = image.channels > 1 or (image.is_picture and image.grid.rank == 2)
    if may_be_painted and image.channels <= 4 and image.pixels.dtype == np.uint8:
        image = _of_picture(image)
    marks = as_label_image(image, grid, "seeds")
    return (marks if marks.grid.matches(grid) else resample(marks, grid, None, "nearest", 0)).pixels[..., 0]


def _of_picture(picture: Image) -> Image:
    """What is clear, or else has the commonest colour, is blank. Greys on black are labels as they stand."""
    colours = picture.pixels[..., : picture.channels - picture.has_alpha]
    is_blank = picture.pixels[..., -1] < 128 if picture.has_alpha else np.zeros(picture.grid.shape, bool)
    if not (has_layer := is_blank.any()):
        codes = _codes(colours)
        names, counts = np.unique(codes, return_counts=True)
        is_blank = codes == names[counts.argmax()]
    background = colours[is_blank][0].astype(np.int16)
    strengths = picture.pixels[..., -1] * ~is_blank if has_layer else np.abs(colours - background).max(axis=-1)
    is_soft = not has_layer and picture.grid.rank == 2 and _has_soft_edges(strengths)
    if is_soft:
        colours, is_blank = _hardened(colours, strengths)
    if picture.channels == 1 and not is_soft:
        return picture
    if picture.channels == 1 and background[0] < _FLAT:
        return Image(colours * ~is_blank[..., None], picture.grid)
    names, numbers = np.unique(_codes(colours[~is_blank]), return_inverse=True)
    if len(names) > _MOST_COLOURS:
        raise InputError(f"The seeds have {len(names):,} colours, but may have {_MOST_COLOURS}. {_CURE}")
    marks = np.zeros((*picture.grid.shape, 1), np.uint8)
    marks[~is_blank, 0] = numbers + 1
    return Image(marks, picture.grid)


def _codes(colours: NDArray) -> NDArray[np.int64]:
    """The hexadecimal codes, in whose order colours are numbered."""
    return colours @ 256 ** np.arange(colours.shape[-1])[::-1]


def _has_soft_edges(strengths: NDArray) -> bool:
    """Whether most values lie mostly beside other painted ones, as a soft brush or JPEG leaves them."""
    from scipy.ndimage import maximum_filter, minimum_filter

    is_painted = strengths > 0
    is_mixed = maximum_filter(strengths, 3) > minimum_filter(np.where(is_painted, strengths, 255), 3)
    counts, mixed = np.bincount(strengths[is_painted]), np.bincount(strengths[is_painted], is_mixed[is_painted])
    return bool((mixed > counts / 2).sum() > np.count_nonzero(counts) / 2)


def _hardened(colours: NDArray, strengths: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    """Give each stroke the colour of its middle, out to half its strength. Also gives what is then blank."""
    from scipy.ndimage import find_objects, label, maximum_filter

    strokes, _ = label(strengths > _FAINT * strengths.max(), np.ones((3,) * strengths.ndim))
    is_middle = strengths >= maximum_filter(strengths, 5) - _FLAT
    is_middle &= strengths > _RIPPLE * maximum_filter(strengths, 17)  # a block of JPEG's is 8 wide
    hard, is_blank = np.zeros_like(colours), np.ones(strengths.shape, bool)
    palette: list[NDArray] = []
    for number, box in enumerate(find_objects(strokes), 1):
        inside = strokes[box] == number
        if not len(middle := colours[box][inside & is_middle[box]]):  # a ripple beside a stroke
            continue
        colour = np.median(middle, axis=0).round()
        if (np.abs(middle - colour).max(axis=1) > _ALIKE * len(colour)).mean() > 0.1:  # JPEG smears hues more
            raise InputError(f"A stroke of the seeds has soft edges and several shades. {_CURE}")
        if not (alike := [own for own in palette if np.abs(own - colour).max() <= _ALIKE]):
            palette.append(colour)
        inside &= strengths[box] >= strengths[box][inside].max() / 2
        hard[box][inside], is_blank[box][inside] = [*alike, colour][0], False
    return hard, is_blank
