"""The criterion as a v4 metric."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError, require_count
from ...features import Feature
from ...geometry.with_itk import from_itk
from ...images.image import Image
from ...io.images import ImageSource, as_image
from ...measures import Measure
from ...parallel import thread_count, using_threads
from ...similarity.names import DEFAULT_FEATURES, DEFAULT_MEASURE, as_features, as_measure
from ...similarity.objective import MOST_SAMPLES, no_overlap
from .field_level import FieldLevel
from .inputs import Choices, Inputs, inputs_of
from .level import ParametricLevel
from .python_metric import PythonImageToImageMetricv4

_RANGE_OF_A_FEATURE = 4  # in its own spreads; a histogram's bins would divide this


def _refusal(name: str, reason: str) -> Any:
    def refuse(self: Any, *arguments: Any) -> NoReturn:
        raise InputError(f"{name} does not apply to this metric: {reason}. Leave the call out.")

    return refuse


_EXACT_GRADIENT = "its gradient is the interpolator's own, so that it fits the value"


class HDMIImageToImageMetricv4(PythonImageToImageMetricv4):
    """The mutual information of feature vectors, as a metric that goes wherever ITK's Mattes metric does.

    Make one with `HDMIImageToImageMetricv4[ImageType, ImageType].New()`. It has the methods of
    `itk.ImageToImageMetricv4`, and each setter here has its getter. For given images and settings, the value is a
    function of the transform alone.

    Examples
    --------
    >>> import itk
    >>> import itk_hdmi as hdmi
    >>> fixed, moving = itk.imread("fixed.mha", itk.F), itk.imread("third.mha", itk.F)
    >>> metric = hdmi.HDMIImageToImageMetricv4[type(fixed), type(moving)].New(FixedImage=fixed, MovingImage=moving)
    >>> metric.SetMovingTransform(itk.Euler3DTransform[itk.D].New())
    >>> metric.Initialize()
    >>> value, derivative = metric.GetValueAndDerivative()
    >>> derivative.shape
    (6,)
    """

    def __init__(self) -> None:
        self._choices = Choices(DEFAULT_FEATURES, DEFAULT_MEASURE)
        self._level: ParametricLevel | FieldLevel | None = None
        self._level_time: tuple[int, ...] = ()
        self._bins: int | None = None

    @property
    def _host(self) -> Any:
        """This object without its type, for calling the ITK methods that it gains once it has its image types."""
        return self

    def SetFeatures(self, features: Feature | str | None) -> None:
        """Choose what is compared around each point.

        Parameters
        ----------
        features
            An object of `hdmi.features`, its name, or None for the default patches.
        """
        self._choose(features=as_features(features))

    def GetFeatures(self) -> Feature:
        return self._choices.features

    def SetMeasure(self, measure: Measure | str | None) -> None:
        """Choose the formula.

        Parameters
        ----------
        measure
            An object of `hdmi.measures`, its name, or None for mutual information.
        """
        self._choose(measure=as_measure(measure))
        if self._bins is not None:
            self.SetNumberOfHistogramBins(self._bins)

    def GetMeasure(self) -> Measure:
        return self._choices.measure

    def SetNumberOfSamples(self, count: int | None) -> None:
        """Choose how many samples each level draws.

        Parameters
        ----------
        count
            None lets it follow the number of parameters, within the registration method's sampling percentage.
        """
        self._choose(samples=None if count is None else require_count("NumberOfSamples", count, 2, MOST_SAMPLES))

    def GetNumberOfSamples(self) -> int | None:
        return self._choices.samples

    def SetBatchSize(self, size: int | None) -> None:
        """Choose the size of the batches that the value is averaged over.

        Parameters
        ----------
        size
            The default is 512. Coarser scales have smaller ones. None makes all samples one batch.
        """
        self._choose(batch_size=None if size is None else require_count("BatchSize", size, 2))

    def GetBatchSize(self) -> int | None:
        return self._choices.batch_size

    def SetUseRegionalBatches(self, is_regional: bool) -> None:
        """Choose whether each batch is a compact part of the image, which suits a transform that bends finely.

        Parameters
        ----------
        is_regional
            The default is False. A displacement field's batches are always regional.
        """
        self._choose(is_regional=bool(is_regional))

    def GetUseRegionalBatches(self) -> bool:
        return self._choices.is_regional

    def SetNumberOfScales(self, count: int | None) -> None:
        """Limit the scales that make up the value, the level's own included.

        Parameters
        ----------
        count
            None sets no limit. With 1, a run must start within a few voxels of the answer.
        """
        self._choose(scales=None if count is None else require_count("NumberOfScales", count))

    def GetNumberOfScales(self) -> int | None:
        return self._choices.scales

    def SetSeed(self, seed: int) -> None:
        """Choose the random samples.

        Parameters
        ----------
        seed
            The default is 0.
        """
        self._choose(seed=require_count("Seed", seed, 0))

    def GetSeed(self) -> int:
        return self._choices.seed

    def SetFixedChannels(self, image: ImageSource | None) -> None:
        """Give an image of several channels, to be read in place of the scalar fixed image.

        Parameters
        ----------
        image
            A colour image, or a list of images, on the scalar image's grid. None takes them away.
        """
        self._choose(fixed_channels=None if image is None else as_image(image, "fixed channels"))

    def GetFixedChannels(self) -> Image | None:
        return self._choices.fixed_channels

    def SetMovingChannels(self, image: ImageSource | None) -> None:
        """Give an image of several channels, to be read in place of the scalar moving image.

        Parameters
        ----------
        image
            A colour image, or a list of images, on the scalar image's grid. None takes them away.
        """
        self._choose(moving_channels=None if image is None else as_image(image, "moving channels"))

    def GetMovingChannels(self) -> Image | None:
        return self._choices.moving_channels

    def SetNumberOfHistogramBins(self, bins: int) -> None:
        """Set the measure's `accuracy`, which plays the part of a bin's width. There is no histogram.

        Parameters
        ----------
        bins
            The accuracy becomes 4 / bins.
        """
        self._bins = require_count("NumberOfHistogramBins", bins, 2)
        self._choose(measure=self._choices.measure.with_accuracy(_RANGE_OF_A_FEATURE / bins))

    def GetNumberOfHistogramBins(self) -> int:
        accuracy = max(measure.accuracy for _, measure in self._choices.measure.terms)
        return self._bins or round(_RANGE_OF_A_FEATURE / max(accuracy, 1e-9))

    GetJointPDF = _refusal("GetJointPDF", "it has no histogram")
    GetJointPDFDerivatives = _refusal("GetJointPDFDerivatives", "it has no histogram")
    SetFixedImageGradientFilter = _refusal("SetFixedImageGradientFilter", _EXACT_GRADIENT)
    SetMovingImageGradientFilter = _refusal("SetMovingImageGradientFilter", _EXACT_GRADIENT)
    SetFixedImageGradientCalculator = _refusal("SetFixedImageGradientCalculator", _EXACT_GRADIENT)
    SetMovingImageGradientCalculator = _refusal("SetMovingImageGradientCalculator", _EXACT_GRADIENT)

    def Initialize(self) -> None:
        if self._host.GetUseMovingImageGradientFilter():
            _refusal("SetUseMovingImageGradientFilter(True)", _EXACT_GRADIENT)(self)
        if not self._host.GetGradientSourceIncludesMoving():
            _refusal("SetGradientSource without the moving image", _EXACT_GRADIENT)(self)
        super().Initialize()
        self._level = None  # before the next is made, so that two never share the memory
        with self._threads():
            inputs, transform = self._inputs(), from_itk(self._host.GetMovingTransform())
            if self._host.HasLocalSupport():
                self._level = FieldLevel(inputs, self._choices, transform)
            else:
                self._level = ParametricLevel(inputs, self._choices, transform, self._host.GetNumberOfParameters())
        self._level_time = self._time()

    def GetValue(self) -> float:
        """Evaluate the metric.

        Returns
        -------
        float
            About 0 for unrelated images, and about -1 for a good match. Where the images do not overlap it is the
            largest float, as for ITK's metrics.
        """
        return self._evaluate(False)[0]

    def GetValueAndDerivative(self) -> tuple[float, NDArray[np.float64]]:
        value, gradient = self._evaluate(True)
        if gradient is None or not self._host.GetNumberOfValidPoints():
            raise no_overlap()
        if self._host.GetUseFloatingPointCorrection():
            resolution = self._host.GetFloatingPointCorrectionResolution()
            return value, np.trunc(gradient * resolution) / resolution
        return value, gradient

    def _evaluate(self, with_gradient: bool) -> tuple[float, NDArray[np.float64] | None]:
        """The value and the gradient. The value is negated, since ITK minimises."""
        if self._level is None:
            raise InputError("The metric is not initialized. Call Initialize() first.")
        if self._level_time != self._time():
            self.Initialize()
        with self._threads():
            value, gradient, used = self._level.evaluate(from_itk(self._host.GetMovingTransform()), with_gradient)
        value = -value if used else sys.float_info.max
        self._hook.store_value(self, value)
        self.SetNumberOfValidPoints(used)
        return value, gradient

    def _inputs(self) -> Inputs:
        return inputs_of(self._host, self._choices)

    def _choose(self, **changes: Any) -> None:
        self._choices = replace(self._choices, **changes)
        self._host.Modified()

    def _time(self) -> tuple[int, ...]:
        """ITK's modification times. Any setting changes them, so none is ignored for coming after `Initialize`."""
        return self._host.GetMTime(), self._host.GetFixedTransform().GetMTime()

    def _threads(self) -> Any:
        return using_threads(min(self._host.GetMaximumNumberOfWorkUnits(), thread_count()))
