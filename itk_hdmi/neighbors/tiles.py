"""Exact search by blocked brute force."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from .. import parallel
from .._native import tiles
from ..parallel import map_ranges
from .points import Neighbors, empty_lists, queries_per_task
from .repeats import Repeats


def all_nearest_by_tiles(points: NDArray[np.floating], k: int, chebyshev: bool) -> Neighbors:
    """`all_nearest` for points that `as_points` has checked."""
    distances, indices = empty_lists(len(points), k, len(points) - 1, points.dtype)
    repeats = Repeats(points)
    rows = repeats.first_rows()
    distinct = points[rows] if repeats else points
    search = partial(tiles.search, distinct, chebyshev, parallel.instruction_set, distances, indices)
    map_ranges(search, len(rows), queries_per_task(distinct.size + len(rows) * k, len(rows)))
    if repeats:
        found = indices[: len(rows)]
        distances[rows], indices[rows] = distances[: len(rows)].copy(), np.where(found < 0, -1, rows[found])
        repeats.spell_out(distances, indices, own=True)
    return Neighbors(distances, indices, repeats.multiplicities())
