"""Repeated points, which a search stores once."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._native import repeats


class Repeats:
    """Groups the equal rows of an (n, d) array. The first row of a group stands for it."""

    def __init__(self, points: NDArray[np.floating]) -> None:
        self.count = len(points)
        self.firsts = np.empty(self.count, np.int32)
        self.distinct: int = repeats.find_firsts(points, np.zeros(3 * self.count, np.uint32), self.firsts)

    def __bool__(self) -> bool:
        return self.distinct < self.count

    def first_rows(self) -> NDArray[np.int32]:
        """One row number for each distinct point."""
        rows = np.arange(self.count, dtype=np.int32)
        return rows[self.firsts == rows] if self else rows

    def multiplicities(self) -> NDArray[np.int32]:
        """The size of each row's group."""
        return np.bincount(self.firsts).astype(np.int32)[self.firsts] if self else np.ones(self.count, np.int32)

    def spell_out(self, distances: NDArray, indices: NDArray[np.int64], own: bool) -> None:
        """Rewrite lists of first rows so that they name every copy. `own` if the queries are the points themselves."""
        if self:
            repeats.spell_out(self._following, self.firsts if own else None, distances, indices)

    @cached_property
    def _following(self) -> NDArray[np.int32]:
        following = np.full(self.count, -1, np.int32)
        repeats.chain(self.firsts, following)
        return following
