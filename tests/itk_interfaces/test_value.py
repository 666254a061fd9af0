"""What scripts and line searches assume of the metric's value."""

import itk
import numpy as np
import pytest
import SimpleITK as sitk
from pipelines import new_metric, parameters, pipeline, ready_metric, regular_step, set_parameters, to_itk
from scenes import assert_slope, bent_heads, heads, rigid_heads, texture
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude
from test_pipelines import zero_field

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.geometry.with_itk import itk_of_sitk
from itk_hdmi.interfaces.itk_metric.value import value_of
from itk_hdmi.measures import Batches
from itk_hdmi.measures.chance import AboveChance

TRUTH = sitk.TranslationTransform(2, [6, -4])


def shift_by(*offset):
    return set_parameters(itk.TranslationTransform[itk.D, 2].New(), offset)


def value_at(metric, shift, *offset):
    set_parameters(shift, offset)
    return metric.GetValue()


def images_of(*arrays):
    return [itk.image_from_array(np.ascontiguousarray(array, np.float32)) for array in arrays]


def test_it_has_the_sign_and_size_of_mattes():
    fixed, moving = map(to_itk, heads(TRUTH))
    metric = ready_metric(fixed, moving, shift := shift_by(0, 0))
    values = [value_at(metric, shift, 6 + miss, -4) for miss in (0, 1, 3, 10, 30, 60)]
    assert -2.5 < values[0] < -0.5 and (np.diff([*values, 0]) > 0).all()
    unrelated = images_of(*(texture((120, 120), seed, 1) for seed in (1, 2)))
    assert -0.2 < ready_metric(*unrelated, shift_by(0, 0)).GetValue() < 0


def test_it_needs_no_transform_and_takes_a_slab_that_is_shrunk_to_one_slice():
    fixed, moving = images_of(*(texture((5, 70, 70), blur=1.5),) * 2)
    (metric := new_metric(fixed, FixedImage=fixed, MovingImage=moving)).Initialize()
    assert metric.GetValue() < -1
    metric, shift = new_metric(fixed), set_parameters(itk.TranslationTransform[itk.D, 3].New(), [2, -1, 0])
    pipeline(fixed, moving, metric, regular_step(metric), shift, (4, 1), (0, 0)).Update()
    assert np.abs(parameters(shift)).max() < 0.1


def test_flat_background_is_no_match():
    images = map(to_itk, heads(sitk.TranslationTransform(2, [25, -2])))
    metric = ready_metric(*images, shift := shift_by(0, 0))
    assert min(value_at(metric, shift, x, -2) for x in range(-85, -10, 10)) > 0.5 * value_at(metric, shift, 25, -2)


def of_kind(kind, image):
    """A transform at the identity, and the change in each parameter that moves the image by about a pixel."""
    dimension, pixel = image.GetDimension(), image.GetSpacing()[0]
    if kind == "spline":
        transform = itk_of_sitk(sitk.BSplineTransformInitializer(image, [2] * dimension))
        return transform, np.full(transform.GetNumberOfParameters(), 2 * pixel)
    if kind == "field":
        transform = itk.DisplacementFieldTransform[itk.D, 2].New(DisplacementField=zero_field(to_itk(image)))
        return transform, np.full(transform.GetNumberOfParameters(), pixel / 4)
    return itk.AffineTransform[itk.D, dimension].New(), np.repeat([pixel / 60, pixel], [dimension**2, dimension])


KINDS = [("affine", 2), ("affine", 3), ("spline", 2), ("spline", 3)]


@pytest.mark.parametrize(("kind", "dimension"), [*KINDS, ("field", 2)])
def test_the_value_does_not_depend_on_the_pose_at_initialize(kind, dimension):
    images, rng = rigid_heads(dimension)[:2], np.random.default_rng(0)
    transform, units = of_kind(kind, images[0])
    poses, found = parameters(transform) + rng.normal(0, 3, (3, len(units))) * units, []
    for start in poses:
        metric = ready_metric(*map(to_itk, images), set_parameters(transform, start))
        found.append([np.append(*metric.GetValueAndDerivative()) for pose in poses if set_parameters(transform, pose)])
        assert metric.GetValue() == found[-1][-1][0]
    assert np.array_equal(found[0], found[1]) and np.array_equal(found[0], found[2])
    assert len({outcome[0] for outcome in found[0]}) == len(poses)


@pytest.mark.parametrize(("kind", "dimension"), KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_the_derivative_matches_differences_of_the_value(kind, dimension, seed):
    """As a script would take them. The mask keeps samples from crossing an edge, at which the value has a step."""
    fixed, moving = cut_scene(dimension, seed)
    inside = np.pad(np.ones([side - 24 for side in fixed.GetSize()], np.uint8), 12)
    (mask := itk.ImageMaskSpatialObject[dimension].New(Image=itk.image_from_array(inside))).Update()
    assert change_by_slope(fixed, moving, kind, seed, 0.02, FixedImageMask=mask) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("kind", "dimension"), KINDS)
def test_the_steps_at_the_images_edges_are_small(kind, dimension):
    assert change_by_slope(*cut_scene(dimension, 0), kind, 0, 0.1) == pytest.approx(1, abs=0.1)


def cut_scene(dimension, seed):
    scene = texture((150, 150) if dimension == 2 else (72,) * 3, seed, 2)
    return [sitk.GetImageFromArray(own.astype("f4")) for own in (scene, np.cos(scene))]


def change_by_slope(fixed, moving, kind, seed, pixels, **settings):
    """The value's change over a step of up to so many pixels at a random pose, over what the derivative foretells."""
    rng, (transform, units) = np.random.default_rng(seed), of_kind(kind, fixed)
    pose = parameters(transform) + rng.normal(0, 0.5, len(units)) * units
    metric = ready_metric(to_itk(fixed), to_itk(moving), set_parameters(transform, pose), Seed=seed, **settings)
    derivative = metric.GetDerivative()
    step = np.sign(derivative) * units * rng.uniform(0, pixels, len(units))
    before, after = (value_at(metric, transform, *own) for own in (pose - step, pose + step))
    return (before - after) / (2 * derivative @ step)


def test_each_repeat_of_a_pattern_gets_the_same_value():
    scene = np.tile(gaussian_filter(np.random.default_rng(0).random((24, 24)), 1.5, mode="wrap"), (8, 8))
    metric = ready_metric(*images_of(scene, np.cos(9 * scene)), shift := shift_by(0, 0))
    *repeats, between = (value_at(metric, shift, x, 0) for x in (0, 24, -48, 12))
    assert repeats == pytest.approx([repeats[0]] * 3, rel=0.03) and between > 0.9 * repeats[0]


def test_coarser_scales_reach_where_the_finest_does_not():
    scene = sum(texture((200, 200), seed, blur) for seed, blur in enumerate((1, 3, 9)))
    fixed, moving, errors = *images_of(scene[20:180, 20:180], np.tanh(-scene[6:166, 36:196])), []
    for scales in (None, 1):
        metric, shift = new_metric(fixed, NumberOfScales=scales), shift_by(0, 0)
        optimizer = itk.RegularStepGradientDescentOptimizerv4[itk.D].New(LearningRate=2, MinimumStepLength=0.005)
        pipeline(fixed, moving, metric, optimizer, shift, [1]).Update()
        errors.append(np.hypot(*parameters(shift) - [-16, 14]))
    assert errors[0] < 0.1 and errors[1] > 10


@pytest.mark.parametrize("seed", range(5))
def test_the_scales_are_joined_as_the_manual_says(seed):
    nats, sizes = np.random.default_rng(seed).uniform(-1, 8, 3), np.array([1, 3, 10])
    heights = np.arcsinh(nats) / 2
    value, slopes = value_of(nats, sizes)
    assert value == pytest.approx(np.average(((heights + np.hypot(heights, 0.1)) / 2) ** 4, weights=1 / sizes) ** 0.25)
    assert_slope(lambda own: value_of(own, sizes)[0], nats, slopes)


@pytest.mark.parametrize("measure", [hdmi.measures.MutualInformation(), hdmi.measures.NormalizedMutualInformation()])
def test_chance_is_the_measure_of_the_used_samples_paired_otherwise(measure):
    rng = np.random.default_rng(0)
    fixed, noise = rng.normal(size=(2, 96, 5))
    moving, is_used = fixed + noise, rng.random(96) < 0.7
    values, (gradient,) = AboveChance(measure).evaluate(Batches.of([fixed, moving]).only(is_used), [1], np.ones(1))
    paired, unpaired = (measure.value_and_gradient(np.roll(fixed[is_used], n, 0), moving[is_used]) for n in (0, 2))
    assert values[0] == pytest.approx(paired[0] - unpaired[0])
    np.testing.assert_allclose(gradient[0, is_used, :5], paired[1] - unpaired[1], atol=1e-12)


@pytest.mark.parametrize("start", [(0, 0), (9, -7)])
def test_one_level_ends_at_its_own_scales_optimum(start):
    """At coarse scales, these two match best several pixels from the truth."""
    rng, (y, x) = np.random.default_rng(1), np.mgrid[:400, :400]
    discs = rng.uniform([-1, 0, 0, 10], [1, 400, 400, 70], (60, 4))
    scene = sum(tone * (np.hypot(x - across, y - down) < radius) for tone, across, down, radius in discs)
    fixed, moving = images_of(gaussian_filter(scene, 2), gaussian_gradient_magnitude(scene, 2))
    metric, shift = new_metric(fixed), shift_by(*start)
    pipeline(fixed, moving, metric, regular_step(metric, 100), shift, [1]).Update()
    assert np.hypot(*parameters(shift)) < 0.4


def test_one_scale_keeps_a_good_start_where_the_coarser_ones_disagree():
    fine, coarse = texture((200, 200), 0, 0.8), 2 * texture((200, 200), 1, 4)
    fixed, moving = images_of(fine + coarse, fine + np.roll(coarse, 8, axis=1))
    metric, shift = new_metric(fixed, NumberOfScales=1), shift_by(0.5, 0.5)
    pipeline(fixed, moving, metric, regular_step(metric), shift, [1]).Update()
    assert np.hypot(*parameters(shift)) < 0.3


def test_a_profile_finds_a_match_far_from_the_start():
    scene = texture((160, 160), blur=1)
    metric = ready_metric(*images_of(scene, np.roll(scene, 50, axis=1)), shift := shift_by(0, 0))
    values = [value_at(metric, shift, x, 0) for x in range(-60, 61, 2)]
    assert range(-60, 61, 2)[np.argmin(values)] == 50


def test_sample_counts_follow_the_transform_and_never_exceed_the_pixels():
    def count(side, cells):
        scene = sitk.GetImageFromArray(texture((side, side), blur=1.5))
        transform = itk_of_sitk(sitk.BSplineTransformInitializer(scene, [cells] * 2)) if cells else shift_by(0, 0)
        metric = ready_metric(to_itk(scene), to_itk(scene), transform, NumberOfScales=1)
        metric.GetValue()
        return metric.GetNumberOfValidPoints()

    assert 7000 < count(200, 0) < count(200, 3) < count(200, 8) / 2 and 400 < count(30, 8) <= 30**2


def test_a_fields_direction_is_smooth_and_points_to_the_truth():
    *images, truth = bent_heads(2)
    fixed, moving = map(to_itk, images)
    field = itk.DisplacementFieldTransform[itk.D, 2].New(DisplacementField=zero_field(fixed))
    direction, head = ready_metric(fixed, moving, field).GetDerivative().reshape(-1, 2), hdmi.Image.from_itk(fixed)
    is_inside, points = head.pixels.ravel() > head.pixels.mean(), head.grid.points()
    wanted = (from_sitk(truth).map(points) - points)[is_inside]
    assert np.vdot(direction[is_inside], wanted) > 0.6 * np.linalg.norm(direction[is_inside]) * np.linalg.norm(wanted)
    assert np.diff(direction, axis=0)[is_inside[1:]].std() < 0.2 * direction[is_inside].std()
