"""The rules that choose a patch's size and shape from the images."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid
from ..images.raster import Raster

BLUR = 0.5  # of a level's voxel
_COARSEST_VOXELS = {2: 1500, 3: 10_000}
_STEPS_ACROSS_A_THIN_IMAGE = 8  # a default patch spans 3, which leaves its centre room to move


def finest_voxel(grids: Sequence[Grid]) -> float:
    """The geometric mean, over the images, of the median spacing. Thick slices thus leave it at the in-plane size."""
    return float(np.exp(np.mean([np.log(np.median(grid.spacing[grid.size > 1])) for grid in grids])))


def voxel_sizes(rasters: Sequence[Raster]) -> list[float]:
    """Coarse to fine, about a factor of 2 apart, from where the smallest image is just large enough to search."""
    finest = finest_voxel([raster.grid for raster in rasters])
    axes = int(np.count_nonzero(rasters[0].grid.size > 1))
    coarsest = (min(raster.volume for raster in rasters) / _COARSEST_VOXELS[axes]) ** (1 / axes)
    if coarsest < 1.2 * finest:
        return [finest]
    return np.geomspace(coarsest, finest, 1 + int(np.ceil(np.log2(coarsest / finest) - 0.1))).tolist()


def frame_of(fixed: Grid, others: Sequence[Grid], voxel: float) -> NDArray[np.float64]:
    """Physical steps (axis, dimension) of one voxel along the fixed axes, shortened where an image is thin."""
    axes = fixed.direction.T[fixed.size > 1]
    if len(axes) < 2:
        raise InputError(f"The fixed image, of size {fixed.size.tolist()}, is a line. Pass a 2D or 3D image.")
    steps = np.full(len(axes), voxel)
    for grid in (fixed, *others):
        if np.count_nonzero(grid.size > 1) < len(axes):
            raise InputError("The moving image is a single slice of a volume. Swap the two, and use moving_to_fixed.")
        slant = np.abs(axes @ grid.direction[:, grid.size > 1]).clip(1e-9)
        steps = np.minimum(steps, (grid.extent[grid.size > 1] / slant).min(axis=1) / _STEPS_ACROSS_A_THIN_IMAGE)
    return axes * steps[:, None]


def fitted_to_masks(frame: NDArray[np.float64], rasters: Sequence[Raster]) -> NDArray[np.float64]:
    """The frame, shrunk until a fair share of default patches fit inside what is present in each raster."""
    signs = np.stack(np.meshgrid(*[[-1.5, 1.5]] * len(frame)), axis=-1).reshape(-1, len(frame))
    for raster in rasters:
        if raster.present is None or not raster.present.any():
            continue
        centres = raster.draw(300, np.random.default_rng(0))
        for _ in range(8):
            corners = raster.read((centres[:, None] + raster.along(signs @ frame)).reshape(-1, frame.shape[1]))
            if np.isfinite(corners[:, 0].reshape(len(centres), -1)).all(axis=1).mean() > 0.15:
                break
            frame = frame * 0.6
    return frame


class Pyramid:
    """One raster at any voxel size."""

    def __init__(self, raster: Raster) -> None:
        self.original = raster
        self._levels = {0.0: raster}

    def at(self, voxel: float, ladder: Sequence[float] = ()) -> Raster:
        """It is made from the next finer size in `ladder`, which is far cheaper than from the original."""
        if voxel not in self._levels:
            finer = max((size for size in ladder if size < voxel), default=0.0)
            source = self.at(finer, ladder)
            factors = np.minimum(voxel / source.grid.spacing + 0.25, source.grid.size / 8).astype(int).clip(1)
            self._levels[voxel] = source.smoothed(BLUR * np.sqrt(voxel**2 - finer**2), factors)
        return self._levels[voxel]
