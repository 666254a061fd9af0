"""Choosing the image to which the others are first registered, before there is a mean."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

Placement = TypeVar("Placement")

MOST_ANCHORS = 3


def best_placement(tries: Iterable[tuple[float, Placement]]) -> Placement | None:
    """Each try gives the share of the images that match its anchor. If most do not, the anchor itself may be odd."""
    best, most = None, -1.0
    for share, placement in islice(tries, MOST_ANCHORS):
        if share > most:
            best, most = placement, share
        if most > 0.5:
            break
    return best
