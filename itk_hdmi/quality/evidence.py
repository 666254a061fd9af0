"""What the edges or the patches show of a pose, and the verdict that follows from it."""

from typing import NamedTuple

from ..start.peaks import CLOSEST_RIVAL, LEAST_PROMINENCE
from .verdict import Doubt, Verdict, Witness

CLEARLY_BETTER = 1.25  # a mirror image that beats the winner by less may do so only because the object is symmetric
LEAST_BREADTH = 0.15  # a match in a corner has about none, and a real one has a half or more


class Evidence(NamedTuple):
    prominence: float
    rival: float
    mirror: float
    """How well the best mirror image that may not win matches, as a share of the winner's."""
    breadth: float
    witness: Witness

    def verdict(self) -> Verdict:
        least, rival = LEAST_PROMINENCE[self.witness], max(self.rival, if_clearly_better(self.mirror))
        is_mirrored = self.mirror >= CLEARLY_BETTER * max(self.rival, 1)
        doubts: dict[Doubt, bool] = {
            "mirror": is_mirrored and self.mirror * self.prominence >= 2 * least,
            "faint": self.prominence < least,
            "rival": rival > CLOSEST_RIVAL[self.witness],
            "partial": self.breadth < LEAST_BREADTH,
        }
        doubt = next((doubt for doubt, holds in doubts.items() if holds), None)
        return Verdict(self.prominence, min(rival, 1), doubt, self.witness)


def if_clearly_better(share: float) -> float:
    """The share of a pose that the settings rule out, or 0 unless it is clearly better than the winner.

    An equally good one casts no doubt, since the object may simply be symmetric.
    """
    return share if share >= CLEARLY_BETTER else 0.0
