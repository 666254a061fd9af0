"""What the measures share: neighbour graphs, and the gradient through their edges with the graph held fixed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._native import edges
from ..errors import InputError, require_count
from ..estimators import formulas
from ..estimators.formulas import Array
from ..neighbors import all_nearest
from ..neighbors.points import as_points


class Graph:
    """Edges from every sample to k others, in the space of some of the variables.

    `ends` maps a variable's number to the (n, k) samples at which the edges end. Lengths are softened to
    sqrt(length² + dimension * accuracy²): Kybic's ε rule for repeated points, without its kink.
    """

    def __init__(self, variables: Sequence[Array], ends: dict[int, NDArray[np.int64]], accuracy: float) -> None:
        self.variables, self.ends = variables, ends
        self.dimension = sum(variables[number].shape[1] for number in ends)
        self.squared = np.full(next(iter(ends.values())).shape, self.dimension * accuracy**2 + np.finfo(float).tiny)
        for number, variable_ends in ends.items():
            edges.add_squared_lengths(variables[number], variable_ends, self.squared)
        self.log_lengths = 0.5 * np.log(self.squared)

    @property
    def ranks(self) -> NDArray[np.int64]:
        return np.arange(1, self.squared.shape[1] + 1)

    def log_volumes(self) -> Array:
        return formulas.log_volumes(self.log_lengths, self.dimension, len(self.squared) - 1)

    def entropy(self) -> "Score":
        """Shannon's, averaged over the ranks."""
        value, slopes = formulas.shannon(self.log_volumes(), self.ranks)
        return Score(value, [(self, self.dimension * slopes)])


@dataclass(frozen=True)
class Score:
    """A value, and its derivatives with respect to the log lengths of some graphs. Arithmetic keeps the two in step."""

    value: float
    slopes: list[tuple[Graph, Array]] = field(default_factory=list)

    def through(self, value: float, derivative: float) -> "Score":
        """A function of this score, given its value and derivative here."""
        return Score(value, [(graph, derivative * slopes) for graph, slopes in self.slopes])

    def __add__(self, other: "Score") -> "Score":
        return Score(self.value + other.value, self.slopes + other.slopes)

    def __sub__(self, other: "Score") -> "Score":
        return self + other * -1

    def __mul__(self, factor: float) -> "Score":
        return self.through(factor * self.value, factor)

    def __truediv__(self, other: "Score") -> "Score":
        ratio = self.value / other.value
        return self.through(ratio, 1 / other.value) + other.through(0, -ratio / other.value)

    def gradient(self, variables: Sequence[Array], number: int) -> Array:
        """With respect to each sample of one variable."""
        gradient = np.zeros(variables[number].shape)
        for graph, slopes in self.slopes:
            if number in graph.ends:
                edges.add_gradient(variables[number], graph.ends[number], 0.5 * slopes / graph.squared, gradient)
        return gradient


@dataclass(frozen=True, kw_only=True)
class Measure(ABC):
    """How alike some variables are, from paired samples. Higher is better.

    It averages over the nearest `k` neighbours. `accuracy` is the ε below which differences in a feature count for
    nothing; features read from images have a spread near 1.
    """

    k: int = 4
    accuracy: float = 0.05

    def __post_init__(self) -> None:
        require_count("k", self.k)
        if not 0 <= self.accuracy < np.inf:
            raise InputError(f"accuracy must be zero or a positive number, not {self.accuracy!r}.")

    @property
    def fewest_samples(self) -> int:
        return self.k + 2

    @abstractmethod
    def score(self, variables: Sequence[Array]) -> Score:
        """For contiguous, finite (n, d) arrays, with n at least `fewest_samples`."""

    def value_and_gradient(self, *samples: ArrayLike) -> tuple[float, Array]:
        """The measure of (n, d) arrays, such as (fixed, moving), and its gradient with respect to the last."""
        variables = [as_points(variable, "samples", np.dtype(float)) for variable in samples]
        counts = [len(variable) for variable in variables]
        if len(counts) < 2 or len(set(counts)) > 1 or counts[0] < self.fewest_samples:
            raise InputError(f"Pass two or more arrays with equally many rows, at least {self.fewest_samples}, not {counts}.")
        score = self.score(variables)
        return score.value, score.gradient(variables, len(variables) - 1)

    def graph(self, variables: Sequence[Array], numbers: Sequence[int]) -> Graph:
        """The k-nearest-neighbour graph in the joint space of some variables."""
        points = np.concatenate([variables[number] for number in numbers], axis=1)
        points = (points - points[0]).astype(np.float32)  # single precision picks the edges; Graph measures them
        return Graph(variables, dict.fromkeys(numbers, all_nearest(points, self.k).indices), self.accuracy)
