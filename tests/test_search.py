"""The exhaustive search for a start, from its kernels to whole registrations."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from itk_hdmi._native.orientations import slope_products
from itk_hdmi.data import phantom
from scenes import error, heads, mapped, oblique_grid, texture
from scipy.spatial.transform import Rotation

import itk_hdmi as hdmi
from itk_hdmi.grid import Grid
from itk_hdmi.images.raster import Raster
from itk_hdmi.start.correlation import best_shifts, repeats
from itk_hdmi.start.orientations import Orientations
from itk_hdmi.start.turns import angles, covering


def moved(image, linear, shift=0.0):
    """The image with another header, and the matrix that takes its old points to its new ones."""
    matrix = np.eye(len(linear) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = linear, shift
    return replace(image, grid=Grid.from_matrix(image.grid.size, matrix @ image.grid.index_to_physical)), matrix


def turn(dimension, seed):
    rotation = Rotation.random(random_state=seed)
    return (
        rotation.as_matrix()
        if dimension == 3
        else Rotation.from_rotvec([0, 0, rotation.magnitude()]).as_matrix()[:2, :2]
    )


def contrasts(shape, blur=2.0):
    scene = texture(shape, blur=blur) + texture(shape, 1, 3 * blur)
    return hdmi.Image.from_array(scene), hdmi.Image.from_array(np.cos(0.7 * scene + 1))


def part(image, first, size):
    box = tuple(slice(start, start + length) for start, length in zip(first[::-1], size[::-1], strict=True))
    return hdmi.Image(image.pixels[box].copy(), image.grid.cropped(first, size))


def gap(result, matrix, grid):
    points = grid.corners(0.5)
    return np.linalg.norm(result.transform.map(points) - points @ matrix[:-1, :-1].T - matrix[:-1, -1], axis=1).mean()


@pytest.mark.parametrize("shape", [(1, 9, 7), (5, 6, 8)])
def test_slope_products_are_numpys(shape):
    pixels, dimension = texture((*shape, 2), blur=0).astype("f4"), 2 + (shape[0] > 1)
    pixels[0, 3, 3] = np.nan
    slopes = np.array(np.gradient(pixels, axis=(2, 1, 0)[:dimension]))
    expected = np.einsum("i...c,j...c->...ij", slopes, slopes)[..., *np.tril_indices(dimension)]
    expected[np.isnan(expected.sum(axis=-1) + pixels.sum(axis=-1))] = np.nan
    np.testing.assert_allclose(slope_products(pixels, dimension), expected, atol=1e-5)


@pytest.mark.parametrize("size", [[9, 7], [6, 8, 5]])
def test_weighted_slopes_are_those_of_the_channels(size):
    grid, rng = oblique_grid(size, 0), np.random.default_rng(0)
    raster = Raster(rng.normal(size=(*grid.shape, 5)).astype("f4"), grid)
    raster.pixels.reshape(-1, 5)[20] = np.nan
    points, weights = grid.to_physical(rng.uniform(-1, size, (300, len(size)))), rng.normal(size=(300, 5)).astype("f4")
    values = raster.read(points, slopes := np.empty((300, 5, len(size))))
    expected = np.where(np.isnan(values[:, :1]), 0, np.einsum("nc,nci->ni", weights, slopes))
    np.testing.assert_allclose(raster.weighted_slopes(points, weights), expected, atol=1e-5)


@pytest.mark.parametrize(("dimension", "widest"), [(2, 0.05), (3, 0.25)])
def test_the_turns_come_near_every_turn_and_its_mirror_image(dimension, widest):
    slight, symmetries = covering(dimension, [(0, 1), (0, 2), (1, 2)][: 2 * dimension - 3], widest)
    products = (symmetries.mT[:, None] @ slight).reshape(-1, dimension, dimension)
    for seed in range(100):
        wanted = turn(dimension, seed) * [(-1) ** seed, 1, 1][:dimension]
        assert angles(products @ wanted.T).min() < 1.15 * widest


@pytest.mark.parametrize("shape", [(90, 90), (36, 36, 36)])
def test_the_highest_peak_is_the_true_turn_and_shift(shape):
    dimension, (first, second) = len(shape), contrasts(shape, 1.5)
    slight, symmetries = covering(dimension, [(0, 1), (0, 2), (1, 2)][: 2 * dimension - 3], 0.25)
    second, truth = moved(second, symmetries[5].T @ slight[1], 7.0)
    first = part(first, [2] * dimension, [2 * shape[0] // 3] * dimension)
    rasters = [Raster(image.pixels.astype("f4"), image.grid) for image in (first, second)]
    images = [Orientations.of(raster, 3, np.eye(dimension, dimension + 1), False) for raster in rasters]
    peaks = best_shifts(images, (3, 3), (slight[:3], symmetries), 40 if dimension == 2 else 20)
    best = peaks.heights.argmax()
    np.testing.assert_allclose(peaks.linear[best], truth[:-1, :-1], atol=1e-9)
    assert np.linalg.norm(peaks.shifts[best] - truth[:-1, -1]) < 3


def test_repeats_are_the_patterns_periods():
    tiles = np.tile(texture((17, 23), blur=1), (7, 6))[..., None].astype("f4")
    shifts = repeats(Raster(tiles, Grid.create([138, 119], [2, 1])), 1, 6)
    assert len(shifts) == 2 and not (shifts % [46, 17]).any() and shifts.any(axis=1).all()
    assert not len(repeats(Raster(texture((119, 138, 1)).astype("f4"), Grid.create([138, 119])), 1, 6))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(150, 140), (48, 44, 40)])
def test_any_turn_is_found(shape, seed):
    fixed, moving = contrasts(shape)
    moving, truth = moved(moving, turn(len(shape), seed), 300.0)
    result = hdmi.register(fixed, moving)
    assert gap(result, truth, fixed.grid) < 0.15 and result.reliable


@pytest.mark.parametrize(("shape", "size"), [((150, 140), 0.5), ((150, 140), 2), ((44, 44, 40), 1.8)])
def test_sizes_from_half_to_double_are_found(shape, size):
    fixed, moving = contrasts(shape)
    moving, truth = moved(moving, size * turn(len(shape), 1))
    result = hdmi.register(fixed, moving, "similarity")
    assert gap(result, truth, fixed.grid) < 0.2 * size and result.reliable


@pytest.mark.parametrize("is_fixed", [True, False])
def test_a_tile_of_a_fiftieth_is_found_on_either_side(is_fixed):
    fixed, moving = contrasts((400, 400), 1.5)
    tile = part(fixed if is_fixed else moving, [310, 40], [56, 56])
    moving, truth = moved(moving if is_fixed else tile, turn(2, 2))
    result = hdmi.register(tile if is_fixed else fixed, moving)
    assert gap(result, truth, tile.grid) < 0.2 and result.reliable


def test_the_search_reads_a_users_feature_images():
    fixed, moving = contrasts((120, 120))
    moving, truth = moved(moving, turn(2, 0))
    blanks = [replace(image, pixels=texture(image.pixels.shape, n + 5, 0)) for n, image in enumerate((fixed, moving))]
    own = hdmi.features.FeatureImages(fixed, moving, hdmi.features.Neighborhood())
    assert gap(hdmi.register(*blanks, features=own), truth, fixed.grid) < 0.2


@pytest.mark.parametrize("shape", [(120, 110), (44, 40, 42)])
def test_a_mirror_image_is_returned_only_if_it_is_allowed(shape):
    fixed, moving = contrasts(shape)
    moving, truth = moved(moving, turn(len(shape), 0) * [-1, 1, 1][: len(shape)])
    refused, allowed = (hdmi.register(fixed, moving, allow_mirror=allow) for allow in (False, True))
    assert np.linalg.det(refused.transform.matrix) > 0 and "looks mirrored" in str(refused.verdict)
    assert gap(allowed, truth, fixed.grid) < 0.15 and allowed.reliable
    assert mapped(allowed.moving_to_fixed, mapped(allowed.fixed_to_moving, [fixed.grid.center]))[0] == pytest.approx(
        fixed.grid.center
    )


def test_a_symmetric_object_is_not_taken_for_its_mirror_image():
    fixed, moving = (
        replace(own, pixels=np.hstack([own.pixels, own.pixels[:, ::-1]]), grid=Grid.create([120, 110]))
        for own in contrasts((110, 60))
    )
    moving, truth = moved(moving, turn(2, 1))
    result = hdmi.register(fixed, moving)
    assert gap(result, truth, fixed.grid) < 0.15 and result.reliable


@pytest.mark.parametrize("kind", ["rigid", "affine"])
def test_a_slice_finds_its_level_and_tilt(kind):
    truth = sitk.Euler3DTransform([0, 0, 0], 0.25, -0.15, 0.4, [4, -3, 14])
    first, second = (sitk.Cast(own, sitk.sitkFloat32) for own in phantom.pair(sitk.TranslationTransform(3), 80, 1.6))
    section = sitk.Resample(first, first[:, :, 40:41], truth)
    result, points = hdmi.register(section, second, kind), Grid.of(section).corners(0.4) * [1, 1, 0]
    assert np.linalg.norm(result.transform.map(points) - mapped(truth, points), axis=1).mean() < 0.6 and result.reliable


def test_among_equals_the_pose_nearest_the_headers_wins():
    tiles = np.tile(texture((30, 30), blur=1.5), (9, 9))
    result = hdmi.register(tiles[93:183, 125:215], hdmi.Image.from_array(tiles, origin=[-90, -120]), "translation")
    assert result.fixed_to_moving.GetParameters() == pytest.approx((5, 3), abs=0.1) and result.verdict.doubt == "rival"


@pytest.mark.parametrize("seed", range(3))
def test_a_lone_cell_in_noise_is_found(seed):
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:200, :200] - 100
    body, nucleus = np.hypot(x / 24, y / 17) + 0.12 * texture(x.shape, seed, 8) < 1, np.hypot(x - 8, y - 4) < 7
    fixed, moving = (hdmi.Image.from_array(body + sign * nucleus + rng.normal(0, 0.1, x.shape)) for sign in (1.0, -0.6))
    moving, truth = moved(moving, turn(2, seed))
    assert gap(hdmi.register(fixed, moving), truth, fixed.grid.cropped([70, 70], [60, 60])) < 0.5


def test_a_head_that_is_back_to_front():
    truth = sitk.Euler3DTransform([0, 0, 0], 0, 0, np.pi)
    result, unsearched = (hdmi.register(*heads(truth, 80), search=search) for search in (True, False))
    assert error(result.fixed_to_moving, truth) < 0.6 and result.reliable and not unsearched.reliable


@pytest.mark.parametrize(
    ("name", "tolerance"), [("retina/retina_24", 8), ("sar_optical/io1", 6), ("rgb_thermal/visionvi0", 3.9)]
)
def test_real_pairs(data, name, tolerance):
    result = hdmi.register(data / f"{name}_fixed.jpg", data / f"{name}_moving.jpg", "affine")
    points, targets = np.hsplit(np.loadtxt(data / f"{name}_landmarks.csv", delimiter=",", skiprows=1), 2)
    assert np.linalg.norm(result.transform.map(points) - targets, axis=1).mean() < tolerance and result.reliable


def test_pet_against_ct(data):
    result = hdmi.register(*(data / f"sts_pet_ct_mr/STS_024_{name}.nii.gz" for name in ("PET", "CT")))
    assert gap(result, np.eye(4), result.fixed_grid) < 3 and result.reliable


@pytest.mark.parametrize("seed", range(6))
def test_an_aligned_pair_that_looks_the_same_upside_down_stays(seed):
    half = texture((60, 120), seed)
    scene = np.vstack([half, half[::-1, ::-1]])
    assert hdmi.register(scene, np.cos(0.7 * scene + 1), seed=seed).movement < 0.2
