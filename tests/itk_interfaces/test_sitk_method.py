"""Scripts shaped like SimpleITK's examples, with the class and the metric changed."""

import gc
import subprocess
import sys
import weakref

import itk
import numpy as np
import pytest
import SimpleITK as sitk
from pipelines import set_parameters, to_itk
from scenes import (
    bent_heads,
    error,
    heads,
    mapped,
    oblique_grid,
    patchwork,
    points_in_the_head,
    rigid_heads,
    shifted_views,
    texture,
)

import itk_hdmi as hdmi
from itk_hdmi.geometry.with_itk import itk_of_sitk, values_of
from itk_hdmi.grid import Grid
from itk_hdmi.interfaces.itk_metric.level import ParametricLevel
from itk_hdmi.interfaces.itk_metric.value import MetricValue
from itk_hdmi.interfaces.sitk_method.parts import fit_mesh_to_level, shrunk

SHIFT = sitk.TranslationTransform(2, [3, -2])


def new_method(transform=None, **metric):
    method = hdmi.ImageRegistrationMethod()
    method.SetMetricAsHDMI(**metric)
    method.SetInitialTransform(transform or sitk.TranslationTransform(2))
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 0.01, 100)
    return method


@pytest.fixture(scope="module")
def shifted():
    return heads(SHIFT)


def test_like_method_1_with_an_observer(shifted):
    method, seen = new_method(), []
    method.SetInterpolator(sitk.sitkLinear)
    method.AddCommand(
        sitk.sitkIterationEvent,
        lambda: seen.append((method.GetOptimizerIteration(), method.GetMetricValue(), method.GetOptimizerPosition())),
    )
    found = method.Execute(*shifted)
    assert isinstance(found, sitk.TranslationTransform) and error(found, SHIFT) < 0.25
    assert [step[0] for step in seen] == list(range(len(seen))) and seen[-1][1] < seen[0][1]
    assert found.GetParameters() == seen[-1][2] and "Step too small" in method.GetOptimizerStopConditionDescription()
    assert method.GetMetricValue() == method.MetricEvaluate(*shifted)
    assert method.GetMetricNumberOfValidPoints() > 4000


def test_one_level_reaches_as_far_as_mattes_scripts_expect(data):
    names = "BrainT1SliceBorder20.png", "BrainProtonDensitySliceShifted13x17y.png"
    found = new_method().Execute(*(sitk.ReadImage(data / "itk_2d" / name, sitk.sitkFloat32) for name in names))
    assert np.linalg.norm(np.subtract(found.GetParameters(), [13, 17])) < 0.2


def test_a_level_that_is_shrunk_to_one_pixel_is_refused(shifted):
    method = new_method(sitk.TranslationTransform(2))
    method.SetOptimizerAsRegularStepGradientDescent(1, 0.01, 5)
    method.SetShrinkFactorsPerLevel([500])
    with pytest.raises(hdmi.InputError, match="smaller shrink factor"):
        method.Execute(*shifted[:2])


def test_like_method_2_with_a_line_search(shifted):
    method = new_method()
    method.SetOptimizerAsGradientDescentLineSearch(1.0, 20, convergenceMinimumValue=1e-5, convergenceWindowSize=5)
    assert error(method.Execute(*(sitk.DiscreteGaussian(sitk.Normalize(image), 2.0) for image in shifted)), SHIFT) < 0.2


def test_like_method_3_with_a_similarity_in_place():
    truth = sitk.Similarity2DTransform(1.02, 0.1, [2, -3])
    fixed, moving = heads(truth)
    transform = sitk.CenteredTransformInitializer(fixed, moving, sitk.Similarity2DTransform())
    method = new_method(transform)
    method.SetOptimizerAsRegularStepGradientDescent(
        learningRate=2.0, minStep=1e-4, numberOfIterations=500, relaxationFactor=0.8, gradientMagnitudeTolerance=1e-8
    )
    method.SetOptimizerScalesFromIndexShift()
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([1, 0])
    found = method.Execute(fixed, moving)
    assert error(found, truth) < 0.25 and transform.GetParameters() == found.GetParameters()
    assert method.GetOptimizerScales()[0] > 1000 * method.GetOptimizerScales()[-1]


def test_like_method_4_with_random_sampling(shifted):
    method = new_method()
    method.SetMetricSamplingPercentage(0.1, 7)
    method.SetMetricSamplingStrategy(method.RANDOM)
    found = method.Execute(*shifted)
    assert error(found, SHIFT) < 0.25 and 600 < method.GetMetricNumberOfValidPoints() < 1640


def test_like_bspline_1_with_lbfgsb():
    fixed, moving, truth = bent_heads(2)
    method = new_method(sitk.BSplineTransformInitializer(moving, [6, 6]))
    method.SetOptimizerAsLBFGSB(1e-5, numberOfIterations=60, maximumNumberOfFunctionEvaluations=200)
    assert error(method.Execute(fixed, moving), truth) < 0.6


def test_like_bspline_2_with_a_pyramid():
    fixed, moving, truth = bent_heads(2)
    method = new_method(sitk.BSplineTransformInitializer(moving, [4, 4]))
    method.SetOptimizerAsGradientDescentLineSearch(5.0, 12, convergenceMinimumValue=1e-4, convergenceWindowSize=5)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([6, 2, 1])
    method.SetSmoothingSigmasPerLevel([3, 1, 0])
    assert error(method.Execute(fixed, moving), truth) < 0.6


def test_like_bspline_3_with_a_mesh_that_grows():
    fixed, moving, truth = bent_heads(2)
    method, transform, levels = new_method(), sitk.BSplineTransformInitializer(fixed, [1, 1]), []
    method.SetInitialTransformAsBSpline(transform, inPlace=True, scaleFactors=[1, 2, 5])
    method.SetOptimizerAsLBFGS2(numberOfIterations=25)
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([4, 2, 1])
    method.AddCommand(sitk.sitkMultiResolutionIterationEvent, lambda: levels.append(method.GetCurrentLevel()))
    assert error(method.Execute(fixed, moving), truth) < 0.5
    assert transform.GetTransformDomainMeshSize() == (5, 5) and levels == [0, 1, 2]


def test_a_divided_mesh_moves_points_as_before():
    truth = bent_heads(3)[2]
    transform, points = itk_of_sitk(truth), points_in_the_head(3)
    fit_mesh_to_level(transform, np.array([6, 9, 3]))
    np.testing.assert_allclose(mapped(transform, points), mapped(truth, points), atol=1e-9)


def test_like_displacement_1_after_an_affine_stage():
    fixed, moving, truth = bent_heads(2)
    method = new_method(sitk.CenteredTransformInitializer(fixed, moving, sitk.AffineTransform(2)), returnBest=True)
    method.SetShrinkFactorsPerLevel([3, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 1])
    method.MetricUseFixedImageGradientFilterOff()
    method.SetOptimizerAsGradientDescent(1.0, 30, estimateLearningRate=method.EachIteration)
    method.SetOptimizerScalesFromPhysicalShift()
    affine = method.Execute(fixed, moving)

    field = sitk.Image(fixed.GetSize(), sitk.sitkVectorFloat64)
    field.CopyInformation(fixed)
    displacement = sitk.DisplacementFieldTransform(field)
    displacement.SetSmoothingGaussianOnUpdate(varianceForUpdateField=0.0, varianceForTotalField=1.5)
    method.SetMovingInitialTransform(affine)
    method.SetInitialTransform(displacement, inPlace=True)
    method.SetOptimizerAsGradientDescent(1.0, 40, estimateLearningRate=method.EachIteration)
    method.Execute(fixed, moving)
    assert error(sitk.CompositeTransform([affine, displacement]), truth) < min(0.8, 0.6 * error(affine, truth))
    assert displacement.GetDisplacementField().GetSize() == fixed.GetSize()


def test_a_fields_smoothing_reaches_itk():
    field = sitk.DisplacementFieldTransform(sitk.Image([9, 8], sitk.sitkVectorFloat64))
    field.SetSmoothingGaussianOnUpdate(2.5, 0.125)
    made = itk_of_sitk(field)
    assert (
        made.GetGaussianSmoothingVarianceForTheUpdateField(),
        made.GetGaussianSmoothingVarianceForTheTotalField(),
    ) == (2.5, 0.125)
    field.SetSmoothingBSplineOnUpdate([5, 6], [7, 4], False, 2)
    made = itk_of_sitk(field)
    assert [*made.GetNumberOfControlPointsForTheUpdateField(), *made.GetNumberOfControlPointsForTheTotalField()] == [
        5,
        6,
        7,
        4,
    ]
    assert (made.GetSplineOrder(), made.GetEnforceStationaryBoundary()) == (2, False)


def test_like_the_exhaustive_example():
    truth = sitk.Euler2DTransform([0, 0], 2 * np.pi * 5 / 12)
    method = new_method(sitk.Euler2DTransform())
    method.SetOptimizerAsExhaustive([6, 0, 0])
    method.SetOptimizerScales([2 * np.pi / 12, 1, 1])
    fixed, moving = heads(truth)
    assert error(method.Execute(fixed, moving), truth) < 1e-9
    assert method.GetMetricValue() == method.MetricEvaluate(fixed, moving)


@pytest.mark.parametrize(
    "choose",
    [
        lambda method: method.SetOptimizerAsAmoeba(2.0, 80, 0.01),
        lambda method: method.SetOptimizerAsPowell(4, stepTolerance=0.01),
        lambda method: method.SetOptimizerAsOnePlusOneEvolutionary(150, growthFactor=1.2, seed=3),
        lambda method: method.SetOptimizerAsConjugateGradientLineSearch(1.0, 10),
        lambda method: method.SetInterpolator(sitk.sitkBSpline),
        lambda method: (method.SetInterpolator(sitk.sitkGaussian), method.SetMetricAsHDMI(numberOfSamples=800)),
    ],
)
def test_other_optimizers_and_interpolators(shifted, choose):
    method = new_method()
    choose(method)
    assert error(method.Execute(*shifted), SHIFT) < 0.35


def test_weights_and_bounds_hold(shifted):
    method = new_method()
    method.SetOptimizerWeights([1, 0])
    assert method.Execute(*shifted).GetParameters()[1] == 0
    method = new_method()
    method.SetOptimizerAsLBFGSB(lowerBound=-1.0, upperBound=2.5, numberOfIterations=20)
    assert method.Execute(*shifted).GetParameters() == (2.5, -1.0)


def test_a_volume_not_in_place_with_masks_and_a_virtual_domain():
    fixed, moving, truth = rigid_heads(3)
    start, method = sitk.Euler3DTransform(), new_method()
    method.SetInitialTransform(start, inPlace=False)
    method.SetOptimizerScalesFromJacobian()
    method.SetMetricFixedMask(fixed > 0)
    method.SetMetricMovingMask(sitk.Cast(moving >= 0, sitk.sitkFloat32) * 0.5)
    method.SetVirtualDomainFromImage(fixed[4:-4, 4:-4, 4:-4])
    found = method.Execute(sitk.Cast(fixed, sitk.sitkInt16), sitk.Cast(moving, sitk.sitkUInt8))
    assert error(found, truth) < 0.6 and not any(start.GetParameters()) and isinstance(found, sitk.CompositeTransform)


def test_vector_images_with_missing_pixels():
    scene = texture((90, 100), blur=3)
    fixed, moving = np.stack([scene, -scene], -1), np.cos(np.roll(scene, (-2, 3), (0, 1)))
    moving[:20, :30] = np.nan
    method = new_method()
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([2, 0])
    assert (
        error(method.Execute(sitk.GetImageFromArray(fixed, isVector=True), sitk.GetImageFromArray(moving)), SHIFT) < 0.1
    )


NOT_READY_MADE = "Batches Graph Measure RegionalMutualInformation Score entropy_sum"
MEASURES = [getattr(hdmi.measures, name)() for name in hdmi.measures.__all__ if name not in NOT_READY_MADE.split()]


@pytest.mark.parametrize("measure", [*MEASURES, hdmi.measures.RegionalMutualInformation(np.tri(128))], ids=repr)
def test_every_measure(shifted, measure):
    method = new_method(measure=measure)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([1, 0])
    assert error(method.Execute(*shifted), SHIFT) < 0.5


def test_events_come_in_simpleitks_order_and_other_metrics_are_its_own(shifted):
    def run(method):
        events = []
        for name in ("Start", "MultiResolutionIteration", "Iteration", "End"):
            method.AddCommand(getattr(sitk, f"sitk{name}Event"), lambda name=name: events.append(name))
        method.SetInitialTransform(sitk.TranslationTransform(2))
        method.SetOptimizerAsRegularStepGradientDescent(0.5, 1e-6, 2)
        method.SetShrinkFactorsPerLevel([2, 1])
        method.SetSmoothingSigmasPerLevel([1, 0])
        return events, method.Execute(*shifted).GetParameters(), method.GetOptimizerIteration()

    stock, switched = sitk.ImageRegistrationMethod(), new_method()
    for method in (stock, switched):
        method.SetMetricAsCorrelation()
    expected, ours = run(stock), run(new_method())
    np.testing.assert_allclose(run(switched)[1], expected[1])
    assert (ours[0], ours[2]) == (expected[0], expected[2])


@pytest.mark.parametrize(
    "choose",
    [
        lambda method: method.SetOptimizerAsRegularStepGradientDescent(0.1, 1e-6, 100),
        lambda method: method.SetOptimizerAsGradientDescent(0.5, 100, convergenceWindowSize=100),
        lambda method: method.SetOptimizerAsGradientDescentLineSearch(0.1, 100),
        lambda method: method.SetOptimizerAsConjugateGradientLineSearch(0.1, 100),
        lambda method: method.SetOptimizerAsLBFGSB(1e-30),
        lambda method: method.SetOptimizerAsLBFGS2(1e-30),
        lambda method: method.SetOptimizerAsAmoeba(0.1, 100),
        lambda method: method.SetOptimizerAsPowell(stepTolerance=1e-9, valueTolerance=1e-12),
        lambda method: method.SetOptimizerAsOnePlusOneEvolutionary(100, seed=3),
        lambda method: (method.SetOptimizerAsExhaustive([3, 3]), method.SetOptimizerScales([1, 1])),
    ],
)
def test_every_optimizer_can_be_stopped_at_each_level(shifted, choose):
    method, levels, places, answers = new_method(), [], [], []
    choose(method)
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([1, 0])
    method.AddCommand(sitk.sitkIterationEvent, lambda: levels.append(method.GetCurrentLevel()))
    method.AddCommand(sitk.sitkIterationEvent, lambda: places.append(method.GetOptimizerPosition()))
    method.AddCommand(sitk.sitkIterationEvent, lambda: answers.append(method.StopRegistration()))
    found = method.Execute(*shifted)
    assert levels == [0, 1] and all(answers) and "StopRegistration" in method.GetOptimizerStopConditionDescription()
    assert found.GetParameters() in places and error(found, SHIFT) < 8 and not method.StopRegistration()


def test_a_descent_that_leaps_about_ends_at_its_best_position_if_asked(shifted):
    method, errors = new_method(shift := sitk.TranslationTransform(2), returnBest=True), []
    method.SetOptimizerAsGradientDescent(1.0, 30, -1, 10, method.EachIteration, 3.0)
    method.SetOptimizerScalesFromPhysicalShift()
    method.AddCommand(sitk.sitkIterationEvent, lambda: errors.append(error(shift, SHIFT)))
    assert error(method.Execute(*shifted), SHIFT) == pytest.approx(min(errors), abs=0.05)
    assert max(errors[-2:]) > min(errors) + 0.3


def test_a_descent_that_leaps_out_of_the_overlap_comes_back_only_if_asked(shifted):
    plain, careful = (new_method(sitk.TranslationTransform(2, [2, -2]), returnBest=own) for own in (False, True))
    for method in (plain, careful):
        method.SetOptimizerAsGradientDescent(1e5, 5)
    with pytest.raises(hdmi.RegistrationError, match="do not overlap"):
        plain.Execute(*shifted)
    assert careful.Execute(*shifted).GetParameters() == (2, -2)


@pytest.mark.parametrize(
    "choose",
    [
        lambda method: method.SetOptimizerAsRegularStepGradientDescent(3, 0.01, 4),
        lambda method: method.SetOptimizerAsGradientDescent(1.0, 5, -1, 10, method.EachIteration, 3.0),
        lambda method: method.SetOptimizerAsGradientDescentLineSearch(1.0, 2),
        lambda method: method.SetOptimizerAsConjugateGradientLineSearch(1.0, 2),
        lambda method: method.SetOptimizerAsLBFGSB(numberOfIterations=2),
        lambda method: method.SetOptimizerAsLBFGS2(numberOfIterations=2),
        lambda method: method.SetOptimizerAsAmoeba(1.0, 10),
        lambda method: method.SetOptimizerAsPowell(1, 5),
        lambda method: method.SetOptimizerAsOnePlusOneEvolutionary(10, seed=3),
        lambda method: (method.SetOptimizerAsExhaustive([2, 1]), method.SetOptimizerScales([1, 1])),
    ],
)
def test_on_the_same_function_a_run_ends_where_simpleitks_does(choose, monkeypatch):
    """Both minimise ITK's mean squares, which stands in for our value."""
    images = [sitk.GetImageFromArray(own.astype("f4")) for own in shifted_views(48, (3, 2))]
    shift, image_type = itk.TranslationTransform[itk.D, 2].New(), itk.Image[itk.F, 2]
    squares = itk.MeanSquaresImageToImageMetricv4[image_type, image_type].New(
        FixedImage=to_itk(images[0]), MovingImage=to_itk(images[1]), MovingTransform=shift
    )
    squares.SetUseMovingImageGradientFilter(False)
    squares.Initialize()

    def evaluate(level, transform, with_gradient):
        set_parameters(shift, transform.map(np.zeros((1, 2)))[0])
        squares.GetDerivative(derivative := itk.Array[itk.D](2))
        return MetricValue(-squares.GetValue(), values_of(derivative), 1)

    def run(method):
        method.SetOptimizerScalesFromPhysicalShift()
        choose(method)
        method.SetMetricUseMovingImageGradientFilter(False)
        method.SetInitialTransform(sitk.TranslationTransform(2, [0.3, 0.2]))
        return *method.Execute(*images).GetParameters(), method.GetMetricValue()

    monkeypatch.setattr(ParametricLevel, "evaluate", evaluate)
    (stock := sitk.ImageRegistrationMethod()).SetMetricAsMeanSquares()
    assert run(new_method()) == pytest.approx(run(stock), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("is_physical", [True, False])
def test_a_shrunk_level_gets_the_scripts_sigma(is_physical):
    def value(sigma, smoothing=0):
        images = [sitk.GetImageFromArray(texture((160, 160), 0, 3) + 3 * texture((160, 160), n, 0.5)) for n in (1, 2)]
        for image in images:
            image.SetSpacing([0.25, 0.25])
        method = new_method()
        method.SetOptimizerAsGradientDescent(0, 1)
        method.SetShrinkFactorsPerLevel([2])
        method.SetSmoothingSigmasPerLevel([sigma])
        method.SetSmoothingSigmasAreSpecifiedInPhysicalUnits(is_physical)
        method.Execute(*(sitk.SmoothingRecursiveGaussian(own, smoothing) if smoothing else own for own in images))
        return method.GetMetricValue()

    assert value(0.75 if is_physical else 3) == pytest.approx(value(0, 0.75), abs=(value(0) - value(0, 0.75)) / 5)


@pytest.mark.parametrize(("size", "factor"), [((37, 20), 3), ((16, 9, 3), 4), ((10, 11, 12), 1)])
def test_a_level_has_itks_virtual_domain(size, factor):
    grid = oblique_grid(size, 0)
    assert shrunk(grid, factor).matches(Grid.of(sitk.Shrink(grid.stamp(sitk.Image(size, 1)), [factor] * len(size))))


def test_a_script_loads_none_of_itks_filters():
    script = """
import sys, numpy, SimpleITK as sitk, itk_hdmi
image = sitk.GetImageFromArray(numpy.random.default_rng(0).random((40, 40)))
field = sitk.DisplacementFieldTransform(sitk.Image([40, 40], sitk.sitkVectorFloat64))
field.SetSmoothingGaussianOnUpdate()
for transform in (sitk.Euler2DTransform(), sitk.BSplineTransformInitializer(image), field):
    method = itk_hdmi.ImageRegistrationMethod()
    method.SetMetricAsHDMI()
    method.SetInitialTransform(transform)
    method.SetOptimizerAsGradientDescent(0.1, 2)
    method.SetOptimizerScalesFromPhysicalShift()
    method.Execute(image, image)
assert "itk._ITKOptimizersv4Python" in sys.modules and "itk._ITKImageIntensityPython" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_command_can_raise(shifted):
    method = new_method()
    method.AddCommand(sitk.sitkIterationEvent, lambda: {}["mine"])
    with pytest.raises(KeyError, match="mine"):
        method.Execute(*shifted)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda method: method.SetInterpolator(sitk.sitkLabelGaussian), "sitkLabelGaussian"),
        (lambda method: method.MetricUseMovingImageGradientFilterOn(), "UseMovingImageGradientFilter"),
        (lambda method: method.SetShrinkFactorsPerLevel([2, 1]), "numbers of levels"),
        (lambda method: method.SetOptimizerScales([1, 2, 3]), "SetOptimizerScales"),
        (lambda method: method.SetInitialTransform(sitk.Euler3DTransform()), "3D"),
        (lambda method: method.SetInitialTransform(sitk.BSplineTransform(2, 2)), "cubic"),
    ],
)
def test_refusals(shifted, spoil, message):
    method = new_method()
    spoil(method)
    with pytest.raises(hdmi.InputError, match=message):
        method.Execute(*shifted)


def test_a_finished_method_is_freed(shifted):
    method = new_method()
    method.Execute(*shifted)
    choices = weakref.ref(method._run._metric._choices)
    del method
    gc.collect()
    assert choices() is None


def test_stock_stages_and_ours_take_turns_on_one_transform(shifted):
    shift = sitk.TranslationTransform(2)
    method = new_method(shift)
    method.Execute(*shifted)
    after_ours = shift.GetParameters()
    method.SetMetricAsMattesMutualInformation()
    method.SetOptimizerAsRegularStepGradientDescent(0.1, 0.01, 2)
    found = method.Execute(*shifted)
    assert found.GetParameters() == shift.GetParameters() != after_ours and error(shift, SHIFT) < 0.5


@pytest.mark.parametrize("in_place", [True, False])
@pytest.mark.parametrize("kind", [sitk.Euler2DTransform, sitk.Similarity2DTransform])
def test_the_centre_is_inherited_as_in_simpleitk(shifted, kind, in_place):
    method, start = new_method(), sitk.Euler2DTransform([20, -15], 0.05)
    method.SetMovingInitialTransform(start)
    method.SetInitialTransform(kind(), in_place)
    method.SetOptimizerScalesFromPhysicalShift()
    found = method.Execute(*shifted)
    assert found.GetFixedParameters() == (20, -15) and error(sitk.CompositeTransform([start, found]), SHIFT) < 0.6


def test_regional_batches_see_a_relation_that_varies():
    images, options = (
        list(map(sitk.GetImageFromArray, patchwork())),
        {"features": hdmi.features.Intensity(), "batchSize": 128},
    )
    whole, regional = (
        new_method(sitk.TranslationTransform(2), regional=own, **options).MetricEvaluate(*images)
        for own in (False, True)
    )
    assert regional < whole - 0.02
