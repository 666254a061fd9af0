"""The metric as a SimpleITK script runs it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...geometry.with_itk import values_of
from ..itk_metric import HDMIImageToImageMetricv4
from ..itk_metric.inputs import Inputs


class Stop(Exception):
    """Ends a level at the position that it holds. The metric raises it, since not every optimiser can be stopped."""


class ScriptMetric(HDMIImageToImageMetricv4):
    """The metric of a SimpleITK script. It notes the best position, and raises any error that a command left."""

    pending_error: BaseException | None = None
    best: tuple[float, NDArray[np.float64] | None] = np.inf, None
    """The level's lowest value so far, and its position."""

    def __init_subclass__(cls) -> None:
        """Skip the registration among ITK's templates. This class needs none, and making one would load them all."""

    def begin(self, inputs: Inputs) -> None:
        self._given, self.best = inputs, (np.inf, None)
        self.Initialize()

    def own_threads(self) -> Any:
        return self._threads()

    def raise_pending_error(self) -> None:
        error, self.pending_error = self.pending_error, None
        if error is not None:
            raise error

    def _inputs(self) -> Inputs:
        return self._given

    def _evaluate(self, with_gradient: bool) -> Any:
        self.raise_pending_error()
        value, gradient = super()._evaluate(with_gradient)
        if value < self.best[0]:
            self.best = value, values_of(self._host.GetParameters())
        return value, gradient
