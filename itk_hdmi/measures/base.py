"""What every measure has: its settings, its neighbour graphs and its two ways of being called."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from numbers import Real
from operator import add

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, require_count, require_positive
from ..estimators.formulas import Array
from ..estimators.samples import as_samples
from .batches import Batches
from .graphs import Graph, Score, measured


@dataclass(frozen=True, kw_only=True)
class Measure(ABC):
    """How much some variables tell of each other, from paired samples. Higher is better.

    It averages over the nearest `k` neighbours. `accuracy` is the ε below which differences in a feature count for
    little; features read from images have a spread near 1. `a + b` adds two measures, and `0.5 * a` weighs one.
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

    @property
    def terms(self) -> tuple[tuple[float, "Measure"], ...]:
        """The measures of which it is the sum, each after its weight."""
        return ((1.0, self),)

    def with_accuracy(self, accuracy: float) -> "Measure":
        return replace(self, accuracy=accuracy)

    def __add__(self, other: "Measure") -> "Measure":
        return WeightedSum(self.terms + other.terms) if isinstance(other, Measure) else NotImplemented

    def __mul__(self, weight: float) -> "Measure":
        if not isinstance(weight, Real):
            return NotImplemented
        require_positive("A measure's weight", weight)
        return WeightedSum(tuple((float(weight) * own, measure) for own, measure in self.terms))

    __rmul__ = __mul__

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


@dataclass(frozen=True)
class WeightedSum(Measure):
    """Several measures of the same samples. Each keeps its own `k` and `accuracy`."""

    parts: tuple[tuple[float, Measure], ...]
    k: int = field(default=1, init=False, repr=False)
    accuracy: float = field(default=0.0, init=False, repr=False)

    @property
    def terms(self) -> tuple[tuple[float, Measure], ...]:
        return self.parts

    @property
    def fewest_samples(self) -> int:
        return max(measure.fewest_samples for _, measure in self.parts)

    def with_accuracy(self, accuracy: float) -> Measure:
        return WeightedSum(tuple((weight, measure.with_accuracy(accuracy)) for weight, measure in self.parts))

    def score(self, variables: Batches) -> Score:
        return reduce(add, (measure.score(variables) * weight for weight, measure in self.parts))

    def evaluate(self, variables: Batches, wanted: Sequence[int], shares: Array) -> tuple[Array, list[NDArray]]:
        """Each part has its own way, since some do more than `score`."""
        found = [measure.evaluate(variables, wanted, weight * shares) for weight, measure in self.parts]
        values, gradients = zip(*found, strict=True)
        weights = [weight for weight, _ in self.parts]
        return np.dot(weights, values), [reduce(add, own) for own in zip(*gradients, strict=True)]

    def _as_batch(self, variables: list[Array]) -> Batches:
        """With labels, if any part takes the first variable for those."""
        return min((measure._as_batch(variables) for _, measure in self.parts), key=len)
