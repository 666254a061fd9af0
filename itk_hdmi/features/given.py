"""A user's own feature images."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import InputError
from ..images.standardize import standardize
from ..io.images import ImageSource, on_grid
from .base import Encoding, Feature, Joined, Stencil, View, Weighted
from .patches import Intensity


@dataclass(frozen=True, eq=False)
class FeatureImages(Feature):
    """Images of your own, such as a network's features or labels, which are compared in place of the two images.

    Parameters
    ----------
    fixed, moving
        One image of any channels for each side, on any grid of its space. A bare array is taken to be on the grid of
        the image that it describes.
    read_as
        The feature that is taken of them.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.FeatureImages("fixed_labels.mha", "moving_labels.mha")
    >>> hdmi.register("fixed.mha", "moving.mha", features=features).reliable
    True
    """

    fixed: ImageSource = field(repr=False)
    moving: ImageSource = field(repr=False)
    read_as: Feature = Intensity()

    def stencils(self, view: View) -> list[Stencil]:
        if view.role == "member":
            raise InputError("FeatureImages belong to a pair. In a group, pass each image with its own as channels.")
        name = f"{view.role} feature image"
        image = on_grid(getattr(self, view.role), view.original_grid or view.raster.grid, name)
        factors = np.minimum(2 * view.blur / image.grid.spacing, image.grid.size / 8).astype(int).clip(1)
        raster = standardize(image, None, name, reduces=False).smoothed(view.blur, factors)
        stencils = self.read_as.stencils(replace(view, raster=raster))
        # This adds no entry. Reading the image itself is what keeps the samples inside it and its mask.
        unseen = Stencil(view.raster, view.lattice([0]), Encoding(matrix=np.empty((0, view.raster.channels))))
        return [*stencils, unseen]


def has_feature_images(feature: Feature) -> bool:
    if isinstance(feature, Joined):
        return any(map(has_feature_images, feature.parts))
    return has_feature_images(feature.feature) if isinstance(feature, Weighted) else isinstance(feature, FeatureImages)
