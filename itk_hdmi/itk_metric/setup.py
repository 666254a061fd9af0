"""From what ITK has set on a metric, to a comparison and its samples for one level."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import itk
import numpy as np
from numpy.typing import NDArray

from ..criterion.comparison import Comparison, Evaluation, Recipe
from ..criterion.sampling import contrast, draw_centres
from ..criterion.scale import BLUR, Pyramid, finest_voxel, fitted_to_masks, frame_of
from ..errors import InputError
from ..features import Feature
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


@dataclass(frozen=True)
class Choices:
    """The settings that ITK's own metrics do not have."""

    features: Feature
    measure: Measure
    samples: int | None = None
    batch_size: int | None = 1024
    seed: int = 0
    fixed_channels: Image | None = None
    moving_channels: Image | None = None


class Setup:
    """Samples lie in the virtual domain, whose spacing is the level's voxel size."""

    def __init__(self, host: Any, choices: Choices, read_by: Callable[[Raster, Any], Raster]) -> None:
        self._virtual = grid_of_itk(host.GetVirtualImage(), host.GetVirtualRegion())
        self._to_fixed = flattened(warp_of_itk(host.GetFixedTransform()))
        fixed, fixed_sigma = _image(host.GetFixedImage(), choices.fixed_channels, "fixed")
        moving, moving_sigma = _image(host.GetMovingImage(), choices.moving_channels, "moving")
        recipe = Recipe.create(choices.features, choices.measure, fixed.grid)
        if host.HasLocalSupport() and not isinstance(self._to_fixed, Affine):
            _refuse_one_sided(choices, recipe)

        voxel = max(finest_voxel([self._virtual]), finest_voxel([fixed.grid, moving.grid]))
        rasters = [
            _raster(fixed, host.GetFixedImageMask(), fixed_sigma, voxel, "fixed"),
            _raster(moving, host.GetMovingImageMask(), moving_sigma, voxel, "moving"),
        ]
        frame = fitted_to_masks(frame_of(replace(fixed.grid, direction=self._virtual.direction), [moving.grid], voxel), rasters)
        self._plain_view = View(rasters[0], "fixed", frame, BLUR * voxel, fixed.grid)
        self._comparison = Comparison(
            replace(self._plain_view, raster=read_by(rasters[0], host.GetFixedInterpolator())),
            View(read_by(rasters[1], host.GetMovingInterpolator()), "moving", frame, BLUR * voxel, moving.grid),
            recipe,
            self._to_fixed,
        )

        rng = np.random.default_rng(choices.seed)
        surplus = float(np.clip(min(rasters[0].volume, self._virtual.extent.prod()) / rasters[1].volume, 1, 16))
        if host.GetUseSampledPointSet():
            centres, count = self._given_points(host, rng), choices.samples
        else:
            usual = np.clip(_SAMPLES_PER_PARAMETER * host.GetNumberOfParameters(), *_SAMPLE_RANGE)
            count = choices.samples or int(usual * surplus)
            centres = draw_centres(self._plain_view, count + count // 4, rng, source=self._candidates)
        samples = self._comparison.samples_at(centres)[:count]
        self._comparison.require_samples(samples)
        self._batches = samples.split(choices.batch_size and int(choices.batch_size * surplus))

    def evaluate(self, warp: Warp, with_gradient: bool) -> Evaluation:
        return self._comparison.evaluate(self._batches, warp, with_gradient)

    def overlaps(self, warp: Warp) -> bool:
        return any(self._comparison.lands(batch.centres, warp).any() for batch in self._batches)

    def _given_points(self, host: Any, rng: np.random.Generator) -> Points:
        """The registration method's, less those in empty background."""
        points = itk.array_from_vector_container(host.GetVirtualSampledPointSet().GetPoints())
        points = rng.permutation(points.reshape(-1, self._virtual.dimension).astype(float))
        return points[contrast(self._plain_view, self._to_fixed.map(points)) > 0]

    def _candidates(self, count: int, rng: np.random.Generator) -> tuple[Points, Points]:
        """Points of the virtual domain, and where they are in the fixed image. They come from the smaller of the two."""
        virtual, raster = self._virtual, self._plain_view.raster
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


def _raster(image: Image, mask: Any, sigma: NDArray[np.float64] | float, voxel: float, side: str) -> Raster:
    inside = None if mask is None else as_mask(_mask_image(mask, image.grid), image.grid, f"{side} mask")
    raster = standardize(image, inside, f"{side} image")
    return Pyramid(raster.smoothed(sigma) if np.any(sigma) else raster).at(voxel)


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
