"""Cutting points into compact regions of equally many."""

import numpy as np
from numpy.typing import NDArray

from .._native import affine
from .._native import regions as kernels
from ..parallel import team


def regions(points: NDArray[np.float64], count: int, rng: np.random.Generator | None = None) -> NDArray[np.int64]:
    """(region, point): the numbers of the 2D or 3D points in each. The last few are left over.

    The regions' borders run along the axes, or with `rng` at a random angle.
    """
    points = np.ascontiguousarray(points, float)
    if rng is not None:
        turn = np.eye(points.shape[1] + 1)
        turn[:-1, :-1] = np.linalg.qr(rng.normal(size=turn[:-1, :-1].shape))[0]
        points = affine.map_points(turn[None], points)
    return kernels.regions(team(), points, count)
