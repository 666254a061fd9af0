"""The metric as a SimpleITK script runs it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...geometry.with_itk import itk_array, values_of
from ..itk_metric import HDMIImageToImageMetricv4
from ..itk_metric.descent import History
from ..itk_metric.inputs import Inputs


class Stop(Exception):
    """Raised from the metric to end a level, since not every optimiser can be told to stop."""


class ScriptMetric(HDMIImageToImageMetricv4):
    """The metric of a SimpleITK script. It notes the best position, and raises any error that a command left."""

    pending_error: BaseException | None = None
    best_value = np.inf
    _best_position: NDArray[np.float64] | None = None

    def __init_subclass__(cls) -> None:
        """Skip the registration among ITK's templates. This class needs none, and making one would load them all."""

    def history(self) -> History:
        return self._descent.history(self._host)

    def begin(self, inputs: Inputs) -> None:
        self._given, self.best_value, self._best_position = inputs, np.inf, None
        self.Initialize()

    def own_threads(self) -> Any:
        return self._threads()

    def return_to_best(self) -> None:
        """Go back to the best position that was seen.

        A descent with a fixed rate often ends in the middle of a leap.
        """
        if self._best_position is not None:
            self._host.SetParameters(itk_array(self._best_position))

    def raise_pending_error(self) -> None:
        error, self.pending_error = self.pending_error, None
        if error is not None:
            raise error

    def _inputs(self) -> Inputs:
        return self._given

    def _evaluate(self, with_gradient: bool) -> Any:
        self.raise_pending_error()
        value, gradient = super()._evaluate(with_gradient)
        if value < self.best_value:
            self.best_value, self._best_position = value, values_of(self._host.GetParameters())
        return value, gradient
