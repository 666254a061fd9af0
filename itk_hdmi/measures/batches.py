"""Stacks of batches of paired samples, and the search for neighbours within each batch."""

from __future__ import annotations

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
    """Variables that are observed together, in many batches. `Measure.score` gets it.

    Its length is the number of variables.

    Attributes
    ----------
    variables
        Each is an array (batch, sample, entry), in random order, and padded with zeros to a multiple of 16 entries.
    widths
        How many of each variable's entries are no padding.
    used
        An array (batch, sample) that says which samples count.
    labels
        An array (batch, sample) of each sample's region, for a measure that has regions.
    counts
        The number of each batch's used samples.
    counts_for_formulas
        The same, but 2 for an empty batch, so that its formulas stay finite.

    Examples
    --------
    >>> import numpy as np
    >>> import itk_hdmi as hdmi
    >>> batches = hdmi.measures.Batches.of([np.zeros((100, 3)), np.zeros((100, 5))])
    >>> len(batches), batches.widths
    (2, [3, 5])
    """

    variables: list[NDArray[np.floating]]
    widths: list[int]
    used: NDArray[np.bool_]
    labels: NDArray | None = None
    counts: NDArray[np.int64] = field(init=False)
    counts_for_formulas: NDArray[np.int64] = field(init=False)

    def __post_init__(self) -> None:
        self.counts = self.used.sum(axis=1)
        self.counts_for_formulas = np.maximum(self.counts, 2)

    @classmethod
    def of(cls, variables: Sequence[NDArray[np.floating]], labels: NDArray | None = None) -> Batches:
        """Make a single batch.

        Parameters
        ----------
        variables
            Arrays (n, d) of paired samples.
        labels
            The region of each sample, for a measure that has regions.

        Returns
        -------
        Batches
            With every sample used.
        """
        stacks = [np.pad(rows, [(0, 0), (0, -rows.shape[1] % LANES)])[None] for rows in variables]
        used = np.ones(stacks[0].shape[:2], bool)
        return cls(stacks, [rows.shape[1] for rows in variables], used, None if labels is None else labels[None])

    def __len__(self) -> int:
        return len(self.variables)

    def only(self, wanted: NDArray[np.bool_]) -> Batches:
        """Leave some samples out.

        Parameters
        ----------
        wanted
            An array (batch, sample) that is true for those that may stay.

        Returns
        -------
        Batches
            With no other samples used.
        """
        return replace(self, used=self.used & wanted)

    def with_at_least(self, fewest: int) -> Batches:
        """Leave small batches out.

        Parameters
        ----------
        fewest
            How many used samples a batch needs.

        Returns
        -------
        Batches
            With no samples used of any batch that has fewer.
        """
        return self if min(self.counts.tolist()) >= fewest else self.only((self.counts >= fewest)[:, None])

    def points(self, batch: int, numbers: range) -> NDArray[np.floating]:
        """Give one batch's used samples.

        Parameters
        ----------
        batch
            Its number.
        numbers
            Those of the variables to join.

        Returns
        -------
        numpy.ndarray
            Shaped (sample, entry), without padding.
        """
        return np.hstack([self.variables[n][batch, self.used[batch], : self.widths[n]] for n in numbers])

    def spaces(self, in_each: bool, in_all: bool) -> list[range]:
        """List the spaces that `nearest` searches.

        Parameters
        ----------
        in_each
            Whether each variable alone is one.
        in_all
            Whether the joint space is one. It comes first.

        Returns
        -------
        list of range
            The numbers of the variables in each space.
        """
        return [range(len(self))] * in_all + [range(n, n + 1) for n in range(len(self) * in_each)]

    def nearest(self, k: int, in_each: bool = True, in_all: bool = True) -> NDArray[np.int32]:
        """Find each sample's nearest used samples in its batch.

        In single precision, distances are compared to about four digits. Other batches go to the exact search.

        Parameters
        ----------
        k
            How many neighbours.
        in_each, in_all
            As in `spaces`.

        Returns
        -------
        numpy.ndarray
            Their numbers, shaped (space, batch, sample, rank).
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
