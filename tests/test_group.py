import numpy as np
import pytest
import SimpleITK as sitk
from scenes import bent_heads, error, heads, mapped, points_in_the_head, rigid, texture

import itk_hdmi as hdmi


def between(first, second):
    """From the first result's image to the second's."""
    return sitk.CompositeTransform([second.fixed_to_moving, first.moving_to_fixed])


@pytest.mark.parametrize("measure", [None, hdmi.measures.RenyiInformation()], ids=repr)
def test_rigid_motions_come_back_and_the_mean_stays(measure):
    truths = [rigid(2, size) for size in (4, -2, 1)]
    results = hdmi.register_group([heads(truths[0])[0], *(heads(truth)[1] for truth in truths)], measure=measure)
    for truth, result in zip(truths, results[1:], strict=True):
        assert error(between(results[0], result), truth) < 0.2 and result.reliable
    assert sum(result.fixed_to_moving.GetAngle() for result in results) == pytest.approx(0, abs=1e-6)


def test_thirty_frames_of_a_series():
    rng = np.random.default_rng(0)
    scene, shifts = texture((80, 80)), rng.integers(-3, 4, (30, 2))
    frames = [
        np.cos(rng.uniform(0.5, 1.5) * np.roll(scene, shift[::-1], (0, 1)) + rng.uniform(1, 2)) for shift in shifts
    ]
    results = hdmi.register_group(np.array(frames)[:, 8:-8, 8:-8], "translation", search=False)
    found = [result.fixed_to_moving.GetParameters() for result in results]
    np.testing.assert_allclose(found, shifts - shifts.mean(axis=0), atol=0.1)
    assert results[0].resample().shape == (64, 64)


def test_bspline_with_no_reference():
    fixed, moving, truth = bent_heads(2)
    results = hdmi.register_group([fixed, moving, moving * -1], "bspline")
    assert error(between(results[0], results[1]), truth) < 0.5
    points = points_in_the_head(2)
    assert np.abs(np.mean([mapped(result.fixed_to_moving, points) for result in results], axis=0) - points).max() < 0.3


def test_a_stranger_is_marked_and_does_no_harm():
    images = heads(rigid(2))
    stranger = sitk.AdditiveGaussianNoise(images[0] * 0, 1, 0, 1)
    results = hdmi.register_group([stranger, *images])
    assert [result.reliable for result in results] == [False, True, True]
    assert error(between(*results[1:]), rigid(2)) < 0.3


def test_a_group_goes_on_from_its_starts_and_stays_in_their_space(command):
    truths = [sitk.Euler2DTransform([0, 0], angle, [4, -3]) for angle in (1.0, 2.2, 3.0)]
    for number, truth in enumerate(truths):
        sitk.WriteImage(heads(truth)[1] * (-1) ** number, f"{number}.mha")
        sitk.WriteTransform(sitk.CompositeTransform([truth, rigid(2, 0.5 * (number - 1))]), f"{number}.tfm")
    images, starts = ([f"{number}.{suffix}" for number in range(3)] for suffix in ("mha", "tfm"))
    assert command("group", *images, "--initial", *starts, "-o", "first")[0] == 0
    assert command("group", *images, "--initial", "first", "-o", "again")[0] == 0
    searched = hdmi.register_group(images, initial=starts, search=True)
    for results in (hdmi.load("first"), hdmi.load("again"), searched):
        assert max(error(result.fixed_to_moving, truth) for result, truth in zip(results, truths, strict=True)) < 0.2
    assert searched[0].decisions and not hdmi.load("again")[0].decisions


@pytest.mark.parametrize(("hold", "held"), [(["rz"], [0]), (["tx"], [1])])
def test_a_group_holds_what_it_is_told_to(hold, held):
    parameters = np.array([[-0.1, -2, 3], [0.0, 3, 1], [0.1, -1, -4]])
    for others, tolerance in [(0, 0.3), (0.2, 2)]:  # the truths keep to the held values, or do not
        rows = parameters * np.where(np.isin(range(3), held), others, 1)
        truths = [sitk.Euler2DTransform([0, 0], angle, shift) for angle, *shift in rows.tolist()]
        results = hdmi.register_group([heads(truth)[1] for truth in truths], hold=hold)
        for result, truth in zip(results, truths, strict=True):
            assert abs(result.fixed_to_moving.GetParameters()[held[0]]) < 1e-9
            assert error(result.fixed_to_moving, truth) < tolerance


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([texture((30, 30))], {}, "two or more"),
        ([texture((30, 30)), texture((9, 9, 9))], {}, "mixes 2D and 3D"),
        ([texture((30, 30))] * 3, {"masks": [None] * 2}, "2 masks for 3"),
        ([texture((30, 30))] * 3, {"initial": [None] * 2}, "one for each of the 3"),
        ([texture((30, 30))] * 2, {"initial": [None, bent_heads(2)[2]]}, "image 1 is a deformation"),
        ([texture((30, 30))] * 2, {"hold": ["rz"], "transform": "affine"}, "hold needs"),
    ],
)
def test_bad_input(images, options, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.register_group(images, **options)
