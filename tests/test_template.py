"""Templates and fused labels, on copies of one scene whose deformations are known."""

import json
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import mapped, texture

import itk_hdmi as hdmi
from itk_hdmi.results.report.picture import picture_of
from itk_hdmi.results.report.scene import Scene

SCENE = sitk.GetImageFromArray(texture((80, 80)).astype(np.float32) + 4)
POINTS = np.random.default_rng(0).uniform(20, 60, (200, 2))


def bend(seed, sign=1, size=4):
    transform = sitk.BSplineTransformInitializer(SCENE, [2, 2])
    transform.SetParameters((sign * np.random.default_rng(seed).normal(0, size, 50)).tolist())
    return transform


def bent(image, transform, interpolator=sitk.sitkBSpline):
    return sitk.Resample(image, transform, interpolator, useNearestNeighborExtrapolator=True)


BENDS = [bend(seed, sign) for seed in (1, 2) for sign in (1, -1)]  # their mean is no bend
MEMBERS = [bent(SCENE, own) * gain for own, gain in zip(BENDS, (1, 1000, 0.1, 20), strict=True)]


def in_the_scene(results):
    """Where each member puts points of the template."""
    return np.array([mapped(own, r.points_to_moving(POINTS)) for own, r in zip(BENDS, results, strict=False)])


@pytest.fixture(scope="module")
def template():
    return hdmi.build_template(MEMBERS, workers=2)


def test_the_template_has_the_mean_shape_and_no_members_scale(template):
    places = in_the_scene(template.results)
    assert np.linalg.norm(places - places.mean(axis=0), axis=2).mean() < 0.15
    assert np.linalg.norm(places.mean(axis=0) - POINTS, axis=1).mean() < 0.3
    assert np.linalg.norm(mapped(BENDS[0], POINTS) - POINTS, axis=1).mean() > 1.5
    mean, scene = (sitk.GetArrayFromImage(image)[15:-15, 15:-15] for image in (template.image, SCENE))
    assert np.corrcoef(mean.ravel(), scene.ravel())[0, 1] > 0.98
    assert mean[mean > mean.mean()].mean() == pytest.approx(1, abs=0.1)


def test_a_dask_cluster_gives_the_same(template):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        again = hdmi.build_template(MEMBERS, scheduler=cluster.scheduler_address)
    assert np.array_equal(again.mean.pixels, template.mean.pixels)


def test_it_is_saved_whole(template, tmp_path):
    template.save(tmp_path / "t")
    loaded = hdmi.load(tmp_path / "t")
    np.testing.assert_allclose(in_the_scene(loaded), in_the_scene(template.results), atol=1e-3)
    assert np.array_equal(hdmi.read_image(tmp_path / "t/template.nii.gz").pixels, template.mean.pixels)
    assert [own.history for own in loaded] == [own.history for own in template.results]


def test_the_command_leaves_a_stranger_out(command, tmp_path):
    stranger = sitk.GetImageFromArray(texture((80, 80), seed=9))
    for name, image in zip("abcde", [stranger, *MEMBERS], strict=True):
        sitk.WriteImage(image, f"{name}.nii.gz")
    status, said = command("template", *(f"{name}.nii.gz" for name in "abcde"), "-t", "bspline", "-o", "out")
    assert status == 3 and "4 of 5 members" in said and "a: unreliable" in said
    assert np.linalg.norm(in_the_scene(hdmi.load("out")[1:]).mean(axis=0) - POINTS, axis=1).mean() < 0.4
    mean = hdmi.read_image("out/template.nii.gz").pixels[15:-15, 15:-15]
    assert np.corrcoef(mean.ravel(), sitk.GetArrayFromImage(SCENE)[15:-15, 15:-15].ravel())[0, 1] > 0.97
    files = json.loads((tmp_path / "out/summary.json").read_text())["files"]
    assert {"report.html", "c_resampled.nii.gz", "c_fixed_to_moving.tfm"} <= set(files)


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        (MEMBERS[:1], {}, "two or more"),
        (MEMBERS, {"rounds": 0}, "rounds"),
        (MEMBERS, {"masks": [None]}, "one for each"),
        ([MEMBERS[0], "missing.mha"], {}, "missing.mha"),
    ],
)
def test_a_bad_template(images, options, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.build_template(images, **options)


LABELS = np.choose(np.digitize(texture((80, 80), seed=3, blur=6), [-0.5, 0.5]), [0, 7, 1001]).astype(np.uint16)


def test_atlases_of_another_contrast_label_an_image():
    labels = sitk.GetImageFromArray(LABELS)
    atlases = [(bent(sitk.Cos(SCENE), own), bent(labels, own, sitk.sitkNearestNeighbor)) for own in BENDS[:3]]
    with pytest.warns(UserWarning, match="Atlas 3 is left out"):
        fused = hdmi.fuse_labels(SCENE, [*atlases, (texture((80, 80), seed=9), LABELS.T.copy())])
    assert fused.GetPixelID() == sitk.sitkUInt16
    assert (sitk.GetArrayFromImage(fused) == LABELS)[8:-8, 8:-8].mean() > 0.985


def test_the_atlas_that_agrees_outvotes_two_that_do_not():
    scene, other = texture((80, 80)), texture((80, 80), seed=4)
    is_left = np.indices(scene.shape)[1] < 30
    wrong = np.where(is_left, other, scene), np.where(is_left, 5, LABELS)
    right = scene + np.random.default_rng(0).normal(0, 0.1, scene.shape), LABELS
    assert (hdmi.fuse_labels(scene, [wrong, right, wrong], "rigid") == LABELS).mean() > 0.98


@pytest.mark.parametrize(
    ("atlases", "message"),
    [([], "one or more pairs"), ([SCENE, LABELS], "one or more pairs"), ([(SCENE, SCENE)], "whole number")],
)
def test_bad_atlases(atlases, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.fuse_labels(SCENE, atlases)


def test_thin_labels_on_which_all_atlases_agree_survive():
    scene, labels = texture((60, 60)), np.zeros((60, 60), np.uint8)
    labels[10, 10], labels[20:50, 30], labels[np.arange(25, 45), np.arange(5, 25)] = 1, 2, 3
    np.testing.assert_array_equal(hdmi.fuse_labels(scene, [(scene, labels)] * 2, "rigid"), labels)


def test_a_mark_for_no_data_leaves_the_template_as_nan_does():
    members, holes = [texture((48, 48)) + 0.05 * texture((48, 48), seed) for seed in (1, 2)], texture((48, 48), 3) > 1.7
    first, second = (
        hdmi.build_template([members[0], np.where(holes, mark, members[1])], "rigid", rounds=1, workers=1, effort=0.2)
        for mark in (np.nan, -9999)
    )
    np.testing.assert_allclose(first.image, second.image, atol=1e-3)


def test_a_groups_report_keeps_no_picture_of_each_member():
    result = hdmi.register(SCENE, SCENE, "translation", search=False)
    peaks = []
    for count in (2, 100):
        tracemalloc.start()
        picture_of(Scene.of_group([result] * count, ["a"] * count))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
