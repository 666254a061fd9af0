"""Each step and setting of a registration, on a pair that needs it."""

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import bent_heads, error, mapped, rigid_heads, texture

import itk_hdmi as hdmi


def views(truth, size=96, blur=2.5):
    """Two contrasts of one texture, centred on the origin."""
    scene = hdmi.Image.from_array(texture((320, 320), blur=blur) + texture((320, 320), 1, 3 * blur), origin=-159.5)
    window = hdmi.Image.from_array(np.zeros((size, size)), origin=(1 - size) / 2).to_sitk()
    return sitk.Resample(scene.to_sitk(), window, truth), sitk.Cos(sitk.Resample(scene.to_sitk(), window) * 0.7 + 1)


def test_a_second_search_finds_a_half_overlap():
    truth = sitk.Euler2DTransform([0, 0], 0.95, [36, -12])
    result = hdmi.register(*views(truth))
    assert error(result.fixed_to_moving, truth) < 0.3 and result.reliable


@pytest.mark.parametrize("scale", [0.8, 1.25])
def test_other_sizes_are_tried(scale):
    truth = sitk.Similarity2DTransform(scale, 0.03, [1, -1])
    assert error(hdmi.register(*views(truth, 160, 1.2), "similarity", search=False).fixed_to_moving, truth) < 0.3


def test_a_weak_match_gets_a_try_with_other_features():
    """Only a few strong spots are shared. Patches of unit contrast make as much of the unrelated texture between."""
    spots = (texture((150, 150), blur=3) - 1.7).clip(0)
    fixed, moving = (4 * spots + texture(spots.shape, seed, 1.5) for seed in (1, 2))
    assert "'mean'" in hdmi.register(fixed, moving, "affine", search=False).settings["features"]
    chosen = hdmi.features.Neighborhood()
    assert "'contrast'" in hdmi.register(fixed, moving, "affine", search=False, features=chosen).settings["features"]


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
