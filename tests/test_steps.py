"""Each step and setting of a registration, on a pair that needs it."""

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import bent_heads, error, heads, mapped, rigid_heads, texture

import itk_hdmi as hdmi
from itk_hdmi.similarity.objective import Objective
from itk_hdmi.similarity.pyramid import Pyramid


def views(truth, size=96, blur=2.5):
    """Two contrasts of one texture, centred on the origin."""
    scene = hdmi.Image.from_array(texture((320, 320), blur=blur) + texture((320, 320), 1, 3 * blur), origin=-159.5)
    window = hdmi.Image.from_array(np.zeros((size, size)), origin=(1 - size) / 2).to_sitk()
    return sitk.Resample(scene.to_sitk(), window, truth), sitk.Cos(sitk.Resample(scene.to_sitk(), window) * 0.7 + 1)


def test_a_half_overlap_is_found():
    truth = sitk.Euler2DTransform([0, 0], 0.95, [36, -12])
    result = hdmi.register(*views(truth))
    assert error(result.fixed_to_moving, truth) < 0.3 and result.reliable


@pytest.mark.parametrize("scale", [0.8, 1.25])
def test_other_sizes_are_tried(scale):
    truth = sitk.Similarity2DTransform(scale, 0.03, [1, -1])
    assert error(hdmi.register(*views(truth, 160, 1.5), "similarity", search=False).fixed_to_moving, truth) < 0.3


def test_a_weak_match_gets_a_try_with_other_features():
    """Only the strength of the texture is shared, and patches of unit contrast lose that."""
    strength = np.exp(2 * texture((160, 160), blur=5))
    fixed, moving = strength[5:155, 6:156] * texture((150, 150), 1, 1), strength[:150, :150] * texture((150, 150), 2, 1)
    result = hdmi.register(fixed, moving, "translation", search=False)
    assert np.linalg.norm(result.matrix[:2, 2] - [6, 5]) < 1 and result.reliable and result.decisions[-1].kept
    chosen = hdmi.register(fixed, moving, "translation", search=False, features=hdmi.features.Neighborhood())
    assert not chosen.reliable and "'contrast'" in chosen.settings["features"]


def test_a_limp_spline_does_not_fold():
    result = hdmi.register(texture((64, 64), 1), texture((64, 64), 2), "bspline", search=False, stiffness=1e-4)
    assert 0 < result.jacobian_determinant().min() < 0.3


def test_stiffness_and_grid_spacing():
    fixed, moving, _ = bent_heads(2)
    limp, stiff = (hdmi.register(fixed, moving, "bspline", grid_spacing=[16, 32], stiffness=s) for s in (1, 1000))
    spreads = [sitk.GetArrayFromImage(result.jacobian_determinant()).std() for result in (limp, stiff)]
    assert spreads[1] < spreads[0] / 2
    assert limp.fixed_to_moving.GetBackTransform().GetTransformDomainMeshSize() == (8, 4)


def test_a_groups_masks_choose_what_is_aligned():
    scene = texture((80, 140))
    other = np.hstack([np.roll(scene, 2, 0)[:, :50], np.roll(scene, -2, 0)[:, 50:]])
    left = np.indices(scene.shape)[1] < 50
    for masks, shift in [(left, 2), ([None, ~left], -2), ([left, None], 2)]:
        first, second = hdmi.register_group([scene, other], "translation", masks=masks, search=False)
        found = mapped(second.fixed_to_moving, [[0, 0]]) - mapped(first.fixed_to_moving, [[0, 0]])
        np.testing.assert_allclose(found, [[0, shift]], atol=0.1)


@pytest.mark.parametrize("kind", ["rigid", "bspline"])
@pytest.mark.parametrize("is_group", [False, True])
def test_progress_runs_from_0_to_1(kind, is_group):
    images, seen = rigid_heads(2)[:2], []
    call, arguments = (hdmi.register_group, [images]) if is_group else (hdmi.register, images)
    call(*arguments, kind, progress=lambda share, work: seen.append((share, work)))
    shares, works = zip(*seen, strict=True)
    assert shares[0] == 0 and shares[-1] == 1 and list(shares) == sorted(shares) and len(set(shares)) > 4
    assert "searching" in works and any(work.startswith(kind) for work in works)


def test_effort_is_a_factor_on_the_work(monkeypatch):
    work, evaluate = [], Objective.evaluate

    def counting(self, samples, *arguments, **keywords):
        work[-1] += samples.present.sum()
        return evaluate(self, samples, *arguments, **keywords)

    monkeypatch.setattr(Objective, "evaluate", counting)
    fixed, moving, truth = bent_heads(2)
    for effort in (0.25, 1, 4):
        work.append(0)
        assert error(hdmi.register(fixed, moving, "bspline", effort=effort).fixed_to_moving, truth) < 0.6
    np.testing.assert_allclose(np.divide(work[1:], work[:-1]), 4, rtol=0.25)


@pytest.mark.parametrize("is_group", [False, True])
def test_the_levels_are_those_given(is_group):
    images = views(sitk.TranslationTransform(2, [3, -2]))
    options = {"levels": (3, 1.5), "search": False}
    result = hdmi.register_group(images, **options)[0] if is_group else hdmi.register(*images, **options)
    assert sorted({stage.voxel for stage in result.history}) == pytest.approx([1.5, 3])


@pytest.mark.parametrize(
    ("hold", "free"),
    [
        (["rx", "ry"], [2, 3, 4, 5]),
        (["rx", "ry", "tx"], [2, 4, 5]),
        (["tx", "ty", "tz"], [0, 1, 2]),
        (["rx"], [1, 2, 3, 4, 5]),
    ],
)
def test_held_parameters_stay_and_the_rest_are_found(hold, free):
    parameters = np.array([0.1, -0.15, 0.4, 6, -4, 3])
    for others, tolerance in [(0, 0.6), (0.3, 5)]:  # the truth keeps to the held values, or does not
        truth = sitk.Euler3DTransform()
        truth.SetParameters(np.where(np.isin(range(6), free), parameters, others * parameters).tolist())
        found = hdmi.register(*heads(truth), hold=hold).fixed_to_moving
        np.testing.assert_allclose(np.delete(found.GetParameters(), free), 0, atol=1e-9)
        assert error(found, truth) < tolerance


def test_parameters_are_held_where_the_initial_transform_has_them():
    truth = sitk.Similarity2DTransform(1.1, 0.3, [4, 2])
    found = hdmi.register(*heads(truth), "similarity", initial=sitk.Euler2DTransform([0, 0], 0.3), hold=["rz"])
    assert (
        found.fixed_to_moving.GetAngle() == pytest.approx(0.3, abs=1e-12) and error(found.fixed_to_moving, truth) < 0.2
    )
    only_size = hdmi.register(*heads(sitk.Similarity2DTransform(1.1)), "similarity", hold=["rz", "tx", "ty"])
    assert only_size.fixed_to_moving.GetParameters() == pytest.approx([1.1, 0, 0, 0], abs=0.003)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": 1e6}, "between"),
        ({"levels": (1, 2)}, "coarse to fine"),
        ({"levels": 3}, "coarse to fine"),
        ({"levels": (64, 1)}, "few voxels"),
        ({"hold": "rz"}, "list of some"),
        ({"hold": ["tx", "ty", "tz"], "transform": "translation"}, "nothing can move"),
        ({"hold": ["tx"], "transform": "affine"}, "hold needs"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.register(*rigid_heads(3)[:2], **options)


def test_the_default_measure_is_mutual_information():
    *images, truth = rigid_heads(2)
    assert hdmi.Criterion(*images).value(truth) == hdmi.Criterion(
        *images, measure=hdmi.measures.MutualInformation()
    ).value(truth)


def test_many_noisy_channels_are_reduced_to_what_they_share():
    """No one channel shows the scene through its noise."""
    rng, scene = np.random.default_rng(0), texture((70, 70, 3), blur=(2, 2, 0))
    fixed, moving = (
        hdmi.Image.from_array(
            (view @ rng.normal(size=(3, 200)) + rng.normal(0, 6, (64, 64, 200))) * rng.lognormal(0, 3, 200),
            channel_axis=-1,
        )
        for view in (scene[5:69, 6:70], scene[:64, 3:67])
    )
    result = hdmi.register(fixed, moving, "translation")
    assert result.fixed_to_moving.GetParameters() == pytest.approx((3, 5), abs=0.2) and result.reliable
    assert result.resample().shape == (64, 64, 200)
    assert Pyramid.create(fixed, None, "fixed").original.channels == 6
