"""Neighbour graphs, and the gradient through their edges with the graph held fixed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._native import edges
from ..estimators import formulas
from ..estimators.formulas import Array


class Graph:
    """Edges from rows `starts` (m,) to rows `ends` (m, k), in the joint space of the variables with these `numbers`.

    Lengths are softened to sqrt(length² + dimension * accuracy²): Kybic's ε rule for repeated points, without its kink.
    """

    def __init__(
        self,
        variables: Sequence[Array],
        numbers: Sequence[int],
        ends: NDArray[np.int64],
        accuracy: float,
        starts: NDArray[np.int64] | None = None,
    ) -> None:
        self.numbers, self.ends = numbers, ends
        self.starts = np.arange(len(ends)) if starts is None else starts
        self.dimension = sum(variables[number].shape[1] for number in numbers)
        self.squared = np.full(ends.shape, self.dimension * accuracy**2 + 1e-200)
        for number in numbers:
            edges.add_squared_lengths(variables[number], self.starts, ends, self.squared)

    @property
    def log_lengths(self) -> Array:
        return 0.5 * np.log(self.squared)


@dataclass(frozen=True)
class Score:
    """A value, and its derivatives with respect to the log lengths of some graphs. Arithmetic keeps the two in step."""

    value: float
    slopes: list[tuple[Graph, Array]]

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
            if number in graph.numbers:
                edges.add_gradient(variables[number], graph.starts, graph.ends, slopes / graph.squared, gradient)
        return gradient


def entropy_sum(graphs: Sequence[Graph], weights: Sequence[float], alpha: float = 1) -> Score:
    """`formulas.entropy_sum` over k-nearest-neighbour graphs of the same samples, at every rank up to k."""
    count, k = graphs[0].ends.shape
    volumes = [formulas.log_volumes(graph.log_lengths, graph.dimension, count - 1) for graph in graphs]
    value, slopes = formulas.entropy_sum(volumes, weights, np.arange(1, k + 1), alpha)
    return Score(value, [(graph, graph.dimension * part) for graph, part in zip(graphs, slopes, strict=True)])
