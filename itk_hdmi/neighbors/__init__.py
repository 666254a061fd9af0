"""Nearest-neighbour search: a k-d tree and vectorised tiles behind one call."""

from .kdtree import KDTree
from .points import Neighbors
from .search import all_nearest
from .spanning_tree import SpanningTree

__all__ = ["KDTree", "Neighbors", "SpanningTree", "all_nearest"]
