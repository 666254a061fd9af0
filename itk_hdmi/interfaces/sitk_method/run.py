"""One execution of a SimpleITK script by ITK's own registration method."""

from collections.abc import Callable
from typing import Any

import itk
import numpy as np
import SimpleITK as sitk

from ...errors import InputError, RegistrationError
from ...geometry.with_itk import itk_array, itk_of_sitk, values_of
from ...grid import Grid
from ...images.image import Image
from ...io.images import as_image
from . import parts
from .script import Script


class Run:
    """Its methods in CamelCase answer for SimpleITK's of the same names, during the run and after it."""

    def __init__(self, stock: Any, script: Script, fixed: sitk.Image, moving: sitk.Image) -> None:
        images = {"Fixed": as_image(fixed, "fixed image"), "Moving": as_image(moving, "moving image")}
        self._script, self._dimension = script, images["Fixed"].grid.dimension
        if images["Moving"].grid.dimension != self._dimension:
            raise InputError("One image is 2D and the other 3D. Pass two of the same dimension.")
        self._image_type = itk.Image[itk.F, self._dimension]
        self._transform = self._in_itk(script.transform, "initial transform")
        self._fixed_initial = self._in_itk(stock.GetFixedInitialTransform(), "fixed initial transform")
        self._moving_initial = self._in_itk(stock.GetMovingInitialTransform(), "moving initial transform")
        self._percentages, self._weights = stock.GetMetricSamplingPercentagePerLevel(), stock.GetOptimizerWeights()
        self._metric = self._new_metric(stock, images)
        self._optimizer: Any = None
        self._level, self._progress = 0, 0.0

    def _in_itk(self, transform: sitk.Transform | None, name: str) -> Any:
        if transform is None or transform.GetTransformEnum() == sitk.sitkIdentity:
            return itk.IdentityTransform[itk.D, self._dimension].New()
        if transform.GetDimension() != self._dimension:
            raise InputError(f"The {name} is {transform.GetDimension()}D, unlike the images. Pass one that fits.")
        return itk_of_sitk(transform)

    def _new_metric(self, stock: Any, images: dict[str, Image]) -> Any:
        script, metric = self._script, parts.ScriptMetric.__class_getitem__((self._image_type,) * 2).New()
        settings = dict(script.metric or {})
        for side, image in images.items():
            settings[f"{side}Image"] = parts.scalar_image(image)
            if parts.needs_channels(image):
                settings[f"{side}Channels"] = image
            if side in script.masks and script.masks[side].GetNumberOfPixels():
                settings[f"{side}ImageMask"] = parts.mask_object(script.masks[side], image.grid, side)
        if script.virtual is not None:
            if script.virtual.dimension != self._dimension:
                raise InputError(f"The virtual domain is {script.virtual.dimension}D, unlike the images.")
            settings["VirtualDomainFromImage"] = parts.domain_image(script.virtual, self._image_type)
        settings["UseMovingImageGradientFilter"] = script.moving_gradient_filter
        settings["MaximumNumberOfWorkUnits"] = min(stock.GetNumberOfThreads(), stock.GetNumberOfWorkUnits() or 1024)
        for name, value in settings.items():
            getattr(metric, f"Set{name}")(value)
        metric.interpolator = stock.GetInterpolator()
        return metric

    def evaluate(self) -> float:
        composite = itk.CompositeTransform[itk.D, self._dimension].New()
        composite.AddTransform(self._moving_initial)
        composite.AddTransform(self._transform)
        composite.SetOnlyMostRecentTransformToOptimizeOn()
        self._metric.SetFixedTransform(self._fixed_initial)
        self._metric.SetMovingTransform(composite)
        self._metric.Initialize()
        return self._metric.GetValue()

    def execute(self) -> sitk.Transform:
        script = self._script
        if script.optimizer is None or script.transform is None or not self._transform.GetNumberOfParameters():
            raise InputError(
                "There is nothing to run. Call SetInitialTransform, and one of the SetOptimizerAs methods."
            )
        self._result = script.transform if script.in_place else sitk.Transform(script.transform).Downcast()
        self._first_parameters = values_of(self._transform.GetFixedParameters())
        self._registration = self._new_registration()
        self._new_optimizer()
        try:
            self._notify(sitk.sitkStartEvent)
            self._registration.Update()
            self._metric.raise_pending_error()
        finally:  # observers hold this run, and ITK holds them out of the garbage collector's sight
            self._registration.RemoveAllObservers()
            self._optimizer.RemoveAllObservers()
        if self._is_exhaustive():
            self._transform.SetParameters(self._optimizer.GetMinimumMetricValuePosition())
        self._publish()
        self._progress = 1.0
        self._notify(sitk.sitkProgressEvent)
        self._notify(sitk.sitkEndEvent)
        result = sitk.Transform(self._result).Downcast()
        return (
            result
            if script.in_place or isinstance(result, sitk.CompositeTransform)
            else sitk.CompositeTransform(result)
        )

    def _new_registration(self) -> Any:
        script, levels = self._script, len(self._script.shrink_factors)
        if len(script.sigmas) != levels or len(self._percentages) not in (1, levels):
            raise InputError(
                "The shrink factors, smoothing sigmas and sampling percentages differ in their numbers of levels."
            )
        registration = itk.ImageRegistrationMethodv4[self._image_type, self._image_type].New(
            FixedImage=self._metric.GetFixedImage(),
            MovingImage=self._metric.GetMovingImage(),
            Metric=self._metric,
            NumberOfLevels=levels,
            SmoothingSigmasAreSpecifiedInPhysicalUnits=script.sigmas_are_physical,
            MetricSamplingStrategy=script.sampling,
        )
        registration.SetInitialTransform(self._transform)
        registration.SetFixedInitialTransform(self._fixed_initial)
        registration.SetMovingInitialTransform(self._moving_initial)
        registration.SetShrinkFactorsPerLevel([int(factor) for factor in script.shrink_factors])
        registration.SetSmoothingSigmasPerLevel([float(sigma) for sigma in script.sigmas])
        registration.SetMetricSamplingPercentagePerLevel(np.broadcast_to(self._percentages, levels).tolist())
        registration.MetricSamplingReinitializeSeed(
            *[script.sampling_seed] * (script.sampling_seed != sitk.sitkWallClock)
        )
        registration.AddObserver(itk.MultiResolutionIterationEvent(), self._guarded(self._begin_level))
        return registration

    def _new_optimizer(self) -> None:
        script, count = self._script, self._transform.GetNumberOfParameters()
        assert script.optimizer is not None
        if self._optimizer is not None:
            self._optimizer.RemoveAllObservers()
        self._optimizer = optimizer = script.optimizer(count)
        if script.estimator is not None:
            estimators = getattr(itk, f"RegistrationParameterScalesFrom{script.estimator[0]}")
            optimizer.SetScalesEstimator(estimators[type(self._metric)].New(Metric=self._metric, **script.estimator[1]))
        for name, values in (("Scales", () if script.estimator else script.scales), ("Weights", self._weights)):
            if len(values) not in (0, needed := self._transform.GetNumberOfLocalParameters()):
                raise InputError(f"SetOptimizer{name} got {len(values)} values, but the transform needs {needed}.")
            if values:
                getattr(optimizer, f"Set{name}")(itk_array(values))
        optimizer.AddObserver(itk.IterationEvent(), self._guarded(lambda: self._notify(sitk.sitkIterationEvent)))
        self._registration.SetOptimizer(optimizer)

    def _begin_level(self) -> None:
        self._level = self._registration.GetCurrentLevel()
        self._progress = self._level / len(self._script.shrink_factors)
        self._notify(sitk.sitkMultiResolutionIterationEvent)
        self._notify(sitk.sitkProgressEvent)
        if hasattr(self._transform, "GetDisplacementField"):
            full = Grid.from_parameters(self._first_parameters, self._dimension)
            parts.fit_field_to_level(self._transform, full, int(self._script.shrink_factors[self._level]))
        elif factor := dict(enumerate(self._script.mesh_factors)).get(self._level):
            parts.fit_mesh_to_level(
                self._transform, factor * (self._first_parameters[: self._dimension].astype(int) - 3)
            )
            self._new_optimizer()  # some are made for one number of parameters

    def _guarded(self, observer: Callable[[], None]) -> Callable[[], None]:
        """ITK would print an observer's error and lose it, so the metric raises it at its next call."""

        def guarded() -> None:
            try:
                if self._metric.pending_error is None:
                    observer()
            except BaseException as error:
                self._metric.pending_error = error

        return guarded

    def _notify(self, event: int) -> None:
        commands = [command for wanted, command in self._script.commands if wanted in (event, sitk.sitkAnyEvent)]
        if commands and self._script.in_place:
            self._publish()
        for command in commands:
            command()

    def _publish(self) -> None:
        """Bring the SimpleITK transform up to date with the ITK one."""
        source, result = self._transform, self._result
        if isinstance(result, sitk.DisplacementFieldTransform):
            result.SetDisplacementField(Image.from_itk(source.GetDisplacementField()).to_sitk())
            return
        fixed_parameters = tuple(values_of(source.GetFixedParameters()).tolist())
        if fixed_parameters != result.GetFixedParameters():  # a finer mesh, or the moving initial transform's centre
            result.SetFixedParameters(fixed_parameters)
        result.SetParameters(values_of(source.GetParameters()).tolist())

    def _is_exhaustive(self) -> bool:
        return hasattr(self._optimizer, "GetMinimumMetricValue")

    def _ask(self, *names: str) -> Any:
        """By the first of these methods that the optimiser has, or else 0, as in SimpleITK."""
        return next((getattr(self._optimizer, name)() for name in names if hasattr(self._optimizer, name)), 0.0)

    def GetCurrentLevel(self) -> int:
        return self._level

    def GetProgress(self) -> float:
        return self._progress

    def GetMetricValue(self) -> float:
        if self._is_exhaustive():
            return self._ask("GetMinimumMetricValue" if self._progress == 1 else "GetCurrentValue")
        return self._ask("GetValue")

    def GetMetricNumberOfValidPoints(self) -> int:
        return self._metric.GetNumberOfValidPoints()

    def GetOptimizerIteration(self) -> int:
        return int(self._ask("GetCurrentIteration"))

    def GetOptimizerPosition(self) -> tuple[float, ...]:
        return tuple(values_of(self._transform.GetParameters()).tolist())

    def GetOptimizerScales(self) -> tuple[float, ...]:
        return tuple(values_of(self._optimizer.GetScales()).tolist()) if self._optimizer else ()

    def GetOptimizerLearningRate(self) -> float:
        return self._ask("GetLearningRate")

    def GetOptimizerConvergenceValue(self) -> float:
        return self._ask("GetFrobeniusNorm", "GetConvergenceValue")

    def GetOptimizerStopConditionDescription(self) -> str:
        return self._ask("GetStopConditionDescription") or ""

    def StopRegistration(self) -> bool:
        """Ends the level, and returns False if the optimiser cannot be stopped."""
        stops = [name for name in ("StopOptimization", "StopWalking") if hasattr(self._optimizer, name)]
        self._ask(*stops)
        return bool(stops)

    def Abort(self) -> None:
        if self._progress < 1:
            self._notify(sitk.sitkAbortEvent)
            self._metric.pending_error = RegistrationError("The registration was aborted by a command.")
