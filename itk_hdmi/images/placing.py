"""Images that stand for the one that was registered, although their files place them elsewhere."""

from dataclasses import replace

import numpy as np

from ..grid import Grid
from .image import Image
from .with_nibabel import stated_grids


def as_finer_copy(image: Image, registered: Grid) -> Image | None:
    """Lay a picture with no geometry over a smaller one of the same proportions. It gives None if they differ."""
    if image.has_geometry or image.grid.dimension != registered.dimension or (image.grid.size <= registered.size).any():
        return None
    factors = image.grid.size / registered.size
    if (np.abs(image.grid.size / factors.mean() - registered.size) > 1).any():  # more than rounding explains
        return None
    return replace(image, grid=resized(registered, image.grid.size))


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
