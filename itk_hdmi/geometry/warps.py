"""Displacement fields from warp images. Such a field holds the whole pose, and says nothing beyond its own grid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .splines import Field, Inverse
from .transforms import Chain, Points, Transform, stages_of

_ROUND_TRIP = 0.1  # of a pixel. An inverse that misses by more was not found, as where the warp folds


@dataclass(frozen=True, eq=False)
class Warp(Field):
    """`map` extends it from its edge, and `mapped_within` does not."""

    _OVERHANG = np.inf
    _INVERSE_SAMPLES = 2, 3_000_000  # its cells are pixels already


def is_bounded(stage: Transform) -> bool:
    return isinstance(stage.of if isinstance(stage, Inverse) else stage, Warp)


def with_bounds(transform: Transform, are_bounded: Sequence[bool]) -> Transform:
    """Make warps of these stages, which are fields."""
    stages = [
        Warp(stage.coefficients, stage.grid) if is_so and isinstance(stage, Field) else stage
        for stage, is_so in zip(stages_of(transform), are_bounded, strict=True)
    ]
    return Chain(stages)


def mapped_within(transform: Transform, points: Points) -> Points:
    """As `transform.map`, but NaN for a point that is not finite, or that any warp on its way does not cover."""
    rows = np.flatnonzero(np.isfinite(points).all(axis=1))
    mapped, places = np.full(points.shape, np.nan), points[rows]
    for stage in stages_of(transform) if len(rows) else ():
        before, places = places, stage.map(places)
        if isinstance(stage, Warp):
            is_covered = stage.grid.contains(before)
        elif isinstance(stage, Inverse) and is_bounded(stage):
            misses = np.linalg.norm(stage.of.map(places) - before, axis=1)
            is_covered = stage.of.grid.contains(places) & (misses < _ROUND_TRIP * stage.of.grid.spacing.min())
        else:
            continue
        rows, places = rows[is_covered], places[is_covered]
        if not len(rows):
            break
    mapped[rows] = places
    return mapped
