"""What one level compares, and how that is read from what ITK has set on a metric."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import itk
import numpy as np

from ...errors import InputError
from ...features import Feature
from ...features.given import has_feature_images
from ...geometry.splines import Field
from ...geometry.transforms import Affine, Points, Transform, flattened
from ...geometry.with_itk import from_itk
from ...grid import Grid
from ...images.image import Image, grid_of_itk
from ...images.raster import Raster
from ...images.standardize import standardize
from ...io.images import on_grid
from ...measures import Measure
from ...measures.regional import regional_part
from ...similarity.objective import Objective
from ...similarity.problem import Problem, require_comparable
from ...similarity.pyramid import Pyramid
from ...similarity.sampling import Pool, contrast
from ...similarity.scale import finest_voxel_size
from .interpolators import read_by
from .smoothing import smoothing_of

FEWEST_METRIC_SAMPLES = 1024  # however few a script's percentage leaves of a small level
METRIC_OVERSAMPLING = 16
FEWEST_VOXELS_ACROSS = {2: 30, 3: 32}  # with fewer, most patches of a head overlap, and those match under any pose


@dataclass(frozen=True)
class Choices:
    """The settings that ITK's own metrics do not have."""

    features: Feature
    measure: Measure
    samples: int | None = None
    batch_size: int | None = 512
    is_regional: bool = False
    scales: int | None = None
    seed: int = 0
    fixed_channels: Image | None = None
    moving_channels: Image | None = None


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the script has set for one level. Samples lie in the virtual domain, whose spacing is the voxel size."""

    pyramids: tuple[Pyramid, ...]
    virtual: Grid
    to_fixed: Transform
    read_as: Sequence[Callable[[Raster], Raster]]
    """Each image's interpolation."""
    points: Points | None = None
    """The user's own samples."""
    offered: int | None = None
    """How many samples the registration method's sampling takes."""
    is_syn: bool = False
    """SyN hands over resampled images at each step."""

    def __post_init__(self) -> None:
        require_comparable(dict(zip(("fixed", "moving"), self._grids, strict=True)))

    @property
    def _grids(self) -> list[Grid]:
        return [pyramid.image.grid for pyramid in self.pyramids]

    @property
    def rank(self) -> int:
        """The number of the fixed image's axes that have more than one pixel. A shrunk domain may have fewer."""
        return self._grids[0].rank

    @cached_property
    def shrink_factor(self) -> float:
        return max(finest_voxel_size([self.virtual]) / finest_voxel_size(self._grids), 1.0)

    @property
    def is_full_size(self) -> bool:
        return self.shrink_factor < 1.5

    @cached_property
    def _volumes(self) -> tuple[float, float]:
        """The physical size of the region in which samples lie, and that of the moving image."""
        fixed, moving = (pyramid.original.volume for pyramid in self.pyramids)
        return min(fixed, float(np.sort(self.virtual.extent)[-self.rank :].prod())), moving

    @property
    def oversampling(self) -> float:
        """How many samples to offer for each that should land in the moving image."""
        return float(np.clip(self._volumes[0] / self._volumes[1], 1, METRIC_OVERSAMPLING))

    def voxel_sizes(self, step: float) -> list[float]:
        """The level's own, and then those of the coarser scales, each about `step` times the last.

        None is so coarse that a wrong pose can match better, even if the virtual domain is.
        """
        finest, rank = finest_voxel_size(self._grids), self.rank
        side = min(self._volumes) ** (1 / rank)
        coarsest = max(side / FEWEST_VOXELS_ACROSS[rank], finest)
        own = min(self.shrink_factor * finest, coarsest)
        return np.geomspace(own, coarsest, 1 + round(np.log(coarsest / own) / np.log(step))).tolist()

    def problem(self, features: Feature, choices: Choices, voxel_sizes: list[float], blur: float = 0) -> Problem:
        pyramids = tuple(pyramid.blurred(blur) for pyramid in self.pyramids)
        return Problem(pyramids, features, choices.measure, voxel_sizes[::-1], True, self.virtual, self.to_fixed)

    def affordable(self, wanted: float) -> int:
        """How many samples to draw for so many to land. They are never more than the pixels."""
        if self.points is not None:
            return len(self.points)
        return int(min(self.oversampling * max(wanted, FEWEST_METRIC_SAMPLES), self.virtual.size.prod()))

    def pool(self, objective: Objective, count: int, rng: np.random.Generator) -> Pool:
        if self.points is None:
            return objective.draw(count, rng)
        objective.require_room(count)
        given = rng.permutation(self.points)[: 4 * count]
        has_structure = contrast(objective.views[0], objective.in_fixed(given)) > 0
        return objective.pool_at(given[has_structure][: count + count // 4], rng, count)


def inputs_of(host: Any, choices: Choices) -> Inputs:
    virtual = grid_of_itk(host.GetVirtualImage(), host.GetVirtualRegion())
    to_fixed = flattened(from_itk(host.GetFixedTransform()))
    is_syn = host.HasLocalSupport() and not isinstance(to_fixed, Affine)
    if is_syn:
        _refuse_one_sided(choices)
    if isinstance(to_fixed, Field) and not to_fixed.coefficients.any():  # as SyN's is, since it resamples its images
        to_fixed = Affine(np.eye(virtual.dimension + 1))
    pyramids = (
        _pyramid(host.GetFixedImage(), choices.fixed_channels, host.GetFixedImageMask(), "fixed", is_syn),
        _pyramid(host.GetMovingImage(), choices.moving_channels, host.GetMovingImageMask(), "moving", is_syn),
    )
    read_as = [
        partial(read_by, interpolator=interpolator, image_type=type(host.GetFixedImage()))
        for interpolator in (host.GetFixedInterpolator(), host.GetMovingInterpolator())
    ]
    inputs = Inputs(pyramids, virtual, to_fixed, read_as, is_syn=is_syn)
    if not host.GetUseSampledPointSet():
        return inputs
    points = host.GetVirtualSampledPointSet()
    if host.GetUseVirtualSampledPointSet():  # which is how a registration method hands over its sampling
        return replace(inputs, offered=points.GetNumberOfPoints())
    rows = itk.array_from_vector_container(points.GetPoints()).reshape(-1, virtual.dimension)
    return replace(inputs, points=rows.astype(float))


def _pyramid(scalar: Any, channels: Image | None, mask: Any, side: str, is_syn: bool) -> Pyramid:
    """The pyramid of the level's scalar image, or else of the channels, smoothed as that image was.

    No frame is looked for under SyN. It hands over new images at every step, in which a frame is no longer straight or
    round.
    """
    given = Image.from_itk(scalar)
    channels = channels and on_grid(channels, given.grid, f"{side} channels")
    if channels is not None and not channels.grid.matches(given.grid):
        raise InputError(f"The {side} channels are not on the {side} image's grid. Give both the same geometry.")
    inside = None if mask is None else _mask_image(mask, given.grid)
    if is_syn and inside is None:
        return Pyramid(given, standardize(given, None, f"{side} image"))
    pyramid = Pyramid.create(channels or given, inside, side, may_be_blurred=channels is None)
    return pyramid if channels is None else pyramid.blurred(smoothing_of(given, channels))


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
    has_regions = regional_part(choices.measure) is not None
    if choices.fixed_channels or choices.moving_channels or has_regions or has_feature_images(choices.features):
        raise InputError(
            "SyN swaps and resamples its two images, and SetFixedChannels, SetMovingChannels, FeatureImages and region "
            "labels cannot follow. Leave them out, or use a displacement field in ImageRegistrationMethodv4."
        )
