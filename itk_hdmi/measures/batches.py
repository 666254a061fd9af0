"""Stacks of batches of paired samples, and the search for neighbours within each batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from .._native import graphs
from ..neighbors import all_nearest
from ..neighbors.points import LANES
from ..parallel import team

_MOST_RANKS = 16  # that the kernel keeps in registers
_MOST_SAMPLES = 8192  # beyond this a sample's number would take too many of its distance's bits


@dataclass(eq=False)
class Batches:
    """Variables that are observed together, in many batches. Its length is the number of variables."""

    variables: list[NDArray[np.floating]]
    """Each is (batch, sample, entry), in random order, and padded with zeros to a multiple of 16 entries."""
    widths: list[int]
    """How many of each variable's entries are no padding."""
    used: NDArray[np.bool_]
    """(batch, sample): which samples count."""
    labels: NDArray | None = None
    """(batch, sample): each sample's region, for a measure that has regions."""
    counts: NDArray[np.int64] = field(init=False)
    """Of each batch's used samples."""
    counts_for_formulas: NDArray[np.int64] = field(init=False)
    """The same, but 2 for an empty batch, so that its formulas stay finite."""

    def __post_init__(self) -> None:
        self.counts = self.used.sum(axis=1)
        self.counts_for_formulas = np.maximum(self.counts, 2)

    @classmethod
    def of(cls, variables: Sequence[NDArray[np.floating]], labels: NDArray | None = None) -> "Batches":
        """One batch, from (n, d) arrays."""
        stacks = [np.pad(rows, [(0, 0), (0, -rows.shape[1] % LANES)])[None] for rows in variables]
        used = np.ones(stacks[0].shape[:2], bool)
        return cls(stacks, [rows.shape[1] for rows in variables], used, None if labels is None else labels[None])

    def __len__(self) -> int:
        return len(self.variables)

    def only(self, wanted: NDArray[np.bool_]) -> "Batches":
        """With no samples used but these."""
        return replace(self, used=self.used & wanted)

    def with_at_least(self, fewest: int) -> "Batches":
        """With no samples used of any batch that has fewer."""
        return self if min(self.counts.tolist()) >= fewest else self.only((self.counts >= fewest)[:, None])

    def points(self, batch: int, numbers: range) -> NDArray[np.floating]:
        """One batch's used samples, in the joint space of some variables."""
        return np.hstack([self.variables[n][batch, self.used[batch], : self.widths[n]] for n in numbers])

    def spaces(self, in_each: bool, in_all: bool) -> list[range]:
        """The numbers of the variables in the joint space if `in_all`, and then of each alone if `in_each`."""
        return [range(len(self))] * in_all + [range(n, n + 1) for n in range(len(self) * in_each)]

    def nearest(self, k: int, in_each: bool = True, in_all: bool = True) -> NDArray[np.int32]:
        """(space, batch, sample, rank): the k nearest used samples of each, in each of the `spaces`.

        In single precision, distances are compared to about four digits. Other batches go to the exact search.
        """
        if self.variables[0].dtype == np.float32 and k <= _MOST_RANKS and self.used.shape[1] <= _MOST_SAMPLES:
            return graphs.nearest(team(), self.variables, self.widths, self.used, k, in_each, in_all)
        spaces = self.spaces(in_each, in_all)
        ends = np.zeros((len(spaces), *self.used.shape, k), np.int32)
        for batch in np.flatnonzero(self.counts > k).tolist():
            rows = np.flatnonzero(self.used[batch])
            for found, numbers in zip(ends[:, batch], spaces, strict=True):
                found[rows] = rows[all_nearest(self.points(batch, numbers), k).indices]
        return ends
