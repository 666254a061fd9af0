"""Where to sample, which is in proportion to the structure there, and how samples are dealt into batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._native.rows import take
from ..features import View
from ..features.reading import padded
from ..geometry.transforms import Points
from ..neighbors.regions import regions
from ..parallel import team
from .scale import PATCH_REACH

_FIRST_CANDIDATES, _MOST_CANDIDATES = 2048, 2**20  # at a time
_MOST_TRIES_PER_SAMPLE = 200

Rows = NDArray[np.int64]
"""(batch, sample): rows of a pool. A batch is filled up to a multiple of 16 with -1."""


class Samples(NamedTuple):
    """A stack of batches. Each array is (batch, sample, ...)."""

    points: Points
    fixed_vectors: NDArray[np.float32] | None
    labels: NDArray | None
    present: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Pool:
    """Points, with what does not move: the fixed image's feature vectors if there is one, and any regions."""

    points: Points
    fixed_vectors: NDArray[np.float32] | None
    labels: NDArray | None
    rows: NDArray[np.int64]
    """Those that may be used, in random order."""

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Rows) -> Samples:
        vectors = None if self.fixed_vectors is None else take(team(), self.fixed_vectors, rows)
        labels = None if self.labels is None else self.labels[rows]
        return Samples(take(team(), self.points, rows), vectors, labels, rows >= 0)

    def split(self, batch_size: int | None, most: int | None = None) -> Rows:
        """All rows, or at `most` so many, in batches of about that size."""
        rows = self.rows[:most]
        return _in_batches(rows, max(1, round(len(rows) / (batch_size or np.inf))))

    def in_regions(self, batches: Rows, rng: np.random.Generator) -> Rows:
        """The same rows in as many batches, each of which is a compact region."""
        rows = batches[batches >= 0]
        return _in_batches(rows[regions(take(team(), self.points, rows), len(batches), rng).ravel()], len(batches))

    def deal(
        self, batches: int, batch_size: int, rng: np.random.Generator, is_regional: bool = False
    ) -> Iterator[Rows]:
        """Fresh batches without end. Every row comes up before any does again."""
        size, waiting = min(batch_size, len(self)), np.empty((0, padded(min(batch_size, len(self)))), np.int64)
        batches = min(batches, len(self) // size) if is_regional else batches  # a region must not hold a row twice
        while True:
            while len(waiting) < batches:
                count = len(self) // size
                fresh = _in_batches(rng.permutation(self.rows)[: count * size], count)
                waiting = fresh if is_regional else np.concatenate([waiting, fresh])
            yield self.in_regions(waiting[:batches], rng) if is_regional else waiting[:batches]
            waiting = waiting[batches:]


def _in_batches(rows: NDArray[np.int64], count: int) -> Rows:
    size, extra = divmod(len(rows), count)
    dealt = np.full((count, padded(size + (extra > 0))), -1)
    dealt[:, :size] = rows[extra:].reshape(count, size)
    dealt[:extra, size : size + 1] = rows[:extra, None]
    return dealt


def draw_points(
    view: View, count: int, rng: np.random.Generator, candidates: Callable[[int], tuple[Points, Points]]
) -> Points:
    """At least `count` points, or fewer if hardly any candidates are to be had.

    A candidate is kept with a chance that grows with the local contrast, up to the image's typical one. Empty
    background is thus never sampled, so nothing is gained by matching it. `candidates` makes so many tries, and gives
    the points of those that may be used, and where they lie in the view.
    """
    kept: list[Points] = []
    found, tried, squares, counted = 0, 0, 0.0, 0
    while found < count and tried < _MOST_TRIES_PER_SAMPLE * count:
        tries = int(np.clip(1.05 * (count - found) * tried / max(found, 10), _FIRST_CANDIDATES, _MOST_CANDIDATES))
        points, places = candidates(tries)
        strengths = contrast(view, places)
        squares, counted = squares + float(np.square(strengths).sum()), counted + int(np.count_nonzero(strengths))
        typical = float(np.sqrt(squares / max(counted, 1)))
        kept.append(points.compress(strengths > typical * rng.random(len(points), np.float32), axis=0))
        found, tried = found + len(kept[-1]), tried + tries
    return np.concatenate(kept)


def share_with_structure(view: View, rng: np.random.Generator) -> float:
    """About the share of its candidates that `draw_points` keeps."""
    strengths = contrast(view, view.raster.draw(_FIRST_CANDIDATES, rng))
    if not strengths.any():
        return 0.0
    return float(np.minimum(strengths / np.sqrt(np.square(strengths[strengths > 0]).mean()), 1).mean())


def contrast(view: View, points: Points) -> NDArray[np.float32]:
    """The length of the central differences over a default patch, or 0 where they reach past the image."""
    steps, identity = PATCH_REACH * view.axes, np.eye(points.shape[1])[None]
    if not len(points):
        return np.empty(0, np.float32)
    return view.raster.reader(np.vstack([steps, -steps])).contrast(team(), points, identity)
