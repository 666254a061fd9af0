"""Nothing is lost when a run fails, and an output lies where its fixed image does."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import nibabel
import numpy as np
import psutil
import pytest
import SimpleITK as sitk
import tifffile
from scenes import oblique_grid, shifted_views, texture

import itk_hdmi as hdmi
from itk_hdmi.geometry.to_sitk import write_transform
from itk_hdmi.grid import Grid
from itk_hdmi.interfaces.cli import applying as carrying
from itk_hdmi.io.formats import write_image
from itk_hdmi.recipes.cohort import short_names
from itk_hdmi.staging import Destination

QUICK = "-q", "--no-search", "-t", "translation"
IMAGE = hdmi.Image.from_array(np.random.default_rng(0).integers(0, 255, (60, 70), np.uint8))


@contextmanager
def room_for(size):
    """No file can grow past this size, as on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def write(path):
    if path.suffix == ".tfm":
        write_transform(sitk.Euler2DTransform([3.125, 4.0625], 0.2, [5, 6]), path)
    else:
        write_image(IMAGE, path)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.png", "a.tif", "a.tfm"])
def test_a_write_without_room_replaces_nothing(tmp_path, name):
    write(path := tmp_path / name)
    whole = path.read_bytes()
    for missing in (1, 2, 4, 9, 13, 100, len(whole) // 2, len(whole)):
        with (
            pytest.raises(hdmi.InputError, match="Cannot write"),
            room_for(len(whole) - missing),
            Destination(tmp_path, overwrite=True).staged() as folder,
        ):
            write(folder / name)
        assert os.listdir(tmp_path) == [name] and path.read_bytes() == whole


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "a.mha", "a.png", "a.tif", "a.tfm"])
def test_a_cut_file_is_noticed_though_room_is_made_again(tmp_path, name):
    write(path := tmp_path / name)
    with pytest.raises(OSError), room_for(path.stat().st_size - (3 if name == "a.tfm" else 100)):
        write(path)


@pytest.mark.parametrize("name", ["a.tfm", "a.h5"])
def test_a_transform_is_saved_whole_or_not_at_all(tmp_path, name):
    hdmi.load(sitk.TranslationTransform(2, (1, 2))).transform.save(path := tmp_path / name)
    whole, other = path.read_bytes(), hdmi.load(sitk.BSplineTransform(3)).transform
    with pytest.raises(hdmi.InputError, match="Cannot write"), room_for(len(whole)):
        other.save(path)
    assert os.listdir(tmp_path) == [name] and path.read_bytes() == whole


def test_python_replaces_no_input(tmp_path):
    (out := tmp_path / "out").mkdir()
    fixed, moving, mask = tmp_path / "fixed.mha", out / "resampled.mha", tmp_path / "mask.mha"
    for path, view in zip((fixed, moving, mask), (*shifted_views(48, (2, 1)), np.ones((48, 48))), strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(view), path)
    (result := hdmi.register(fixed, [moving], "translation", fixed_mask=mask)).save(folder := tmp_path / "result")
    (tmp_path / "points.csv").write_text("x,y\n1,2\n")
    result.export(matrix := tmp_path / "matrix.txt", "matrix")
    for write in (
        lambda: result.save(out, overwrite=True),
        lambda: result.inverse().export(mask, "jacobian", overwrite=True),
        lambda: hdmi.load(folder).export(folder / "fixed_to_moving.tfm", "inverse", overwrite=True),
        lambda: hdmi.chain(matrix, folder).export(matrix, "matrix", overwrite=True),
        lambda: hdmi.carry_points(matrix, tmp_path / "points.csv", matrix, to="fixed", overwrite=True),
    ):
        with pytest.raises(hdmi.InputError, match="is an input"):
            write()
    hdmi.load(folder, moving=moving).save(folder, overwrite=True)


@pytest.mark.parametrize("change", ["pixels", "origin"])
def test_a_result_notices_that_its_image_has_changed(tmp_path, change):
    fixed, moving = map(sitk.GetImageFromArray, shifted_views(48, (2, 1)))
    sitk.WriteImage(moving, path := tmp_path / "moving.mha")
    (of_a_cohort,) = hdmi.register_many(fixed, [path], "translation", output=tmp_path, workers=1)
    results = of_a_cohort, hdmi.load(tmp_path / "moving")
    sitk.WriteImage(moving, path, useCompression=True)
    assert all(result.resample(interpolation="cubic").GetSize() == (48, 48) for result in results)
    moving.SetOrigin((5, 0))
    sitk.WriteImage(fixed if change == "pixels" else moving, path)
    for result in results:
        with pytest.raises(hdmi.InputError, match="has changed since"):
            result.resample(interpolation="cubic")


def test_whatever_uses_an_unreliable_result_says_so(command, tmp_path):
    for seed in (0, 1):
        sitk.WriteImage(sitk.GetImageFromArray(texture((48, 48), seed, 0.1)), f"{seed}.mha")
    (tmp_path / "in.csv").write_text("x,y\n1,2\n")
    sitk.WriteTransform(sitk.TranslationTransform(2), "still.tfm")
    assert command("register", "0.mha", "1.mha", "-o", "out", *QUICK)[0] == 3
    for *arguments, output in (
        ("apply", "out", "1.mha", "a.mha"),
        ("points", "still.tfm", "in.csv", "--then", "inverse:out/fixed_to_moving.tfm", "--to", "fixed", "a.csv"),
        ("export", "out", "--to", "ants", "a.mat"),
    ):
        status, printed = command(*arguments, "-o", output)
        assert status == 3 and "unreliable" in printed and (tmp_path / output).exists()


def test_a_subjects_name_stays_inside_the_output():
    assert short_names(["a/...mha", "a/..nii.gz", "a/....nii", "a/x.mha"]) == ["...mha", "..nii.gz", "....nii", "x"]


WRITER = """
import pathlib, sys, time
from itk_hdmi.staging import Destination
with Destination(pathlib.Path(sys.argv[1])).staged(label=sys.argv[2] or None) as folder:
    (folder / "half").touch()
    print(flush=True)
    time.sleep(100)
"""


@pytest.mark.parametrize(("folder", "label"), [("out", ""), (".", "moved.nii")])
def test_a_killed_runs_files_go_and_a_living_runs_stay(tmp_path, folder, label):
    def next_run():
        with Destination(tmp_path / folder, overwrite=True).staged(label="other") as staging:
            (staging / "other").touch()
        return len(list(tmp_path.rglob("half")))

    (tmp_path / ".notes.partial-draft").mkdir()
    (tmp_path / ".other.partial-0123abcd").mkdir()  # from another machine
    with subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / folder, label], stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        kept = next_run()
        writer.kill()
    assert (kept, next_run()) == (1, 0) and [path.name for path in tmp_path.glob(".*")] == [".notes.partial-draft"]


def test_ctrl_c_while_loading_prints_no_traceback(tmp_path):
    process = psutil.Popen([sys.executable, "-P", "-m", "itk_hdmi", "demo"], cwd=tmp_path, stderr=subprocess.PIPE)
    while not any("numpy" in part.path for part in process.memory_maps()):
        time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1] and process.returncode == 130


def test_only_verbose_shows_tracebacks_and_warnings(command, monkeypatch):
    def fail(*arguments):
        os.write(2, b"a library complains\n")
        raise KeyError("surprise")

    monkeypatch.setattr(carrying, "read_image", fail)
    arguments = "apply", "a.tfm", "a.mha", "-r", "a.mha", "-o", "b.mha"
    status, printed = command(*arguments)
    assert status == 1 and len(printed.splitlines()) == 1 and "surprise" in printed and "--verbose" in printed
    printed = command(*arguments, "--verbose")[1]
    assert "Traceback" in printed and "a library complains" in printed


@pytest.mark.parametrize(
    ("arguments", "advised"),
    [
        (["group"], "--masks or --initial."),
        (["batch", "--no-search"], "--fixed-mask or --initial."),
        (["register", "--fixed-mask", "0.mha"], "--moving-mask or --initial."),
    ],
)
def test_advice_names_only_options_that_apply(command, tmp_path, arguments, advised):
    for seed in (0, 1):
        sitk.WriteImage(sitk.GetImageFromArray(texture((48, 48), seed, 0.1)), tmp_path / f"{seed}.mha")
    status, printed = command(*arguments, "0.mha", "1.mha", "-o", "out", *QUICK)
    assert status == 3 and f"then try {advised}" in printed


def test_names_that_are_not_utf8(command, tmp_path):
    name = os.fsdecode(b"M\xfcller")
    for file, view in zip(("fixed.mhd", "moving.nrrd"), shifted_views(64, (2, 1)), strict=True):
        (tmp_path / "in").mkdir(exist_ok=True)
        sitk.WriteImage(sitk.GetImageFromArray(view), tmp_path / "in" / file)
    os.rename("in/moving.nrrd", f"in/{name}.nrrd")
    os.rename("in", name)
    assert command("register", f"{name}/fixed.mhd", f"{name}/{name}.nrrd", "-o", f"{name}-out", *QUICK)[0] == 0
    assert command("apply", f"{name}-out", f"{name}/{name}.nrrd", "-o", f"{name}.png")[0] == 0
    difference = hdmi.read_image(f"{name}.png").pixels.astype(int) - hdmi.read_image(f"{name}/fixed.mhd").pixels
    assert np.abs(difference[:60, :60]).mean() < 0.5


SHEARED, OBLIQUE = np.eye(4), oblique_grid([16, 14, 12], 0).index_to_physical
SHEARED[0, 1] = 2e-4


@pytest.mark.parametrize("shape", [(48, 48), (48, 48, 1), (20, 22, 24)])
@pytest.mark.parametrize(
    ("sform", "codes", "unit"),
    [
        (OBLIQUE @ np.diag([1.1, 1, 1, 1]), (1, 4), "mm"),
        (OBLIQUE @ SHEARED, (0, 2), "micron"),
        (OBLIQUE @ (np.eye(4) + 0.2 * np.eye(4, k=1)), (1, 1), "unknown"),
    ],
)
def test_nifti_outputs_lie_on_the_fixed_image_in_every_reader(command, tmp_path, shape, sform, codes, unit):
    fixed = nibabel.Nifti1Image(texture(shape).astype(np.float32), None)
    fixed.header.set_qform(OBLIQUE, codes[0])
    fixed.header.set_sform(sform, codes[1])
    fixed.header.set_xyzt_units(unit)
    nibabel.save(fixed, "fixed.nii")
    assert command("register", "fixed.nii", "fixed.nii", "-o", "out", *QUICK)[0] == 0
    assert command("apply", "out", "fixed.nii", "-o", "applied.nii.gz")[0] == 0
    for name in ("out/resampled.nii", "applied.nii.gz"):
        for form in ("get_qform", "get_sform", "get_xyzt_units"):
            keywords = {"coded": True} if "form" in form else {}
            np.testing.assert_equal(*(getattr(nibabel.load(n).header, form)(**keywords) for n in (name, "fixed.nii")))
        assert Grid.of(sitk.ReadImage(name)).matches(Grid.of(sitk.ReadImage("fixed.nii")))


def test_nifti_holds_a_slight_shear_and_no_steep_one(tmp_path):
    def slanted(shear):
        return hdmi.Image.from_array(np.ones((12, 12, 12)), direction=[1, shear, 0, 0, 1, 0, 0, 0, 1])

    write_image(slanted(5e-4), tmp_path / "a.nii")
    np.testing.assert_allclose(nibabel.load(tmp_path / "a.nii").affine[0, :2], [-1, -5e-4], rtol=1e-6)
    with pytest.raises(hdmi.InputError, match="slanted"):
        write_image(slanted(0.2), tmp_path / "a.nii")


@pytest.mark.parametrize("spacing", [(1, 1), (0.5, 0.25), (2.2e-4, 3.1e-4)])
def test_itk_reads_our_tiff_spacing(tmp_path, spacing):
    write_image(hdmi.Image.from_array(IMAGE.pixels[..., 0], spacing=spacing), tmp_path / "a.tif")
    assert sitk.ReadImage(tmp_path / "a.tif").GetSpacing() == pytest.approx(spacing, rel=1e-6)
    assert hdmi.read_image(tmp_path / "a.tif").grid.spacing == pytest.approx(spacing)


def test_pictures_without_geometry_take_their_images_grid(command):
    labels = np.pad(np.full((30, 30), 3, np.uint8), 17)
    for name, view in zip(("fixed.tif", "moving.tif"), shifted_views(64, (2, 1)), strict=True):
        tifffile.imwrite(name, view, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    sitk.WriteImage(sitk.GetImageFromArray(labels), "labels.png")
    tifffile.imwrite("labels.tif", labels)
    tifffile.imwrite("small.tif", labels[:40])

    assert command("register", "fixed.tif", "moving.tif", "--fixed-mask", "labels.png", "-o", "out", *QUICK)[0] == 0
    for name, options, shift in [
        ("labels.png", [], (-1, -2)),
        ("labels.tif", ["--inverse", "-r", "labels.png"], (1, 2)),
    ]:
        assert command("apply", "out", name, *options, "-o", "moved.tif", "--overwrite")[0] == 0
        np.testing.assert_array_equal(tifffile.imread("moved.tif"), np.roll(labels, shift, (0, 1)))
    assert "no shrunk or enlarged copy" in command("apply", "out", "small.tif", "-o", "no.tif")[1]
