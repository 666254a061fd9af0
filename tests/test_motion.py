"""Motion correction, on series whose motion is known."""

import csv
import json

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import error, heads, mapped, oblique_grid, points_in_the_head, rigid, texture
from scipy.spatial.transform import Rotation

import itk_hdmi as hdmi
from itk_hdmi.io.bvectors import as_bvectors, rotated, write_bvectors

SIZES = (0, 0.3, -0.2, 0.5, 0.1)


def series_of(truths, contrast=1):
    return [heads(truth)[contrast] for truth in truths]


@pytest.fixture(scope="module")
def frames():
    return series_of(rigid(2, size) for size in SIZES)


def shifted(shifts, side=48):
    scene = texture((side + 120,) * 2)
    noise = np.random.default_rng(0).normal(0, 0.1, (len(shifts), side, side))
    return np.array([scene[60 - y :, 60 - x :][:side, :side] for x, y in shifts]) + noise


def shifts_of(corrected):
    return np.column_stack([corrected.table["trans_x"], corrected.table["trans_y"]])


def test_frames_of_two_contrasts_come_back_to_a_chosen_one(frames):
    mixed = [heads(rigid(2))[0], *frames[1:]]
    corrected = hdmi.correct_motion(mixed, reference=0)
    assert np.array_equal(corrected.results[0].matrix, np.eye(3)) and corrected.table["reliable"].all()
    assert max(error(own.fixed_to_moving, rigid(2, s)) for own, s in zip(corrected.results, SIZES, strict=True)) < 0.2
    still, pixels = sitk.GetArrayFromImage(frames[0]), sitk.GetArrayFromImage(corrected.image)
    assert np.abs(pixels[3] - still).mean() < 0.5 * np.abs(sitk.GetArrayFromImage(frames[3]) - still).mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_shaded_volume_of_another_contrast_is_placed_within_a_fifth_of_a_pixel(seed):
    """Its coarse levels often lead it astray, and then the search must find it."""
    corrected = hdmi.correct_motion(heads(rigid(3, 0.5)), reference=0, seed=seed)
    assert error(corrected.results[1].fixed_to_moving, rigid(3, 0.5)) < 0.5


def test_the_mean_reference_lies_at_the_mean_pose():
    shifts = np.array([[0, 0], [2, 1], [4, -1], [1, 3], [3, 2]])
    corrected = hdmi.correct_motion(shifted(shifts), "translation")
    np.testing.assert_allclose(shifts_of(corrected), shifts - shifts.mean(axis=0), atol=0.05)
    assert corrected.image.shape == (5, 48, 48) and np.std(corrected.image[:, 8:-8, 8:-8], axis=0).mean() < 0.12


def test_a_long_drift_and_a_jump_are_followed():
    shifts = np.column_stack([np.arange(20), np.zeros(20, int)])
    shifts[7] = -6, 14
    corrected = hdmi.correct_motion(shifted(shifts, 64), reference=0)
    np.testing.assert_allclose(shifts_of(corrected), shifts, atol=0.15)


def test_an_object_that_looks_the_same_upside_down_stays_upright():
    scene = texture((64, 64)) + texture((64, 64))[::-1, ::-1]
    corrected = hdmi.correct_motion([np.roll(scene, own, axis=1) for own in (0, 1, -1, 2)], reference=0)
    np.testing.assert_allclose(corrected.table["trans_x"], [0, 1, -1, 2], atol=0.1)
    assert corrected.table["reliable"].all() and np.abs(corrected.table["rot_z"]).max() < 0.01


RUINS = {
    "blank": 0.0,
    "missing": np.nan,
    "a speck": np.pad(texture((3, 3)), (22, 23), constant_values=np.nan),
    "unrelated": texture((48, 48), seed=5),
}


@pytest.mark.parametrize("ruin", RUINS.values(), ids=RUINS)
def test_a_ruined_frame_is_flagged_and_moves_no_other(ruin):
    shifts = np.array([[0, 0], [2, 1], [3, -1], [1, 3], [-1, 2], [1, 1]])
    series, others = shifted(shifts), [0, 1, 2, 4, 5]
    whole = hdmi.correct_motion(series, reference=0)
    series[3] = ruin
    chosen, mean = hdmi.correct_motion(series, reference=0), hdmi.correct_motion(series)
    assert chosen.table["reliable"].tolist() == mean.table["reliable"].tolist() == [n != 3 for n in range(6)]
    np.testing.assert_allclose(shifts_of(chosen)[others], shifts_of(whole)[others], atol=0.02)
    np.testing.assert_allclose(shifts_of(mean)[others], shifts[others] - shifts[others].mean(axis=0), atol=0.06)
    assert np.array_equal(mean.results[3].matrix, mean.results[2].matrix)


def test_a_mask_says_what_to_follow():
    series = shifted([[0, 0]] * 3, 72)
    series[:, :, :30] = shifted([[0, 0], [0, 2], [0, -2]], 72)[:, :, :30]
    left = np.indices((72, 72))[1] < 26
    np.testing.assert_allclose(hdmi.correct_motion(series, mask=left).table["trans_y"], [0, 2, -2], atol=0.15)
    np.testing.assert_allclose(hdmi.correct_motion(series, mask=left[:, ::-1]).table["trans_y"], 0, atol=0.15)


def test_a_deformation_of_each_frame():
    still = sitk.GetImageFromArray(texture((96, 96)))
    truth = sitk.BSplineTransformInitializer(still, [2, 2])
    truth.SetParameters(np.random.default_rng(1).normal(0, 5, truth.GetNumberOfParameters()).tolist())
    corrected = hdmi.correct_motion([still, still], "bspline", reference=sitk.Resample(still, truth, sitk.sitkBSpline))
    points = points_in_the_head(2) + 48
    assert np.abs(corrected.results[1].points_to_moving(points) - mapped(truth, points)).mean() < 0.2


def test_threads_change_nothing_and_progress_rises(frames):
    shares = []
    one = hdmi.correct_motion(frames, threads=1, progress=lambda share, work: shares.append(share))
    assert np.array_equal(one.series.pixels, hdmi.correct_motion(frames, threads=3).series.pixels)
    assert shares == sorted(shares) and len(shares) > len(frames) and shares[-1] == 1


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    """A series of volumes in NIfTI, 2.5 s apart, and its b-vectors."""
    folder = tmp_path_factory.mktemp("scan")
    sitk.WriteImage(sitk.JoinSeries(series_of(rigid(3, size) for size in SIZES[:4]), 0, 2.5), folder / "dwi.nii.gz")
    (folder / "dwi.bvec").write_text("0 1 0 0\n0 0 1 0.6\n0 0 0 0.8\n")
    return folder


def test_the_command(scan, command, tmp_path):
    options = "--bvecs", scan / "dwi.bvec", "--reference", 0, "--features", "neighborhood"  # for the strong shading
    status, said = command("motion", scan / "dwi.nii.gz", *options, "-o", "out")
    assert status == 0 and "4 of 4 frames are reliable" in said
    before, after = nibabel.load(scan / "dwi.nii.gz"), nibabel.load("out/corrected.nii.gz")
    assert after.shape == before.shape and after.header.get_zooms() == before.header.get_zooms()
    assert after.header.get_xyzt_units() == before.header.get_xyzt_units() and np.allclose(after.affine, before.affine)

    with open("out/motion.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    found = np.array([[float(row[f"{kind}_{axis}"]) for kind in ("trans", "rot") for axis in "xyz"] for row in rows])
    centre, turns = hdmi.read_image("out/reference.nii.gz").grid.center, []
    for size, own in zip(SIZES, found, strict=False):
        turns.append(np.reshape(rigid(3, size).GetMatrix(), (3, 3)))
        np.testing.assert_allclose(own[:3], rigid(3, size).TransformPoint(centre) - centre, atol=0.15)
        np.testing.assert_allclose(Rotation.from_euler("xyz", own[3:]).as_matrix(), turns[-1], atol=0.005)
    assert rows[0]["framewise_displacement"] == "n/a"
    steps = np.abs(np.diff(found, axis=0)) @ [1, 1, 1, 50, 50, 50]
    np.testing.assert_allclose([float(row["framewise_displacement"]) for row in rows[1:]], steps, rtol=1e-4)

    flip = np.diag([-1, 1, 1])  # the image's axes are right-handed, so FSL's first is reversed
    expected = [flip @ turn.T @ flip @ own for turn, own in zip(turns, np.loadtxt(scan / "dwi.bvec").T, strict=True)]
    np.testing.assert_allclose(np.loadtxt("out/corrected.bvec").T, expected, atol=0.005)

    assert command("apply", "out", scan / "dwi.nii.gz", "-o", "again.nii.gz")[0] == 0
    np.testing.assert_allclose(nibabel.load("again.nii.gz").get_fdata(), after.get_fdata(), atol=1e-3)
    assert error(hdmi.load("out")[3].fixed_to_moving, rigid(3, SIZES[3])) < 0.2
    assert (tmp_path / "out/motion.png").read_bytes().startswith(b"\x89PNG")
    assert "already exists" in command("motion", scan / "dwi.nii.gz", "-o", "out")[1]


def test_the_command_names_a_blank_frame(command, tmp_path):
    series = shifted([[0, 0], [1, 0], [0, 0], [0, 1]]) * np.array([1, 1, 0, 1])[:, None, None]
    for number, frame in enumerate(series):
        sitk.WriteImage(sitk.GetImageFromArray(frame), f"{number}.mha")
    status, said = command("motion", *(f"{number}.mha" for number in range(4)), "-o", "out")
    assert status == 3 and "frame002: unreliable" in said and "frame001" not in said
    assert not json.loads((tmp_path / "out/summary.json").read_text())["reliable"]
    assert [result.reliable for result in hdmi.load("out")] == [True, True, False, True]


def test_a_series_comes_back_as_its_kind(scan, tmp_path):
    corrected = hdmi.correct_motion(nibabel.load(scan / "dwi.nii.gz"), effort=0.1)
    assert corrected.image.shape == (48, 48, 48, 4) and corrected.image.header.get_zooms()[3] == 2.5
    corrected.save(tmp_path / "out")
    assert sitk.ReadImage(next(tmp_path.glob("out/corrected.*"))).GetSpacing()[3] == 2.5
    assert len(corrected.plot().axes) == 3


@pytest.mark.parametrize("handedness", [1, -1])
def test_b_vectors_keep_their_angle_to_a_fibre(handedness):
    """A fibre runs along the line between two pixels. FSL's axes are found from nibabel's RAS matrix."""
    grid, rng = oblique_grid([9, 9, 9], 0), np.random.default_rng(0)
    grid = type(grid).create(grid.size, 1, grid.origin, grid.direction * [1, handedness, 1])
    ras = np.diag([-1, -1, 1]) @ grid.direction
    fsl_to_lps = grid.direction @ np.diag([-1 if np.linalg.det(ras) > 0 else 1, 1, 1])
    turns, fibre, vectors = Rotation.random(5, rng).as_matrix(), rng.normal(size=3), rng.normal(size=(5, 3))
    met = [(fsl_to_lps @ own) @ (turn @ fibre) for own, turn in zip(vectors, turns, strict=True)]
    np.testing.assert_allclose(rotated(vectors, turns, grid, grid) @ fsl_to_lps.T @ fibre, met)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(4, 40), st.sampled_from([" ", "\t", ", ", ";"]), st.booleans(), st.sampled_from(["\n", "\r\n"]))
def test_b_vectors_are_read_as_they_are_saved(tmp_path_factory, count, gap, is_by_frame, end):
    vectors, path = Rotation.random(count, count).apply([1, 0, 0]), tmp_path_factory.mktemp("b") / "a.bvec"
    np.savetxt(path, vectors if is_by_frame else vectors.T, delimiter=gap, newline=end, encoding="utf-8-sig")
    write_bvectors(as_bvectors(path, count), path)
    np.testing.assert_allclose(np.loadtxt(path).T, vectors, atol=1e-6)


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        (shifted([[0, 0]]), {}, "two or more"),
        (np.zeros((3, 20, 20)), {}, "No frame has enough"),
        ([texture((30, 30)), texture((9, 9, 9))], {}, "differ in dimension"),
        (shifted([[0, 0]] * 3), {"reference": 3}, "reference"),
        (shifted([[0, 0]] * 3), {"radius": 0}, "radius"),
        (shifted([[0, 0]] * 3), {"bvecs": np.eye(3)}, "volumes"),
        (shifted([[0, 0]] * 3), {"transform": "bspline", "grid_spacing": -1}, "grid_spacing"),
        (shifted([[0, 0]] * 3), {"features": hdmi.features.Neighborhood(spacing=1e6)}, "reach less far"),
        (texture((2, 9, 9, 9)), {"bvecs": np.eye(3)}, "2 frames need"),
        (texture((2, 9, 9, 9)), {"bvecs": [[0, 1], [0, 0], [0]]}, "differ in length"),
        (texture((2, 9, 9, 9)), {"bvecs": [[0, 1], [0, 0], [0, "n/a"]]}, "n/a"),
        (texture((2, 9, 9, 9)), {"bvecs": 1000 * np.eye(3)[:2]}, "longer than 1"),
    ],
)
def test_bad_input(series, options, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.correct_motion(series, **options)


def test_the_b0_of_a_real_series_drags_no_frame_along(data):
    path = data / "spinal_series/dmri.nii.gz"
    for results in (hdmi.correct_motion(path).results, hdmi.register_group(path)):
        assert max(Rotation.from_matrix(result.matrix[:3, :3]).magnitude() for result in results) < np.radians(4)
