"""One call for all nearest neighbours, which picks the faster of tree and tiles."""

from numpy.typing import ArrayLike

from ..errors import InputError
from ..parallel import using_threads
from .kdtree import KDTree
from .points import Neighbors, as_points, is_chebyshev
from .tiles import all_nearest_by_tiles

# Measured by benchmarks/search_costs.py.
_FEWEST_POINTS_FOR_A_TREE = 1000  # below this, building one costs more than it can save
_MOST_AXES_FOR_A_SURE_TREE = 6
_BREAK_EVEN_SHARE = 0.6  # of brute force's work; the tree pays more for each distance


def all_nearest(
    points: ArrayLike,
    k: int = 1,
    *,
    norm: float = 2,
    max_visits: int | None = None,
    method: str = "auto",
    threads: int | None = None,
) -> Neighbors:
    """The k nearest other rows of each row of an (n, d) array.

    `norm` is 2 or `numpy.inf`. The search is exact, unless `max_visits` limits the points that a query looks at.
    `method` is "tree", "tiles" or "auto", which counts the tree's work on a few queries and takes the cheaper.
    """
    if method not in ("auto", "tree", "tiles"):
        raise InputError(f'method must be "auto", "tree" or "tiles", not {method!r}.')
    if max_visits is not None:
        if method == "tiles":
            raise InputError('max_visits needs the tree. Leave it out, or pass method="tree".')
        method = "tree"
    points = as_points(points)
    count, dimension = points.shape
    with using_threads(threads):
        if method == "tree" or (method == "auto" and count >= _FEWEST_POINTS_FOR_A_TREE):
            tree = KDTree(points, norm=norm)
            if method == "tree" or dimension <= _MOST_AXES_FOR_A_SURE_TREE or tree.share_visited(k) < _BREAK_EVEN_SHARE:
                return tree.all_nearest(k, max_visits=max_visits)
        return all_nearest_by_tiles(points, k, is_chebyshev(norm))
