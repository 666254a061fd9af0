"""Two images as the user gave them, checked and made ready to be compared at any scale."""

import numpy as np

from ..errors import InputError
from ..features import Feature
from ..features.base import View
from ..images.image import Image
from ..images.sources import ImageSource, as_image, as_mask
from ..images.standardize import standardize
from ..measures import Measure
from ..parallel import map_threads
from .comparison import Comparison, Recipe
from .scale import BLUR, Pyramid, fitted_to_masks, frame_of, voxel_sizes


def pyramid_of(image: Image, mask: ImageSource | None, name: str) -> Pyramid:
    """`name` is "fixed", "moving" or whatever else messages should call the image."""
    return Pyramid(standardize(image, as_mask(mask, image.grid, f"{name} mask"), f"{name} image"))


class Pair:
    def __init__(
        self,
        fixed: ImageSource,
        moving: ImageSource,
        fixed_mask: ImageSource | None,
        moving_mask: ImageSource | None,
        features: Feature | None,
        measure: Measure | None,
    ) -> None:
        self.fixed, self.moving = as_image(fixed, "fixed image"), as_image(moving, "moving image")
        self.dimension = self.fixed.grid.dimension
        if self.moving.grid.dimension != self.dimension:
            raise InputError(
                f"The fixed image is {self.dimension}D and the moving image is {self.moving.grid.dimension}D. "
                "Pass two of the same dimension: take a slice of the volume, or place the slice in 3D."
            )
        frame_of(self.fixed.grid, [self.moving.grid], 1.0)  # refuses lines and slices before any slow work
        self.recipe = Recipe.create(features, measure, self.fixed.grid)
        self.pyramids = pyramid_of(self.fixed, fixed_mask, "fixed"), pyramid_of(self.moving, moving_mask, "moving")
        self.voxels = voxel_sizes([pyramid.original for pyramid in self.pyramids])
        """The pyramid's levels, coarse to fine."""
        self._comparisons: dict[float, Comparison] = {}

    @property
    def slice_factor(self) -> float:
        """How much larger than the finest level's the real voxels are, through thick slices."""
        grids = [pyramid.original.grid for pyramid in self.pyramids]
        spacings = np.concatenate([grid.spacing[grid.size > 1] for grid in grids])
        return max(float(np.exp(np.log(spacings).mean())) / self.voxels[-1], 1.0)

    def at(self, voxel: float) -> Comparison:
        if voxel not in self._comparisons:
            fixed, moving = map_threads(lambda pyramid: pyramid.at(voxel, self.voxels), self.pyramids)
            frame = fitted_to_masks(frame_of(self.fixed.grid, [self.moving.grid], voxel), [fixed, moving])
            views = View(fixed, "fixed", frame, BLUR * voxel), View(moving, "moving", frame, BLUR * voxel)
            self._comparisons[voxel] = Comparison(*views, self.recipe)
        return self._comparisons[voxel]
