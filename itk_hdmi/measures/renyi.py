"""Measures made of Rényi entropies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..estimators import formulas
from ..estimators.formulas import Array
from ..estimators.settings import require_method
from ..neighbors import KDTree, all_nearest
from .base import Measure, searchable
from .graphs import Graph, Score, entropy_sum


@dataclass(frozen=True, kw_only=True)
class RenyiInformation(Measure):
    """Staring's α-MI, as in elastix ("graph", 0 < α < 1), or the "calibrated" estimate (0 < α < 2)."""

    alpha: float = 0.99
    method: Literal["graph", "calibrated"] = "graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_method(self.method, {}, {"graph": (), "calibrated": ()})
        formulas.require_order(self.alpha, 0, 1 if self.method == "graph" else 2, f"for the {self.method} form")

    def score(self, variables: Sequence[Array]) -> Score:
        graphs = self.graphs(variables)
        if self.method == "calibrated":
            return entropy_sum(graphs, [1] + [-1] * len(variables), self.alpha) * -1
        joint, *marginals = [np.sqrt(graph.squared) for graph in graphs]
        value, slopes = formulas.graph_information(joint, marginals, graphs[0].dimension, self.alpha)
        return Score(value, list(zip(graphs, slopes, strict=True)))


@dataclass(frozen=True, kw_only=True)
class _OfEntropicGraphs(Measure):
    alpha: float = 0.99
    method: Literal["graph", "mst"] = "graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_method(self.method, {}, {"graph": (), "mst": ()})
        formulas.require_order(self.alpha, 0, 1, "for an entropic graph")

    def entropy(self, variables: Sequence[Array], first: int, stop: int) -> Score:
        """Of rows first..stop in the joint space, short of the graph's constant."""
        points = searchable([variable[first:stop] for variable in variables])
        if self.method == "mst":
            edges = KDTree(points).minimum_spanning_tree().edges
            starts, ends = edges[:, 0], edges[:, 1:]
        else:
            starts, ends = np.arange(len(points)), all_nearest(points, self.k).indices
        graph = Graph(variables, range(len(variables)), ends + first, self.accuracy, starts + first)
        value, slopes = formulas.graph_entropy(graph.log_lengths, graph.dimension, len(points), self.alpha)
        return Score(value, [(graph, slopes)])


@dataclass(frozen=True, kw_only=True)
class RenyiJointEntropy(_OfEntropicGraphs):
    """Minus the joint entropy, up to a constant, from the k-nearest-neighbour "graph" or the "mst"."""

    def score(self, variables: Sequence[Array]) -> Score:
        return self.entropy(variables, 0, len(variables[0])) * -1


@dataclass(frozen=True, kw_only=True)
class JensenDifference(_OfEntropicGraphs):
    """Between samples as they are paired and samples paired at random, so that it holds across modalities."""

    @property
    def fewest_samples(self) -> int:
        return 2 * self.k + 2

    def evaluate(self, variables: Sequence[Array], wanted: Sequence[int]) -> tuple[float, list[Array]]:
        half = len(variables[0]) // 2

        def unpair(rows: Array, shift: int) -> Array:
            return np.concatenate([rows[:half], np.roll(rows[half:], shift, axis=0)])

        value, gradients = super().evaluate([unpair(rows, number) for number, rows in enumerate(variables)], wanted)
        return value, [unpair(gradient, -number) for number, gradient in zip(wanted, gradients, strict=True)]

    def score(self, variables: Sequence[Array]) -> Score:
        """Between the two halves of the rows."""
        count, half = len(variables[0]), len(variables[0]) // 2
        parts = self.entropy(variables, 0, half) * half + self.entropy(variables, half, count) * (count - half)
        return self.entropy(variables, 0, count) - parts * (1 / count)
