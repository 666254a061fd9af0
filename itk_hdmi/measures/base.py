"""What every measure has: its settings, its neighbour graphs and its two ways of being called."""

from __future__ import annotations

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
    """The base class of measures, which say how much some variables tell of each other. Higher is better.

    `a + b` adds two measures, and `0.5 * a` weighs one. To make your own, write `score` in a subclass.

    Parameters
    ----------
    k
        The measure is averaged over this many nearest neighbours.
    accuracy
        The ε below which differences in a feature count for little. Features of images have a spread near 1.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> measure = hdmi.measures.MutualInformation() + 0.5 * hdmi.measures.RenyiInformation()
    >>> hdmi.register("fixed.mha", "third.mha", measure=measure).reliable
    True
    """

    k: int = 4
    accuracy: float = 0.05

    def __post_init__(self) -> None:
        require_count("k", self.k)
        if not 0 <= self.accuracy < np.inf:
            raise InputError(f"accuracy must be zero or a positive number, not {self.accuracy!r}.")

    @property
    def fewest_samples(self) -> int:
        """How many samples a batch needs."""
        return self.k + 1

    @property
    def terms(self) -> tuple[tuple[float, Measure], ...]:
        """The measures of which it is the sum, each after its weight."""
        return ((1.0, self),)

    def with_accuracy(self, accuracy: float) -> Measure:
        """Copy it with another accuracy.

        Parameters
        ----------
        accuracy
            The new ε.

        Returns
        -------
        Measure
            Of the same kind.
        """
        return replace(self, accuracy=accuracy)

    def __add__(self, other: Measure) -> Measure:
        return WeightedSum(self.terms + other.terms) if isinstance(other, Measure) else NotImplemented

    def __mul__(self, weight: float) -> Measure:
        if not isinstance(weight, Real):
            return NotImplemented
        require_positive("A measure's weight", weight)
        return WeightedSum(tuple((float(weight) * own, measure) for own, measure in self.terms))

    __rmul__ = __mul__

    @abstractmethod
    def score(self, variables: Batches) -> Score:
        """Compute the measure of every batch at once. A subclass writes this.

        Parameters
        ----------
        variables
            Each batch uses at least `fewest_samples`, or none, and then its value is ignored.

        Returns
        -------
        Score
            A value for each batch, with its derivatives.
        """

    def evaluate(self, variables: Batches, wanted: Sequence[int], shares: Array) -> tuple[Array, list[NDArray]]:
        """Compute the values of many batches, and the gradient of their weighted sum.

        Parameters
        ----------
        variables
            The batches.
        wanted
            The numbers of the variables whose gradients are needed.
        shares
            The weight of each batch in the sum.

        Returns
        -------
        tuple
            The value of each batch, and a list with the gradient for each wanted variable.
        """
        score = self.score(variables)
        return score.value, [score.gradient(variables, number, shares) for number in wanted]

    def value_and_gradient(self, *samples: ArrayLike) -> tuple[float, Array]:
        """Compute the measure of arrays.

        Parameters
        ----------
        *samples
            Arrays (n, d) of paired samples, such as the fixed and the moving feature vectors.

        Returns
        -------
        tuple
            The value, and its gradient with respect to the last array.
        """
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
        """Find the nearest neighbours, for use in `score`.

        Parameters
        ----------
        variables
            The batches.
        in_each
            Whether to search each variable alone, too.

        Returns
        -------
        list of Graph
            The k-nearest-neighbour graph of the joint space, and then that of each variable if `in_each`.
        """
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
        """Each part is evaluated by its own method, since some do more than `score`."""
        found = [measure.evaluate(variables, wanted, weight * shares) for weight, measure in self.parts]
        values, gradients = zip(*found, strict=True)
        weights = [weight for weight, _ in self.parts]
        return np.dot(weights, values), [reduce(add, own) for own in zip(*gradients, strict=True)]

    def _as_batch(self, variables: list[Array]) -> Batches:
        """With labels, if any part takes the first variable for those."""
        return min((measure._as_batch(variables) for _, measure in self.parts), key=len)
