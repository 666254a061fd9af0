"""The picture by which a person checks a segmentation."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Picture

from ...grid import Grid
from ...images.image import Image
from .picture import GAP, lettered
from .views import Pixels, Plane, Shown, in_colour, outline

_SIDE = {2: 700, 3: 400}  # of a panel, in pixels
_OPACITIES = (0.7, 0.25)  # of a seed's colour and of a region's, inside the outline
_COLOURS = np.array(  # those of Okabe and Ito, which colour-blind people can tell apart
    [(230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (213, 94, 0), (0, 114, 178), (204, 121, 167)]
)


def overlay_of(image: Image, seeds: NDArray, labels: NDArray) -> bytes:
    """A PNG file, with the seeds on the left and the regions on the right. Both are shaped like the image."""
    shown, grid = Shown.of(image), image.grid
    names, sizes = np.unique(labels[labels != 0], return_counts=True)
    place = _fullest_place(labels == names[sizes.argmin()], grid) if len(names) else None
    planes = Plane.through(grid, _SIDE[grid.rank], place)
    column = GAP + max(plane.shape[1] for plane in planes)
    page, top = Picture.new("RGB", (2 * column + GAP, GAP + sum(GAP + own.shape[0] for own in planes)), "white"), GAP
    for plane in planes:
        picture, pixels = shown.on(plane), grid.nearest_pixels(plane.points)
        for number, (own, opacity) in enumerate(zip((seeds, labels), _OPACITIES, strict=True)):
            panel = _tinted(picture, own.flat[pixels].reshape(plane.shape), names, opacity)
            page.paste(lettered(panel, plane.letters), (GAP + number * column, top))
        top += GAP + plane.shape[0]
    page.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()


def _fullest_place(region: NDArray[np.bool_], grid: Grid) -> NDArray[np.float64]:
    """Along each axis, the index of the slice that has most of the region."""
    axes = set(range(region.ndim))
    fullest = [region.sum(tuple(axes - {axis})).argmax() for axis in sorted(axes)]
    return np.array(grid.per_array_axis(fullest), float)


def _tinted(picture: Pixels, labels: NDArray, names: NDArray, inner_opacity: float) -> Pixels:
    is_rim = outline(labels) | outline(labels[::-1, ::-1])[::-1, ::-1]
    opacity = (np.where(is_rim, 1, inner_opacity) * (labels != 0))[..., None]
    colours = _COLOURS[np.searchsorted(names, labels) % len(_COLOURS)]
    return (opacity * colours + (1 - opacity) * in_colour(picture)).astype(np.uint8)
