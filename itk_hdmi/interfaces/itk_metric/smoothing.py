"""How channels follow the pyramid. ITK smooths only its scalar images, and does not tell a metric by how much."""

import numpy as np
from numpy.typing import NDArray

from ...images.image import Image
from ...images.raster import Raster

_WIDTHS = (0, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8)  # in pixels
_CROP = {2: 256, 3: 72}
_LEAST_GAIN = 0.5  # a blur must halve what is left unexplained


def smoothing_of(scalar: Image, channels: Image) -> NDArray[np.float64]:
    """The physical width of the Gaussian after which some mixture of the channels is most like the scalar image.

    It is 0 if the scalar image is no such mixture.
    """
    grid = channels.grid
    size = np.minimum(grid.size, _CROP[grid.dimension])
    first = (grid.size - size) // 2
    crop = tuple(slice(start, start + length) for start, length in zip(first[::-1], size[::-1], strict=True))
    raster = Raster(np.nan_to_num(channels.pixels[crop].astype(np.float32)), grid.cropped(first, size))
    inner = tuple(slice(length // 4, length - length // 4, 2) for length in size[::-1])
    target = np.nan_to_num(scalar.pixels[crop][inner].ravel().astype(float))

    def unexplained(sigma: NDArray[np.float64]) -> float:
        mixed = raster.smoothed(sigma).pixels[inner].reshape(len(target), -1).astype(float)
        mixed -= mixed.mean(axis=0)
        return float((target - mixed @ np.linalg.lstsq(mixed, target - target.mean())[0]).std())

    # ITK takes its widths in physical units or in pixels, which differ in shape where voxels are not cubes.
    shapes = np.unique([np.full(grid.dimension, grid.spacing.min()), grid.spacing], axis=0)
    sigmas = [width * shape for width in _WIDTHS for shape in shapes]
    errors = [unexplained(sigma) for sigma in sigmas]
    return sigmas[int(np.argmin(errors)) if min(errors) < _LEAST_GAIN * errors[0] else 0]
