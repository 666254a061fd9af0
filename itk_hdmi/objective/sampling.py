"""Where to sample: inside the image and its mask, and in proportion to the structure there."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..features.base import View
from ..geometry.warps import Points
from ..parallel import map_threads

_CHUNK = 8192
_MOST_TRIES_PER_SAMPLE = 200


def draw_centres(
    view: View,
    count: int,
    rng: np.random.Generator,
    admits: Callable[[Points], NDArray[np.bool_]] | None = None,
    source: Callable[[int, np.random.Generator], tuple[Points, Points]] | None = None,
) -> Points:
    """`count` points in random order, or fewer if hardly any are admitted.

    A point is kept with a chance that grows with the local contrast, up to the image's typical one. Empty background
    is thus never sampled, so nothing is gained by matching it. For samples in another space than the view's, `source`
    draws candidates there, and says where they are in the view.
    """

    def candidates(chunk_rng: np.random.Generator) -> tuple[Points, NDArray[np.float64]]:
        size = min(2 * count + 256, _CHUNK)
        points, places = source(size, chunk_rng) if source else [view.raster.draw(size, chunk_rng)] * 2
        admitted = slice(None) if admits is None else admits(points)
        return points[admitted], contrast(view, places[admitted])

    kept: list[Points] = []
    found, tried, squares, counted = 0, 0, 0.0, 0
    while found < count and tried < _MOST_TRIES_PER_SAMPLE * count:
        chunks = 1 + min(int((count - found) * tried / max(found, 1)) // _CHUNK, 64)
        for points, strengths in map_threads(candidates, rng.spawn(chunks)):
            squares, counted = squares + float((strengths**2).sum()), counted + int(np.count_nonzero(strengths))
            kept.append(points[strengths > np.sqrt(squares / max(counted, 1)) * rng.random(len(points))])
            found += len(kept[-1])
        tried += chunks * min(2 * count + 256, _CHUNK)
    return np.concatenate(kept)[:count]


def contrast(view: View, points: Points) -> NDArray[np.float64]:
    """The length of the central differences over a default patch, or 0 where they reach past the image."""
    squares = np.zeros(len(points))
    for step in 1.5 * view.frame:
        change = view.raster.read(points + step) - view.raster.read(points - step)
        squares += np.einsum("ij,ij->i", change, change)
    return np.where(squares > 1e-10, np.sqrt(squares), 0)
