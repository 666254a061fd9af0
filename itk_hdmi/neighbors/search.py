"""One call for each kind of search, which picks the fastest of tree, tiles and device."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..parallel import using_threads
from .kdtree import KDTree
from .points import Neighbors, as_points, is_chebyshev
from .tiles import all_nearest_by_tiles

# Measured by `benchmarks/neighbors.py costs`.
_FEWEST_POINTS_FOR_A_TREE = 1000  # below this, building one costs more than it can save
_MOST_AXES_FOR_A_SURE_TREE = 6
_BREAK_EVEN_SHARE = 0.5  # of brute force's work; the tree pays more for each distance


def all_nearest(
    points: ArrayLike,
    k: int = 1,
    *,
    norm: float = 2,
    max_visits: int | None = None,
    method: str = "auto",
    threads: int | None = None,
    device: Any = "cpu",
) -> Neighbors:
    """Find the nearest other points of every point.

    Parameters
    ----------
    points
        An array (n, d). float32 is searched as it is, and any other type as float64.
    k
        How many neighbours.
    norm
        2 for Euclidean distances, or `numpy.inf` for the largest difference along any axis.
    max_visits
        A limit on the points that a query looks at, which makes the search approximate. By default it is exact.
    method
        "tree" for a k-d tree, "tiles" for blocked brute force, or "auto", which counts the tree's work on a few queries
        and takes the cheaper.
    threads
        How many to use. The default is one for each core.
    device
        "cpu" for the compiled kernels, or "cuda" or any `torch.device` for brute force in PyTorch.

    Returns
    -------
    Neighbors
        The distances and the row numbers.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.neighbors.all_nearest([[0.0], [1.0], [5.0]]).indices.ravel()
    array([1, 0, 1])
    """
    if method not in ("auto", "tree", "tiles"):
        raise InputError(f'method must be "auto", "tree" or "tiles", not {method!r}.')
    if max_visits is not None:
        if method == "tiles":
            raise InputError('max_visits needs the tree. Leave it out, or pass method="tree".')
        method = "tree"
    points = as_points(points)
    if device != "cpu":
        if method == "tree":
            raise InputError('The tree and max_visits need device="cpu". Leave them out to search on another device.')
        return _on_device().nearest(points, None, k, is_chebyshev(norm), device)
    count, dimension = points.shape
    with using_threads(threads):
        if method == "tree" or (method == "auto" and count >= _FEWEST_POINTS_FOR_A_TREE):
            tree = KDTree(points, norm=norm)
            if method == "tree" or dimension <= _MOST_AXES_FOR_A_SURE_TREE or tree.share_visited(k) < _BREAK_EVEN_SHARE:
                return tree.all_nearest(k, max_visits=max_visits)
        return all_nearest_by_tiles(points, k, is_chebyshev(norm))


def nearest_among(points: NDArray, queries: NDArray, k: int, norm: float, device: Any) -> Neighbors:
    """The k nearest `points` of each query."""
    if device != "cpu":
        return _on_device().nearest(as_points(points), as_points(queries), k, is_chebyshev(norm), device)
    return KDTree(points, norm=norm).query(queries, k)


def count_within(points: NDArray, radii: NDArray, strict: bool, device: Any) -> NDArray[np.int64]:
    """How many other points lie within an ℓ∞ radius of each point; short of it, if `strict`."""
    if device != "cpu":
        return _on_device().count_within(points, radii, strict, device)
    return KDTree(points, norm=np.inf).count_within(radii, strict=strict)


def _on_device() -> Any:
    try:
        from . import on_device
    except ModuleNotFoundError as error:
        raise InputError('A device other than "cpu" needs PyTorch. Install the torch extra.') from error
    return on_device
