"""What every measure has: its settings, its neighbour graphs and its two ways of being called."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, require_count
from ..estimators.formulas import Array
from ..estimators.samples import as_samples
from ..neighbors.search import nearest_in_spaces
from .graphs import Graph, Score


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
    def score(self, variables: Sequence[Array]) -> Score:
        """For contiguous, finite (n, d) arrays in random order, with n at least `fewest_samples`."""

    def evaluate(self, variables: Sequence[Array], wanted: Sequence[int]) -> tuple[float, list[Array]]:
        """The score's value, and its gradient with respect to each of the `wanted` variables."""
        score = self.score(variables)
        return score.value, [score.gradient(variables, number) for number in wanted]

    def value_and_gradient(self, *samples: ArrayLike) -> tuple[float, Array]:
        """The measure of (n, d) arrays, such as (fixed, moving), and its gradient with respect to the last."""
        variables = [as_samples(variable) for variable in samples]
        counts = [len(variable) for variable in variables]
        if len(counts) < 2 or len(set(counts)) > 1 or counts[0] < self.fewest_samples:
            raise InputError(
                f"Pass two or more arrays of equally many rows, {self.fewest_samples} or more, not {counts}."
            )
        value, (gradient,) = self.evaluate(variables, [len(variables) - 1])
        return value, gradient

    def graphs(self, variables: Sequence[Array]) -> list[Graph]:
        """The k-nearest-neighbour graph of the joint space, then that of each variable."""
        *marginal_ends, joint_ends = nearest_in_spaces(searchable(variables), [v.shape[1] for v in variables], self.k)
        marginals = [Graph(variables, [number], ends, self.accuracy) for number, ends in enumerate(marginal_ends)]
        return [Graph(variables, range(len(variables)), joint_ends, self.accuracy), *marginals]


def searchable(variables: Sequence[Array]) -> NDArray[np.float32]:
    """The joint points. Single precision picks the edges, and `Graph` measures them in double."""
    points = np.concatenate(variables, axis=1)
    return np.subtract(points, points[0], out=np.empty(points.shape, np.float32), casting="same_kind")
