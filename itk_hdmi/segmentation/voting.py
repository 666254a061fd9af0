"""Locally weighted voting, as in Artaechevarria et al. (2009), for atlases of any contrast."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..grid import Grid
from ..images.image import Image
from ..neighbors import KDTree
from .lattice import blurred

TYPICAL_VALUES = 64  # of an atlas, for each of which the image's mean is taken
AGREEMENT_BLUR, AGREEMENT_POWER = 1.0, 2  # with a higher power, one atlas would decide alone
LEAST_ERROR = 1e-3  # of the image's variance. Below it, all atlases are equally good
VOTE_BLUR = 0.5  # of the shares, which smooths the steps that nearest pixels leave


class Vote(NamedTuple):
    labels: NDArray[np.integer]
    weights: NDArray[np.float32]


def local_agreement(image: Image, atlas: Image) -> NDArray[np.float32]:
    """A power of how well the atlas predicts the image around each pixel. It is 0 where the atlas has no value.

    Both are standardised, and on one grid. An atlas's value predicts the mean of the image wherever it has a like one.
    """
    values, own = (each.pixels.reshape(-1, each.channels) for each in (image, atlas))
    has_own = np.isfinite(own[:, 0])
    in_both, errors = np.flatnonzero(has_own & np.isfinite(values[:, 0])), np.full(len(own), np.nan, np.float32)
    values, own = values[in_both], own[in_both]
    typical = np.unique(np.random.default_rng(0).choice(own, TYPICAL_VALUES), axis=0)
    cells = KDTree(typical).query(own).indices[:, 0]
    means = (
        np.stack([np.bincount(cells, channel) for channel in values.T], axis=1) / np.bincount(cells).clip(1)[:, None]
    )
    errors[in_both] = np.square(values - means.astype(np.float32)[cells]).mean(axis=1)
    local = blurred(errors.reshape(*image.grid.shape, 1), AGREEMENT_BLUR, image.grid)[..., 0]
    weights = (np.nan_to_num(local, nan=1) + LEAST_ERROR) ** -AGREEMENT_POWER
    return weights * has_own.reshape(weights.shape)


def elected(votes: Sequence[Vote], grid: Grid) -> NDArray[np.integer]:
    """The label with the largest share of the weights. Each is counted only within its box, since there may be many."""
    from scipy.ndimage import find_objects

    names = np.unique(np.concatenate([np.unique(vote.labels) for vote in votes]))
    boxes = [find_objects(np.searchsorted(names, vote.labels) + 1, len(names)) for vote in votes]
    total = np.maximum(sum(vote.weights for vote in votes), np.float32(1e-30))
    winners, best = np.zeros(grid.shape, names.dtype), np.zeros(grid.shape, np.float32)
    for name, own in zip(names, zip(*boxes, strict=True), strict=True):
        spans = zip(*filter(None, own), strict=True)
        box = tuple(slice(max(min(s.start for s in each) - 2, 0), max(s.stop for s in each) + 2) for each in spans)
        share = sum(vote.weights[box] * (vote.labels[box] == name) for vote in votes) / total[box]
        share = blurred(share[..., None], VOTE_BLUR, grid)[..., 0]
        winners[box][share > best[box]] = name
        np.maximum(best[box], share, out=best[box])
    # The blur settles ragged borders. It must not erase a thin label, on which there is nothing to settle.
    lowest, highest = np.full(grid.shape, names[-1]), np.full(grid.shape, names[0])
    for vote in votes:
        np.minimum(lowest, vote.labels, out=lowest, where=vote.weights > 0)
        np.maximum(highest, vote.labels, out=highest, where=vote.weights > 0)
    return np.where(lowest == highest, lowest, winners) * (total > 1e-30)
