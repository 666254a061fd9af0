"""Kybic's extended k-d tree. cython_src/tree.pxd describes its arrays."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import parallel
from .._native import tree_build, tree_search
from ..errors import InputError, require_count
from ..parallel import map_ranges, map_threads, using_threads
from .points import LANES, Neighbors, as_points, empty_lists, is_chebyshev, queries_per_task
from .repeats import Repeats
from .spanning_tree import SpanningTree, boruvka

_NODE = np.dtype(
    [(name, np.int32) for name in ("start", "stop", "leaves", "right", "parent", "axis")] + [("split", np.float64)]
)
_POINTS_PER_TASK = 32768


class KDTree:
    """A k-d tree, for several searches among the same points.

    Parameters
    ----------
    points
        An array (n, d), which is copied. Repeated points are stored once.
    norm, threads
        As in `all_nearest`.
    balance
        Kybic's δ. After `update`, a subtree is rebuilt if one of its children holds more than 1/2 + δ of its points.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> tree = hdmi.neighbors.KDTree([[0.0, 0.0], [3.0, 4.0]])
    >>> tree.query([[0.0, 0.0]], k=2).distances
    array([[0., 5.]])
    """

    _nodes: NDArray
    _boxes: NDArray
    _rows: NDArray[np.int32]
    _repeats: Repeats

    def __init__(self, points: ArrayLike, *, norm: float = 2, balance: float = 0.2, threads: int | None = None) -> None:
        if not 0 <= balance <= 0.5:
            raise InputError(f"balance must be between 0 and 0.5, not {balance!r}.")
        self.norm, self.balance, self.threads = norm, balance, threads
        self._chebyshev = is_chebyshev(norm)
        points = as_points(points)
        self.shape, self.dtype = points.shape, points.dtype
        self._storage = np.empty((0, 0), self.dtype)
        with using_threads(threads):
            self._build(points, Repeats(points))

    @property
    def multiplicities(self) -> NDArray[np.int32]:
        """For each point, the number of points equal to it, itself included."""
        return self._repeats.multiplicities()

    def all_nearest(self, k: int = 1, *, max_visits: int | None = None) -> Neighbors:
        """Find the nearest other points of every point.

        Parameters
        ----------
        k
            How many neighbours.
        max_visits
            A query stops once it has k answers and has seen this many points. By default the search is exact.

        Returns
        -------
        Neighbors
            For each point.
        """
        distances, indices = empty_lists(self.shape[0], k, self.shape[0] - 1, self.dtype)
        self._search(self._columns.T, None, self._rows, distances, indices, max_visits)
        self._repeats.spell_out(distances, indices, own=True)
        return Neighbors(distances, indices, self.multiplicities)

    def query(self, queries: ArrayLike, k: int = 1, *, max_visits: int | None = None) -> Neighbors:
        """Find the nearest points of other points.

        Parameters
        ----------
        queries
            An array (m, d), which is taken in the tree's precision.
        k, max_visits
            As in `all_nearest`.

        Returns
        -------
        Neighbors
            For each query.
        """
        queries, order = self._in_tree_order(queries)
        distances, indices = empty_lists(len(queries), k, self.shape[0], self.dtype)
        self._search(queries, np.full(len(queries), -1, np.int32), order, distances, indices, max_visits)
        self._repeats.spell_out(distances, indices, own=False)
        return Neighbors(distances, indices, self.multiplicities[indices[:, 0]] * (distances[:, 0] == 0))

    def count_within(self, radius: ArrayLike, queries: ArrayLike | None = None, *, strict: bool = False) -> NDArray:
        """Count the points in a ball around each query.

        Parameters
        ----------
        radius
            One for all queries, or one for each.
        queries
            An array (m, d). By default, the other points around each of the tree's own are counted.
        strict
            Whether a point at exactly that distance is left out.

        Returns
        -------
        numpy.ndarray
            The count for each query.
        """
        own = queries is None
        if queries is None:
            positions = np.empty(self.shape[0], np.int32)
            positions[self._rows] = np.arange(len(self._rows))
            positions = positions[self._repeats.firsts]
            order = np.argsort(positions) if self._repeats else self._rows
            ordered = self._columns.T[positions[order]] if self._repeats else self._columns.T
        else:
            ordered, order = self._in_tree_order(queries)
        radius = np.asarray(radius, self.dtype)
        if radius.shape not in ((), order.shape) or not (radius >= 0).all():
            raise InputError(f"radius must be one number, or {len(order)} of them, and none negative or NaN.")
        bounds = self._exclusive_bounds(np.broadcast_to(radius, order.shape)[order], strict)

        weights = self.multiplicities[self._rows]
        totals = np.cumulative_sum(weights, dtype=np.int32, include_initial=True)
        found, counts = np.empty((2, len(order)), np.int64)
        count = partial(tree_search.count, self._nodes, self._boxes, self._columns.T, weights, totals)
        with using_threads(self.threads):
            map_ranges(
                partial(count, self._chebyshev, parallel.instruction_set, ordered, bounds, found),
                len(order),
                self._task_size(1, len(order)),
            )
        counts[order] = found - (bounds > 0) * own
        return counts

    def update(self, points: ArrayLike) -> None:
        """Follow the same points to new places. Only those that left their leaves are moved.

        Parameters
        ----------
        points
            An array of the same shape as before.
        """
        points = as_points(points, dtype=self.dtype)
        if points.shape != self.shape:
            raise InputError(f"update needs the tree's {self.shape} points, not {points.shape}. Build a new KDTree.")
        with using_threads(self.threads):
            finders: list[Any] = [Repeats, self._strays]
            repeats, leaving = map_threads(lambda find: find(points), finders)
            if not 0.8 < repeats.distinct / (LANES * self._nodes["leaves"][0]) < 1.25:
                return self._build(points, repeats)  # the leaves would be too empty or too full

            arriving = self._rows[leaving]
            self._rows[leaving] = -1
            if repeats or self._repeats:  # groups may have split or merged
                self._rows[repeats.firsts[self._rows] != self._rows] = -1
                arriving = np.setdiff1d(repeats.first_rows(), self._rows).astype(np.int32)
            leaves = self._leaves_of(points.take(arriving, axis=0))
            by_leaf = np.sort(leaves.astype(np.int64) << 32 | arriving)  # several times faster than argsort
            rows = np.empty(repeats.distinct, np.int32)
            tree_build.regroup(
                self._nodes, self._rows, by_leaf.astype(np.int32), (by_leaf >> 32).astype(np.int32), rows
            )

            self._repeats, self._rows = repeats, rows
            self._gather(points)
            tree_build.refit(self._nodes, self._boxes, self._storage)
            self._split(np.array(tree_build.find_unbalanced(self._nodes, self.balance), np.int32))

    def _strays(self, points: NDArray) -> NDArray[np.int32]:
        """The positions whose points have left their leaves."""
        self._gather(points)
        strays = np.empty(len(self._rows) + 1, np.int32)
        return strays[: tree_build.find_strays(self._nodes, self._storage, strays)]

    def _build(self, points: NDArray, repeats: Repeats) -> None:
        self._repeats, self._rows = repeats, repeats.first_rows()
        self._gather(points)
        self._nodes = np.empty(2 * -(-repeats.distinct // LANES) - 1, _NODE)
        self._boxes = np.empty((len(self._nodes), 2, self.shape[1]), self.dtype)
        tree_build.lay_out(self._nodes, repeats.distinct)
        self._split(np.zeros(1, np.int32))

    def _gather(self, points: NDArray) -> None:
        # An odd number of cache lines in a row keeps the axes of one point out of each other's cache sets.
        if self._storage.shape[1] != (width := (len(self._rows) | 31) + 17):
            self._storage = np.empty((self.shape[1], width), self.dtype)
        self._columns = self._storage[:, : len(self._rows)]
        map_ranges(partial(tree_build.gather, points, self._rows, self._storage), len(self._rows), _POINTS_PER_TASK)

    def _split(self, roots: NDArray[np.int32]) -> None:
        """Build the subtrees at `roots`: large nodes a level at a time, until there are enough to share out."""
        build = partial(tree_build.build, self._nodes, self._boxes, self._storage, self._rows)
        while len(roots):
            sizes = self._nodes["stop"][roots] - self._nodes["start"][roots]
            is_large = (sizes > _POINTS_PER_TASK) & (self._nodes["leaves"][roots] > 1)
            small, large = roots[~is_large], roots[is_large]
            groups = np.split(small, np.flatnonzero(np.diff(2 * sizes[~is_large].cumsum() // _POINTS_PER_TASK)) + 1)
            map_threads(lambda task: build(*task), [(root, 1) for root in large[:, None]] + [(g, -1) for g in groups])
            roots = np.concatenate([large + 1, self._nodes["right"][large]])

    def _leaves_of(self, points: NDArray) -> NDArray[np.int32]:
        leaves = np.empty(len(points), np.int32)
        map_ranges(
            lambda a, b: tree_build.find_leaves(self._nodes, points[a:b], leaves[a:b]), len(points), _POINTS_PER_TASK
        )
        return leaves

    def _in_tree_order(self, queries: ArrayLike) -> tuple[NDArray, NDArray[np.int32]]:
        """Queries sorted by leaf, so that a packet holds near ones, and their row numbers."""
        queries = as_points(queries, "queries", self.dtype)
        if queries.shape[1] != self.shape[1]:
            raise InputError(f"queries have {queries.shape[1]} columns, but the tree's points have {self.shape[1]}.")
        order = np.argsort(self._leaves_of(queries), kind="stable").astype(np.int32)
        return queries[order], order

    def _exclusive_bounds(self, radii: NDArray, strict: bool) -> NDArray:
        """The least kernel distance that is too far, such that counts agree with the distances we report."""
        least = radii if strict else np.nextafter(radii, np.inf)
        if self._chebyshev:
            return least
        with np.errstate(over="ignore", under="ignore"):
            bounds = np.nextafter(least * least, np.inf)
            for _ in range(3):  # up to three squares round to one root
                lower = np.nextafter(bounds, 0)
                bounds = np.where(np.sqrt(lower) >= least, lower, bounds)
        return bounds

    def _task_size(self, k: int, queries: int) -> int:
        dimension = self.shape[1]
        return queries_per_task(min(300 * k * 2 ** min(dimension / 2, 30), len(self._rows) * (k + dimension)), queries)

    def _searcher(
        self, queries: NDArray, labels: NDArray | None, rows: NDArray, distances: NDArray, indices: NDArray, visits: int
    ) -> partial[int]:
        stored = self._nodes, self._boxes, self._columns.T, self._chebyshev, parallel.instruction_set
        return partial(tree_search.search, *stored, queries, labels, rows, distances, indices, visits, rows=self._rows)

    def _search(
        self,
        queries: NDArray,
        labels: NDArray | None,
        rows: NDArray,
        distances: NDArray,
        indices: NDArray,
        max_visits: int | None,
    ) -> None:
        visits = 0 if max_visits is None else require_count("max_visits", max_visits)
        with using_threads(self.threads):
            map_ranges(
                self._searcher(queries, labels, rows, distances, indices, visits),
                len(queries),
                self._task_size(distances.shape[1], len(queries)),
            )

    def share_visited(self, k: int = 1) -> float:
        """Estimate the work of an exact `all_nearest`, by counting it on a few evenly spread leaves.

        Parameters
        ----------
        k
            How many neighbours.

        Returns
        -------
        float
            The work as a share of brute force's.
        """
        stored = len(self._rows)
        starts = np.linspace(0, (stored - 1) // LANES, 10).astype(np.int32)[1:-1] * LANES
        positions = np.minimum(starts[:, None] + np.arange(LANES, dtype=np.int32), stored - 1).ravel()
        lists = empty_lists(len(positions), k, self.shape[0] - 1, self.dtype)
        search = self._searcher(
            self._columns.T[positions], positions, np.arange(len(positions), dtype=np.int32), *lists, 0
        )
        return search(0, len(positions)) / (len(starts) * stored)

    def minimum_spanning_tree(self) -> SpanningTree:
        """Find the shortest set of edges that joins all the points.

        Returns
        -------
        SpanningTree
            It is exact.
        """
        with using_threads(self.threads):
            edges, lengths = boruvka(self._columns.T, self.norm, self._nearest_outside)
        copies = np.flatnonzero(self._repeats.firsts != np.arange(self.shape[0]))
        edges = np.concatenate([np.stack([self._repeats.firsts[copies], copies], axis=1), self._rows[edges]])
        lengths = np.concatenate([np.zeros(len(copies), self.dtype), lengths])
        order = np.argsort(lengths, kind="stable")
        return SpanningTree(edges[order], lengths[order])

    def _nearest_outside(self, components: NDArray, positions: NDArray, radii: NDArray) -> tuple[NDArray, NDArray]:
        """For some positions, the distance and position of the nearest point of another component within a radius."""
        node_labels = np.empty(len(self._nodes), np.int32)
        tree_search.label_nodes(self._nodes, components, node_labels)
        distances, found = empty_lists(len(positions), 1, 1, self.dtype)
        identity = np.arange(len(self._rows), dtype=np.int32)
        search = self._searcher(self._columns.T[positions], components[positions], identity, distances, found, 0)
        bounds = self._exclusive_bounds(radii, strict=False)
        search = partial(search, rows=identity, labels=components, node_labels=node_labels, bounds=bounds)
        map_ranges(search, len(positions), self._task_size(4, len(positions)))
        return distances[:, 0], found[:, 0]
