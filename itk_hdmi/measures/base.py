"""What every measure has: its settings, its neighbour graphs and its two ways of being called."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, require_count
from ..estimators.formulas import Array
from ..estimators.samples import as_samples
from .batches import Batches
from .graphs import Graph, Score, measured


@dataclass(frozen=True, kw_only=True)
class Measure(ABC):
    """How much some variables tell of each other, from paired samples. Higher is better.

    It averages over the nearest `k` neighbours. `accuracy` is the ε below which differences in a feature count for
    little; features read from images have a spread near 1.
    """

    k: int = 4
    accuracy: float = 0.05

    def __post_init__(self) -> None:
        require_count("k", self.k)
        if not 0 <= self.accuracy < np.inf:
            raise InputError(f"accuracy must be zero or a positive number, not {self.accuracy!r}.")

    @property
    def fewest_samples(self) -> int:
        return self.k + 1

    @abstractmethod
    def score(self, variables: Batches) -> Score:
        """For every batch at once. Each uses at least `fewest_samples`, or none, and then its value is ignored."""

    def evaluate(self, variables: Batches, wanted: Sequence[int], shares: Array) -> tuple[Array, list[NDArray]]:
        """Each batch's value, and the gradient of their sum by `shares` with respect to each `wanted` variable."""
        score = self.score(variables)
        return score.value, [score.gradient(variables, number, shares) for number in wanted]

    def value_and_gradient(self, *samples: ArrayLike) -> tuple[float, Array]:
        """The measure of (n, d) arrays, such as (fixed, moving), and its gradient with respect to the last."""
        variables = [as_samples(variable) for variable in samples]
        counts = [len(variable) for variable in variables]
        if len(counts) < 2 or len(set(counts)) > 1 or counts[0] < self.fewest_samples:
            raise InputError(
                f"Pass two or more arrays of equally many rows, {self.fewest_samples} or more, not {counts}."
            )
        batch = self._as_batch(variables)
        values, (gradient,) = self.evaluate(batch, [len(batch) - 1], np.ones(1))
        return float(values[0]), gradient[0, :, : batch.widths[-1]].copy()

    def graphs(self, variables: Batches, in_each: bool = True) -> list[Graph]:
        """The k-nearest-neighbour graph of the joint space, and then that of each variable if `in_each`."""
        found = zip(variables.spaces(in_each, True), variables.nearest(self.k, in_each), strict=True)
        return measured(variables, [Graph(variables, numbers, ends) for numbers, ends in found], self.accuracy)

    def _as_batch(self, variables: list[Array]) -> Batches:
        return Batches.of(variables)
