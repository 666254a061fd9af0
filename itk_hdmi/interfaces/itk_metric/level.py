"""From what ITK has set on a metric, to an objective and its samples for one level."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import itk
import numpy as np
from numpy.typing import NDArray

from ... import presets
from ...errors import InputError
from ...features import Feature, Neighborhood
from ...features.given import has_feature_images
from ...geometry.transforms import Affine, Points, Transform, flattened
from ...geometry.with_itk import from_itk
from ...grid import Grid
from ...images.image import Image, grid_of_itk
from ...images.raster import Raster
from ...io.images import on_grid
from ...measures import Measure, RegionalMutualInformation
from ...objective.objective import Objective
from ...objective.problem import DEFAULT_FEATURES, Problem, require_comparable
from ...objective.pyramid import Pyramid
from ...objective.sampling import Pool, Samples, contrast
from ...objective.scale import finest_voxel_size
from .smoothing import smoothing_of

_GUIDING_FEATURES = Neighborhood(normalize="mean")  # it reaches farther than the default


@dataclass(frozen=True)
class Choices:
    """The settings that ITK's own metrics do not have."""

    features: Feature
    measure: Measure
    samples: int | None = None
    batch_size: int | None = 1024
    is_regional: bool = False
    scales: int | None = None
    seed: int = 0
    fixed_channels: Image | None = None
    moving_channels: Image | None = None


class _Term(NamedTuple):
    """The criterion at one scale."""

    objective: Objective
    samples: Samples
    weight: float


class Level:
    """Samples lie in the virtual domain, whose spacing is the level's voxel size.

    Patches see only a few voxels far, and a pipeline made for Mattes may start much farther off. So the value is a
    weighted mean over this scale and coarser ones: those lead the way, and this one decides the answer.
    """

    def __init__(self, host: Any, choices: Choices, read_by: Callable[[Any, Raster], Raster], reach: float) -> None:
        """No guiding scale is coarser than `reach`."""
        virtual = grid_of_itk(host.GetVirtualImage(), host.GetVirtualRegion())
        to_fixed = flattened(from_itk(host.GetFixedTransform()))
        if host.HasLocalSupport() and not isinstance(to_fixed, Affine):
            _refuse_one_sided(choices)
        self._rng = np.random.default_rng(choices.seed)
        self._given = self._given_points(host, virtual.dimension) if host.GetUseSampledPointSet() else None
        fixed = _pyramid(host.GetFixedImage(), choices.fixed_channels, host.GetFixedImageMask(), "fixed")
        moving = _pyramid(host.GetMovingImage(), choices.moving_channels, host.GetMovingImageMask(), "moving")
        require_comparable({"fixed": fixed.image.grid, "moving": moving.image.grid})

        volumes = min(fixed.original.volume, virtual.extent.prod()), moving.original.volume
        oversampling = float(np.clip(volumes[0] / volumes[1], 1, presets.METRIC_OVERSAMPLING))
        sizes = _scales(virtual, [fixed.image.grid, moving.image.grid], min(volumes), reach)[: choices.scales]
        problem = Problem((fixed, moving), choices.features, choices.measure, sizes[::-1], True, virtual, to_fixed)
        usual = np.clip(presets.SAMPLES_PER_PARAMETER * host.GetNumberOfParameters(), *presets.METRIC_SAMPLES)
        count = choices.samples or (int(oversampling * usual) if self._given is None else len(self._given))

        interpolators = host.GetFixedInterpolator(), host.GetMovingInterpolator()
        objective = problem.at(sizes[0], [partial(read_by, interpolator) for interpolator in interpolators])
        pool = self._pool(objective, count)
        objective.require_samples(pool)
        rows = pool.split(choices.batch_size and int(choices.batch_size * oversampling))
        own = _Term(objective, pool.take(pool.in_regions(rows, self._rng) if choices.is_regional else rows), 1.0)
        self._terms = [
            own,
            *self._guides(problem, min(count, int(presets.GUIDING_SAMPLES * oversampling)), oversampling),
        ]

    def evaluate(self, transform: Transform, with_gradient: bool) -> tuple[float, NDArray[np.float64] | None, int]:
        """The value, its gradient, and how many samples of the level's own scale were used."""
        total = sum(term.weight for term in self._terms)
        value, gradients, used = 0.0, [], []
        for objective, samples, weight in self._terms:
            evaluation = objective.evaluate(samples, [transform], with_gradient)
            value += weight / total * float(evaluation.values[0])
            gradients += [weight / total * evaluation.gradient(transform)] if with_gradient else []
            used.append(int(evaluation.used[0]))
        return value, sum(gradients[1:], gradients[0]) if gradients and used[0] else None, used[0]

    def overlaps(self, transform: Transform) -> bool:
        objective, samples, _ = self._terms[0]
        return bool(objective.lands(samples.points[samples.present], [transform]).any())

    def _guides(self, problem: Problem, count: int, oversampling: float) -> Iterator[_Term]:
        """For each coarser scale, until its patches no longer fit."""
        problem = replace(problem, features=_GUIDING_FEATURES) if problem.features == DEFAULT_FEATURES else problem
        batch_size = int(oversampling * max(presets.GUIDING_BATCH, 4 * problem.measure.fewest_samples))
        own, *coarser = problem.voxel_sizes[::-1]
        for voxel_size in coarser:
            pool = self._pool(objective := problem.at(voxel_size), count)
            if len(pool) < count / 4:
                return
            yield _Term(objective, pool.take(pool.split(batch_size)), (voxel_size / own) ** presets.GUIDING_WEIGHT)

    def _pool(self, objective: Objective, count: int) -> Pool:
        if self._given is None:
            return objective.draw(count, self._rng)
        objective.require_room(count)
        given = self._given[: 4 * count]
        has_structure = contrast(objective.views[0], objective.in_fixed(given)) > 0
        return objective.pool_at(given[has_structure][: count + count // 4], self._rng, count)

    def _given_points(self, host: Any, dimension: int) -> Points:
        points = itk.array_from_vector_container(host.GetVirtualSampledPointSet().GetPoints()).reshape(-1, dimension)
        return points[self._rng.permutation(len(points))].astype(float)


def _scales(virtual: Grid, grids: list[Grid], volume: float, reach: float) -> list[float]:
    """Fine to coarse."""
    own = max(finest_voxel_size([virtual]), finest_voxel_size(grids))
    coarsest = min(volume ** (1 / virtual.rank) / presets.GUIDING_VOXELS_ACROSS, reach)
    count = 1 + max(0, round(np.log(coarsest / own) / np.log(presets.GUIDING_RATIO)))
    return np.geomspace(own, coarsest, count).tolist()


def _pyramid(scalar: Any, channels: Image | None, mask: Any, side: str) -> Pyramid:
    """Of the level's scalar image, or else of the channels, smoothed as that was."""
    given = Image.from_itk(scalar)
    channels = channels and on_grid(channels, given.grid, f"{side} channels")
    if channels is not None and not channels.grid.matches(given.grid):
        raise InputError(f"The {side} channels are not on the {side} image's grid. Give both the same geometry.")
    inside = None if mask is None else _mask_image(mask, given.grid)
    pyramid = Pyramid.create(channels or given, inside, side, may_be_blurred=channels is None)
    if channels is not None and (sigma := smoothing_of(given, channels)).any():
        return Pyramid(channels, pyramid.original.smoothed(sigma))
    return pyramid


def _mask_image(mask: Any, grid: Grid) -> Image:
    """Any spatial object, as an image."""
    if mask.GetNameOfClass() == "ImageMaskSpatialObject":
        mask = itk.down_cast(mask)
        image = Image.from_itk(mask.GetImage())
        if mask.GetUseMaskValue():
            image = replace(image, pixels=image.pixels == mask.GetMaskValue())
        placement = flattened(from_itk(mask.GetObjectToWorldTransform()))
        assert isinstance(placement, Affine)
        return replace(image, grid=Grid.from_matrix(image.grid.size, placement.matrix @ image.grid.index_to_physical))
    drawing = itk.SpatialObjectToImageFilter[itk.SpatialObject[grid.dimension], itk.Image[itk.UC, grid.dimension]].New()
    drawing.SetInput(mask)
    drawing.SetSize(grid.size.tolist())
    drawing.SetSpacing(grid.spacing.tolist())
    drawing.SetOrigin(grid.origin.tolist())
    drawing.SetDirection(itk.matrix_from_array(grid.direction))
    drawing.SetChildrenDepth(0)
    drawing.SetInsideValue(1)
    drawing.Update()
    return Image(itk.array_from_image(drawing.GetOutput())[..., None], grid)


def _refuse_one_sided(choices: Choices) -> None:
    has_regions = isinstance(choices.measure, RegionalMutualInformation)
    if choices.fixed_channels or choices.moving_channels or has_regions or has_feature_images(choices.features):
        raise InputError(
            "SyN swaps and resamples its two images, and SetFixedChannels, SetMovingChannels, FeatureImages and region "
            "labels cannot follow. Leave them out, or use a displacement field in ImageRegistrationMethodv4."
        )
