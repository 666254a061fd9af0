"""What follows a registration: saving and loading, chains, series, cohorts' tables, and evaluation."""

import csv
import json
import pickle
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scenes import bent_heads, error, heads, mapped, oblique_grid, points_in_the_head, rigid, rigid_heads, texture

import itk_hdmi as hdmi

POINTS = points_in_the_head(2)
pixels = sitk.GetArrayFromImage


@pytest.fixture(scope="module")
def linear():
    return hdmi.register(*rigid_heads(2)[:2])


@pytest.fixture(scope="module")
def dense():
    return hdmi.register(*bent_heads(2)[:2], "dense")


@pytest.mark.parametrize("kind", ["linear", "dense"])
def test_a_result_is_saved_and_loaded(kind, request, tmp_path):
    (result := request.getfixturevalue(kind)).save(tmp_path / "r")
    for loaded in (hdmi.load(tmp_path / "r"), pickle.loads(pickle.dumps(result))):
        assert (loaded.verdict, loaded.uncertainty, loaded.history) == (
            result.verdict,
            result.uncertainty,
            result.history,
        )
        np.testing.assert_allclose(loaded.points_to_moving(POINTS), mapped(result.fixed_to_moving, POINTS), atol=1e-9)
        np.testing.assert_allclose(loaded.points_to_fixed(loaded.points_to_moving(POINTS)), POINTS, atol=0.01)
        np.testing.assert_allclose(pixels(loaded.resample()), pixels(result.resample()), atol=1e-4)
        assert loaded._repr_png_() == (tmp_path / "r/report.png").read_bytes()
    with pytest.raises(hdmi.InputError, match="already exists"):
        result.save(tmp_path / "r")
    with pytest.raises(hdmi.InputError, match="not at hand"):
        hdmi.load(tmp_path / "r").resample_to_moving()


def test_a_deformation_resamples_as_simpleitk_does_in_both_directions(dense):
    fixed, moving, _ = bent_heads(2)
    np.testing.assert_allclose(
        pixels(dense.resample(fill=0)), pixels(sitk.Resample(moving, fixed, dense.fixed_to_moving)), atol=1e-3
    )
    assert (
        np.abs(pixels(dense.resample_to_moving(fill=0) - sitk.Resample(fixed, moving, dense.moving_to_fixed))).mean()
        < 0.1
    )


def test_the_matrix_and_the_plot(linear, dense):
    np.testing.assert_allclose(
        POINTS @ linear.matrix[:2, :2].T + linear.matrix[:2, 2], mapped(linear.fixed_to_moving, POINTS)
    )
    assert np.isnan(linear.points_to_fixed([[np.nan, 1], [2, 3]])).tolist() == [[True, True], [False, False]]
    assert linear.plot().axes[0].images[0].get_array().std() > 20
    with pytest.raises(hdmi.InputError, match="no matrix"):
        _ = dense.matrix


@pytest.mark.parametrize("form", ["result", "folder", "matrix", "landmarks", "fit"])
def test_each_form_of_a_start(form, tmp_path):
    truth = sitk.Euler2DTransform([0, 0], 2.5, [4, -3])
    (earlier := hdmi.register(*heads(truth))).save(tmp_path / "r")
    clicks = POINTS[:4], mapped(truth, POINTS[:4]).round()
    start = {"result": earlier, "folder": tmp_path / "r", "matrix": earlier.matrix, "landmarks": clicks}
    found = hdmi.register(*heads(truth), initial=start.get(form, hdmi.from_landmarks(*clicks, "rigid")))
    assert error(found.fixed_to_moving, truth) < 0.2 and not found.settings["search"]


def test_names_stand_for_features_and_measures():
    images, objects = (
        rigid_heads(2)[:2],
        {"features": hdmi.features.Haar(), "measure": hdmi.measures.RenyiInformation()},
    )
    named, plain = (
        hdmi.Criterion(*images, **own).value(rigid(2)) for own in ({"features": "haar", "measure": "renyi"}, objects)
    )
    assert named == plain
    with pytest.raises(hdmi.InputError, match="haar, pca"):
        hdmi.register(*images, features="harr")


def test_a_chain_takes_any_link_and_interpolates_once(linear, dense, tmp_path):
    sitk.WriteTransform(shift := sitk.TranslationTransform(2, [0.5, 0.5]), tmp_path / "shift.tfm")
    whole = hdmi.chain(dense, linear.inverse(), tmp_path / "shift.tfm", np.eye(3), linear)
    truth = sitk.CompositeTransform([linear.fixed_to_moving, shift, linear.moving_to_fixed, dense.fixed_to_moving])
    np.testing.assert_allclose(whole.points_to_moving(POINTS), mapped(truth, POINTS), atol=1e-9)
    np.testing.assert_allclose(whole.points_to_fixed(mapped(truth, POINTS)), POINTS, atol=0.01)
    once = sitk.Resample(rigid_heads(2)[1], bent_heads(2)[0], truth)
    np.testing.assert_allclose(pixels(whole.resample(fill=0)), pixels(once), atol=1e-3)


def test_links_in_the_wrong_order_are_named():
    a, b, c = (hdmi.Image(np.ones((4, 5, 1)), oblique_grid([5, 4], seed)) for seed in range(3))
    first, second = hdmi.load(rigid(2), fixed=a, moving=b), hdmi.load(rigid(2), fixed=b, moving=c)
    assert hdmi.chain(first, second).moving is c
    for links, cure in (((second, first), "Swap"), ((first, second.inverse()), "Invert the second")):
        with pytest.raises(hdmi.InputError, match=cure):
            hdmi.chain(*links)


def test_a_series_keeps_its_timing(command):
    frames = np.stack([texture((12, 10, 8), seed) for seed in range(4)], axis=-1).astype("f4")
    series = nibabel.Nifti1Image(frames, np.diag([2, 2, 3, 1]))
    series.header.set_zooms([2, 2, 3, 800])
    series.header.set_xyzt_units("mm", "msec")
    series.to_filename("bold.nii.gz")
    nibabel.four_to_three(series)[0].to_filename("t1.nii.gz")
    sitk.WriteTransform(sitk.TranslationTransform(3, [-2, 0, 0]), "t.tfm")
    assert command("apply", "t.tfm", "bold.nii.gz", "-r", "t1.nii.gz", "--threads", 1, "-o", "out.nii.gz")[0] == 0
    for moved in (nibabel.load("out.nii.gz"), hdmi.load("t.tfm", fixed="t1.nii.gz").resample(series)):
        np.testing.assert_allclose(moved.get_fdata()[:-1], frames[1:], atol=1e-5)
        assert moved.header.get_zooms() == (2, 2, 3, 800) and moved.header.get_xyzt_units() == ("mm", "msec")


def test_a_groups_folder_carries_images_a_series_and_labels_back(command):
    frames = [heads(rigid(2, size))[1] for size in (-1, 0.2, 1)]
    for name, image in {
        **dict(zip("abc", frames, strict=True)),
        "all": sitk.JoinSeries(frames),
        "marks": frames[1] > 100,
    }.items():
        sitk.WriteImage(image, f"{name}.mha")
    assert command("group", "a.mha", "b.mha", "c.mha", "-o", "g")[0] == 0
    assert (
        command("apply", "g", "a.mha", "b.mha", "c.mha", "-o", "each")[0]
        == command("apply", "g", "all.mha", "-o", "s.mha")[0]
        == 0
    )
    assert command("apply", "g", "marks.mha", "--inverse", "-o", "back")[0] == 0
    for name, frame, member in zip("abc", pixels(sitk.ReadImage("s.mha")), hdmi.load("g"), strict=True):
        for found in (frame, pixels(sitk.ReadImage(f"each/{name}.mha"))):
            np.testing.assert_array_equal(found, pixels(sitk.ReadImage(f"g/{name}_resampled.mha")))
        np.testing.assert_array_equal(
            pixels(sitk.ReadImage(f"back/{name}.mha")), pixels(member.resample_to_moving("marks.mha"))
        )
    assert "3 members" in command("apply", "g", "a.mha", "b.mha", "-o", "two")[1] and not Path("two").exists()


def test_a_groups_member_can_be_saved_by_itself(tmp_path):
    (member := hdmi.register_group(list(rigid_heads(2)[:2]))[1]).save(tmp_path / "m")
    np.testing.assert_allclose(hdmi.load(tmp_path / "m").matrix, member.matrix, atol=1e-9)


def test_a_finer_copy_keeps_its_resolution(command):
    scene = (128 + 30 * texture((440, 520), blur=10)).astype("u1")
    fixed, moving = scene[:400, 24:504], scene[16:416, :480]
    for name, picture in {"fixed": fixed, "moving": moving}.items():
        sitk.WriteImage(sitk.GetImageFromArray(picture), f"{name}_large.png")
        sitk.WriteImage(
            sitk.GetImageFromArray(picture.reshape(100, 4, 120, 4).mean(axis=(1, 3)).astype("u1")), f"{name}.png"
        )
    assert command("register", "fixed.png", "moving.png", "-t", "translation", "-o", "r")[0] == 0
    assert "finer copy" in command("apply", "r", "moving_large.png", "-o", "moved.png")[1]
    assert np.abs(pixels(sitk.ReadImage("moved.png")) - fixed.astype(int))[20:, :450].max() <= 1


@pytest.mark.parametrize("dtype", ["u1", "i4", "f4"])
def test_labels_get_smooth_outlines_and_no_new_values(dtype):
    def rings(side):
        distance = np.hypot(*(np.mgrid[:side, :side] + 0.5) / side - 0.5)
        image = hdmi.Image.from_array(
            np.select([distance < 0.2, distance < 0.4], [9, 3]).astype(dtype), spacing=1 / side, origin=0.5 / side
        )
        return image

    mapping, truth = hdmi.load(np.eye(3), fixed=rings(160)), rings(160).pixels[..., 0]
    smooth, blocky = (mapping.resample(rings(20), kind) for kind in ("labels", "nearest"))
    assert (
        set(np.unique(smooth)) == {0, 3, 9}
        and smooth.dtype == dtype
        and (smooth != truth).sum() < 0.9 * (blocky != truth).sum()
    )


def test_a_cohort_takes_masks_and_labels_and_lists_its_verdicts_worst_first(command):
    fixed, moving, truth = rigid_heads(2)
    noise = hdmi.Image.from_sitk(moving).grid.stamp(sitk.GetImageFromArray(texture((128, 128))))
    for name, image in {
        "f": fixed,
        "=good": moving,
        "noise": noise,
        "mask": moving >= 0,
        "marks": moving > 100,
    }.items():
        sitk.WriteImage(image, f"{name}.mha")
    given = "batch", "f.mha", "=good.mha", "noise.mha", "gone.mha", "-o", "c", "--workers", 1
    assert command(*given, "--moving-masks", *["mask.mha"] * 3, "--labels", *["marks.mha"] * 3)[0] == 1
    rows = list(csv.DictReader(Path("c/verdicts.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["subject"], row["status"]) for row in rows] == [
        ("gone", "failed"),
        ("noise", "unreliable"),
        ("'=good", "reliable"),
    ]
    expected = sitk.Resample(moving > 100, truth, sitk.sitkNearestNeighbor)
    assert (pixels(sitk.ReadImage("c/=good/labels.mha")) != pixels(expected)).mean() < 0.02
    assert "already exists" in command(*given, "--labels", *["marks.mha"] * 3)[1]
    assert "one for each" in command(*given, "--labels", "marks.mha")[1]
    Path("c/index.html").write_text("mine")
    assert "index.html already exists" in command(*given)[1] and Path("c/index.html").read_text() == "mine"


def test_a_subjects_own_mask_decides_what_is_read():
    scene = texture((100, 160), blur=3)
    moving, left = (
        np.hstack([np.roll(scene, 3, 0)[:, :80], np.roll(scene, -3, 0)[:, 80:]]),
        np.indices(scene.shape)[1] < 75,
    )
    results = hdmi.register_many(scene, [moving] * 2, "translation", moving_masks=[left, left[:, ::-1]], workers=1)
    np.testing.assert_allclose([own.matrix[:2, 2] for own in results], [[0, 3], [0, -3]], atol=0.2)


def test_evaluation_agrees_with_simpleitk(dense, command):
    fixed, moving, truth = bent_heads(2)
    dense.save("r")
    labels = (moving > 60) + 4 * (moving > 130)
    sitk.WriteImage(labels, "m.mha")
    sitk.WriteImage(warped := sitk.Resample(labels, truth, sitk.sitkNearestNeighbor), "f.mha")
    table = np.hstack([mapped(truth, POINTS), POINTS])
    np.savetxt("both.csv", table, delimiter=",", header="moving_x,moving_y,fixed_x,fixed_y", comments="")
    status, printed = command("evaluate", "r", "--landmarks", "both.csv", "--labels", "f.mha", "m.mha", "-o", "e.json")
    figures, overlap = json.loads(Path("e.json").read_text()), sitk.LabelOverlapMeasuresImageFilter()
    overlap.Execute(warped, sitk.Resample(labels, dense.fixed_to_moving, sitk.sitkNearestNeighbor))
    assert figures["dice"]["labels"] == pytest.approx({str(name): overlap.GetDiceCoefficient(name) for name in (1, 5)})
    assert figures["landmarks"]["mean"] == pytest.approx(error(dense.fixed_to_moving, truth))
    assert figures["jacobian"]["min"] == pytest.approx(dense.least_jacobian) and figures["jacobian"]["folded"] == 0
    assert status == 0 and "Dice of label 5" in printed
    scaling = hdmi.evaluate(hdmi.load(np.diag([2, -3, 1]), fixed=fixed))["jacobian"]
    assert scaling == pytest.approx({"min": 6, "max": 6, "mean": 6, "log_sd": 0, "folded": 0}, abs=1e-6)
