"""From what ITK has set on a metric, to a comparison and its samples for one level."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import itk
import numpy as np
from numpy.typing import NDArray

from ..criterion.comparison import DEFAULT_FEATURES, Comparison, Evaluation, Recipe, Samples
from ..criterion.sampling import contrast, draw_centres
from ..criterion.scale import BLUR, Pyramid, finest_voxel, fitted_to_masks, frame_of
from ..errors import InputError
from ..features import Feature, Neighborhood
from ..features.base import View
from ..features.given import has_feature_images
from ..grid import Grid
from ..images.image import Image, grid_of_itk
from ..images.raster import Raster
from ..images.sources import as_mask
from ..images.standardize import standardize
from ..measures import Measure
from ..transforms.warps import Affine, Points, Warp, flattened
from ..transforms.with_itk import warp_of_itk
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


class Setup:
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
        fixed, fixed_sigma = _image(host.GetFixedImage(), choices.fixed_channels, "fixed")
        moving, moving_sigma = _image(host.GetMovingImage(), choices.moving_channels, "moving")
        recipe = Recipe.create(choices.features, choices.measure, fixed.grid)
        if host.HasLocalSupport() and not isinstance(self._to_fixed, Affine):
            _refuse_one_sided(choices, recipe)
        pyramids = [
            _pyramid(fixed, host.GetFixedImageMask(), fixed_sigma, "fixed"),
            _pyramid(moving, host.GetMovingImageMask(), moving_sigma, "moving"),
        ]
        volumes = [min(pyramids[0].original.volume, self._virtual.extent.prod()), pyramids[1].original.volume]
        surplus = float(np.clip(volumes[0] / volumes[1], 1, 16))  # so that enough land in a smaller moving image
        usual = int(surplus * np.clip(_SAMPLES_PER_PARAMETER * host.GetNumberOfParameters(), *_SAMPLE_RANGE))
        count = choices.samples or (usual if self._given is None else len(self._given))
        voxels = self._scales(finest_voxel([fixed.grid, moving.grid]), min(volumes), reach)[: choices.scales]

        self._terms: list[_Term] = []
        for voxel in voxels:
            rasters = [pyramid.at(voxel, voxels) for pyramid in pyramids]
            frame = frame_of(replace(fixed.grid, direction=self._virtual.direction), [moving.grid], voxel)
            views = [
                View(raster, role, fitted_to_masks(frame, rasters), BLUR * voxel, image.grid)
                for raster, role, image in zip(rasters, ("fixed", "moving"), (fixed, moving), strict=True)
            ]
            centres = self._centres(views[0], min(count, int(_GUIDING_SAMPLES * surplus)) if self._terms else count)
            if not self._terms:
                views[0] = replace(views[0], raster=read_by(rasters[0], host.GetFixedInterpolator()))
                views[1] = replace(views[1], raster=read_by(rasters[1], host.GetMovingInterpolator()))
            elif recipe.features == DEFAULT_FEATURES:
                recipe = replace(recipe, features=_GUIDING_FEATURES)
            comparison = Comparison(views[0], views[1], recipe, self._to_fixed)
            samples = comparison.samples_at(centres)[:count]
            if self._terms and len(samples) < len(centres) / 4:
                break
            comparison.require_samples(samples)
            size = max(_GUIDING_BATCH, 4 * recipe.measure.fewest_samples) if self._terms else choices.batch_size
            batches = samples.split(size and int(size * surplus))
            self._terms.append(_Term(comparison, batches, (voxel / voxels[0]) ** _GUIDING_WEIGHT))

    def evaluate(self, warp: Warp, with_gradient: bool) -> Evaluation:
        """`used` counts the samples of the level's own scale."""
        own, *guides = (term.comparison.evaluate(term.batches, warp, with_gradient) for term in self._terms)
        total = sum(term.weight for term in self._terms)
        parts = [
            (term.weight / total, part) for term, part in zip(self._terms, [own, *guides], strict=True) if part.used
        ]
        if not own.used:
            return own
        gradient = sum(share * part.gradient for share, part in parts) if with_gradient else None
        return Evaluation(sum(share * part.value for share, part in parts), gradient, own.used)

    def overlaps(self, warp: Warp) -> bool:
        return any(self._terms[0].comparison.lands(batch.centres, warp).any() for batch in self._terms[0].batches)

    def _scales(self, finest: float, volume: float, reach: float) -> list[float]:
        own, axes = max(finest_voxel([self._virtual]), finest), np.count_nonzero(self._virtual.size > 1)
        coarsest = min(volume ** (1 / axes) / _VOXELS_ACROSS, reach)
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


def _image(scalar: Any, channels: Image | None, side: str) -> tuple[Image, NDArray[np.float64] | float]:
    """What to read, and the smoothing that it still needs to be at this level."""
    given = Image.from_itk(scalar)
    if channels is None:
        return given, 0.0
    if channels.kind == "array" and channels.grid.matches(Grid.create(given.grid.size)):
        channels = replace(channels, grid=given.grid)
    if not channels.grid.matches(given.grid):
        raise InputError(f"The {side} channels are not on the {side} image's grid. Give both the same geometry.")
    return channels, smoothing_of(given, channels)


def _pyramid(image: Image, mask: Any, sigma: NDArray[np.float64] | float, side: str) -> Pyramid:
    inside = None if mask is None else as_mask(_mask_image(mask, image.grid), image.grid, f"{side} mask")
    raster = standardize(image, inside, f"{side} image")
    return Pyramid(raster.smoothed(sigma) if np.any(sigma) else raster)


def _mask_image(mask: Any, grid: Grid) -> Image:
    """Any spatial object, as an image."""
    if mask.GetNameOfClass() == "ImageMaskSpatialObject":
        image = Image.from_itk(itk.down_cast(mask).GetImage())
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
