"""Images that stand for the one that was registered, although their files place them elsewhere."""

from dataclasses import replace

import numpy as np

from ..errors import InputError
from ..grid import Grid
from .image import Image
from .with_nibabel import stated_grids

_LEAST_ZOOM = 1.2  # a picture that is nearer to the other's size has more likely been cropped or padded


def needs_placing(image: Image, grid: Grid) -> bool:
    """Whether an image's geometry cannot tell where it lies on a grid, because one of the two is in plain pixels."""
    return not image.has_geometry or (image.is_picture and grid.is_in_pixels)


def laid_over(image: Image, grid: Grid, name: str) -> Image:
    """Take an image to show the whole of a grid. It is refused if it has other proportions."""
    if grid.shape in (image.grid.shape, (1, *image.grid.shape)):
        return replace(image, pixels=image.pixels.reshape(*grid.shape, -1), grid=grid)
    size = np.pad(image.grid.size, (0, max(grid.dimension - image.grid.dimension, 0)), constant_values=1)
    if len(size) == grid.dimension and ((size > 1) == (grid.size > 1)).all():
        small, large = sorted([size[size > 1], grid.size[size > 1]], key=np.prod)
        zoom = large.max() / small.max()
        if zoom >= _LEAST_ZOOM and (np.abs(large / zoom - small) <= 1).all():  # no more than rounding explains
            return replace(image, pixels=image.pixels.reshape(*size[::-1], -1), grid=resized(grid, size))
    raise InputError(
        f"The {name} has size {image.grid.size.tolist()}, and its image {grid.size.tolist()}. One of them states no "
        "geometry, and it is no shrunk or enlarged copy, so its place is not known. Pass one that shows the same field."
    )


def on_the_same_map(image: Image, grid: Grid, name: str) -> Image | None:
    """Place a GeoTIFF in the space of another, which may have been registered in its pixels. None for all others."""
    own, other = image.grid.geotiff or {}, grid.geotiff or {}
    if "matrix" not in own or "matrix" not in other:
        return None
    if own["system"] != other["system"]:
        raise InputError(
            f"The {name} is in the coordinate system {own['system']}, and its image in {other['system']}. Reproject it."
        )
    matrix = grid.index_to_physical @ np.linalg.solve(other["matrix"], own["matrix"])
    return replace(image, grid=Grid.from_matrix(image.grid.size, matrix).with_header(geotiff=own))


def comparable(images: list[Image]) -> list[Image]:
    """Beside an image in plain pixels, a map is taken in its pixels too. It keeps its tags for the output."""
    if not any(image.grid.is_in_pixels for image in images):
        return images
    return [
        replace(own, grid=Grid.create(own.grid.size).with_header(geotiff=own.grid.geotiff)) if own.grid.geotiff else own
        for own in images
    ]


def resized(grid: Grid, size: np.ndarray) -> Grid:
    """The same field of view in so many pixels."""
    return Grid.create(size, grid.extent / size, grid.to_physical((grid.size / size - 1) / 2), grid.direction)


def as_format_1_read_it(image: Image, recorded: Grid) -> Image:
    """Place an image as format 1 did, since a transform that was stored then was found for that grid.

    Format 1 believed a NIfTI file's sform where ITK does not, and ignored the units of some other formats.
    """
    grid = image.grid
    if grid.shape != recorded.shape:
        return image
    in_other_units = replace(grid, spacing=recorded.spacing, origin=grid.origin * recorded.spacing / grid.spacing)
    has_other_units = np.abs(np.log10(recorded.spacing / grid.spacing)).max() > 0.99
    earlier = [*stated_grids(grid), *[in_other_units] * bool(has_other_units)]
    return replace(image, grid=recorded) if any(map(recorded.matches, earlier)) else image
