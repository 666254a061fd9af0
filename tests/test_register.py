import multiprocessing
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from itk_hdmi.data import phantom
from scenes import assert_slope, bent_heads, error, heads, mapped, points_in_the_head, rigid, rigid_heads, texture

import itk_hdmi as hdmi
from itk_hdmi import features, measures
from itk_hdmi.engine.meshes import bending, knot_grids, refined, unfolded
from itk_hdmi.geometry.splines import Spline
from itk_hdmi.grid import Grid


@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        ("translation", sitk.TranslationTransform(2, [11, -7])),
        ("rigid", rigid(2, 6)),
        ("rigid", rigid(3, 4)),
        ("similarity", sitk.Similarity2DTransform(1.12, -0.3, [4, 2])),
        ("affine", sitk.AffineTransform([1.05, 0.2, -0.1, 0.94], [3, -5])),
    ],
)
def test_known_motion_is_recovered(kind, truth):
    fixed, moving = heads(truth) if truth.GetDimension() == 2 else phantom.pair(truth)
    fixed, moving = (sitk.Cast(image, sitk.sitkFloat32) for image in (fixed, moving))
    result = hdmi.register(fixed, moving, kind)
    assert type(result.fixed_to_moving) is type(truth) and result.reliable
    assert error(result.fixed_to_moving, truth) < 0.2 * fixed.GetSpacing()[0]
    assert error(result.moving_to_fixed, truth.GetInverse()) < 0.25 * fixed.GetSpacing()[0]
    assert result.stop_reason == "converged" and len(result.history[-1].values) >= 60
    expected = sitk.Resample(moving, fixed, result.fixed_to_moving)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(result.resample()), sitk.GetArrayFromImage(expected))


def test_any_rotation_and_an_initial_transform():
    truth = sitk.Euler2DTransform([0, 0], 2.8, [4, 1])
    images = heads(truth)
    assert error(hdmi.register(*images, any_rotation=True).fixed_to_moving, truth) < 0.2
    near = sitk.Euler2DTransform([0, 0], 2.7, [1, 3])
    assert error(hdmi.register(*images, initial=near).fixed_to_moving, truth) < 0.2


@pytest.mark.parametrize("kind", ["rigid", "bspline"])
def test_one_seed_gives_the_same_bits_at_any_thread_count(kind):
    images = rigid_heads(2)[:2]
    found = [hdmi.register(*images, kind, threads=threads).fixed_to_moving.GetParameters() for threads in (1, 2, 5)]
    assert found[0] == found[1] == found[2]
    assert kind != "rigid" or found[0] != hdmi.register(*images, seed=1).fixed_to_moving.GetParameters()


def test_registering_files_never_imports_itk_or_torch():
    script = (
        "import sys, itk_hdmi as hdmi; from importlib.resources import files; data = files('itk_hdmi.data')\n"
        "result = hdmi.register(data / 'fixed.mha', data / 'moving.mha'); result.resample(); result.moving_to_fixed\n"
        "assert not {'itk', 'torch'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-P", "-c", script]).returncode == 0


def _register_heads(_):
    return hdmi.register(*rigid_heads(2)[:2], threads=2)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_results_pickle_and_threads_survive_a_fork():
    here = _register_heads(None)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        there = pool.apply_async(_register_heads, [None]).get(60)
    assert there.fixed_to_moving.GetParameters() == here.fixed_to_moving.GetParameters()
    assert there.resample().GetSize() == (128, 128) and there.verdict == here.verdict


@pytest.mark.parametrize("dimension", [2, 3])
def test_bspline(dimension, tmp_path):
    fixed, moving, truth = bent_heads(dimension)
    result = pickle.loads(pickle.dumps(hdmi.register(fixed, moving, "bspline")))
    sitk.WriteTransform(result.fixed_to_moving, tmp_path / "found.tfm")
    found, voxel = sitk.ReadTransform(tmp_path / "found.tfm"), fixed.GetSpacing()[0]
    assert error(found, truth) < 0.4 * voxel

    points = points_in_the_head(dimension)
    assert np.abs(mapped(result.moving_to_fixed, mapped(found, points)) - points).max() < 0.1 * voxel
    field = sitk.TransformToDisplacementField(
        found, sitk.sitkVectorFloat64, fixed.GetSize(), fixed.GetOrigin(), fixed.GetSpacing(), fixed.GetDirection()
    )
    np.testing.assert_allclose(
        sitk.GetArrayFromImage(result.displacement_field()), sitk.GetArrayFromImage(field), atol=1e-6
    )
    ours, theirs = map(
        sitk.GetArrayFromImage, (result.jacobian_determinant(), sitk.DisplacementFieldJacobianDeterminant(field))
    )
    assert ours.min() > 0 and np.median(np.abs(ours - theirs)) < 0.01


def test_meshes_refine_exactly_bend_consistently_and_unfold():
    image = Grid.create([30, 41, 25], [1, 0.8, 2])
    coarse, fine = knot_grids(image, np.array([7.0]), 2)
    knots, points = np.random.default_rng(0).normal(0, 30, (*coarse.shape, 3)), image.points()[::7].copy()
    spline = Spline(refined(knots, fine), fine)
    np.testing.assert_allclose(spline.map(points), Spline(knots, coarse).map(points), atol=1e-9)
    assert_slope(lambda knots: bending(knots, coarse)[0], knots, bending(knots, coarse)[1], step=1e-4)
    assert spline.determinants(points).min() < 0 < unfolded(spline).determinants(points).min()


@pytest.mark.parametrize(
    "measure",
    [
        measures.NormalizedMutualInformation(),
        measures.EntropyCorrelationCoefficient(),
        measures.ExclusiveInformation(),
        measures.RenyiInformation(),
        measures.RenyiInformation(method="calibrated"),
        measures.RenyiJointEntropy(),
        measures.RenyiJointEntropy(method="mst"),
        measures.JensenDifference(),
        measures.RegionalMutualInformation(np.indices((257, 221))[1] // 111),
    ],
    ids=repr,
)
def test_each_measure_registers_t1_to_pd(data, measure):
    names = "BrainT1SliceBorder20.png", "BrainProtonDensitySliceShifted13x17y.png"
    result = hdmi.register(*(data / "itk_2d" / name for name in names), "translation", measure=measure)
    assert np.linalg.norm(np.subtract(result.fixed_to_moving.GetParameters(), [13, 17])) < 0.5


@pytest.mark.parametrize(
    "feature",
    [
        features.Intensity() + features.Gradient(),
        features.GaussianDerivatives(),
        features.LocalInvariants(),
        features.Haar(),
        features.PrincipalComponents(),
        features.IndependentComponents(),
    ],
    ids=repr,
)
def test_each_feature_registers_a_turned_head(feature):
    *images, truth = rigid_heads(2, 6)
    assert error(hdmi.register(*images, features=feature).fixed_to_moving, truth) < 1


def test_a_users_feature_images_are_what_is_compared():
    *images, truth = rigid_heads(2)
    blanks = [sitk.AdditiveGaussianNoise(image * 0, 1, 0, seed) for seed, image in enumerate(images, 1)]
    own = features.FeatureImages(images[0], sitk.GetArrayFromImage(images[1]), features.Neighborhood())
    assert error(hdmi.register(*blanks, features=own).fixed_to_moving, truth) < 0.2


def test_unrelated_images_and_repeating_patterns_are_unreliable():
    assert not hdmi.register(texture((90, 90), 1), texture((90, 90), 2), "translation").reliable
    tiles = np.tile(texture((24, 24), blur=1.5), (8, 8))
    assert "distant pose" in str(hdmi.register(tiles[:90, :90], tiles, "translation").verdict)


def test_the_brainweb_pair(data):
    folder = data / "brainweb"
    result, head = hdmi.register(folder / "t1.mha", folder / "pd_rot10_tx15.mha"), hdmi.read_image(folder / "t1.mha")
    points = head.grid.to_physical(head.grid.indices_at(np.flatnonzero(head.pixels > 40)[::2000]))
    targets = mapped(sitk.ReadTransform(folder / "truth_fixed_to_pd_rot10_tx15.tfm"), points)
    assert np.linalg.norm(mapped(result.fixed_to_moving, points) - targets, axis=1).mean() < 0.15


def spoiled(image, name):
    pixels, rng = image.pixels.copy(), np.random.default_rng(0)
    if name == "negative and offset":
        pixels = -1e7 - pixels.astype(float)
    elif name == "extreme voxels":
        pixels.ravel()[rng.integers(pixels.size, size=12)] = 1e30
    elif name == "constant channel":
        pixels = np.concatenate([np.full_like(pixels, 255), pixels], axis=-1)
    elif name == "NaN and infinity":
        pixels[50:70, 40:70], pixels[90, 60] = np.nan, np.inf
    elif name == "mostly zero":
        return hdmi.Image(np.pad(pixels, [(300, 300), (300, 300), (0, 0)]), image.grid.cropped([-300] * 2, [728] * 2))
    elif name == "flipped":
        grid = replace(image.grid, direction=np.diag([-1.0, 1]), origin=image.grid.to_physical([127, 0]))
        return hdmi.Image(pixels[:, ::-1], grid)
    return replace(image, pixels=pixels)


@pytest.mark.parametrize(
    "name", ["negative and offset", "extreme voxels", "constant channel", "NaN and infinity", "mostly zero", "flipped"]
)
def test_awkward_intensities_and_grids(name):
    *images, truth = rigid_heads(2, 3)
    result = hdmi.register(*(spoiled(hdmi.Image.from_sitk(image), name) for image in images))
    assert error(result.fixed_to_moving, truth) < 0.25 and result.reliable


def test_origins_a_metre_apart_and_a_tiny_mask_on_another_grid():
    fixed, moving, truth = rigid_heads(2)
    far = sitk.Image(moving)
    far.SetOrigin(np.add(moving.GetOrigin(), [1000, -700]).tolist())
    expected = sitk.CompositeTransform([sitk.TranslationTransform(2, [1000, -700]), truth])
    assert error(hdmi.register(fixed, far).fixed_to_moving, expected) < 0.2
    mask = hdmi.Image.from_array(np.full((4, 4), 0.5), spacing=4, origin=[-6, -6])
    result = hdmi.register(fixed, moving, "translation", fixed_mask=mask, initial=sitk.TranslationTransform(2, [2, -1]))
    assert np.abs(mapped(result.fixed_to_moving, [[0, 0]]) - [3, -2]).max() < 0.7


@pytest.mark.parametrize("slices", [1, 3])
def test_thin_volumes(slices):
    truth = sitk.Euler3DTransform([0, 0, 0], 0, 0, 0.3, [9, -6, 0])
    volumes = [image[:, :, 47 : 47 + slices] for image in phantom.pair(truth, 96, 1.4)]
    points = np.pad(points_in_the_head(2), [(0, 0), (0, 1)])
    assert np.abs(mapped(hdmi.register(*volumes).fixed_to_moving, points) - mapped(truth, points)).mean() < 0.3


def test_arrays_go_in_and_come_out_with_their_channels_and_type():
    scene = (texture((70, 90)) * 30 + 128).astype(np.uint8)
    colour = np.stack([np.roll(scene, (2, -5), (0, 1)), 255 - np.roll(scene, (2, -5), (0, 1))])
    result = hdmi.register(scene, hdmi.Image.from_array(colour, channel_axis=0), "translation")
    moved = result.resample()
    assert moved.shape == colour.shape and moved.dtype == np.uint8
    assert np.abs(moved[0, 9:-9, 9:-9].astype(int) - scene[9:-9, 9:-9]).max() <= 1
    assert set(np.unique(result.resample(colour[0] // 64 * 50))) == {0, 50, 100, 150}


SCENE = texture((40, 44))


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ((SCENE, np.ones((40, 44))), {}, "moving image is constant"),
        ((SCENE, np.full((40, 44), np.nan)), {}, "no usable pixel"),
        ((SCENE, SCENE), {"fixed_mask": np.zeros((40, 44))}, "fixed mask is empty"),
        ((SCENE, SCENE), {"moving_mask": np.ones((4, 4))}, "moving mask has shape"),
        ((SCENE, texture((9, 9, 9))), {}, "2D and the moving image is 3D"),
        ((SCENE, texture((40, 44, 3))), {}, "channel_axis"),
        ((SCENE, "missing.nii"), {}, "missing.nii. It does not exist"),
        ((SCENE, 3), {}, "is a int"),
        ((SCENE, SCENE + 1j), {}, "real numbers"),
        ((SCENE, SCENE), {"initial": sitk.TranslationTransform(2, [900, 0])}, "do not overlap"),
        ((SCENE, SCENE), {"initial": sitk.Euler3DTransform()}, "transform is 3D"),
        ((SCENE, SCENE), {"transform": "elastic"}, "must be one of"),
        ((SCENE, SCENE), {"grid_spacing": 4}, "belongs to"),
        ((SCENE, SCENE), {"transform": "bspline", "grid_spacing": 1e-3}, "knots"),
        ((SCENE, SCENE), {"features": "patches"}, "hdmi.features"),
    ],
)
def test_bad_input(images, options, message):
    with pytest.raises((hdmi.InputError, hdmi.RegistrationError), match=message):
        hdmi.register(*images, **options)


def test_a_deformable_initial_transform_is_kept_in_the_result():
    fixed, moving, truth = bent_heads(2)
    shifted = sitk.Image(fixed)
    shifted.SetOrigin(np.add(fixed.GetOrigin(), [2, -1]).tolist())
    expected = sitk.CompositeTransform([truth, sitk.TranslationTransform(2, [-2, 1])])
    for kind in ("rigid", "bspline"):
        result = hdmi.register(shifted, moving, kind, initial=truth)
        assert error(result.fixed_to_moving, expected) < 0.4
    ours = sitk.GetArrayFromImage(result.jacobian_determinant())
    theirs = sitk.GetArrayFromImage(sitk.DisplacementFieldJacobianDeterminant(result.displacement_field()))
    assert np.median(np.abs(ours - theirs)) < 0.01
