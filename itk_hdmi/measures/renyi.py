"""Measures made of Rényi entropies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..estimators import formulas
from ..estimators.formulas import Array
from ..estimators.settings import require_method
from ..neighbors import KDTree
from ..parallel import map_threads
from .base import Measure
from .batches import Batches
from .graphs import Graph, Score, entropy_sum, measured


@dataclass(frozen=True, kw_only=True)
class RenyiInformation(Measure):
    """Rényi's mutual information of order α.

    Parameters
    ----------
    alpha
        The order α. It lies between 0 and 1 for "graph", and between 0 and 2 for "calibrated".
    method
        "graph" is the α-MI of Staring et al., as in elastix. "calibrated" is an estimate without its offset.
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> measure = hdmi.measures.RenyiInformation(alpha=0.9)
    >>> measure.value_and_gradient(x, x + y / 4)[0] > measure.value_and_gradient(x, y)[0]
    True
    """

    alpha: float = 0.99
    method: Literal["graph", "calibrated"] = "graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_method(self.method, {}, {"graph": (), "calibrated": ()})
        formulas.require_order(self.alpha, 0, 1 if self.method == "graph" else 2, f"for the {self.method} form")

    def score(self, variables: Batches) -> Score:
        graphs = self.graphs(variables)
        if self.method == "calibrated":
            return entropy_sum(graphs, [1] + [-1] * len(variables), self.alpha) * -1
        joint, *marginals = [np.sqrt(graph.squared) for graph in graphs]
        dimension, counts, used = graphs[0].dimension, graphs[0].counts, variables.used[..., None]
        value, slopes = formulas.graph_information(joint, marginals, dimension, counts, self.alpha, used)
        return Score(value, list(zip(graphs, slopes, strict=True)))


@dataclass(frozen=True, kw_only=True)
class _OfEntropicGraphs(Measure):
    alpha: float = 0.99
    method: Literal["graph", "mst"] = "graph"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_method(self.method, {}, {"graph": (), "mst": ()})
        formulas.require_order(self.alpha, 0, 1, "for an entropic graph")

    def entropy(self, variables: Batches) -> Score:
        """The entropy of the joint space, without the graph's constant."""
        (graph,) = self._trees(variables) if self.method == "mst" else self.graphs(variables, in_each=False)
        value, slopes = formulas.graph_entropy(
            graph.log_lengths, graph.dimension, graph.counts, self.alpha, graph.used[..., None]
        )
        return Score(value, [(graph, slopes)])

    def _trees(self, variables: Batches) -> list[Graph]:
        numbers, (starts, ends) = range(len(variables)), np.zeros((2, *variables.used.shape), np.int32)

        def grow(batch: int) -> None:
            edges = KDTree(variables.points(batch, numbers)).minimum_spanning_tree().edges
            starts[batch, : len(edges)], ends[batch, : len(edges)] = np.flatnonzero(variables.used[batch])[edges.T]

        map_threads(grow, np.flatnonzero(variables.counts).tolist())
        used = np.arange(starts.shape[1]) < variables.counts[:, None] - 1
        return measured(variables, [Graph(variables, numbers, ends[..., None], starts, used)], self.accuracy)


@dataclass(frozen=True, kw_only=True)
class RenyiJointEntropy(_OfEntropicGraphs):
    """Minus Rényi's joint entropy, up to a constant, from the length of a graph. It needs a good start.

    Parameters
    ----------
    alpha
        The order α, between 0 and 1.
    method
        "graph" for the k-nearest-neighbour graph, or "mst" for the minimum spanning tree.
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> measure = hdmi.measures.RenyiJointEntropy(method="mst")
    >>> measure.value_and_gradient(x, x + y / 4)[0] > measure.value_and_gradient(x, y)[0]
    True
    """

    def score(self, variables: Batches) -> Score:
        return self.entropy(variables) * -1


@dataclass(frozen=True, kw_only=True)
class JensenDifference(_OfEntropicGraphs):
    """The Jensen difference between the samples as they are paired and the samples paired at random.

    Parameters
    ----------
    alpha
        The order α, between 0 and 1.
    method
        "graph" for the k-nearest-neighbour graph, or "mst" for the minimum spanning tree.
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> x, y = np.random.default_rng(0).normal(size=(2, 2000, 1))
    >>> measure = hdmi.measures.JensenDifference()
    >>> measure.value_and_gradient(x, x + y / 4)[0] > measure.value_and_gradient(x, y)[0]
    True
    """

    @property
    def fewest_samples(self) -> int:
        return 2 * self.k + 2

    def evaluate(self, variables: Batches, wanted: Sequence[int], shares: Array) -> tuple[Array, list[NDArray]]:
        """In the second half of each batch's used samples, every variable is rolled by its own number."""
        order = np.argsort(~variables.used, axis=1, kind="stable")
        place, counts = np.arange(order.shape[1]), variables.counts[:, None]
        half, batch = counts // 2, np.arange(len(order))[:, None]
        is_rolled = (place >= half) & (place < counts)
        rows = [
            order[batch, np.where(is_rolled, half + (place - half - number) % np.maximum(counts - half, 1), place)]
            for number in range(len(variables))
        ]
        unpaired = [variable[batch, own] for variable, own in zip(variables.variables, rows, strict=True)]
        values, gradients = super().evaluate(Batches(unpaired, variables.widths, place < counts), wanted, shares)
        for number, gradient in zip(wanted, gradients, strict=True):
            gradient[batch, rows[number]] = gradient.copy()
        return values, gradients

    def score(self, variables: Batches) -> Score:
        """Between the two halves of the used samples, which come first."""
        is_first = np.arange(variables.used.shape[1]) < variables.counts[:, None] // 2
        first, second = (self.entropy(half) * half.counts for half in map(variables.only, (is_first, ~is_first)))
        return self.entropy(variables) - (first + second) * (1 / np.maximum(variables.counts, 1))
