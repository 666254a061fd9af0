"""What scripts and line searches assume of the metric's value."""

import itk
import numpy as np
import pytest
import SimpleITK as sitk
from pipelines import new_metric, parameters, pipeline, ready_metric, regular_step, set_parameters, to_itk
from scenes import assert_slope, bent_heads, heads, texture
from scipy.ndimage import gaussian_filter, gaussian_gradient_magnitude
from test_pipelines import zero_field

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.geometry.transforms import Affine, homogeneous
from itk_hdmi.geometry.with_itk import itk_of_sitk
from itk_hdmi.interfaces.itk_metric.funnel import Funnel
from itk_hdmi.interfaces.itk_metric.term import Height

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
    metric = ready_metric(*images, shift := shift_by(0, 0), NumberOfScales=1)
    assert min(value_at(metric, shift, x, -2) for x in range(-85, -10, 10)) > 0.5 * value_at(metric, shift, 25, -2)


def test_values_at_several_starts_can_be_compared():
    images = list(map(to_itk, heads(TRUTH)))
    for start in ((6, -4), (0, 0), (25, 10)):
        led, plain = (ready_metric(*images, shift_by(*start), NumberOfScales=own).GetValue() for own in (None, 1))
        assert led == pytest.approx(plain, abs=0.05)


def test_it_has_no_jumps_near_the_optimum_where_the_images_edges_cut_the_scene():
    scene = texture((150, 150), blur=2)
    metric = ready_metric(*images_of(scene[10:130, 10:130], np.cos(scene[14:134, 4:124])), shift := shift_by(0, 0))
    steps, counts = [], set()
    for x in np.linspace(5.2, 6.8, 161):
        set_parameters(shift, [x, -4])
        steps.append(metric.GetValueAndDerivative())
        counts.add(metric.GetNumberOfValidPoints())
    values, slopes = np.array([(value, -derivative[0]) for value, derivative in steps]).T
    assert len(counts) == 1 and np.abs(np.diff(values) - 0.005 * (slopes[1:] + slopes[:-1])).max() < 1e-4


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


def test_a_good_start_is_kept_where_the_coarser_scales_disagree():
    fine, coarse = texture((200, 200), 0, 0.8), 2 * texture((200, 200), 1, 4)
    fixed, moving = images_of(fine + coarse, fine + np.roll(coarse, 8, axis=1))
    metric, shift = new_metric(fixed), shift_by(0.5, 0.5)
    pipeline(fixed, moving, metric, regular_step(metric), shift, [1]).Update()
    assert np.hypot(*parameters(shift)) < 0.3


def test_the_funnel_gives_way_to_a_far_better_match():
    scene = texture((160, 160), blur=1)
    metric = ready_metric(*images_of(scene, np.roll(scene, 50, axis=1)), shift := shift_by(0, 0))
    values = [value_at(metric, shift, x, 0) for x in range(-60, 61, 2)]
    assert range(-60, 61, 2)[np.argmin(values)] == 50


@pytest.mark.parametrize("height", [0.2, 0.93, 1.1, 1.5, 2.5])
def test_the_funnels_slopes_are_those_of_its_value(height):
    points = np.random.default_rng(0).normal(0, 20, (30, 2))
    funnel = Funnel(points, points + [2, 1], 1.0, 1.5, 0.1)

    def shaped(entries):
        transform = Affine(homogeneous(np.reshape(entries[1:], (2, 3))))
        return (*funnel.shaped(Height(entries[0], 1, [], 1), transform), transform)

    own, pull, transform = shaped(start := np.array([height, 1.02, 0, 3, 0.01, 1, -2]))
    assert_slope(lambda entries: shaped(entries)[0].value, start, np.append(own.slope, transform.gradient(pull)))


def test_sample_counts_follow_the_transform_and_never_exceed_the_pixels():
    def count(side, cells):
        scene = sitk.GetImageFromArray(texture((side, side), blur=1.5))
        transform = itk_of_sitk(sitk.BSplineTransformInitializer(scene, [cells] * 2)) if cells else shift_by(0, 0)
        metric = ready_metric(to_itk(scene), to_itk(scene), transform, NumberOfScales=1)
        metric.GetValue()
        return metric.GetNumberOfValidPoints()

    assert 3500 < count(200, 0) < count(200, 3) / 2 < count(200, 8) / 4 and 400 < count(30, 8) <= 30**2


def test_a_fields_direction_is_smooth_and_points_to_the_truth():
    *images, truth = bent_heads(2)
    fixed, moving = map(to_itk, images)
    field = itk.DisplacementFieldTransform[itk.D, 2].New(DisplacementField=zero_field(fixed))
    direction, head = ready_metric(fixed, moving, field).GetDerivative().reshape(-1, 2), hdmi.Image.from_itk(fixed)
    is_inside, points = head.pixels.ravel() > head.pixels.mean(), head.grid.points()
    wanted = (from_sitk(truth).map(points) - points)[is_inside]
    assert np.vdot(direction[is_inside], wanted) > 0.6 * np.linalg.norm(direction[is_inside]) * np.linalg.norm(wanted)
    assert np.diff(direction, axis=0)[is_inside[1:]].std() < 0.2 * direction[is_inside].std()
