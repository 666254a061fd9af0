"""One execution of a SimpleITK script, level by level, by ITK's own optimisers."""

from collections.abc import Callable
from typing import Any

import itk
import numpy as np
import SimpleITK as sitk

from ...errors import InputError, RegistrationError
from ...geometry.itk_classes import itk_class
from ...geometry.sitk_classes import downcast
from ...geometry.transforms import flattened
from ...geometry.with_itk import from_itk, itk_array, itk_of_sitk, values_of
from ...grid import Grid
from ...images.image import Image
from ...io.images import as_image
from ...parallel import map_threads
from ...similarity.pyramid import Pyramid
from ..itk_metric.inputs import Inputs
from . import parts
from .metric import ScriptMetric, Stop
from .script import Script


class Run:
    """It stands in for ITK's registration method, whose smoothing of whole images would take most of the time.

    Its methods in CamelCase answer for SimpleITK's of the same names, during the run and after it.
    """

    def __init__(self, stock: Any, script: Script, fixed: sitk.Image, moving: sitk.Image) -> None:
        images = {"Fixed": as_image(fixed, "fixed image"), "Moving": as_image(moving, "moving image")}
        self._script, self._domain = script, script.virtual or images["Fixed"].grid
        self._dimension = images["Fixed"].grid.dimension
        if images["Moving"].grid.dimension != self._dimension:
            raise InputError("One image is 2D and the other 3D. Pass two of the same dimension.")
        if self._domain.dimension != self._dimension:
            raise InputError(f"The virtual domain is {self._domain.dimension}D, unlike the images.")
        self._transform = self._in_itk(script.transform, "initial transform")
        self._earlier = stock.GetMovingInitialTransform()
        self._percentages, self._weights = stock.GetMetricSamplingPercentagePerLevel(), stock.GetOptimizerWeights()
        self._read_as = [parts.read_by(stock.GetInterpolator())] * 2
        self._metric = self._new_metric(stock, images)
        masks = {side: mask for side, mask in script.masks.items() if mask.GetNumberOfPixels()}
        with self._metric.own_threads():
            self._pyramids = map_threads(
                lambda side: Pyramid.create(images[side], masks.get(side), side.lower()), list(images)
            )
        self._optimizer: Any = None
        self._value: float | None = None  # where the optimiser's own is not that of the result
        self._level, self._progress, self._stop_reason = 0, 0.0, ""

    def _in_itk(self, transform: sitk.Transform | None, name: str) -> Any:
        if transform is None or transform.GetTransformEnum() == sitk.sitkIdentity:
            return itk.IdentityTransform[itk.D, self._dimension].New()
        if transform.GetDimension() != self._dimension:
            raise InputError(f"The {name} is {transform.GetDimension()}D, unlike the images. Pass one that fits.")
        return itk_of_sitk(transform)

    def _new_metric(self, stock: Any, images: dict[str, Image]) -> Any:
        whole = itk.CompositeTransform[itk.D, self._dimension].New()
        whole.AddTransform(self._in_itk(self._earlier, "moving initial transform"))
        whole.AddTransform(self._transform)
        whole.FlattenTransformQueue()
        whole.SetOnlyMostRecentTransformToOptimizeOn()
        settings = {
            **(self._script.metric or {}),
            **{f"{side}Image": parts.domain_image(image.grid) for side, image in images.items()},
            "FixedTransform": self._in_itk(stock.GetFixedInitialTransform(), "fixed initial transform"),
            "MovingTransform": whole,
            "UseMovingImageGradientFilter": self._script.moving_gradient_filter,
            "MaximumNumberOfWorkUnits": min(stock.GetNumberOfThreads(), stock.GetNumberOfWorkUnits() or 1024),
        }
        metric = ScriptMetric.__class_getitem__((itk.Image[itk.F, self._dimension],) * 2).New()
        for name, value in settings.items():
            getattr(metric, f"Set{name}")(value)
        return metric

    def evaluate(self) -> float:
        self._initialize(self._domain)
        return self._metric.GetValue()

    def _initialize(self, virtual: Grid, sigma: float = 0, share: float | None = None) -> None:
        pyramids = tuple(
            pyramid.blurred(sigma if self._script.sigmas_are_physical else sigma * pyramid.image.grid.spacing)
            for pyramid in self._pyramids
        )
        to_fixed = flattened(from_itk(self._metric.GetFixedTransform()))
        offered = None if share is None else int(share * virtual.size.prod())
        self._metric.SetVirtualDomainFromImage(parts.domain_image(virtual))
        self._metric.begin(Inputs(pyramids, virtual, to_fixed, self._read_as, offered=offered))

    def execute(self) -> sitk.Transform:
        script, levels = self._script, len(self._script.shrink_factors)
        if script.optimizer is None or script.transform is None or not self._transform.GetNumberOfParameters():
            raise InputError(
                "There is nothing to run. Call SetInitialTransform, and one of the SetOptimizerAs methods."
            )
        if len(script.sigmas) != levels or len(self._percentages) not in (1, levels):
            raise InputError(
                "The shrink factors, smoothing sigmas and sampling percentages differ in their numbers of levels."
            )
        self._result = script.transform if script.in_place else downcast(script.transform)
        self._first_parameters = values_of(self._transform.GetFixedParameters())
        parts.inherit_centre(self._transform, self._earlier)
        self._new_optimizer()
        try:
            self._notify(sitk.sitkStartEvent)
            for self._level in range(levels):
                self._run_level()
        finally:  # observers hold this run, and ITK holds them out of the garbage collector's sight
            self._optimizer.RemoveAllObservers()
        self._publish()
        self._progress = 1.0
        self._notify(sitk.sitkProgressEvent)
        self._notify(sitk.sitkEndEvent)
        result = downcast(self._result)
        return (
            result
            if script.in_place or isinstance(result, sitk.CompositeTransform)
            else sitk.CompositeTransform(result)
        )

    def _run_level(self) -> None:
        script, level, factors = self._script, self._level, [int(factor) for factor in self._script.shrink_factors]
        self._progress, self._stop_reason = level / len(factors), ""
        virtual = parts.shrunk(self._domain, factors[level])
        self._notify(sitk.sitkMultiResolutionIterationEvent)
        self._notify(sitk.sitkProgressEvent)
        if hasattr(self._transform, "GetDisplacementField"):
            parts.fit_field_to_level(self._transform, virtual)
        elif factor := dict(enumerate(script.mesh_factors)).get(level):
            cells = self._first_parameters[: self._dimension].astype(int) - 3
            parts.fit_mesh_to_level(self._transform, factor * cells)
            self._new_optimizer()  # some are made for one number of parameters
        is_sampled = script.sampling != sitk.ImageRegistrationMethod.NONE
        share = np.broadcast_to(self._percentages, len(factors))[level] if is_sampled else None
        self._initialize(virtual, script.sigmas[level], share)
        self._optimizer.SetMetric(self._metric)
        try:
            self._optimizer.StartOptimization()
            self._metric.raise_pending_error()
        except Stop as stop:  # by now a line search may have set a trial position
            self._metric.SetParameters(itk_array(stop.args[0]))
        except RegistrationError:
            if not script.returns_best or self._metric.GetNumberOfValidPoints():
                raise
            self._stop_reason = "A step left the overlap of the images."
        # SimpleITK takes up the best position of an exhaustive search, but only after the last level.
        is_search_over = hasattr(self._optimizer, "GetMinimumMetricValue") and level == len(factors) - 1
        value, position = self._metric.best
        if (script.returns_best or is_search_over) and position is not None:
            self._metric.SetParameters(itk_array(position))
            self._value = value

    def _new_optimizer(self) -> None:
        script, count = self._script, self._transform.GetNumberOfParameters()
        assert script.optimizer is not None
        if self._optimizer is not None:
            self._optimizer.RemoveAllObservers()
        self._optimizer = optimizer = script.optimizer(count)
        if script.estimator is not None:
            kind, settings = script.estimator
            estimator = itk_class(f"RegistrationParameterScalesFrom{kind}", "MSITIMF", self._dimension)
            optimizer.SetScalesEstimator(estimator.New(Metric=self._metric, **settings))
        for name, values in (("Scales", () if script.estimator else script.scales), ("Weights", self._weights)):
            if len(values) not in (0, needed := self._transform.GetNumberOfLocalParameters()):
                raise InputError(f"SetOptimizer{name} got {len(values)} values, but the transform needs {needed}.")
            if values:
                getattr(optimizer, f"Set{name}")(itk_array(values))
        optimizer.AddObserver(itk.IterationEvent(), self._guarded(lambda: self._notify(sitk.sitkIterationEvent)))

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

    def _ask(self, *names: str) -> Any:
        """By the first of these methods that the optimiser has, or else 0, as in SimpleITK."""
        return next((getattr(self._optimizer, name)() for name in names if hasattr(self._optimizer, name)), 0.0)

    def GetCurrentLevel(self) -> int:
        return self._level

    def GetProgress(self) -> float:
        return self._progress

    def GetMetricValue(self) -> float:
        if self._progress == 1 and self._value is not None:
            return self._value
        return self._ask("GetCurrentValue", "GetValue")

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
        return self._stop_reason or self._ask("GetStopConditionDescription") or ""

    def StopRegistration(self) -> bool:
        """Ends the level. Not every optimiser can be told to stop, so the metric refuses its next call."""
        if self._progress < 1:
            self._stop_reason = "StopRegistration() was called."
            self._metric.pending_error = self._metric.pending_error or Stop(self.GetOptimizerPosition())
        return self._progress < 1

    def Abort(self) -> None:
        if self._progress < 1:
            self._notify(sitk.sitkAbortEvent)
            self._metric.pending_error = RegistrationError("The registration was aborted by a command.")
