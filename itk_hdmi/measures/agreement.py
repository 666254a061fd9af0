"""The score by which poses that lie far apart are compared.

In many dimensions, kNN mutual information has a bias of several nats that depends on what is in the overlap. That
hardly bends its gradient, but it does decide comparisons between distant poses. This score asks instead whether a
sample has the same neighbours in both images. It is 0 for independent images whatever their content, and it leaves
out samples that are neighbours merely because their patches overlap, which is what a small overlap would gain from.
"""

import numpy as np
from numpy.typing import NDArray

from .._native.agreement import shared_neighbours
from ..parallel import team
from .batches import Batches

AGREEMENT_NEIGHBOURS = 12  # enough that some are left once those that share pixels are taken out


def agreement(pair: Batches, places: NDArray[np.float64], apart: float) -> NDArray[np.float32]:
    """(batch, sample), in nats, and 0 where unused. Samples whose `places` are within `apart` are no neighbours."""
    pair = pair.with_at_least(3 * AGREEMENT_NEIGHBOURS)
    return shared_neighbours(team(), pair.nearest(AGREEMENT_NEIGHBOURS, in_all=False), pair.used, places, apart)
