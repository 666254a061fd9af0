"""Segmentation and tracking, on images whose regions are known."""

import io

import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import oblique_grid, texture
from scipy.ndimage import gaussian_filter
from scipy.stats import norm, rankdata

import itk_hdmi as hdmi
from itk_hdmi.grid import Grid
from itk_hdmi.io.seeds import as_seeds
from itk_hdmi.segmentation.cells import Cells
from itk_hdmi.segmentation.lattice import Blocks


def ball(shape, radius=0.32):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) / shape - 0.5, axis=-1) < radius


def with_one_histogram(inside, inner, outer):
    """Each channel is exactly uniform in both regions."""
    image = np.empty(inner.shape)
    for region, own in ((inside, inner), (~inside, outer)):
        image[region] = rankdata(own[region], axis=0) / region.sum()
    return image


def grains(shape, radius=0.32):
    inside = ball(shape, radius)
    return with_one_histogram(inside, texture(shape, 1, 1.5), texture(shape, 2, 0)), 1 + inside


def seeds_for(truth, half=3):
    """One square in the middle, and one near a corner."""
    seeds = np.zeros(truth.shape, np.uint8)
    for centre in (np.array(truth.shape) // 2, [half + 2] * truth.ndim):
        box = tuple(slice(own - half, own + half + 1) for own in centre)
        seeds[box] = truth[box]
    return seeds


@pytest.mark.parametrize("shape", [(128, 128), (64, 64, 64), (600, 600)], ids=str)
def test_two_textures_with_one_histogram(shape):
    image, truth = grains(shape)
    assert (hdmi.segment(image, seeds_for(truth)) == truth).mean() > 0.97


def colours():
    red, green, blue = np.random.default_rng(0).normal(size=(3, 128, 128))
    inner, outer = (np.stack([red, sign * red + 0.5 * green, blue], axis=-1) for sign in (1, -1))
    pixels = with_one_histogram(ball(red.shape), inner, outer)
    return hdmi.Image.from_array(pixels, channel_axis=-1), 1 + ball(red.shape)


@pytest.mark.parametrize("features", [None, "intensity", hdmi.features.Neighborhood(normalize="none")], ids=str)
def test_two_colours_with_one_histogram_in_each_channel(features):
    image, truth = colours()
    assert (hdmi.segment(image, seeds_for(truth, 5), features=features) == truth).mean() > 0.97


def bands():
    truth = np.array([3, 200, 7, 41], np.uint8)[np.indices((80, 120))[1] // 30]
    return np.searchsorted([3, 7, 41, 200], truth) + np.random.default_rng(0).normal(0, 0.5, truth.shape), truth


def test_four_regions_from_single_clicks_keep_their_labels():
    image, truth = bands()
    seeds = np.zeros_like(truth)
    seeds[40, 15::30] = truth[40, 15::30]
    labels = hdmi.segment(image, seeds, threads=1)
    assert labels.dtype == np.uint8 and (labels == truth).mean() > 0.98
    assert np.array_equal(labels, hdmi.segment(image, seeds, threads=3))


def test_a_rough_outline_moves_to_the_boundary():
    image, truth = grains((128, 128))
    outline = np.zeros(truth.shape, np.uint8)
    outline[25:85, 40:112] = 5
    assert (hdmi.segment(image, outline) == 5 * (truth - 1)).mean() > 0.97
    assert (hdmi.segment(image, 1 + (outline > 0), rough=True) == truth).mean() > 0.97
    assert np.array_equal(hdmi.segment(image, 1 + (outline > 0)), 1 + (outline > 0))  # sure seeds never move


def test_what_is_masked_or_missing_gets_no_label():
    image, truth = grains((128, 128))
    mask = np.indices(truth.shape)[1] < 100
    image[100:] = np.nan
    labels = hdmi.segment(image, seeds_for(truth), mask=mask)
    assert not labels[100:].any() and not labels[:, 100:].any() and (labels == truth)[:100, :100].mean() > 0.97


def test_a_small_spot_does_not_spread_over_what_is_a_little_like_it():
    spot = ball((128, 128), 0.06)
    image = 3 * spot + texture(spot.shape, blur=8) / 2 + np.random.default_rng(0).normal(0, 0.3, spot.shape)
    labels = hdmi.segment(image, seeds_for(1 + spot))
    assert 2 * (spot & (labels == 2)).sum() / (spot.sum() + (labels == 2).sum()) > 0.9


def test_thin_vessels_are_not_smoothed_away():
    rng, vessels = np.random.default_rng(0), np.abs(texture((160, 160), blur=7)) < 0.22
    seeds = (1 + vessels) * (rng.random(vessels.shape) < 0.03)
    labels = hdmi.segment(vessels + rng.normal(0, 0.25, vessels.shape), seeds)
    assert 2 * (vessels & (labels == 2)).sum() / (vessels.sum() + (labels == 2).sum()) > 0.95


def test_a_texture_with_large_parts_is_not_split_into_them():
    """Outside, smooth tiles lie between thin joints. Only the joints are seeded."""
    inside, (y, x) = ball((256, 256)), np.indices((256, 256))
    tiles = 3 * ((x % 20 < 5) | (y % 40 < 4)) + texture(x.shape, 2, 1.5)
    seeds = np.zeros(x.shape, np.uint8)
    seeds[120:135, 120:135], seeds[10:60, 20:27] = 2, 1
    labels = hdmi.segment(with_one_histogram(inside, texture(x.shape, 1, 1.5), tiles), seeds)
    assert (labels == 1 + inside).mean() > 0.95


def test_smoothness_shortens_the_boundary():
    image, truth = bands()
    seeds = truth * (np.indices(truth.shape)[0] == 40)
    rough, smooth = (hdmi.segment(image, seeds, smoothness=own) for own in (0.05, 1))
    assert np.count_nonzero(np.diff(rough)) > 2 * np.count_nonzero(np.diff(smooth))


def test_the_evidence_is_that_of_two_gaussians():
    rng, count = np.random.default_rng(0), 40_000
    values = np.concatenate([rng.normal(0, 1, count), rng.normal(1, 2, count)]).astype(np.float32)[:, None]
    examples = np.split(np.arange(2 * count), 2)
    cells = Cells.create(values.__getitem__, Grid.create([count, 2], 1, 0, np.eye(2)), examples, rng)
    shares = np.exp(cells.evidence(list(cells.of_pixels)))[cells.of_pixels.ravel(), 0]
    first, second = norm.pdf(values[:, 0]), norm.pdf(values[:, 0], 1, 2)
    assert np.abs(shares - first / (first + second)).mean() < 0.04


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(8, 40), min_size=2, max_size=3), st.integers(400, 3000))
def test_a_pixel_gets_the_value_of_the_block_that_holds_it(size, most):
    blocks = Blocks.of(oblique_grid(size, 0), most)
    numbers = np.arange(blocks.grid.size.prod()).reshape(blocks.grid.shape)
    assert numbers.size <= most and np.array_equal(blocks.thinned(blocks.spread(numbers)), numbers)
    assert np.array_equal(blocks.spread(numbers).ravel(), blocks.holding(np.arange(np.prod(size))))


def test_the_command(command, tmp_path):
    truth, grid = 1 + ball((30, 40, 36)), oblique_grid([36, 40, 30], 1)
    noise = np.random.default_rng(0).normal(0, 0.4, (2, *truth.shape))
    for name, pixels in {"ct": noise[0], "pet": noise[1] + truth, "seeds": seeds_for(truth)}.items():
        sitk.WriteImage(grid.stamp(sitk.GetImageFromArray(pixels)), f"{name}.nii.gz")
    arguments = "segment", "ct.nii.gz", "seeds.nii.gz", "--channel", "pet.nii.gz", "-o", "out/tumour.nii.gz"
    status, said = command(*arguments)
    labels = hdmi.read_image("out/tumour.nii.gz")
    assert status == 0 and labels.grid.matches(grid) and (labels.pixels[..., 0] == truth).mean() > 0.98
    assert f"label 2 has {(labels.pixels == 2).sum():,} pixels" in said
    picture = np.asarray(PIL.Image.open(io.BytesIO((tmp_path / "out/tumour_overlay.png").read_bytes())), int)
    seeds, regions = np.array_split(picture[..., 2] - picture[..., 0] > 20, 2, axis=1)  # label 2 is blue
    assert 0 < 3 * seeds.mean() < regions.mean() < 0.4
    assert "already exists" in command(*arguments)[1]


def test_seeds_may_be_painted_in_colours(command):
    image, truth = grains((128, 128))
    PIL.Image.fromarray((255 * image).astype(np.uint8)).save("grains.png")
    for name, paper in {"black": (0, 0, 0, 255), "clear": (255, 255, 255, 0), "white": (255,) * 4}.items():
        paints = np.array([paper, (0, 0, 255, 255), (255, 0, 0, 255)], np.uint8)
        PIL.Image.fromarray(paints[seeds_for(truth)]).save(f"{name}.png")
        assert command("segment", "grains.png", f"{name}.png", "-o", f"from_{name}.png")[0] == 0
        assert (np.asarray(PIL.Image.open(f"from_{name}.png")) == truth).mean() > 0.97


def strokes(*values, blur=0):
    """Two apart, one across and one aslant."""
    y, x = np.indices((96, 96))
    shapes = (abs(y - 12) < 3) & (abs(x - 45) < 30), (abs(y - x) < 4) & (abs(x - 60) < 20)
    paper, *paints = np.atleast_2d(np.transpose(values)).T.astype(float)
    picture = paper + sum(
        gaussian_filter(1.0 * own, blur)[..., None] * (paint - paper) for own, paint in zip(shapes, paints, strict=True)
    )
    return PIL.Image.fromarray(picture.round().astype(np.uint8).squeeze()), shapes


@pytest.mark.parametrize(("name", "blur"), [("a.jpg", 0), ("a.png", 0.5), ("a.png", 1.5), ("a.jpg", 1)])
@pytest.mark.parametrize(
    ("paints", "labels"),
    [((0, 120, 240), (120, 240)), ((255, 0, 128), (1, 2)), (((255,) * 3, (255, 0, 0), (0, 0, 255)), (2, 1))],
)
def test_soft_or_compressed_strokes_give_their_own_regions(tmp_path, name, blur, paints, labels):
    picture, shapes = strokes(*paints, blur=blur)
    picture.save(tmp_path / name, quality=90)
    seeds = as_seeds(tmp_path / name, Grid.create([96, 96]))
    assert len(np.unique(seeds)) == 3
    for shape, label in zip(shapes, labels, strict=True):
        found = np.bincount(seeds[shape]).argmax()
        assert found == pytest.approx(label, rel=0.1) and ((seeds == found) ^ shape).sum() < 0.3 * shape.sum()


def test_hard_labels_stay_as_they_are_in_a_palette_too(tmp_path):
    labels = np.pad(np.kron(np.arange(1, 41).reshape(5, 8), np.ones((8, 8))), 20).astype(np.uint8)
    (picture := PIL.Image.fromarray(labels)).save(tmp_path / "grey.png")
    picture.putpalette(np.random.default_rng(0).integers(256, size=768).tolist())
    picture.save(tmp_path / "palette.png")
    for name in ("grey.png", "palette.png"):
        np.testing.assert_array_equal(as_seeds(tmp_path / name, Grid.create(labels.shape[::-1])), labels)


@pytest.mark.parametrize(
    ("seeds", "options", "message"),
    [
        (np.zeros((40, 40)), {}, "mark 0"),
        (np.ones((40, 40)), {}, "mark 1"),
        (np.arange(1600).reshape(40, 40), {}, "2 to 100"),
        (texture((40, 40)), {}, "whole number"),
        (np.eye(30), {}, "shape"),
        (np.eye(40), {"smoothness": 0}, "smoothness"),
    ],
)
def test_bad_seeds(seeds, options, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.segment(texture((40, 40)), seeds, **options)


def crossing(path, size, shape):
    """A patch of its own texture crosses a background, in noise. `path` and `size` have x first."""
    rng, patch = np.random.default_rng(0), texture(size[::-1], 1)
    frames = texture(shape) + rng.normal(0, 0.15, (len(path), *shape))
    for frame, corner in zip(frames, path, strict=True):
        frame[tuple(map(slice, corner[::-1], (corner + size)[::-1]))] = patch + rng.normal(0, 0.15, patch.shape)
    return frames


PATH, SIZE = np.array([[10 + 5 * time, 40 + time**2 // 3] for time in range(10)]), np.array([24, 18])


@pytest.mark.parametrize(
    "region", [(10, 40, 24, 18), np.s_[40:58, 10:34], np.pad(np.ones((18, 24)), [(40, 42), (10, 66)])]
)
def test_a_region_is_tracked(region):
    boxes = hdmi.track(crossing(PATH, SIZE, (100, 100)), region)
    assert np.array_equal(boxes, np.hstack([PATH, np.tile(SIZE, (10, 1))]))


def test_a_region_is_tracked_through_volumes():
    path = np.array([[4, 6, 8], [6, 7, 8], [9, 7, 6]])
    boxes = hdmi.track(list(crossing(path, np.array([14, 12, 10]), (30, 30, 30))), (*path[0], 14, 12, 10))
    assert np.array_equal(boxes[:, :3], path)


def test_a_hidden_region_has_no_box_and_is_found_again():
    frames = crossing(PATH, SIZE, (100, 100))
    frames[4:6] = texture((100, 100))
    boxes = hdmi.track(frames, (*PATH[0], *SIZE))
    assert np.isnan(boxes[4:6]).all() and np.array_equal(np.delete(boxes, [4, 5], 0)[:, :2], np.delete(PATH, [4, 5], 0))


@pytest.mark.parametrize(
    ("region", "message"), [((90, 0, 20, 20), "does not lie"), ((1, 2), "no box"), ((0, 0, 2, 2), "4 pixels")]
)
def test_a_bad_region(region, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.track(crossing(PATH, SIZE, (100, 100)), region)
