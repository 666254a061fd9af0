"""Scripts shaped like SimpleITK's and ITK's examples. Each takes two images and a `Way`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import itk
import SimpleITK as sitk

import itk_hdmi as hdmi
from itk_hdmi.geometry.with_itk import itk_array, itk_field, itk_of_sitk
from itk_hdmi.images.image import Image


class Way(NamedTuple):
    is_ours: bool
    searches: bool = False
    """Whether `find_start` gives the start. Before a deformation, that is an affine transform."""
    returns_best: bool = False


WAYS = {"Mattes": Way(False), "Ours": Way(True), "After find_start": Way(True, True)}


class Script(NamedTuple):
    run: Callable[[sitk.Image, sitk.Image, Way], Any]
    dimension: int
    motion: str


SCRIPTS: dict[str, Script] = {}


def script(motion: str, *dimensions: int) -> Callable:
    def note(run: Callable) -> Callable:
        SCRIPTS.update({f"{run.__name__}_{dimension}d": Script(run, dimension, motion) for dimension in dimensions})
        return run

    return note


def sitk_method(way: Way, bins: int = 50, share: float = 1, shrink: tuple = (1,), sigmas: tuple = (0,)) -> Any:
    method = hdmi.ImageRegistrationMethod() if way.is_ours else sitk.ImageRegistrationMethod()
    method.SetMetricAsHDMI(returnBest=way.returns_best) if way.is_ours else method.SetMetricAsMattesMutualInformation(
        bins
    )
    if share < 1:
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentage(share, 1)
    method.SetShrinkFactorsPerLevel(shrink)
    method.SetSmoothingSigmasPerLevel(sigmas)
    return method


def start(way: Way, fixed: sitk.Image, moving: sitk.Image, transform: sitk.Transform) -> sitk.Transform:
    if way.searches:
        return hdmi.find_start(fixed, moving, transform)
    if isinstance(transform, sitk.TranslationTransform):
        return transform
    return sitk.CenteredTransformInitializer(fixed, moving, transform, sitk.CenteredTransformInitializerFilter.GEOMETRY)


def sitk_bend(way: Way, fixed: sitk.Image, moving: sitk.Image, method: Any) -> sitk.Transform:
    if not way.searches:
        return method.Execute(fixed, moving)
    method.SetMovingInitialTransform(affine := hdmi.find_start(fixed, moving, "affine"))
    return sitk.CompositeTransform([affine, method.Execute(fixed, moving)])


def rigid(dimension: int) -> sitk.Transform:
    return sitk.Euler2DTransform() if dimension == 2 else sitk.Euler3DTransform()


@script("shift", 2)
def sitk_shift_regular_step(fixed, moving, way):
    method = sitk_method(way, bins=24, share=0.1)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.001, 200)
    method.SetInitialTransform(start(way, fixed, moving, sitk.TranslationTransform(2)))
    return method.Execute(fixed, moving)


@script("shift", 2)
def sitk_shift_line_search(fixed, moving, way):
    method = sitk_method(way)
    method.SetOptimizerAsGradientDescentLineSearch(1.0, 200, convergenceMinimumValue=1e-5, convergenceWindowSize=5)
    method.SetInitialTransform(start(way, fixed, moving, sitk.TranslationTransform(2)))
    return method.Execute(*(sitk.DiscreteGaussian(sitk.Normalize(image), 2.0) for image in (fixed, moving)))


@script("similarity", 2)
def sitk_similarity_regular_step(fixed, moving, way):
    method = sitk_method(way)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 1e-4, 500, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromIndexShift()
    method.SetInitialTransform(start(way, fixed, moving, sitk.Similarity2DTransform()))
    return method.Execute(fixed, moving)


@script("rigid", 2, 3)
def sitk_rigid_descent(fixed, moving, way):
    dimension = fixed.GetDimension()
    method = sitk_method(way, share=0.01 if dimension == 3 else 0.2, shrink=(4, 2, 1), sigmas=(2, 1, 0))
    method.SetOptimizerAsGradientDescent(1.0, 100, convergenceMinimumValue=1e-6, convergenceWindowSize=10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(start(way, fixed, moving, rigid(dimension)), inPlace=False)
    return method.Execute(fixed, moving)


@script("rigid", 3)
def sitk_rigid_regular_step(fixed, moving, way):
    method = sitk_method(way, share=0.01, shrink=(4, 2, 1), sigmas=(2, 1, 0))
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 1e-3, 200, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(start(way, fixed, moving, rigid(3)))
    return method.Execute(fixed, moving)


@script("affine", 2, 3)
def sitk_affine_conjugate_gradient(fixed, moving, way):
    dimension = fixed.GetDimension()
    method = sitk_method(way, share=0.01 if dimension == 3 else 0.5, shrink=(4, 2, 1), sigmas=(2, 1, 0))
    method.SetOptimizerAsConjugateGradientLineSearch(1.0, 30)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(start(way, fixed, moving, sitk.AffineTransform(dimension)))
    return method.Execute(fixed, moving)


@script("bent", 2)
def sitk_bspline_lbfgsb(fixed, moving, way):
    method = sitk_method(way)
    method.SetOptimizerAsLBFGSB(1e-5, 100, 5, 1000, 1e7)
    method.SetInitialTransform(sitk.BSplineTransformInitializer(fixed, [8, 8]))
    return sitk_bend(way, fixed, moving, method)


@script("bent", 2, 3)
def sitk_growing_bspline_lbfgs2(fixed, moving, way):
    dimension = fixed.GetDimension()
    method = sitk_method(way, share=0.01 if dimension == 3 else 1, shrink=(4, 2, 1), sigmas=(2, 1, 0))
    method.SetOptimizerAsLBFGS2(numberOfIterations=30)
    method.SetInitialTransformAsBSpline(sitk.BSplineTransformInitializer(fixed, [1] * dimension), True, [1, 2, 4])
    return sitk_bend(way, fixed, moving, method)


@script("bent", 2)
def sitk_affine_then_field(fixed, moving, way):
    method = sitk_method(way, shrink=(3, 2, 1), sigmas=(2, 1, 1))
    method.SetOptimizerAsGradientDescent(1.0, 100, estimateLearningRate=method.EachIteration)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInitialTransform(start(way, fixed, moving, sitk.AffineTransform(2)))
    affine = method.Execute(fixed, moving)

    field = sitk.Image(fixed.GetSize(), sitk.sitkVectorFloat64)
    field.CopyInformation(fixed)
    displacement = sitk.DisplacementFieldTransform(field)
    displacement.SetSmoothingGaussianOnUpdate(varianceForUpdateField=0.0, varianceForTotalField=1.5)
    method.SetMovingInitialTransform(affine)
    method.SetInitialTransform(displacement)
    method.SetOptimizerAsGradientDescent(1.0, 300, estimateLearningRate=method.EachIteration)
    method.Execute(fixed, moving)
    return sitk.CompositeTransform([affine, displacement])


def in_itk(image: sitk.Image) -> Any:
    return Image(sitk.GetArrayViewFromImage(image)[..., None], Image.from_sitk(image).grid, "itk").as_given()


def itk_metric(way: Way, image: Any) -> Any:
    template = hdmi.HDMIImageToImageMetricv4 if way.is_ours else itk.MattesMutualInformationImageToImageMetricv4
    return template[type(image), type(image)].New(NumberOfHistogramBins=32)


def by_physical_shift(metric: Any) -> Any:
    return itk.RegistrationParameterScalesFromPhysicalShift[type(metric)].New(Metric=metric)


def before_bending(way: Way, images: tuple) -> Any:
    whole = itk.CompositeTransform[itk.D, images[0].GetImageDimension()].New()
    if way.searches:
        whole.AddTransform(hdmi.find_start(*images, "affine"))
    return whole


def itk_run(images, metric, optimizer, transform, share=1.0, shrink=(1,), sigmas=(0,), earlier=None) -> Any:
    method = itk.ImageRegistrationMethodv4[type(images[0]), type(images[1])].New(
        FixedImage=images[0], MovingImage=images[1], Metric=metric, Optimizer=optimizer, NumberOfLevels=len(shrink)
    )
    method.SetInitialTransform(transform)
    method.SetShrinkFactorsPerLevel(list(shrink))
    method.SetSmoothingSigmasPerLevel(list(sigmas))
    if share < 1:
        method.SetMetricSamplingStrategy(itk.ImageRegistrationMethodv4Enums.MetricSamplingStrategy_RANDOM)
        method.SetMetricSamplingPercentage(share)
        method.MetricSamplingReinitializeSeed(1)
    if earlier is None or not earlier.GetNumberOfTransforms():
        method.Update()
        return transform
    method.SetMovingInitialTransform(earlier)
    method.Update()
    earlier.AddTransform(transform)
    return earlier


@script("shift", 2)
def itk_shift_amoeba(fixed, moving, way):
    images = in_itk(fixed), in_itk(moving)
    optimizer = itk.AmoebaOptimizerv4.New(
        NumberOfIterations=200, ParametersConvergenceTolerance=0.1, FunctionConvergenceTolerance=0.001
    )
    optimizer.SetInitialSimplexDelta(itk_array([5, 5]))
    shift = itk_of_sitk(start(way, fixed, moving, sitk.TranslationTransform(2)))
    return itk_run(images, itk_metric(way, images[0]), optimizer, shift)


@script("rigid", 2, 3)
def itk_rigid_regular_step(fixed, moving, way):
    images, dimension = (in_itk(fixed), in_itk(moving)), fixed.GetDimension()
    metric, kind = itk_metric(way, images[0]), sitk.VersorRigid3DTransform() if dimension == 3 else rigid(2)
    optimizer = itk.RegularStepGradientDescentOptimizerv4[itk.D].New(
        LearningRate=0.5, MinimumStepLength=0.0001, NumberOfIterations=400
    )
    turns = 1 if dimension == 2 else 3
    optimizer.SetScales(itk_array([1] * turns + [1 / 1000] * dimension))
    levels = [(1,), (0,)] if dimension == 2 else [(4, 2, 1), (2, 1, 0)]
    share = 0.2 if dimension == 2 else 0.01
    return itk_run(images, metric, optimizer, itk_of_sitk(start(way, fixed, moving, kind)), share, *levels)


@script("bent", 2, 3)
def itk_bspline_lbfgsb(fixed, moving, way):
    images, dimension = (in_itk(fixed), in_itk(moving)), fixed.GetDimension()
    transform = itk_of_sitk(sitk.BSplineTransformInitializer(fixed, [5 if dimension == 2 else 4] * dimension))
    count = transform.GetNumberOfParameters()
    optimizer = itk.LBFGSBOptimizerv4.New(
        CostFunctionConvergenceFactor=1e7,
        GradientConvergenceTolerance=1e-35,
        NumberOfIterations=200 if dimension == 2 else 30,
        MaximumNumberOfFunctionEvaluations=200,
        MaximumNumberOfCorrections=7,
    )
    unbounded = itk.Array[itk.SL](count)
    unbounded.Fill(0)
    optimizer.SetBoundSelection(unbounded)
    optimizer.SetLowerBound(itk_array([0] * count))
    optimizer.SetUpperBound(itk_array([0] * count))
    settings = [] if dimension == 2 else [0.01, (4, 2, 1), (2, 1, 0)]
    return itk_run(
        images, itk_metric(way, images[0]), optimizer, transform, *settings, earlier=before_bending(way, images)
    )


def zero_field(like: sitk.Image, transform_type: Any) -> Any:
    field = sitk.Image(like.GetSize(), sitk.sitkVectorFloat64)
    field.CopyInformation(like)
    return transform_type[itk.D, like.GetDimension()].New(DisplacementField=itk_field(Image.from_sitk(field)))


@script("bent", 2)
def itk_field_descent(fixed, moving, way):
    images = in_itk(fixed), in_itk(moving)
    metric = itk_metric(way, images[0])
    transform = zero_field(fixed, itk.GaussianSmoothingOnUpdateDisplacementFieldTransform)
    transform.SetGaussianSmoothingVarianceForTheUpdateField(9)
    transform.SetGaussianSmoothingVarianceForTheTotalField(0.5)
    optimizer = itk.GradientDescentOptimizerv4Template[itk.D].New(
        NumberOfIterations=100, ScalesEstimator=by_physical_shift(metric)
    )
    return itk_run(images, metric, optimizer, transform, sigmas=(1,), earlier=before_bending(way, images))


@script("bent", 2, 3)
def itk_syn(fixed, moving, way, levels=None):
    """Python has no adaptor that would refine SyN's fields, so each level is a run that starts from the last."""
    images, dimension = (in_itk(fixed), in_itk(moving)), fixed.GetDimension()
    whole = before_bending(way, images)
    for shrink, iterations in (levels or ({4: 40, 2: 40, 1: 20} if dimension == 2 else {6: 30, 3: 10})).items():
        method = itk.SyNImageRegistrationMethod[type(images[0]), type(images[1])].New(
            FixedImage=images[0], MovingImage=images[1], Metric=itk_metric(way, images[0]), NumberOfLevels=1
        )
        method.SetShrinkFactorsPerLevel([shrink])
        method.SetSmoothingSigmasPerLevel([(shrink > 1) * shrink / 2])
        method.SetNumberOfIterationsPerLevel([iterations])
        method.SetLearningRate(0.25)
        method.SetGaussianSmoothingVarianceForTheUpdateField(3)
        method.SetGaussianSmoothingVarianceForTheTotalField(0.5)
        if whole.GetNumberOfTransforms():
            method.SetMovingInitialTransform(whole)
        method.Update()
        whole.AddTransform(method.GetTransform())
    return whole
