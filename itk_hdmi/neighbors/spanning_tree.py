"""Borůvka's method: every component takes its shortest outgoing edge, round after round."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._native import tree_search

NearestOutside = Callable[[NDArray, NDArray, NDArray], tuple[NDArray, NDArray]]


class SpanningTree(NamedTuple):
    """The n - 1 edges of a minimum spanning tree, shortest first.

    Attributes
    ----------
    edges
        An array (n - 1, 2) of row numbers.
    lengths
        That of each edge.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.neighbors.KDTree([[0.0], [1.0], [5.0]]).minimum_spanning_tree().lengths
    array([1., 4.])
    """

    edges: NDArray[np.int64]
    lengths: NDArray


def boruvka(points: NDArray, norm: float, nearest_outside: NearestOutside) -> tuple[NDArray[np.int64], NDArray]:
    """Edges and lengths for distinct points in tree order. See `KDTree._nearest_outside` for the search."""
    count = len(points)
    components = np.arange(count, dtype=np.int32)
    partners = np.full(count, -1)
    distances = np.zeros(count, points.dtype)  # to the partner; a lower bound for a point that has none
    edges, lengths = [np.empty((0, 2), np.int64)], [distances[:0]]
    # Consecutive points are close, so they bound a component's shortest edge. The slack covers rounding.
    steps = np.linalg.norm(np.diff(points, axis=0), norm, axis=1) * 1.001

    while components.any():
        known = (partners >= 0) & (components[partners] != components)
        crossings = np.flatnonzero(np.diff(components))
        bounds = np.full(count, np.inf, points.dtype)
        np.minimum.at(bounds, components[known], distances[known])
        np.minimum.at(bounds, components[crossings], steps[crossings])
        np.minimum.at(bounds, components[crossings + 1], steps[crossings])

        partners[~known] = -1
        hopeful = np.flatnonzero(~known & (distances <= bounds[components]))
        if len(hopeful):
            distances[hopeful], partners[hopeful] = nearest_outside(components, hopeful, bounds[components[hopeful]])

        linked = np.flatnonzero(partners >= 0)
        np.minimum.at(bounds, components[linked], distances[linked])
        shortest = linked[distances[linked] == bounds[components[linked]]]
        shortest = shortest[np.unique(components[shortest], return_index=True)[1]]
        offered = np.stack([shortest, partners[shortest]], axis=1)
        taken = np.empty(len(offered), bool)
        tree_search.join(components, offered, taken.view(np.uint8))
        edges.append(offered[taken])
        lengths.append(distances[shortest[taken]])
    return np.concatenate(edges), np.concatenate(lengths)
