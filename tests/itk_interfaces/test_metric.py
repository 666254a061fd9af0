import sys
from itertools import product

import itk
import numpy as np
import pytest
import reference
import SimpleITK as sitk
from pipelines import new_metric, parameters, pipeline, ready_metric, regular_step, set_parameters, to_itk
from scenes import assert_slope, asymmetric_pair, error, mapped, oblique_grid, rigid_heads, texture

import itk_hdmi as hdmi
from itk_hdmi.geometry.with_itk import ForeignTransform, from_itk, itk_field, itk_of_sitk, values_of
from itk_hdmi.images.raster import Raster
from itk_hdmi.interfaces.itk_metric.interpolators import read_by
from itk_hdmi.interfaces.itk_metric.smoothing import smoothing_of
from itk_hdmi.similarity.objective import Objective

MATRICES = {
    2: "Euler2D Rigid2D Similarity2D CenteredRigid2D CenteredSimilarity2D",
    3: "Euler3D CenteredEuler3D Versor VersorRigid3D Similarity3D ScaleVersor3D ScaleSkewVersor3D QuaternionRigid "
    "ComposeScaleSkewVersor3D",
}
ANY_DIMENSION = (
    "Translation Affine CenteredAffine Scale ScaleLogarithmic ScalableAffine BSpline DisplacementField Composite"
)
TRANSFORMS = [(name, dimension) for dimension in (2, 3) for name in f"{MATRICES[dimension]} {ANY_DIMENSION}".split()]


def nudged(name, dimension):
    """A transform of this class that is near the identity around the asymmetric pair."""
    grid, rng = asymmetric_pair(dimension)[0].grid, np.random.default_rng(0)
    if name == "Composite":
        transform = itk.CompositeTransform[itk.D, dimension].New()
        for part in ("Affine", "Scale", "BSpline"):
            transform.AddTransform(nudged(part, dimension))
        transform.SetNthTransformToOptimizeOff(1)
        return transform
    if name == "DisplacementField":
        field = itk_field(hdmi.Image(rng.normal(0, 0.1, (*grid.shape, dimension)), grid))
        return itk.DisplacementFieldTransform[itk.D, dimension].New(DisplacementField=field)
    if name == "BSpline":
        transform = itk_of_sitk(
            sitk.BSplineTransformInitializer(asymmetric_pair(dimension)[1].to_sitk(), [4, 3, 5][:dimension])
        )
    else:
        template = getattr(itk, f"{name}Transform")
        transform = (template[itk.D, dimension] if name in ANY_DIMENSION.split() else template[itk.D]).New()
        if hasattr(transform, "SetCenter"):
            transform.SetCenter(grid.center.tolist())
    return set_parameters(transform, parameters(transform) + rng.normal(0, 0.02, transform.GetNumberOfParameters()))


@pytest.mark.parametrize(("name", "dimension"), TRANSFORMS)
def test_native_transforms_agree_with_itk(name, dimension):
    transform, rng = nudged(name, dimension), np.random.default_rng(1)
    points = asymmetric_pair(dimension)[0].grid.center + rng.normal(0, 25, (300, dimension))  # some beyond each domain
    warp = from_itk(transform)
    np.testing.assert_allclose(warp.map(points), mapped(transform, points), atol=1e-9)
    if name != "DisplacementField":  # whose Jacobian in ITK is for one pixel
        forces = rng.normal(size=points.shape)
        np.testing.assert_allclose(
            warp.gradient(hdmi.Forces(points, forces)),
            ForeignTransform(transform).gradient(hdmi.Forces(points, forces)),
            atol=1e-7,
        )


@pytest.mark.parametrize("scales", [None, 1])
@pytest.mark.parametrize(("name", "dimension"), [*product(("Affine", "BSpline"), (2, 3)), ("Euler3D", 3)])
def test_the_derivative_is_minus_the_gradient_of_the_value(name, dimension, scales, monkeypatch):
    channels = asymmetric_pair(dimension)
    fixed, moving = (to_itk(hdmi.Image(image.pixels[..., :1], image.grid), float) for image in channels)
    transform, whole = nudged(name, dimension), itk.CompositeTransform[itk.D, dimension].New()
    whole.AddTransform(nudged("Scale", dimension))
    whole.AddTransform(transform)
    whole.SetOnlyMostRecentTransformToOptimizeOn()
    start, settings = parameters(transform), {"NumberOfSamples": 400, "NumberOfScales": scales}
    metric = ready_metric(
        fixed, moving, whole, FixedTransform=nudged("Affine", dimension), MovingChannels=channels[1], **settings
    )
    np.testing.assert_array_equal(parameters(transform), start)
    metric.GetDerivative(derivative := itk.Array[itk.D]())
    value, evaluate = metric.GetValue(), Objective.evaluate

    def in_double_precision(objective, samples, transforms, *others):
        """Differences need that."""
        exact = reference.criterion(objective, samples, *transforms, keeps_fixed_vectors=True)
        return evaluate(objective, samples, transforms, *others)._replace(values=[exact])

    def value_at(values):
        set_parameters(transform, values)
        return metric.GetValue()

    monkeypatch.setattr(Objective, "evaluate", in_double_precision)
    assert value == pytest.approx(value_at(start), abs=1e-3)
    assert_slope(value_at, start, -values_of(derivative))


def interpolator(name, image_type, order=None):
    if name == "Sinc":
        templates = itk.WindowedSincInterpolateImageFunction
        return templates[next(key for key in list(templates.keys()) if key[0] is image_type)].New()
    if name == "BSpline":
        made = itk.BSplineInterpolateImageFunction[image_type, itk.D, itk.template(image_type)[1][0]].New()
        made.SetSplineOrder(order)
        return made
    made = getattr(itk, f"{name}InterpolateImageFunction")[image_type, itk.D].New()
    if name == "Gaussian":
        made.SetAlpha(4.0)  # the default cuts the kernel off where it is still high
    return made


INTERPOLATORS = [("NearestNeighbor", None), ("Linear", None), ("Gaussian", None), ("Sinc", None)]
INTERPOLATORS += [("BSpline", order) for order in (2, 3, 4, 5)]


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize(("name", "order"), INTERPOLATORS)
def test_interpolators_agree_with_itk_in_value_and_slope(name, order, dimension):
    grid = oblique_grid([14, 12, 13][:dimension], 0)
    raster = Raster(texture(grid.shape, blur=1)[..., None].astype(np.float32), grid)
    image = to_itk(hdmi.Image(raster.pixels, grid))
    reference = interpolator(name, type(image), order)
    reference.SetInputImage(image)
    points = grid.to_physical(np.random.default_rng(0).uniform(-0.49, grid.size - 0.51, (200, dimension)))
    ours, slopes = read_by(raster, reference, type(image)), np.empty((len(points), 1, dimension))

    def theirs(points):
        return np.array([reference.Evaluate(point) for point in points.tolist()])

    np.testing.assert_allclose(ours.read(points, slopes)[:, 0], theirs(points), atol=2e-5)
    assert np.isnan(ours.read(grid.corners(1.01))).all()
    if name != "NearestNeighbor":
        differences = np.stack([theirs(points + step) - theirs(points - step) for step in 1e-3 * np.eye(dimension)], 1)
        assert np.quantile(np.abs(slopes[:, 0] - differences / 2e-3), 0.9) < 5e-3


@pytest.fixture(scope="module")
def heads():
    fixed, moving, truth = rigid_heads(2)
    return to_itk(fixed), to_itk(moving), itk_of_sitk(truth)


def test_on_given_points_it_follows_the_closed_form():
    first, second = (texture((200, 200), seed, 1) for seed in (0, 1))
    images = (itk.image_from_array(own.astype("f4")) for own in (first, 0.9 * first + np.sqrt(0.19) * second))
    points = np.random.default_rng(0).uniform(5, 195, (3000, 2)).astype("f4")
    metric = ready_metric(
        *images,
        itk.TranslationTransform[itk.D, 2].New(),
        FixedSampledPointSet=itk.PointSet[itk.F, 2].New(Points=itk.vector_container_from_array(points.ravel())),
        UseSampledPointSet=True,
        BatchSize=None,
        Features=hdmi.features.Intensity(),
        Measure=hdmi.measures.MutualInformation(accuracy=0.001),
    )
    assert metric.GetValue() == pytest.approx(-np.arcsinh(-np.log(0.19) / 2) / 2, abs=0.03)
    assert metric.GetValue() == metric.GetCurrentValue() and metric.GetNumberOfValidPoints() == 3000


def test_settings_count_even_after_initialize(heads):
    metric = ready_metric(*heads)
    values = [metric.GetValue()]
    assert metric.GetValue() == values[0] and 8000 < metric.GetNumberOfValidPoints() <= 8192
    for change in (
        lambda: metric.SetSeed(4),
        lambda: metric.SetNumberOfSamples(700),
        lambda: metric.SetBatchSize(100),
        lambda: metric.SetNumberOfHistogramBins(10),
        lambda: metric.SetFeatures(hdmi.features.Intensity()),
        lambda: metric.SetMeasure(hdmi.measures.RenyiInformation()),
        lambda: metric.SetMovingInterpolator(interpolator("NearestNeighbor", type(heads[0]))),
        lambda: metric.SetFixedInterpolator(interpolator("BSpline", type(heads[0]), 3)),
    ):
        change()
        values.append(metric.GetValue())
    assert len(set(values)) == len(values) and metric.GetNumberOfValidPoints() == 700
    metric.UseFloatingPointCorrectionOn()
    metric.SetFloatingPointCorrectionResolution(4)
    assert not (metric.GetDerivative() * 4 % 1).any()


def test_what_cannot_be_honoured_is_refused_by_name(heads):
    with pytest.raises(hdmi.InputError, match="SetUseMovingImageGradientFilter"):
        ready_metric(*heads, UseMovingImageGradientFilter=True)
    with pytest.raises(hdmi.InputError, match="SetGradientSource"):
        ready_metric(
            *heads, GradientSource=itk.ObjectToObjectMetricBaseTemplateEnums.GradientSource_GRADIENT_SOURCE_FIXED
        )
    with pytest.raises(hdmi.InputError, match="SetMovingImageGradientCalculator"):
        new_metric(heads[0]).SetMovingImageGradientCalculator(None)
    with pytest.raises(hdmi.InputError, match="Initialize"):
        new_metric(heads[0]).GetValue()
    with pytest.raises(hdmi.InputError, match="not on the fixed image's grid"):
        ready_metric(*heads, FixedChannels=np.eye(9))


def test_without_overlap(heads):
    transform = itk.TranslationTransform[itk.D, 2].New()
    metric = ready_metric(*heads[:2], transform)
    set_parameters(transform, [500, 0])
    assert (metric.GetValue(), metric.GetNumberOfValidPoints()) == (sys.float_info.max, 0)
    for call in (metric.GetDerivative, metric.Initialize):
        with pytest.raises(hdmi.RegistrationError, match="do not overlap"):
            call()


@pytest.mark.parametrize("kind", ["image mask", "ellipse", "moving mask", "virtual domain"])
def test_only_the_chosen_region_is_read(kind):
    """The left halves match when shifted by 2, and the larger right halves when shifted by -2."""
    scene = texture((100, 160), blur=3)
    moving = np.hstack([np.roll(scene, 2, axis=0)[:, :60], np.roll(scene, -2, axis=0)[:, 60:]])
    fixed, moving = (itk.image_from_array(array.astype(np.float32)) for array in (scene, np.cos(moving)))
    metric, transform = new_metric(fixed), itk.TranslationTransform[itk.D, 2].New()
    if kind == "ellipse":
        region = itk.EllipseSpatialObject[2].New(RadiusInObjectSpace=28.0)
        region.SetCenterInObjectSpace([30, 50])
    else:
        region = itk.ImageMaskSpatialObject[2].New(Image=itk.image_from_array(np.ones((100, 55), np.uint8)))
    region.Update()
    if kind == "virtual domain":
        metric.SetVirtualDomainFromImage(itk.image_from_array(np.ones((100, 55), np.float32)))
    else:
        (metric.SetMovingImageMask if kind == "moving mask" else metric.SetFixedImageMask)(region)
    pipeline(fixed, moving, metric, regular_step(metric), transform).Update()
    np.testing.assert_allclose(parameters(transform), [0, 2], atol=0.15)


@pytest.mark.parametrize("strategy", ["REGULAR", "RANDOM"])
def test_the_methods_sampling_limits_the_samples(heads, strategy):
    metric, transform = new_metric(heads[0]), itk.Euler2DTransform[itk.D].New()
    registration = pipeline(*heads[:2], metric, regular_step(metric), transform)
    registration.SetMetricSamplingStrategy(
        getattr(itk.ImageRegistrationMethodv4Enums, f"MetricSamplingStrategy_{strategy}")
    )
    registration.SetMetricSamplingPercentage(0.125)
    registration.MetricSamplingReinitializeSeed(1)
    registration.Update()
    assert error(transform, rigid_heads(2)[2]) < 0.3
    assert metric.GetNumberOfValidPoints() == pytest.approx(0.125 * 128**2, rel=0.02)


def test_channels_register_what_their_mean_hides():
    scene, rng = texture((90, 100), blur=3), np.random.default_rng(0)
    colours = [np.stack([part, -part], axis=-1) for part in (scene, np.cos(np.roll(scene, (3, -4), (0, 1))))]
    fixed, moving = (itk.image_from_array(rng.random(scene.shape, np.float32)) for _ in range(2))
    metric, transform = new_metric(fixed), itk.TranslationTransform[itk.D, 2].New()
    metric.SetFixedChannels(itk.image_from_array(colours[0].astype(np.float32), is_vector=True))
    metric.SetMovingChannels(list(np.moveaxis(colours[1], -1, 0)))
    pipeline(fixed, moving, metric, regular_step(metric), transform, shrink=(4, 2, 1)).Update()
    np.testing.assert_allclose(parameters(transform), [-4, 3], atol=0.1)


@pytest.mark.parametrize("sigma", [0, 1, 2, 4])
def test_channels_get_the_smoothing_of_the_level(sigma):
    colour = hdmi.Image.from_array(np.stack([texture((80, 90), seed, 0.7) for seed in range(3)], -1), channel_axis=-1)
    grey = to_itk(hdmi.Image((colour.pixels @ [0.3, 0.6, 0.1])[..., None], colour.grid))
    level = itk.smoothing_recursive_gaussian_image_filter(grey, sigma=sigma) if sigma else grey
    np.testing.assert_array_equal(smoothing_of(hdmi.Image.from_itk(level), colour), [sigma, sigma])


def test_register_gives_itk_objects_for_itk_images(heads):
    result = hdmi.register(*heads[:2])
    assert isinstance(result.fixed_to_moving, itk.Euler2DTransform[itk.D])
    assert error(result.fixed_to_moving, rigid_heads(2)[2]) < 0.2
    assert error(result.moving_to_fixed, rigid_heads(2)[2].GetInverse()) < 0.2
    expected = itk.resample_image_filter(
        heads[1], transform=result.fixed_to_moving, use_reference_image=True, reference_image=heads[0]
    )
    np.testing.assert_allclose(itk.array_from_image(result.resample()), itk.array_from_image(expected), atol=1e-3)


def test_a_masks_value_picks_one_label():
    fixed, moving, truth = rigid_heads(2)
    grid, labels = hdmi.Image.from_sitk(fixed).grid, np.pad(np.full((60, 60), 2), 34, constant_values=1)

    def value(pixels, **keywords):
        mask = itk.ImageMaskSpatialObject[2].New(Image=to_itk(hdmi.Image(pixels[..., None], grid), "u1"), **keywords)
        mask.Update()
        return ready_metric(to_itk(fixed), to_itk(moving), itk_of_sitk(truth), FixedImageMask=mask).GetValue()

    assert value(labels, MaskValue=2, UseMaskValue=True) == value(labels == 2) != value(labels, MaskValue=2)


@pytest.mark.parametrize("first_levels", [(2, 1), (2,)])
@pytest.mark.parametrize("same_method", [False, True])
def test_a_metric_forgets_its_last_run(first_levels, same_method):
    fixed, moving = map(to_itk, rigid_heads(2)[:2])

    def new_run(metric, shrink):
        return pipeline(
            fixed, moving, metric, regular_step(metric, 3), itk.TranslationTransform[itk.D, 2].New(), shrink
        )

    def outcome(registration):
        registration.Update()
        return parameters(registration.GetTransform()).tolist()

    used = new_metric(fixed)
    outcome(registration := new_run(used, first_levels))
    used.SetVirtualDomainFromImage(fixed)  # any ITK metric keeps that of its last level
    if same_method:
        set_parameters(registration.GetTransform(), [0, 0])
        registration.SetOptimizer(regular_step(used, 3))
        registration.SetNumberOfLevels(1)
        registration.SetShrinkFactorsPerLevel([1])
        registration.SetSmoothingSigmasPerLevel([0])
    assert outcome(registration if same_method else new_run(used, [1])) == outcome(new_run(new_metric(fixed), [1]))
