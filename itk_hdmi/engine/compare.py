"""Whether one candidate is better than another, and how surely."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Points
from .history import AGREEMENT, Decision
from .parts import part_numbers

SCORING_BATCH, SCORING_BATCHES = 384, 4
FAINTEST_AGREEMENT = 0.06  # a level that shows less has only noise to add
CLEAR_GAIN = 3  # in standard errors
EQUAL = 0.05  # as a share. Scores that differ by less say nothing of which pose is right, however surely they differ


class Score(NamedTuple):
    """How well the images agree under one candidate."""

    points: Points
    agreements: NDArray[np.float32]
    """At each point, in nats. It is 0 outside the overlap."""

    @property
    def mean(self) -> float:
        return float(self.agreements.sum(dtype=float)) / max(len(self.agreements), 1)


class Gain(NamedTuple):
    """In nats of mean agreement."""

    before: float
    change: float
    error: float

    @property
    def is_clear(self) -> bool:
        return self.change > max(CLEAR_GAIN * self.error, EQUAL * abs(self.before))

    @property
    def is_no_loss(self) -> bool:
        return self.change >= -EQUAL * abs(self.before)

    def decision(self, tried: str, kept: bool) -> Decision:
        return Decision(tried, self.change, self.error, AGREEMENT, bool(kept))


def compare(candidate: Score, other: Score, *, blocks: NDArray[np.int64] | None = None) -> Gain:
    """The gain of one candidate over another, on the same samples.

    Nearby samples share pixels, so they are no independent evidence. The error comes from how far whole blocks differ.
    Unless `blocks` numbers each sample's, they are the parts of the region in which the two differ at all.
    """
    changes = candidate.agreements - other.agreements
    if blocks is None:
        changes, blocks = changes[changes != 0], part_numbers(candidate.points[changes != 0])
    sums = np.bincount(blocks, changes - changes.sum() / max(len(changes), 1))
    return Gain(other.mean, candidate.mean - other.mean, float(np.linalg.norm(sums)) / max(len(other.points), 1))
