"""Two images as the user gave them, checked and made ready to be compared at any scale."""

from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..features import Feature
from ..features.base import View
from ..images.image import Image
from ..images.standardize import standardize
from ..images.units import require_same_unit
from ..io.images import ImageSource, as_image, as_mask
from ..measures import Measure
from ..parallel import map_threads
from .comparison import Comparison, Recipe
from .scale import BLUR, Pyramid, fitted_to_masks, frame_of, voxel_sizes


@dataclass(frozen=True, eq=False)
class Member:
    """An image, and its standardised and masked form at any scale."""

    image: Image
    pyramid: Pyramid

    @classmethod
    def create(cls, image: Image, mask: ImageSource | None, name: str) -> "Member":
        """`name` is "fixed", "moving" or whatever else messages should call the image."""
        return cls(image, Pyramid(standardize(image, as_mask(mask, image.grid, f"{name} mask"), f"{name} image")))


class Pair:
    def __init__(self, fixed: Member, moving: Member, recipe: Recipe) -> None:
        self.fixed, self.moving, self.recipe = fixed.image, moving.image, recipe
        self.dimension, self.pyramids = fixed.image.grid.dimension, (fixed.pyramid, moving.pyramid)
        self.voxels = voxel_sizes([pyramid.original for pyramid in self.pyramids])
        """The pyramid's levels, coarse to fine."""
        self._comparisons: dict[float, Comparison] = {}

    @classmethod
    def load(
        cls,
        fixed: ImageSource,
        moving: ImageSource,
        fixed_mask: ImageSource | None,
        moving_mask: ImageSource | None,
        features: Feature | None,
        measure: Measure | None,
    ) -> "Pair":
        fixed, moving = map_threads(lambda task: as_image(*task), [(fixed, "fixed image"), (moving, "moving image")])
        if moving.grid.dimension != fixed.grid.dimension:
            raise InputError(
                f"The fixed image is {fixed.grid.dimension}D and the moving image is {moving.grid.dimension}D. "
                "Pass two of the same dimension: take a slice of the volume, or place the slice in 3D."
            )
        require_same_unit(fixed.grid, moving.grid, "The fixed and moving images")
        frame_of(fixed.grid, [moving.grid], 1.0)  # refuses lines and slices before any slow work
        recipe = Recipe.create(features, measure, fixed.grid)
        return cls(Member.create(fixed, fixed_mask, "fixed"), Member.create(moving, moving_mask, "moving"), recipe)

    def with_features(self, features: Feature) -> "Pair":
        members = Member(self.fixed, self.pyramids[0]), Member(self.moving, self.pyramids[1])
        return Pair(*members, replace(self.recipe, features=features))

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
            self._comparisons[voxel] = Comparison(
                View(fixed, "fixed", frame, BLUR * voxel, self.fixed.grid),
                View(moving, "moving", frame, BLUR * voxel, self.moving.grid),
                self.recipe,
            )
        return self._comparisons[voxel]
