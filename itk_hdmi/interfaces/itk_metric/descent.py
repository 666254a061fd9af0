"""Where a registration method is in its pyramid. ITK does not tell a metric that."""

import weakref
from typing import Any, NamedTuple

import itk
import numpy as np
from numpy.typing import NDArray

from ...geometry.with_itk import values_of
from ...images.image import grid_of_itk
from ...objective.scale import finest_voxel_size

MOST_OF_A_MATRIX = 24  # parameters. More are a deformation's


class History(NamedTuple):
    """What a level knows of those before it."""

    reach: float = np.inf
    """The coarsest scale that must lead the way. After a coarser level, those between the two are enough."""
    origin: NDArray[np.float64] | None = None
    """A matrix's parameters when the run began."""


class Descent:
    """Remembers the earlier levels of the current run.

    ITK does not say when a run begins. But at each level the method gives the metric its own composite transform, which
    it empties at the start of a run. So a different or empty composite marks a new run. A metric with any other kind of
    transform is not in a pyramid.
    """

    def __init__(self) -> None:
        self._composite: Any = None
        self._voxels = [np.inf]
        self._origin: NDArray[np.float64] | None = None

    def history(self, host: Any) -> History:
        """What came before the level that the metric is now set up for."""
        transform = host.GetMovingTransform()
        if transform.GetNameOfClass() != "CompositeTransform":
            self._composite = None
            return History()
        self._follow(itk.CompositeTransform[itk.D, transform.GetInputSpaceDimension()].cast(transform))
        voxel = finest_voxel_size([grid_of_itk(host.GetVirtualImage(), host.GetVirtualRegion())])
        self._voxels = [*(level for level in self._voxels if level > 1.01 * voxel), voxel]
        if len(self._voxels) > 2:
            return History(self._voxels[-2] / 2, self._origin)
        is_matrix = transform.GetNumberOfParameters() <= MOST_OF_A_MATRIX
        self._origin = values_of(transform.GetParameters()) if is_matrix else None
        return History()

    def _follow(self, composite: Any) -> None:
        if self._composite is not None and int(composite.this) == int(self._composite.this):
            return
        self._voxels, self._composite = [np.inf], composite
        forget = weakref.WeakMethod(self._forget_if_emptied)  # the composite must not keep itself alive through us
        composite.AddObserver(itk.ModifiedEvent(), lambda: (method := forget()) and method())

    def _forget_if_emptied(self) -> None:
        if self._composite is not None and self._composite.IsTransformQueueEmpty():
            self._voxels = [np.inf]
