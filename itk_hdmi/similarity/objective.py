"""The criterion at one scale: samples, then features, then the measure, and the way back to forces at points."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, RegistrationError
from ..features import Feature, View
from ..features.reading import FeatureReader, Reading, padded
from ..geometry.transforms import Affine, Forces, Points, Transform
from ..grid import Grid
from ..images.raster import Raster
from ..measures import Batches, Measure
from ..measures.agreement import agreement
from ..measures.chance import AboveChance
from .sampling import Pool, Rows, Samples, draw_points
from .scale import PATCH_WIDTH

MOST_SAMPLES = 10_000_000
_MOST_VALUES = 500_000_000  # read for all samples of one image


class Evaluation(NamedTuple):
    """The values and forces of one or more candidate transforms, each over its own batches."""

    values: NDArray[np.float64]
    """Kybic's KLBD: the mean over the batches, each weighted by its size."""
    used: NDArray[np.int64]
    """How many samples fell in every image. A candidate with none has the value 0, and exerts no force."""
    forces: list[list[Forces]]
    """For each image that moves, the gradient of the values' sum."""

    def gradient(self, transform: Transform) -> NDArray[np.float64]:
        """With respect to the parameters of a pair's transform."""
        first, *others = (transform.gradient(part) for part in self.forces[0])
        return sum(others, first)


class Objective:
    """Samples lie in a common space, and a transform for each image that moves maps them into it.

    That space is the fixed image's own, unless there is a `domain`, which `to_fixed` maps to that image.
    """

    def __init__(
        self,
        views: Sequence[View],
        voxel_size: float,
        features: Feature,
        measure: Measure,
        labels: Raster | None = None,
        domain: Grid | None = None,
        to_fixed: Transform | None = None,
    ) -> None:
        self.views, self.voxel_size, self.features, self.measure = views, voxel_size, features, measure
        self._labels, self._domain, self._to_fixed = labels, domain, to_fixed
        self.stencils = [features.stencils(view) for view in views]
        self._readers = list(map(FeatureReader, self.stencils))
        self._first_moving = int(views[0].role == "fixed")

    def above_chance(self) -> "Objective":
        """For a pair: the same, less what the measure gives if the samples are paired at random."""
        other = copy(self)
        other.measure = AboveChance(self.measure)
        return other

    def draw(self, count: int, rng: np.random.Generator, transforms: Sequence[Transform] = ()) -> Pool:
        """Up to `count` samples. With transforms, only from where all images overlap under them.

        They lie where the fixed image has structure. In a group, each image gives an equal share.
        """
        self.require_room(count)
        sources = (
            [(self.views[0], self._to_fixed)] if self._first_moving else list(zip(self.views, transforms, strict=True))
        )
        share = (count + count // 4) // len(sources) + 1  # some patches will reach past the image
        parts = [
            draw_points(view, share, rng, partial(self._candidates, view, own, transforms, rng))
            for view, own in sources
        ]
        return self.pool_at(np.concatenate(parts), rng, count)

    def pool_at(self, points: Points, rng: np.random.Generator, most: int | None = None) -> Pool:
        """Those of the points at which the fixed image has every feature."""
        complete, vectors, labels = np.ones(len(points), bool), None, None
        if self._first_moving:
            vectors = self._readers[0].read(points, self._to_fixed, complete).vectors
        if self._labels is not None:
            labels = np.nan_to_num(self._labels.read(self.in_fixed(points))[:, 0])
        return Pool(points, vectors, labels, rng.permutation(np.flatnonzero(complete))[:most])

    def in_fixed(self, points: Points) -> Points:
        return points if self._to_fixed is None else self._to_fixed.map(points)

    def lands(self, points: Points, transforms: Sequence[Transform]) -> NDArray[np.bool_]:
        """Which points the transforms take into their images."""
        moving = zip(self.views[self._first_moving :], transforms, strict=True)
        return np.logical_and.reduce([view.raster.covers(transform.map(points)) for view, transform in moving])

    def landing(self, pool: Pool, rows: Rows, transforms: Sequence[Transform]) -> Rows:
        """The rows whose samples land in the images. Where few do, leaving out the rest saves reading and searching."""
        points = pool.points.take(rows.ravel(), axis=0)
        lands = self.lands(points, transforms).reshape(rows.shape) & (rows >= 0)
        counts = lands.sum(axis=1, keepdims=True)
        kept = np.full((len(rows), padded(max(int(counts.max()), 1))), -1)
        kept[np.arange(kept.shape[1]) < counts] = rows[lands]
        return kept

    def evaluate(
        self, samples: Samples, transforms: Sequence[Transform], with_forces: bool = True, candidates: int = 1
    ) -> Evaluation:
        """The value and forces under the transforms. The batches are split evenly among the `candidates`."""
        batches, readings = self._read(samples, transforms, with_forces)
        batches = batches.with_at_least(self.measure.fewest_samples)
        counts = batches.counts.reshape(candidates, -1)
        used = counts.sum(axis=1)
        shares = (counts / np.maximum(used, 1)[:, None]).ravel()
        wanted = range(self._first_moving, len(self.views) * with_forces)
        values, gradients = self.measure.evaluate(batches, wanted, shares)
        forces = [r.backward(g.reshape(r.vectors.shape)) for r, g in zip(readings, gradients, strict=False)]
        return Evaluation((values * shares).reshape(candidates, -1).sum(axis=1) / (len(self.views) - 1), used, forces)

    def agreements(self, samples: Samples, transforms: Sequence[Transform]) -> NDArray[np.float32]:
        """`measures.agreement.agreement` of each sample. In a group, it is the mean for each image with the next."""
        apart, batches = PATCH_WIDTH * self.views[0].voxel_size, self._read(samples, transforms, False)[0]
        pairs = [
            replace(batches, variables=batches.variables[n : n + 2], widths=batches.widths[n : n + 2])
            for n in range(len(batches) - 1)
        ]
        return np.mean([agreement(pair, samples.points, apart) for pair in pairs], axis=0)

    @property
    def voxels(self) -> int:
        """The number of this level's voxels in the smallest image or mask."""
        return int(min(view.raster.volume for view in self.views) / self.voxel_size ** len(self.views[0].axes))

    @property
    def most_samples(self) -> int:
        """The largest number of samples that `require_room` allows."""
        return _MOST_VALUES // max(reader.values_per_sample for reader in self._readers)

    def require_room(self, count: int) -> None:
        """Call it before drawing so many samples."""
        each = max(reader.values_per_sample for reader in self._readers)
        if count * each > _MOST_VALUES:
            raise InputError(
                f"{count:,} samples of {each:,} values each are over the limit of {_MOST_VALUES:,} values. Pass fewer "
                "samples or channels, or smaller features."
            )

    def require_samples(self, pool: Pool) -> None:
        if len(pool) < self.measure.fewest_samples:
            raise InputError(
                f"Only {len(pool)} samples have all their features inside the fixed image and its mask. Pass a "
                "larger mask, or features that reach less far."
            )

    def require_overlap(self, pool: Pool, transforms: Sequence[Transform]) -> None:
        self.require_samples(pool)
        if not self.lands(pool.points[pool.rows], transforms).any():
            raise no_overlap()

    def _read(
        self, samples: Samples, transforms: Sequence[Transform], with_slopes: bool
    ) -> tuple[Batches, list[Reading]]:
        points, used = samples.points.reshape(-1, samples.points.shape[-1]), samples.present.copy()
        moving = zip(self._readers[self._first_moving :], transforms, strict=True)
        readings = [reader.read(points, transform, used.ravel(), with_slopes) for reader, transform in moving]
        variables = [reading.vectors.reshape(*used.shape, -1) for reading in readings]
        if samples.fixed_vectors is not None:
            variables.insert(0, samples.fixed_vectors)
        return Batches(variables, [reader.width for reader in self._readers], used, samples.labels), readings

    def _candidates(
        self,
        view: View,
        to_view: Transform | None,
        transforms: Sequence[Transform],
        rng: np.random.Generator,
        count: int,
    ) -> tuple[Points, Points]:
        """Points of the common space and their places in one view, drawn in the smaller of the view and the domain."""
        domain = self._domain
        if domain is not None and not (isinstance(to_view, Affine) and view.raster.volume < domain.extent.prod()):
            points = domain.scatter(count, rng)
        else:
            points = view.raster.draw(count, rng)
            points = points if to_view is None else to_view.inverse().map(points)
            points = points if domain is None else points[domain.contains(points)]
        if transforms:
            points = points.compress(self.lands(points, transforms), axis=0)
        return points, points if to_view is None else to_view.map(points)


def no_overlap() -> RegistrationError:
    return RegistrationError(
        "The images do not overlap under this transform: too few samples land in the moving image and its mask. "
        "Check that it maps fixed points to moving ones, or start from one that aligns the images' centres."
    )
