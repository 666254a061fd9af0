"""Pixels behind `read`, so that what lies above the images need not hold a whole array."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..grid import Grid

Box = tuple[slice, ...]
"""Along the leading axes of a pixel array, (z, y, x) or (y, x). A slice may have a step."""

_SLAB_VALUES = 2**22


class Source(Protocol):
    """An `Image` is the simplest one: a single level, in memory."""

    @property
    def levels(self) -> list[Grid]:
        """The grid of each stored resolution, the finest first."""

    @property
    def channels(self) -> int: ...

    @property
    def dtype(self) -> np.dtype: ...

    def read(self, level: int, box: Box) -> NDArray:
        """The pixels (..., channel) in a box."""


def slabs(source: Source) -> Iterator[NDArray]:
    """The finest level in contiguous pieces, in the order of its pixels."""
    depth, *across = source.levels[0].shape
    step = max(1, _SLAB_VALUES // (int(np.prod(across)) * source.channels))
    return (np.ascontiguousarray(source.read(0, (slice(first, first + step),))) for first in range(0, depth, step))
