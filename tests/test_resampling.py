"""Labels stay labels, the fill is the image's own background, and shrinking does not alias."""

import json
from itertools import permutations

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import shifted_views, texture
from scipy.ndimage import distance_transform_edt, gaussian_filter, label

import itk_hdmi as hdmi
from itk_hdmi.grid import Grid
from itk_hdmi.images.labels import looks_like_labels
from itk_hdmi.images.resampling import resample

Y, X = np.mgrid[:200, :200] - 99.5
RADIUS = np.hypot(X, Y)
NOISE = np.random.default_rng(0).normal(size=X.shape)
BODY = 40 + 60 * texture(X.shape) + 12 * NOISE


def scattered(shape, count, seed=0):
    points = np.zeros(shape, np.int32)
    points.flat[np.random.default_rng(seed).choice(points.size, count, replace=False)] = np.arange(1, count + 1)
    return points


def cells(shape, count):
    """They fill the image, and are numbered in the order of its rows."""
    seeds = label(scattered(shape, count))[0]
    return seeds[tuple(distance_transform_edt(seeds == 0, return_distances=False, return_indices=True))]


def lines(gap):
    image = np.zeros((100 * gap, 60), np.int16)
    image[::gap, 5:55] = (np.arange(1, 101) if gap > 1 else np.random.default_rng(0).permutation(100))[:, None]
    return image


LABELS = {
    "points": scattered((256, 256), 100),
    "points in a volume": scattered((90, 100, 110), 60),
    "lines": lines(5),
    "lines that touch": lines(1),
    "cells": cells((120, 130), 500),
    "cells as floats": cells((20, 30, 40), 300).astype(np.float32),
    "specks": label(texture((150, 150), blur=1) > 1.5)[0],
    "vertebrae": np.pad(np.repeat(np.arange(1, 26), 4)[:, None, None] * np.ones((9, 9), int), 6),
    "layers": np.digitize(Y + 5 * np.sin(X / 20), np.linspace(-80, 80, 11)),
}
INTENSITIES = {
    "padded CT": np.where(RADIUS > 99, -3024, np.where(RADIUS > 30, -1024, BODY)).astype(np.int16),
    "dose": np.rint(70 * np.exp(-(RADIUS**2) / 4000)),
    "dose in tens, cut at the skin": 10 * np.rint(30 * np.exp(-(RADIUS**2) / 4000)) * (np.abs(X) < 50),
    "dose of a square field": np.rint(gaussian_filter(60.0 * (np.maximum(abs(X), abs(Y)) < 60), 4)),
    "dose in a volume": np.rint(50 * np.exp(-((np.indices((40, 44, 48)) - 20.5) ** 2).sum(axis=0) / 300)),
    "faint noise on a slope": np.rint(X / 4 + 0.7 * NOISE),
    "a small lesion in an empty volume": np.pad(np.rint(500 + 90 * texture((5, 5, 5), blur=0.7)), 70),
    "few counts": np.random.default_rng(0).poisson(14 * (RADIUS < 40)),
    "saturated": (128 + 300 * texture(X.shape, blur=6)).clip(0, 255).astype(np.uint8),
}


@pytest.mark.parametrize("name", [*LABELS, *INTENSITIES])
def test_the_guess_is_right_along_any_axis(name):
    pixels = (LABELS | INTENSITIES)[name]
    for axes in permutations(range(pixels.ndim)):
        assert looks_like_labels(hdmi.Image.from_array(pixels.transpose(axes))) == (name in LABELS)


def test_the_guess_on_real_images(data):
    for path in [*data.glob("[acl]*/*.nii.gz"), *data.glob("brain_ibsr/*"), *data.glob("lung_ct/*.mha")]:
        if path.parent.name != "awkward":
            assert looks_like_labels(hdmi.read_image(path)) == ("label" in path.name or "mask" in path.name), path


@pytest.mark.parametrize(
    ("pixels", "background", "tolerance"),
    [
        (np.where(RADIUS > 60, -1000, BODY).astype(np.int16), -1000, 0),
        (np.where(X > 70, -1000 + 10 * NOISE, BODY), -1000, 5),  # the body crosses most of the border
        (np.where(X > 40, 240 + 3 * NOISE, 110 + BODY / 3).astype(np.uint8), 240, 3),  # a bright-field slide
        (np.where(RADIUS > 60, 500 + 3 * NOISE, 460 + BODY), 500, 2),  # phase contrast
        (np.where(RADIUS > 60, np.nan, BODY), np.nan, 0),
        ((X < 80).astype(np.uint8), 0, 0),  # a mask that fills most of the border
        (np.ones(X.shape, np.uint8), 0, 0),
        (np.where(RADIUS > 60, 255, X > 0).astype(np.uint8), 255, 0),
    ],
)
def test_the_fill_is_the_background(pixels, background, tolerance):
    image = hdmi.Image.from_array(pixels)
    outside = resample(image, image.grid, sitk.TranslationTransform(2, [500, 0])).pixels
    np.testing.assert_allclose(outside, background, atol=tolerance)


def test_each_channel_has_its_background_and_alpha_is_transparent():
    pixels = np.where(RADIUS[..., None] > 60, [250, 240, 230, 255], BODY.clip(1)[..., None]).astype(np.uint8)
    image = hdmi.Image(pixels, Grid.create([200, 200]), has_alpha=True)
    assert resample(image, image.grid, sitk.TranslationTransform(2, [50, 0])).pixels[0, -1].tolist() == [
        250,
        240,
        230,
        0,
    ]


@pytest.mark.parametrize("interpolation", ["auto", "linear", "cubic"])
@pytest.mark.parametrize(("period", "dtype"), [(2, "u1"), (3, "f8"), (5, "f4")])
@pytest.mark.parametrize("by_the_transform", [False, True])
def test_shrinking_keeps_the_mean_of_fine_stripes(interpolation, period, dtype, by_the_transform):
    image = hdmi.Image.from_array((210 * (np.indices((60, 12, 14))[0] % period == 0)).astype(dtype))
    stretch = sitk.ScaleTransform(3, [1, 1, period if by_the_transform else 1])
    grid = Grid.create([14, 12, 60 // period], [1, 1, 1 if by_the_transform else period])
    np.testing.assert_allclose(resample(image, grid, stretch, interpolation).pixels[2:-2], 210 / period, atol=6)


def test_shrinking_blurs_no_other_axis_and_no_labels():
    image, grid = hdmi.Image.from_array(np.tile(BODY[0], (40, 1))), Grid.create([200, 10], [1, 4])
    np.testing.assert_allclose(resample(image, grid, None).pixels[..., 0], image.pixels[:10, :, 0], atol=1e-3)
    for pixels in (LABELS["cells"], 255 * (np.abs(RADIUS - 50) < 1), LABELS["lines"].astype(float)):
        image = hdmi.Image.from_array(pixels)
        assert np.isin(resample(image, image.grid.shrunk(4), None).pixels, pixels).all()


@pytest.mark.parametrize(
    ("arguments", "image", "summary"),
    [
        ("register fixed.mha labels.mha", "out/resampled.mha", "out"),
        ("batch fixed.mha labels.mha", "out/labels/resampled.mha", "out/labels"),
        ("group fixed.mha labels.mha", "out/labels_resampled.mha", "out"),
    ],
)
def test_commands_keep_labels_and_say_so(command, tmp_path, arguments, image, summary):
    fixed, moving = shifted_views(64, (3, 2))
    sitk.WriteImage(sitk.GetImageFromArray(fixed), tmp_path / "fixed.mha")
    labels = sitk.GetImageFromArray(np.array([0, 10, 20, 40], "u1")[np.digitize(moving, [100, 128, 150])])
    labels.SetOrigin((0.4, 0.3))
    sitk.WriteImage(labels, tmp_path / "labels.mha")
    arguments = *arguments.split(), "--no-search", "-qo", "out"

    assert "taken for labels, resampled with nearest interpolation, and filled with 0" in command(*arguments)[1]
    record = json.loads((tmp_path / summary / "summary.json").read_text())
    assert record.get("members", [record])[-1]["resampling"]["interpolation"] == "nearest"
    assert np.unique(hdmi.read_image(image).pixels).tolist() == [0, 10, 20, 40]

    command(*arguments, "--overwrite", "--interpolation", "linear", "--fill", 99)
    values = np.unique(hdmi.read_image(image).pixels)
    assert set(values) - {0, 10, 20, 40, 99} and values.max() == 99
    assert "cannot hold fill=-1" in command(*arguments, "--overwrite", "--fill", -1)[1]
