"""From what ITK has set on a metric, to a comparison and its samples for one level."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import itk
import numpy as np

from ...errors import InputError
from ...features import Feature, Neighborhood
from ...features.base import View
from ...features.given import has_feature_images
from ...geometry.warps import Affine, Points, Warp, flattened
from ...geometry.with_itk import warp_of_itk
from ...grid import Grid
from ...images.image import Image, grid_of_itk
from ...images.raster import Raster
from ...images.units import require_same_unit
from ...io.images import on_grid
from ...measures import Measure
from ...objective.comparison import DEFAULT_FEATURES, Comparison, Evaluation, Recipe, Samples
from ...objective.pair import Member
from ...objective.sampling import contrast, draw_centres
from ...objective.scale import BLUR, Pyramid, finest_voxel, fitted_to_masks, frame_of
from .smoothing import smoothing_of

_SAMPLES_PER_PARAMETER = 4
_SAMPLE_RANGE = (4096, 65_536)
_VOXELS_ACROSS = 20  # at the coarsest scale
_SCALE_RATIO = 3
_GUIDING_SAMPLES, _GUIDING_BATCH = 2048, 256
_GUIDING_FEATURES = Neighborhood(normalize="mean")  # it reaches farther than the default
_GUIDING_WEIGHT = 0.8  # a power of the scale. At 1, every scale would pull equally hard


@dataclass(frozen=True)
class Choices:
    """The settings that ITK's own metrics do not have."""

    features: Feature
    measure: Measure
    samples: int | None = None
    batch_size: int | None = 1024
    scales: int | None = None
    seed: int = 0
    fixed_channels: Image | None = None
    moving_channels: Image | None = None


@dataclass(frozen=True, eq=False)
class _Term:
    """The criterion at one scale."""

    comparison: Comparison
    batches: list[Samples]
    weight: float


class Level:
    """Samples lie in the virtual domain, whose spacing is the level's voxel size.

    Patches see only a few voxels far, and a pipeline made for Mattes may start much farther off. So the value is a
    weighted mean over this scale and coarser ones: those lead the way, and this one decides the answer.
    """

    def __init__(self, host: Any, choices: Choices, read_by: Callable[[Raster, Any], Raster], reach: float) -> None:
        """No guiding scale is coarser than `reach`."""
        self._virtual = grid_of_itk(host.GetVirtualImage(), host.GetVirtualRegion())
        self._to_fixed = flattened(warp_of_itk(host.GetFixedTransform()))
        self._rng = np.random.default_rng(choices.seed)
        self._given = self._given_points(host) if host.GetUseSampledPointSet() else None
        self._fixed = _member(host.GetFixedImage(), choices.fixed_channels, host.GetFixedImageMask(), "fixed")
        self._moving = _member(host.GetMovingImage(), choices.moving_channels, host.GetMovingImageMask(), "moving")
        require_same_unit(self._fixed.image.grid, self._moving.image.grid, "The fixed and moving images")
        recipe = Recipe.create(choices.features, choices.measure, self._fixed.image.grid)
        if host.HasLocalSupport() and not isinstance(self._to_fixed, Affine):
            _refuse_one_sided(choices, recipe)

        volumes = (
            min(self._fixed.pyramid.original.volume, self._virtual.extent.prod()),
            self._moving.pyramid.original.volume,
        )
        self._surplus = float(np.clip(volumes[0] / volumes[1], 1, 16))  # so that enough land in a smaller image
        self._voxels = self._scales(min(volumes), reach)[: choices.scales]
        usual = int(self._surplus * np.clip(_SAMPLES_PER_PARAMETER * host.GetNumberOfParameters(), *_SAMPLE_RANGE))
        count = choices.samples or (usual if self._given is None else len(self._given))

        fixed, moving = self._views(self._voxels[0])
        comparison = Comparison(
            replace(fixed, raster=read_by(fixed.raster, host.GetFixedInterpolator())),
            replace(moving, raster=read_by(moving.raster, host.GetMovingInterpolator())),
            recipe,
            self._to_fixed,
        )
        comparison.require_room(count)
        samples = comparison.samples_at(self._centres(fixed, count))[:count]
        comparison.require_samples(samples)
        own = _Term(comparison, samples.split(choices.batch_size and int(choices.batch_size * self._surplus)), 1.0)
        self._terms = [own, *self._guides(recipe, min(count, int(_GUIDING_SAMPLES * self._surplus)))]

    def _guides(self, recipe: Recipe, count: int) -> Iterator[_Term]:
        """For each coarser scale, until its patches no longer fit."""
        recipe = replace(recipe, features=_GUIDING_FEATURES) if recipe.features == DEFAULT_FEATURES else recipe
        batch_size = int(self._surplus * max(_GUIDING_BATCH, 4 * recipe.measure.fewest_samples))
        for voxel in self._voxels[1:]:
            comparison = Comparison(*self._views(voxel), recipe, self._to_fixed)
            samples = comparison.samples_at(self._centres(comparison.fixed, count))
            if len(samples) < count / 4:
                return
            yield _Term(comparison, samples.split(batch_size), (voxel / self._voxels[0]) ** _GUIDING_WEIGHT)

    def _views(self, voxel: float) -> tuple[View, View]:
        """Patches lie along the virtual domain's axes."""
        grids = self._fixed.image.grid, self._moving.image.grid
        rasters = [member.pyramid.at(voxel, self._voxels) for member in (self._fixed, self._moving)]
        frame = fitted_to_masks(
            frame_of(replace(grids[0], direction=self._virtual.direction), grids[1:], voxel), rasters
        )
        blur = BLUR * voxel
        return View(rasters[0], "fixed", frame, blur, grids[0]), View(rasters[1], "moving", frame, blur, grids[1])

    def evaluate(self, warp: Warp, with_gradient: bool) -> Evaluation:
        """`used` counts the samples of the level's own scale."""
        parts = [term.comparison.evaluate(term.batches, warp, with_gradient) for term in self._terms]
        if not parts[0].used:
            return parts[0]
        total = sum(term.weight for term in self._terms)
        return Evaluation.weighted(parts, [term.weight / total for term in self._terms], parts[0].used)

    def overlaps(self, warp: Warp) -> bool:
        return any(self._terms[0].comparison.lands(batch.centres, warp).any() for batch in self._terms[0].batches)

    def _scales(self, volume: float, reach: float) -> list[float]:
        own = max(finest_voxel([self._virtual]), finest_voxel([self._fixed.image.grid, self._moving.image.grid]))
        coarsest = min(volume ** (1 / np.count_nonzero(self._virtual.size > 1)) / _VOXELS_ACROSS, reach)
        count = 1 + max(0, round(np.log(coarsest / own) / np.log(_SCALE_RATIO)))
        return np.geomspace(own, coarsest, count).tolist()

    def _centres(self, view: View, count: int) -> Points:
        """A few more than `count`, since some patches will reach past the image."""
        if self._given is None:
            return draw_centres(view, count + count // 4, self._rng, source=partial(self._candidates, view.raster))
        given = self._given[: 4 * count]
        return given[contrast(view, self._to_fixed.map(given)) > 0][: count + count // 4]  # no empty background

    def _given_points(self, host: Any) -> Points:
        points = itk.array_from_vector_container(host.GetVirtualSampledPointSet().GetPoints())
        return self._rng.permutation(points.reshape(-1, self._virtual.dimension).astype(float))

    def _candidates(self, raster: Raster, count: int, rng: np.random.Generator) -> tuple[Points, Points]:
        """Points of the virtual domain, and their places in the fixed image, drawn in the smaller of the two."""
        virtual = self._virtual
        if isinstance(self._to_fixed, Affine) and raster.volume < virtual.extent.prod():
            points = Affine(np.linalg.inv(self._to_fixed.matrix)).map(raster.draw(count, rng))
            points = points[(np.abs(virtual.to_index(points) - (virtual.size - 1) / 2) <= virtual.size / 2).all(axis=1)]
        else:
            shares = rng.uniform(-0.5, 0.5, (count, virtual.dimension)) * (virtual.size > 1)
            points = virtual.to_physical((virtual.size - 1) / 2 + shares * virtual.size)
        return points, self._to_fixed.map(points)


def _member(scalar: Any, channels: Image | None, mask: Any, side: str) -> Member:
    """The level's scalar image, or else the channels, smoothed as that was."""
    given = Image.from_itk(scalar)
    channels = channels and on_grid(channels, given.grid, f"{side} channels")
    if channels is not None and not channels.grid.matches(given.grid):
        raise InputError(f"The {side} channels are not on the {side} image's grid. Give both the same geometry.")
    member = Member.create(channels or given, None if mask is None else _mask_image(mask, given.grid), side)
    if channels is not None and (sigma := smoothing_of(given, channels)).any():
        return replace(member, pyramid=Pyramid(member.pyramid.original.smoothed(sigma)))
    return member


def _mask_image(mask: Any, grid: Grid) -> Image:
    """Any spatial object, as an image."""
    if mask.GetNameOfClass() == "ImageMaskSpatialObject":
        mask = itk.down_cast(mask)
        image = Image.from_itk(mask.GetImage())
        if mask.GetUseMaskValue():
            image = replace(image, pixels=image.pixels == mask.GetMaskValue())
        placement = flattened(warp_of_itk(mask.GetObjectToWorldTransform()))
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


def _refuse_one_sided(choices: Choices, recipe: Recipe) -> None:
    if choices.fixed_channels or choices.moving_channels or recipe.labels or has_feature_images(choices.features):
        raise InputError(
            "SyN swaps and resamples its two images, and SetFixedChannels, SetMovingChannels, FeatureImages and region "
            "labels cannot follow. Leave them out, or use a displacement field in ImageRegistrationMethodv4."
        )
