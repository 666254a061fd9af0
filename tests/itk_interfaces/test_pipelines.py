"""Known motion, recovered by the stock registration methods."""

import ctypes
from contextlib import contextmanager

import itk
import numpy as np
import pytest
import SimpleITK as sitk
from pipelines import estimator, new_metric, pipeline, ready_metric, regular_step, set_parameters, to_itk
from scenes import bent_heads, error, heads, rigid_heads
from test_metric import interpolator

import itk_hdmi as hdmi
from itk_hdmi.geometry.with_itk import itk_array, itk_of_sitk
from itk_hdmi.interfaces.sitk_method import optimizers

D = itk.D


def one_plus_one(metric):
    generator = itk.NormalVariateGenerator.New()
    generator.Initialize(1)
    optimizer = itk.OnePlusOneEvolutionaryOptimizerv4[D].New(NormalVariateGenerator=generator, MaximumIteration=150)
    optimizer.Initialize(1.0, 1.2)
    return optimizer


def exhaustive(metric):
    optimizer = itk.ExhaustiveOptimizerv4[D].New()
    optimizer.SetNumberOfSteps([4, 4])
    return optimizer


def amoeba(metric):
    optimizer = itk.AmoebaOptimizerv4.New(NumberOfIterations=100, ParametersConvergenceTolerance=0.01)
    optimizer.SetInitialSimplexDelta(itk_array([1, 1]))
    return optimizer


def descent(template, **keywords):
    return lambda metric: getattr(itk, template)[D].New(
        ScalesEstimator=estimator(metric), MaximumStepSizeInPhysicalUnits=0.5, **keywords
    )


OPTIMIZERS = {
    "RegularStep": regular_step,
    "GradientDescent": lambda metric: itk.GradientDescentOptimizerv4Template[D].New(
        LearningRate=0.4, NumberOfIterations=80
    ),
    "LineSearch": descent("GradientDescentLineSearchOptimizerv4Template", NumberOfIterations=8),
    "ConjugateGradient": descent("ConjugateGradientLineSearchOptimizerv4Template", NumberOfIterations=8),
    "QuasiNewton": descent("QuasiNewtonOptimizerv4Template", NumberOfIterations=40),
    "LBFGS": lambda metric: itk.LBFGSOptimizerv4.New(MaximumNumberOfFunctionEvaluations=50),
    "LBFGS2": lambda metric: itk.LBFGS2Optimizerv4Template[D].New(MaximumIterations=20),
    "LBFGSB": lambda metric: optimizers.LBFGSB(2, numberOfIterations=20),
    "Powell": lambda metric: itk.PowellOptimizerv4[D].New(MaximumIteration=4, StepLength=1.0, StepTolerance=0.01),
    "Amoeba": amoeba,
    "OnePlusOne": one_plus_one,
    "Exhaustive": exhaustive,
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_every_optimizer(name):
    truth = sitk.TranslationTransform(2, [3, -2])
    fixed, moving = map(to_itk, heads(truth))
    metric, transform = new_metric(fixed), itk.TranslationTransform[D, 2].New()
    optimizer = OPTIMIZERS[name](metric)
    shrink = [1] if name == "Exhaustive" else [4, 2, 1]
    pipeline(fixed, moving, metric, optimizer, transform, shrink).Update()
    if name == "Exhaustive":
        transform.SetParameters(optimizer.GetMinimumMetricValuePosition())
    assert error(transform, truth) < 0.25


@contextmanager
def holding(vector, content):
    """Python cannot fill these lists of ITK's, so an empty std::vector is aimed at some bytes for a moment."""
    buffer, bounds = ctypes.create_string_buffer(content), (ctypes.c_size_t * 3).from_address(int(vector))
    bounds[:] = [ctypes.addressof(buffer) + offset for offset in (0, len(content), len(content))]
    yield vector
    bounds[:] = [0, 0, 0]


def test_the_multi_start_optimizer():
    truth = sitk.TranslationTransform(2, [25, -2])
    metric = ready_metric(*map(to_itk, heads(truth)), shift := itk.TranslationTransform[D, 2].New())
    optimizer, spare = (itk.MultiStartOptimizerv4Template[D].New(Metric=metric) for _ in range(2))
    optimizer.SetLocalOptimizer(itk.RegularStepGradientDescentOptimizerv4[D].New(NumberOfIterations=30))
    starts = [itk_array([x, 0]) for x in (-24, 24, 0)]
    with holding(spare.GetParametersList(), b"".join(ctypes.string_at(int(own.this), 40) for own in starts)) as given:
        optimizer.SetParametersList(given)
    optimizer.StartOptimization()
    assert optimizer.GetBestParametersIndex() == 1 and error(shift, truth) < 0.25


def test_the_multi_gradient_optimizer():
    truth, shift = sitk.TranslationTransform(2, [3, -2]), itk.TranslationTransform[D, 2].New()
    images = list(map(to_itk, heads(truth)))
    metrics = [ready_metric(*images, shift, Features=own) for own in (None, hdmi.features.Intensity())]
    parts = [itk.GradientDescentOptimizerv4Template[D].New(Metric=metric) for metric in metrics]
    optimizer, spare = (itk.MultiGradientOptimizerv4Template[D].New(NumberOfIterations=120) for _ in range(2))
    with holding(spare.GetOptimizersList(), np.array([int(part.this) for part in parts]).tobytes()) as given:
        optimizer.SetOptimizersList(given)
    optimizer.StartOptimization()
    assert error(shift, truth) < 0.25


@pytest.mark.parametrize(
    ("transform_type", "dimension", "dtype", "reading", "scales"),
    [
        ("Euler2D", 2, np.float32, ("NearestNeighbor", None), "PhysicalShift"),
        ("Euler2D", 2, np.float32, ("Gaussian", None), "IndexShift"),
        ("Similarity2D", 2, np.float64, ("BSpline", 3), "Jacobian"),
        ("Affine", 2, np.float64, ("Linear", None), "PhysicalShift"),
        ("Euler3D", 3, np.float32, ("Linear", None), "IndexShift"),
        ("VersorRigid3D", 3, np.float32, ("BSpline", 2), "PhysicalShift"),
        ("Affine", 3, np.float64, ("Linear", None), "Jacobian"),
    ],
)
def test_transforms_interpolators_and_scales(transform_type, dimension, dtype, reading, scales):
    *images, truth = rigid_heads(dimension)
    fixed, moving = (to_itk(image, dtype) for image in images)
    template = getattr(itk, f"{transform_type}Transform")
    transform = (template[D, dimension] if transform_type == "Affine" else template[D]).New()
    metric = new_metric(fixed, MovingInterpolator=interpolator(reading[0], type(fixed), reading[1]))
    if reading[0] == "Gaussian":
        metric.SetNumberOfSamples(1000)
    optimizer, values = regular_step(metric, kind=scales), []
    optimizer.AddObserver(itk.IterationEvent(), lambda: values.append(metric.GetCurrentValue()))
    pipeline(fixed, moving, metric, optimizer, transform).Update()
    optimizer.RemoveAllObservers()
    assert error(transform, truth) < 0.3 * images[0].GetSpacing()[0] and len(values) > 10


def test_fixed_and_moving_initial_transforms():
    *images, truth = rigid_heads(2, 5.0)
    fixed, moving = map(to_itk, images)
    to_fixed, head_start = sitk.Euler2DTransform([0, 0], -0.2, [5, 4]), sitk.Euler2DTransform([0, 0], 0.25, [16, -5])
    metric, transform = new_metric(fixed), itk.Euler2DTransform[D].New()
    registration = pipeline(fixed, moving, metric, regular_step(metric), transform, shrink=(4, 2, 1))
    registration.SetFixedInitialTransform(itk_of_sitk(to_fixed))
    registration.SetMovingInitialTransform(itk_of_sitk(head_start))
    registration.SetInitializeCenterOfLinearOutputTransform(False)
    registration.Update()
    assert error(transform, sitk.CompositeTransform([head_start.GetInverse(), truth, to_fixed])) < 0.3


@pytest.fixture(scope="module")
def bent():
    fixed, moving, truth = bent_heads(2)
    assert error(sitk.TranslationTransform(2), truth) > 2
    return to_itk(fixed), to_itk(moving), truth


def test_a_bspline(bent):
    metric, transform = new_metric(bent[0]), itk_of_sitk(sitk.BSplineTransformInitializer(bent_heads(2)[0], [3, 3]))
    pipeline(
        *bent[:2], metric, itk.LBFGS2Optimizerv4Template[D].New(MaximumIterations=40), transform, (4, 2, 1)
    ).Update()
    assert error(transform, bent[2]) < 0.7


def zero_field(like):
    field = itk.Image[itk.Vector[D, 2], 2].New(Regions=itk.size(like))
    field.CopyInformation(like)
    field.Allocate(True)
    return field


def test_a_displacement_field(bent):
    transform = itk.GaussianSmoothingOnUpdateDisplacementFieldTransform[D, 2].New(DisplacementField=zero_field(bent[0]))
    transform.SetGaussianSmoothingVarianceForTheUpdateField(30)
    transform.SetGaussianSmoothingVarianceForTheTotalField(0.5)
    metric = new_metric(bent[0], NumberOfSamples=8000)
    optimizer = descent(
        "GradientDescentOptimizerv4Template",
        NumberOfIterations=60,
        DoEstimateLearningRateOnce=False,
        DoEstimateLearningRateAtEachIteration=True,
    )(metric)
    pipeline(*bent[:2], metric, optimizer, transform, shrink=[1], sigmas=[1]).Update()
    assert error(transform, bent[2]) < 1


def syn(fixed, moving, metric):
    registration = itk.SyNImageRegistrationMethod[type(fixed), type(moving)].New(
        FixedImage=fixed, MovingImage=moving, Metric=metric
    )
    registration.SetNumberOfLevels(1)
    registration.SetShrinkFactorsPerLevel([1])
    registration.SetSmoothingSigmasPerLevel([1])
    registration.SetNumberOfIterationsPerLevel([30])
    registration.SetGaussianSmoothingVarianceForTheUpdateField(30)
    registration.Update()
    return registration.GetTransform()


def test_syn(bent):
    assert error(syn(*bent[:2], new_metric(bent[0], NumberOfSamples=4000)), bent[2]) < 1
    with pytest.raises(hdmi.InputError, match="SyN swaps"):
        syn(*bent[:2], new_metric(bent[0], FixedChannels=bent[0]))


def test_a_transform_without_a_native_path():
    truth = sitk.TranslationTransform(2, [2, -1])
    fixed, moving = map(to_itk, heads(truth))
    landmarks = np.array([[-40.0, -40], [40, -40], [-40, 40], [40, 40], [0, 5]])
    spline = itk.ThinPlateSplineKernelTransform[D, 2].New()
    spline.GetTargetLandmarks().SetPoints(itk.vector_container_from_array((landmarks + [5, 3]).ravel()))
    set_parameters(spline, landmarks)
    spline.ComputeWMatrix()
    metric, transform = new_metric(fixed, NumberOfSamples=300), itk.TranslationTransform[D, 2].New()
    registration = pipeline(fixed, moving, metric, regular_step(metric, 25), transform, shrink=(4, 2))
    registration.SetMovingInitialTransform(spline)
    registration.Update()
    assert error(transform, sitk.TranslationTransform(2, [-3, -4])) < 0.5


@pytest.mark.parametrize("name", ["Euler2D", "Rigid2D", "Similarity2D", "VersorRigid3D"])
def test_a_script_starts_from_the_search_and_is_judged(name):
    truth = sitk.Euler2DTransform([0, 0], 2.4, [5, -3]) if "2D" in name else sitk.Euler3DTransform([0] * 3, 0.3, 2, 0)
    fixed, moving = map(to_itk, heads(truth))
    metric, transform = new_metric(fixed), hdmi.find_start(fixed, moving, getattr(itk, f"{name}Transform")[D].New())
    pipeline(fixed, moving, metric, regular_step(metric), transform, [1]).Update()
    assert transform.GetNameOfClass() == f"{name}Transform" and error(transform, truth) < 0.3 * fixed.GetSpacing()[0]
    assert hdmi.judge(fixed, moving, transform).doubt != "off"
