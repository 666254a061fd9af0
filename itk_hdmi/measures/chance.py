"""A measure without its bias."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from .._native.rows import take
from ..estimators.formulas import Array
from ..parallel import team
from .base import Measure
from .batches import Batches
from .graphs import Score, entropy_sum
from .shannon import MutualInformation

_STRIDE = 2  # JensenDifference would undo 1


@dataclass(frozen=True)
class AboveChance(Measure):
    """A measure of two variables, less that of the same samples paired at random. Only the second has a gradient.

    In many dimensions, unrelated samples get a measure of several nats, of either sign. That depends on what they land
    on, and flat background can raise it above the true peak.
    """

    measure: Measure
    k: int = field(default=1, init=False, repr=False)
    accuracy: float = field(default=0.0, init=False, repr=False)

    @property
    def fewest_samples(self) -> int:
        return self.measure.fewest_samples

    def score(self, variables: Batches) -> Score:
        return self._part.score(variables) - self._part.score(_unpaired(variables))

    def evaluate(self, variables: Batches, wanted: Sequence[int], shares: Array) -> tuple[Array, list[NDArray]]:
        values, gradients = self._part.evaluate(variables, wanted, shares)
        chance, others = self._part.evaluate(_unpaired(variables), wanted, shares)
        return values - chance, [np.subtract(own, other, own) for own, other in zip(gradients, others, strict=True)]

    @property
    def _part(self) -> Measure:
        """The pairing leaves the marginal entropies as they are, so mutual information needs only the joint one."""
        measure = self.measure
        return _Order(k=measure.k, accuracy=measure.accuracy) if type(measure) is MutualInformation else measure


class _Order(Measure):
    """Minus the joint entropy."""

    def score(self, variables: Batches) -> Score:
        return entropy_sum(self.graphs(variables, in_each=False), [-1])


def _unpaired(batches: Batches) -> Batches:
    """Each used sample gets the first variable of another in its batch. They are in random order."""
    (first, second), counts = batches.variables, batches.counts
    used, rows = np.flatnonzero(batches.used), np.arange(batches.used.size)
    starts, sizes = np.repeat(np.cumsum(counts) - counts, counts), np.repeat(counts, counts)
    rows[used] = used[starts + (np.arange(len(used)) - starts - _STRIDE) % sizes]
    return replace(batches, variables=[take(team(), first.reshape(len(rows), -1), rows).reshape(first.shape), second])
