"""Projections of patches on a basis that is learned from each image."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..errors import InputError, require_count, require_positive
from .base import LARGEST_RADIUS, Encoding, Feature, Stencil, View, flatten
from .filter_banks import Array, spread
from .patches import survey

_TRAINING_PATCHES = 4000
_GAUSSIAN_LOG_COSH = 0.37457  # the mean of log cosh over a standard normal


@dataclass(frozen=True)
class _Projection(Feature):
    count: int = 8
    radius: int = 2
    spacing: float = 1.0

    def __post_init__(self) -> None:
        require_count("count", self.count)
        require_count("radius", self.radius, most=LARGEST_RADIUS)
        require_positive("spacing", self.spacing)

    @abstractmethod
    def _basis(self, patches: Array, variances: Array, components: Array) -> Array:
        """(entry, value), from centred patches and their principal components, the largest first."""

    def stencils(self, view: View) -> list[Stencil]:
        offsets = view.lattice(self.spacing * np.arange(-self.radius, self.radius + 1))
        patches = flatten(survey(view, offsets, _TRAINING_PATCHES))[0]
        if len(patches) <= self.count or not patches.var(axis=0).any():
            raise InputError(
                f"Too few patches fit in the {view.role} image to learn from. Lower the radius or spacing."
            )
        patches -= patches.mean(axis=0)
        variances, components = np.linalg.eigh(patches.T @ patches / len(patches))
        real = variances > 1e-9 * variances[-1]
        basis = self._basis(patches, variances[real][::-1], components.T[real][::-1])
        return [Stencil(view.raster, offsets, Encoding(matrix=basis / spread(patches @ basis.T)))]


@dataclass(frozen=True)
class PrincipalComponents(_Projection):
    """The principal components of patches, learned from each image. They keep the vector short.

    Parameters
    ----------
    count
        How many components to keep.
    radius
        A patch has 2 * radius + 1 points along each axis.
    spacing
        The distance between those points, in voxels of the pyramid's level.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.PrincipalComponents(count=6)
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    def _basis(self, patches: Array, variances: Array, components: Array) -> Array:
        return (components / variances[:, None] ** 0.25)[: self.count]  # half whitened, or the first dominates


@dataclass(frozen=True)
class IndependentComponents(_Projection):
    """The independent components of patches, learned from each image by FastICA.

    Parameters
    ----------
    count
        How many to keep. They are the least Gaussian ones among twice as many principal components.
    radius
        A patch has 2 * radius + 1 points along each axis.
    spacing
        The distance between those points, in voxels of the pyramid's level.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> features = hdmi.features.IndependentComponents(count=6)
    >>> hdmi.register("fixed.mha", "third.mha", features=features).reliable
    True
    """

    def _basis(self, patches: Array, variances: Array, components: Array) -> Array:
        whitening = (components / np.sqrt(variances)[:, None])[: 2 * self.count]
        white, unmixing = patches @ whitening.T, np.eye(len(whitening))
        for _ in range(60):
            squashed = np.tanh(white @ unmixing.T)
            left, _, right = np.linalg.svd(squashed.T @ white - (1 - squashed**2).sum(axis=0)[:, None] * unmixing)
            unmixing = left @ right
        sources = white @ unmixing.T
        oddness = np.abs((np.logaddexp(sources, -sources) - np.log(2)).mean(axis=0) - _GAUSSIAN_LOG_COSH)
        return unmixing[np.argsort(-oddness)[: self.count]] @ whitening
