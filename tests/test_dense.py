"""Dense registration, and how far it and a B-spline bend."""

import json
import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import mapped, oblique_grid, texture
from scipy import ndimage

import itk_hdmi as hdmi
from itk_hdmi.geometry.splines import Field
from itk_hdmi.grid import Grid

FLAT, SOLID = (128, 120), (48, 44, 46)


def vectors(shape, seed, strength, blur):
    return strength * np.stack([texture(shape, seed + axis, blur) for axis in range(len(shape))], axis=-1)


def warped(pixels, field):
    """The field is in pixels along the array's axes."""
    return ndimage.map_coordinates(pixels, np.indices(pixels.shape) + np.moveaxis(field, -1, 0), mode="mirror")


@cache
def pair(shape, strength=0.9, blur=3.0):
    """Two contrasts on an oblique grid, and the truth. Its bends are finer than a default B-spline's."""
    grid = replace(oblique_grid(shape[::-1], 0), spacing=np.full(len(shape), 1.3))
    scene, field = texture(shape, blur=1.3) + texture(shape, 1, 4), vectors(shape, 5, strength, blur)
    images = (hdmi.Image(own[..., None], grid, "array") for own in (warped(scene, field), np.exp(-0.5 * scene)))
    return *images, Field(field[..., ::-1] @ grid.index_to_physical[:-1, :-1].T, grid)


@cache
def registered(shape, kind="dense"):
    return hdmi.register(*pair(shape)[:2], kind, search=False)


def inner_points(grid):
    indices = np.random.default_rng(0).uniform(0.15, 0.85, (2000, grid.dimension)) * (grid.size - 1)
    return grid.to_physical(indices)


def gap(transform, truth, points=None):
    """In voxels."""
    points = inner_points(truth.grid) if points is None else points
    return np.linalg.norm(transform.map(points) - truth.map(points), axis=1).mean() / truth.grid.spacing.min()


@pytest.mark.parametrize("shape", [FLAT, SOLID])
def test_fine_bends_are_followed_better_than_by_a_b_spline(shape):
    dense, spline = (gap(registered(shape, kind).transform, pair(shape)[2]) for kind in ("dense", "bspline"))
    assert dense < 0.35 and dense < 0.7 * spline and registered(shape).reliable


@pytest.mark.parametrize("shape", [FLAT, SOLID])
def test_it_is_a_standard_composite_without_folds_that_inverts(shape):
    result = registered(shape)
    whole, points = result.fixed_to_moving, inner_points(result.fixed_grid)
    assert [whole.GetNthTransform(n).GetName() for n in (0, 1)] == ["AffineTransform", "DisplacementFieldTransform"]
    np.testing.assert_allclose(mapped(whole, points), result.transform.map(points), atol=1e-9)
    assert 0 < result.least_jacobian == result.jacobian_determinant().min() < 0.7
    np.testing.assert_allclose(result.transform.inverse().map(result.transform.map(points)), points, atol=0.01)
    assert np.linalg.norm(mapped(result.moving_to_fixed, mapped(whole, points)) - points, axis=1).mean() < 0.1 * 1.3


@pytest.mark.parametrize("least", [0.05, 0.4])
def test_a_limp_field_keeps_to_the_least_determinant(monkeypatch, least):
    monkeypatch.setattr("itk_hdmi.engine.fields.LEAST_DENSE_DETERMINANT", least)
    result = hdmi.register(texture((64, 64), 1), texture((64, 64), 2), "dense", search=False, stiffness=1e-4)
    points = np.random.default_rng(0).uniform(0, 63, (100_000, 2))
    assert least <= result.transform.stages[0].determinants(points).min() < least + 0.1


def test_stiffness_is_a_factor_on_it():
    stiff = hdmi.register(*pair(FLAT)[:2], "dense", search=False, stiffness=100)
    assert stiff.jacobian_determinant().std() < 0.8 * registered(FLAT).jacobian_determinant().std()
    with pytest.raises(hdmi.InputError, match="grid_spacing belongs"):
        hdmi.register(*pair(FLAT)[:2], "dense", grid_spacing=4)


def test_threads_change_no_bit_and_a_pickle_loses_none():
    result = pickle.loads(pickle.dumps(hdmi.register(*pair(FLAT)[:2], "dense", search=False, threads=3)))
    assert result.sitk_transform.GetParameters() == registered(FLAT).sitk_transform.GetParameters()
    np.testing.assert_array_equal(result.agreement_map(), registered(FLAT).agreement_map())


def test_channels_and_a_mask():
    fixed, moving, truth = pair(FLAT)
    noise, mask = texture(fixed.pixels.shape, 9, 0), np.indices(FLAT)[1] < 70
    fixed = replace(fixed, pixels=np.where(mask[..., None], np.dstack([fixed.pixels, fixed.pixels**2]), noise))
    result = hdmi.register(fixed, moving, "dense", fixed_mask=mask, search=False)
    assert gap(result.transform, truth, inner_points(fixed.grid.cropped([0, 0], [70, 128]))) < 0.45
    assert np.isnan(result.agreement_map()[:, 95:]).all()


def test_it_goes_by_a_users_features():
    *images, truth = pair(FLAT)
    blanks = [replace(image, pixels=texture(image.pixels.shape, n + 5, 0)) for n, image in enumerate(images)]
    own = hdmi.features.FeatureImages(*images, hdmi.features.Neighborhood())
    assert gap(hdmi.register(*blanks, "dense", features=own, search=False).transform, truth) < 0.35


def test_a_slice_of_a_volume_bends_in_its_plane():
    fixed, moving, _ = pair(SOLID)
    section = hdmi.Image(fixed.pixels[24:25], fixed.grid.cropped([0, 0, 24], [46, 44, 1]))
    result = hdmi.register(section, moving, "dense", search=False, stiffness=0.01)
    *within, across = np.abs(result.transform.stages[0].coefficients @ fixed.grid.direction).max(axis=(0, 1, 2))
    assert result.history[-1].transform == "dense" and min(within) > 0.5 and across < 1e-4


def test_two_slices_in_3d():
    grid = replace(oblique_grid([120, 128, 1], 3), spacing=np.ones(3))
    fixed, moving = (hdmi.Image(image.pixels[None], grid, "array") for image in pair(FLAT)[:2])
    result, truth = hdmi.register(fixed, moving, "dense", search=False), pair(FLAT)[2]
    indices = truth.grid.to_index(points := inner_points(truth.grid))
    found = grid.to_index(result.transform.map(grid.to_physical(np.pad(indices, [(0, 0), (0, 1)]))))
    assert np.abs(found[:, 2]).max() < 1e-4
    assert np.linalg.norm(found[:, :2] - truth.grid.to_index(truth.map(points)), axis=1).mean() < 0.35
    assert (
        np.abs(
            result.transform.inverse().map(grid.to_physical(found))
            - grid.to_physical(np.pad(indices, [(0, 0), (0, 1)]))
        ).max()
        < 0.01
    )


def test_it_goes_on_from_a_deformable_start():
    fixed, moving, truth = pair(FLAT)
    result = hdmi.register(fixed, moving, "dense", initial=registered(FLAT, "bspline").fixed_to_moving)
    assert gap(result.transform, truth) < 0.35


def test_a_group_meets_in_the_middle():
    fixed, moving, truth = pair(FLAT)
    (first, second), splines = (
        hdmi.register_group([fixed, moving], kind, search=False) for kind in ("dense", "bspline")
    )
    dense, spline = (gap(one.transform.inverse().then(two.transform), truth) for one, two in [(first, second), splines])
    assert dense < 0.7 * spline and first.reliable
    moves = [own.displacement_field()[20:-20, 20:-20] for own in (first, second)]
    assert (
        np.abs(sum(moves)).mean() < 0.1 * np.abs(moves[0]).mean()
        and min(first.least_jacobian, second.least_jacobian) > 0
    )


@pytest.mark.parametrize("kind", ["bspline", "dense"])
@pytest.mark.parametrize("seed", range(3))
def test_an_aligned_weak_pair_is_not_bent(kind, seed):
    shared = texture((150, 150), seed, 1.5)
    fixed, moving = (sign * shared + 1.2 * texture(shared.shape, 10 + seed + sign, 1.5) for sign in (1, -1))
    result = hdmi.register(fixed, moving, kind, search=False)
    assert np.linalg.norm(result.displacement_field(), axis=-1).mean() < 0.3


@pytest.mark.parametrize("kind", ["bspline", "dense"])
def test_visible_against_near_infrared_is_not_bent(data, kind):
    fixed, moving = (
        hdmi.read_image(data / "landsat" / name).pixels.mean(-1) for name in ("rgb_b321.png", "nir_b4.png")
    )
    assert np.linalg.norm(hdmi.register(fixed, moving, kind).displacement_field(), axis=-1).mean() < 0.5


def test_a_liver_that_slides(data):
    result = hdmi.register(*(data / f"liver_4dmr/s18_{name}.nii.gz" for name in ("exhale", "inhaleA")), "dense")
    table = np.loadtxt(data / "liver_4dmr/s18_inhaleA_liver_landmarks.csv", delimiter=",", skiprows=1)
    assert np.linalg.norm(result.transform.map(table[:, :3]) - table[:, 3:], axis=1).mean() < 3 and result.reliable


@pytest.mark.parametrize("kind", ["bspline", "dense"])
def test_the_map_and_the_verdict_show_a_part_that_does_not_match(kind):
    fixed, moving, _ = pair(FLAT, 1.5, 10)
    other = np.where(np.indices(FLAT)[1] < 55, texture(FLAT, 7, 1.3), fixed.pixels[..., 0])
    result = hdmi.register(replace(fixed, pixels=other[..., None]), moving, kind, search=False)
    agreement = result.agreement_map()
    assert result.verdict.doubt == "unmatched" and "map of agreement" in str(result.verdict)
    assert np.nanmean(agreement[:, :40]) < 0.15 * np.nanmean(agreement[:, 70:])


def test_a_deformation_that_squeezes_much_is_strained(monkeypatch):
    monkeypatch.setattr("itk_hdmi.quality.deformation.STRAINED", (1.2, 0.1))
    assert hdmi.register(*pair(FLAT)[:2], "dense", search=False).verdict.doubt == "strained"
    assert hdmi.register(*pair(FLAT, 0.5, 20)[:2], "dense", search=False).reliable


def test_a_linear_result_has_no_map():
    result = hdmi.register(*pair(FLAT)[:2], search=False)
    assert result.least_jacobian == pytest.approx(1)
    with pytest.raises(hdmi.InputError, match="no map"):
        result.agreement_map()


def test_the_commands_save_it_and_take_it_up_again(command, tmp_path):
    for name, image in zip(("fixed", "moving"), pair(FLAT), strict=False):
        sitk.WriteImage(image.to_sitk(), tmp_path / f"{name}.mha")
    status, said = command("batch", "fixed.mha", "moving.mha", "-t", "dense", "--no-search", "-qo", "out")
    folder = tmp_path / "out/moving"
    least = json.loads((folder / "summary.json").read_text())["least_jacobian"]
    assert status == 0 and f"least Jacobian determinant is {least:.2g}" in said

    assert command("apply", "out/moving", "moving.mha", "-o", "again.mha")[0] == 0
    fixed, moving, ours, again = map(
        sitk.ReadImage,
        [tmp_path / "fixed.mha", tmp_path / "moving.mha", folder / "resampled.mha", tmp_path / "again.mha"],
    )
    unaided = sitk.Resample(moving, fixed, sitk.ReadTransform(folder / "fixed_to_moving.h5"))
    for other in (again, unaided):
        np.testing.assert_allclose(*(sitk.GetArrayFromImage(own)[9:-9, 9:-9] for own in (ours, other)), atol=1e-9)

    written = (folder / "fixed_to_moving.h5").stat().st_mtime_ns
    (result,) = hdmi.register_many(
        tmp_path / "fixed.mha",
        [tmp_path / "moving.mha"],
        "dense",
        output=tmp_path / "out",
        search=False,
        measure=hdmi.measures.MutualInformation(),
    )
    assert (folder / "fixed_to_moving.h5").stat().st_mtime_ns == written and result.least_jacobian == least
    assert Grid.of(result.agreement_map()).matches(Grid.of(fixed))
