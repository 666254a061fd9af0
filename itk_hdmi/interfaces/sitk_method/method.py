"""SimpleITK's registration method, with one more metric."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import SimpleITK as sitk

from ...features import Feature
from ...geometry.sitk_classes import downcast
from ...grid import Grid
from ...measures import Measure
from ...similarity.names import as_features, as_measure
from . import optimizers
from .run import Run
from .script import Script

_Stock: Any = sitk.ImageRegistrationMethod


def _also(note: Callable[..., None]) -> Any:
    """Decorate a method so that SimpleITK's of the same name runs first, and so checks the arguments."""

    @wraps(getattr(_Stock, note.__name__))
    def method(self: Any, *arguments: Any, **keywords: Any) -> Any:
        outcome = getattr(_Stock, note.__name__)(self, *arguments, **keywords)
        note(self, *arguments, **keywords)
        return outcome

    return method


class ImageRegistrationMethod(sitk.ImageRegistrationMethod):
    """SimpleITK's registration method, with one more metric.

    It has all the methods of `SimpleITK.ImageRegistrationMethod`. After `SetMetricAsHDMI`, it runs the script with
    ITK's own optimisers. With any other metric, SimpleITK runs it.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import itk_hdmi as hdmi
    >>> fixed, moving = sitk.ReadImage("fixed.mha"), sitk.ReadImage("third.mha")
    >>> method = hdmi.ImageRegistrationMethod()
    >>> method.SetMetricAsHDMI()
    >>> method.SetInitialTransform(sitk.Euler3DTransform())
    >>> method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 50)
    >>> method.SetOptimizerScalesFromPhysicalShift()
    >>> hdmi.judge(fixed, moving, method.Execute(fixed, moving)).reliable
    True
    """

    def __init__(self) -> None:
        super().__init__()
        self._script = Script()
        self._run: Run | None = None

    def SetMetricAsHDMI(
        self,
        features: Feature | str | None = None,
        measure: Measure | str | None = None,
        numberOfSamples: int | None = None,
        batchSize: int | None = 512,
        seed: int = 0,
        regional: bool = False,
        numberOfScales: int | None = None,
        returnBest: bool = False,
    ) -> None:
        """Use the mutual information of feature vectors. The images may then be of any type, and have channels.

        Parameters
        ----------
        features, measure, seed
            As in `register`.
        numberOfSamples
            How many each level draws. By default it follows the number of parameters.
        batchSize
            The value is the mean over batches of about this many samples.
        regional
            Make each batch a compact part of the image, which suits a transform that bends finely.
        numberOfScales
            At most so many scales make up the value. With 1, a run must start within a few voxels of the answer.
        returnBest
            End each level at the best position that the optimiser saw. SimpleITK ends at the last.
        """
        names = "Features", "Measure", "NumberOfSamples", "BatchSize", "Seed", "UseRegionalBatches", "NumberOfScales"
        values = as_features(features), as_measure(measure), numberOfSamples, batchSize, seed, regional, numberOfScales
        self._script.metric = dict(zip(names, values, strict=True))
        self._script.returns_best = returnBest

    def Execute(self, fixed: sitk.Image, moving: sitk.Image) -> sitk.Transform:
        self._run = None if self._script.metric is None else Run(self, self._script, fixed, moving)
        if self._run is None:
            return super().Execute(fixed, moving)
        try:
            return self._run.execute()
        finally:
            self._share_transform()

    def _share_transform(self) -> None:
        """Give the stock method the transform again. Updating a SimpleITK transform unlinks it from its copies."""
        script = self._script
        if script.in_place and script.mesh_factors:
            _Stock.SetInitialTransformAsBSpline(self, script.transform, True, script.mesh_factors)
        elif script.in_place and script.transform is not None:
            _Stock.SetInitialTransform(self, script.transform, True)

    def MetricEvaluate(self, fixed: sitk.Image, moving: sitk.Image) -> float:
        if self._script.metric is None:
            return super().MetricEvaluate(fixed, moving)
        return Run(self, self._script, fixed, moving).evaluate()

    def GetInitialTransform(self) -> sitk.Transform:
        """The initial transform. If it is optimised in place, this is its current state."""
        if self._run is None or self._script.transform is None:
            return super().GetInitialTransform()
        return downcast(self._script.transform)

    @_also
    def SetInitialTransform(self, transform: sitk.Transform, inPlace: bool = True) -> None:
        self._script.transform = transform if inPlace else sitk.Transform(transform)
        self._script.in_place, self._script.mesh_factors = inPlace, ()

    @_also
    def SetInitialTransformAsBSpline(
        self, transform: sitk.BSplineTransform, inPlace: bool = True, scaleFactors: Sequence[int] = ()
    ) -> None:
        self._script.transform = transform if inPlace else sitk.Transform(transform)
        self._script.in_place, self._script.mesh_factors = inPlace, tuple(scaleFactors)

    @_also
    def SetOptimizerScales(self, scales: Sequence[float]) -> None:
        self._script.scales, self._script.estimator = tuple(scales), None

    @_also
    def SetOptimizerScalesFromJacobian(self, centralRegionRadius: int = 5) -> None:
        self._script.estimator = "Jacobian", {"CentralRegionRadius": centralRegionRadius}

    @_also
    def SetOptimizerScalesFromIndexShift(
        self, centralRegionRadius: int = 5, smallParameterVariation: float = 0.01
    ) -> None:
        self._estimate_from_shift("IndexShift", centralRegionRadius, smallParameterVariation)

    @_also
    def SetOptimizerScalesFromPhysicalShift(
        self, centralRegionRadius: int = 5, smallParameterVariation: float = 0.01
    ) -> None:
        self._estimate_from_shift("PhysicalShift", centralRegionRadius, smallParameterVariation)

    def _estimate_from_shift(self, kind: str, radius: int, variation: float) -> None:
        self._script.estimator = kind, {"CentralRegionRadius": radius, "SmallParameterVariation": variation}

    @_also
    def SetMetricFixedMask(self, binaryMask: sitk.Image) -> None:
        self._script.masks["Fixed"] = sitk.Image(binaryMask)

    @_also
    def SetMetricMovingMask(self, binaryMask: sitk.Image) -> None:
        self._script.masks["Moving"] = sitk.Image(binaryMask)

    @_also
    def SetVirtualDomain(
        self,
        virtualSize: Sequence[int],
        virtualOrigin: Sequence[float],
        virtualSpacing: Sequence[float],
        virtualDirection: Sequence[float],
    ) -> None:
        self._script.virtual = Grid.create(virtualSize, virtualSpacing, virtualOrigin, virtualDirection)

    @_also
    def SetVirtualDomainFromImage(self, virtualImage: sitk.Image) -> None:
        self._script.virtual = Grid.of(virtualImage)

    @_also
    def SetMetricSamplingStrategy(self, strategy: int) -> None:
        self._script.sampling = strategy

    @_also
    def SetShrinkFactorsPerLevel(self, shrinkFactors: Sequence[int]) -> None:
        self._script.shrink_factors = tuple(shrinkFactors)

    @_also
    def SetSmoothingSigmasPerLevel(self, smoothingSigmas: Sequence[float]) -> None:
        self._script.sigmas = tuple(smoothingSigmas)

    @_also
    def SetSmoothingSigmasAreSpecifiedInPhysicalUnits(self, arg: bool) -> None:
        self._script.sigmas_are_physical = arg

    def SmoothingSigmasAreSpecifiedInPhysicalUnitsOn(self) -> None:
        self.SetSmoothingSigmasAreSpecifiedInPhysicalUnits(True)

    def SmoothingSigmasAreSpecifiedInPhysicalUnitsOff(self) -> None:
        self.SetSmoothingSigmasAreSpecifiedInPhysicalUnits(False)

    @_also
    def SetMetricUseMovingImageGradientFilter(self, arg2: bool) -> None:
        self._script.moving_gradient_filter = arg2

    def MetricUseMovingImageGradientFilterOn(self) -> None:
        self.SetMetricUseMovingImageGradientFilter(True)

    def MetricUseMovingImageGradientFilterOff(self) -> None:
        self.SetMetricUseMovingImageGradientFilter(False)

    @_also
    def AddCommand(self, event: int, cmd: sitk.Command | Callable[[], Any]) -> None:
        self._script.commands.append((event, cmd.Execute if isinstance(cmd, sitk.Command) else cmd))

    @_also
    def RemoveAllCommands(self) -> None:
        self._script.commands.clear()


def _add_families() -> None:
    """The methods that differ only in their names: stock metrics, optimisers, and questions about a run."""

    def stock_metric(name: str, self: Any, *arguments: Any, **keywords: Any) -> None:
        self._script.metric = None

    def optimizer(name: str, self: Any, *arguments: Any, **keywords: Any) -> None:
        create = getattr(optimizers, name.removeprefix("SetOptimizerAs"))
        self._script.optimizer = lambda count: create(count, *arguments, **keywords)

    def question(name: str) -> Any:
        return wraps(getattr(_Stock, name))(
            lambda self: getattr(_Stock, name)(self) if self._run is None else getattr(self._run, name)()
        )

    for name in dir(_Stock):
        if name.startswith(("SetMetricAs", "SetOptimizerAs")):
            note: Any = partial(stock_metric if "Metric" in name else optimizer, name)
            note.__name__ = name
            setattr(ImageRegistrationMethod, name, _also(note))
        elif name[0].isupper() and hasattr(Run, name):
            setattr(ImageRegistrationMethod, name, question(name))


_add_families()
