"""Neighbour graphs, and the gradient through their edges with the graph held fixed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import graphs as kernels
from ..estimators import formulas
from ..estimators.formulas import Array
from ..parallel import team
from .batches import Batches


class Graph:
    """Edges between the samples of each batch. `Measure.graphs` makes them, and measures their lengths.

    Parameters
    ----------
    batches
        The samples.
    numbers
        Those of the variables in whose joint space the edges lie.
    ends
        An array (batch, row, rank) of the sample at which each edge ends.
    starts
        An array (batch, row) of the sample at which a row's edges start. The default is the row's own number.
    used
        An array (batch, row) that says which rows have edges. For the others, `squared` is 1 and `log_lengths` is 0.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> batches = hdmi.measures.Batches.of(list(np.random.default_rng(0).random((2, 100, 3))))
    >>> [graph.dimension for graph in hdmi.measures.MutualInformation().graphs(batches)]
    [6, 3, 3]
    """

    log_length_sums: Array

    def __init__(
        self,
        batches: Batches,
        numbers: range,
        ends: NDArray[np.int32],
        starts: NDArray[np.int32] | None = None,
        used: NDArray[np.bool_] | None = None,
    ) -> None:
        self.numbers, self.ends, self.starts = numbers, ends, starts
        self.used = batches.used if used is None else used
        self.counts = batches.counts_for_formulas
        self.dimension = sum(batches.widths[numbers.start : numbers.stop])
        self.squared = np.empty(ends.shape, batches.variables[0].dtype)
        self.log_lengths = np.empty_like(self.squared)


def measured(batches: Batches, graphs: list[Graph], accuracy: float) -> list[Graph]:
    """With their lengths, softened to sqrt(length² + dimension * accuracy²): Kybic's ε rule without its kink."""
    least = 1e-200 if batches.variables[0].itemsize == 8 else 1e-20
    softenings = [graph.dimension * accuracy**2 + least for graph in graphs]
    for graph, sums in zip(
        graphs, kernels.lengths(team(), batches.variables, batches.widths, graphs, softenings), strict=True
    ):
        graph.log_length_sums = sums
    return graphs


@dataclass(frozen=True)
class Score:
    """A value for each batch, with its derivatives. Arithmetic on scores keeps the two in step.

    Parameters
    ----------
    value
        A number, or an array with one for each batch.
    slopes
        Pairs of a graph and the derivatives with respect to its log lengths. Those are shaped (batch, row, rank), in
        which an axis of length 1 stands for all.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> (hdmi.measures.Score(3.0, []) - hdmi.measures.Score(1.0, [])).value
    2.0
    """

    value: Any
    slopes: list[tuple[Graph, Array]]

    def through(self, value: Any, derivative: Any) -> Score:
        """Apply a function to it, by the chain rule.

        Parameters
        ----------
        value, derivative
            Those of the function, at this score's value.

        Returns
        -------
        Score
            Of the function.
        """
        factor = np.asarray(derivative, float).reshape(-1, 1, 1)
        return Score(value, [(graph, factor * slopes) for graph, slopes in self.slopes])

    def __add__(self, other: Score) -> Score:
        return Score(self.value + other.value, self.slopes + other.slopes)

    def __sub__(self, other: Score) -> Score:
        return self + other * -1

    def __mul__(self, factor: Any) -> Score:
        return self.through(factor * self.value, factor)

    def __truediv__(self, other: Score) -> Score:
        ratio = self.value / other.value
        return self.through(ratio, 1 / other.value) + other.through(0, -ratio / other.value)

    def gradient(self, batches: Batches, number: int, shares: Array) -> NDArray[np.floating]:
        """Carry its derivatives back to the samples.

        Parameters
        ----------
        batches
            Those that it was computed from.
        number
            That of the variable whose gradient is needed.
        shares
            The weight of each batch's value.

        Returns
        -------
        numpy.ndarray
            The gradient of the weighted sum, shaped like that variable.
        """
        terms = [(graph, shares[:, None, None] * slopes) for graph, slopes in self.slopes if number in graph.numbers]
        return kernels.gradient(team(), batches.variables, batches.widths, terms, number)


def entropy_sum(graphs: Sequence[Graph], weights: Sequence[float], alpha: float = 1) -> Score:
    """Compute a weighted sum of entropies, for use in `Measure.score`.

    Parameters
    ----------
    graphs
        The k-nearest-neighbour graphs of the same samples in several spaces. Every rank up to k counts.
    weights
        The factor on each one's entropy.
    alpha
        The order of Rényi's entropy. With 1, it is Shannon's.

    Returns
    -------
    Score
        In nats.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> batches = hdmi.measures.Batches.of(list(np.random.default_rng(0).normal(size=(2, 5000, 1))))
    >>> joint, *_ = hdmi.measures.MutualInformation(accuracy=0).graphs(batches)
    >>> hdmi.measures.entropy_sum([joint], [1]).value.round(1)
    array([2.8])
    """
    counts, k = graphs[0].counts[:, None, None], graphs[0].ends.shape[-1]
    ranks, dimensions = np.arange(1, k + 1), [graph.dimension for graph in graphs]
    if alpha != 1:
        volumes = [formulas.log_volumes(g.log_lengths.astype(float), g.dimension, counts - 1) for g in graphs]
        value, slopes = formulas.entropy_sum(volumes, weights, ranks, alpha, graphs[0].used[..., None])
        return Score(value, [(graph, graph.dimension * part) for graph, part in zip(graphs, slopes, strict=True)])

    # Shannon's is linear in the log lengths, so it needs only their sums.
    factors, share = [weight * d for weight, d in zip(weights, dimensions, strict=True)], 1 / (counts * k)
    constants = [_shannon_constant(tuple(dimensions), tuple(weights), count, k) for count in counts.ravel().tolist()]
    value = np.dot(factors, [graph.log_length_sums for graph in graphs]) * share.ravel() + constants
    return Score(value, [(graph, factor * share) for graph, factor in zip(graphs, factors, strict=True)])


@lru_cache(4096)
def _shannon_constant(dimensions: tuple[int, ...], weights: tuple[float, ...], count: int, k: int) -> float:
    """The sum of entropies if every edge had length 1."""
    volumes = [formulas.log_volumes(np.zeros((1, k)), dimension, count - 1) for dimension in dimensions]
    return float(formulas.entropy_sum(volumes, weights, np.arange(1, k + 1))[0])
