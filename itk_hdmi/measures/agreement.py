"""The score by which poses that lie far apart are compared.

In many dimensions, kNN mutual information has a bias of several nats that depends on what is in the overlap. That
hardly bends its gradient, but it does decide comparisons between distant poses. This score asks instead whether a
sample has the same neighbours in both images. It is 0 for independent images whatever their content, and it leaves
out samples that are neighbours merely because their patches overlap, which is what a small overlap would gain from.
"""

import numpy as np

from .._native.agreement import shared_neighbours
from ..estimators.formulas import Array
from ..neighbors.tiles import nearest_pairs

_NEIGHBOURS = 12


def agreement(x: Array, y: Array, places: Array, apart: float) -> float:
    """A sum over the samples, in nats. Samples whose `places` are within `apart` do not count as neighbours."""
    if len(x) < 3 * _NEIGHBOURS:
        return 0.0
    in_x, in_y, _ = nearest_pairs(np.concatenate([x, y], axis=1, dtype=np.float32), x.shape[1], _NEIGHBOURS)
    return shared_neighbours(in_x, in_y, places, apart)
