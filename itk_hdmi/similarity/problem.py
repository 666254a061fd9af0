"""What is to be registered, checked and made ready to be compared at any scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import InputError, require_positive
from ..features import Feature, Neighborhood, View
from ..features.given import has_feature_images
from ..geometry.transforms import Transform
from ..grid import Grid
from ..images.image import Image
from ..images.placing import comparable
from ..images.raster import Raster
from ..images.units import require_same_unit
from ..io.images import ImageSource, as_image, as_labels
from ..measures import Measure
from ..measures.regional import regional_part
from ..parallel import map_threads
from .names import as_features, as_measure
from .objective import Objective
from .pyramid import BLUR, Pyramid
from .scale import PATCH_WIDTH, finest_voxel_size, fitted_to_masks, patch_axes, voxel_sizes


@dataclass(frozen=True, eq=False)
class Problem:
    """Some images, what to compare of them, and which of them move."""

    pyramids: tuple[Pyramid, ...]
    features: Feature
    measure: Measure
    voxel_sizes: list[float]
    """The levels, coarse to fine."""
    has_fixed: bool = True
    """Whether the first image stays. Otherwise all move, as in a group."""
    domain: Grid | None = None
    """Where samples lie, if not in the fixed image's own space: ITK's virtual domain."""
    to_fixed: Transform | None = None
    """From that domain."""
    keeps_contrast: bool = False
    _objectives: dict[float, Objective] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def create(
        cls,
        images: dict[str, ImageSource],
        masks: Sequence[ImageSource | None],
        features: Feature | str | None,
        measure: Measure | str | None,
        levels: Sequence[float] | None = None,
    ) -> "Problem":
        """Build it from what a user passes.

        The keys of `images` are their names in messages, and one called "fixed" does not move. `levels` are voxel sizes
        as multiples of the images' own.
        """
        features, measure = as_features(features), as_measure(measure)
        names, has_fixed = list(images), "fixed" in images
        if regional_part(measure) and not has_fixed:
            raise InputError("Regions are drawn in a fixed image, and a group has none. Choose another measure.")
        loaded = comparable(map_threads(lambda name: as_image(images[name], f"{name} image"), names))
        require_comparable({name: image.grid for name, image in zip(names, loaded, strict=True)})
        pyramids = tuple(map_threads(lambda task: Pyramid.create(*task), list(zip(loaded, masks, names, strict=True))))
        rasters = [pyramid.original for pyramid in pyramids]
        sizes = voxel_sizes(rasters) if levels is None else _given_sizes(levels, [raster.grid for raster in rasters])
        return cls(pyramids, features, measure, sizes, has_fixed)

    @property
    def images(self) -> list[Image]:
        return [pyramid.image for pyramid in self.pyramids]

    @property
    def dimension(self) -> int:
        return self.pyramids[0].image.grid.dimension

    @property
    def volume(self) -> float:
        """The physical size of the smallest image, or of its mask."""
        return min(pyramid.original.volume for pyramid in self.pyramids)

    @property
    def pixel_size(self) -> float:
        """The pixel size of the coarsest image."""
        return max(finest_voxel_size([image.grid]) for image in self.images)

    @property
    def slice_factor(self) -> float:
        """How much larger than the finest level's the real voxels are, through thick slices."""
        grids = [pyramid.original.grid for pyramid in self.pyramids]
        spacings = np.concatenate([grid.spacing[grid.size > 1] for grid in grids])
        return max(float(np.exp(np.log(spacings).mean())) / self.voxel_sizes[-1], 1.0)

    @cached_property
    def compared(self) -> tuple[Pyramid, ...]:
        """The images, or the user's feature images where those are compared in their place."""
        if not has_feature_images(self.features):
            return self.pyramids
        stencils = self.at(self.voxel_sizes[-1]).stencils
        return tuple(Pyramid(image, own[0].raster) for image, own in zip(self.images, stencils, strict=True))

    def pair(self, fixed: int, moving: int) -> "Problem":
        """Two of a group's images, with the levels that suit the two."""
        pyramids = self.pyramids[fixed], self.pyramids[moving]
        sizes = voxel_sizes([pyramid.original for pyramid in pyramids])
        return replace(self, pyramids=pyramids, voxel_sizes=sizes, has_fixed=True)

    def with_contrast(self) -> "Problem":
        """Without evening out contrast, which magnifies noise, as in faintly stained tissue or around a lone cell."""
        pyramids = tuple(pyramid.unequalized() for pyramid in self.pyramids)
        return replace(self, pyramids=pyramids, features=Neighborhood(normalize="mean"), keeps_contrast=True)

    def at(self, voxel_size: float, read_as: Sequence[Callable[[Raster], Raster]] = ()) -> Objective:
        """One level. `read_as` gives each image another interpolation than the linear one."""
        if voxel_size not in self._objectives:
            rasters = [pyramid.at(voxel_size, self.voxel_sizes) for pyramid in self.pyramids]
            rasters[: len(read_as)] = [change(raster) for change, raster in zip(read_as, rasters, strict=False)]
            first, *others = grids = [image.grid for image in self.images]
            along = first if self.domain is None else replace(first, direction=self.domain.direction)
            axes = fitted_to_masks(patch_axes(along, others, voxel_size), rasters)
            roles: list[Any] = ["fixed", "moving"] if self.has_fixed else ["member"] * len(rasters)
            views = [
                View(raster, role, axes, BLUR * voxel_size, grid)
                for raster, role, grid in zip(rasters, roles, grids, strict=True)
            ]
            self._objectives[voxel_size] = Objective(
                views, voxel_size, self.features, self.measure, self._labels, self.domain, self.to_fixed
            )
        return self._objectives[voxel_size]

    @cached_property
    def _labels(self) -> Raster | None:
        regional = regional_part(self.measure)
        return None if regional is None else as_labels(regional.labels, self.images[0].grid)


def require_comparable(grids: dict[str, Grid]) -> None:
    """Refuse images that differ in dimension or unit. Call it before any slow work. The keys are names for messages."""
    (first_name, first), *others = grids.items()
    for name, grid in others:
        if grid.dimension != first.dimension:
            raise InputError(
                f"The {first_name} image is {first.dimension}D and the {name} image is {grid.dimension}D. "
                "Pass two of the same dimension: take a slice of the volume, or place the slice in 3D."
            )
        require_same_unit(first, grid, f"The {first_name} and {name} images")
    patch_axes(first, [grid for _, grid in others], 1.0)  # which refuses lines and slices


def _given_sizes(levels: Sequence[float], grids: list[Grid]) -> list[float]:
    factors = [require_positive("A level", level) for level in levels] if np.ndim(levels) == 1 else []
    if not factors or sorted(set(factors), reverse=True) != factors:
        raise InputError(f"levels must list voxel sizes from coarse to fine, such as (4, 2, 1), not {levels!r}.")
    finest = finest_voxel_size(grids)
    if 2 * PATCH_WIDTH * factors[0] * finest > min(grid.extent.max() for grid in grids):
        raise InputError(f"At the level {factors[0]:g}, an image is only a few voxels across. Start from a finer one.")
    return [factor * finest for factor in factors]
