"""The command, in a process of its own, and the cohorts behind `batch`."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import SimpleITK as sitk
from scenes import error, heads, rigid, texture

import itk_hdmi as hdmi
from itk_hdmi.recipes.cohort import short_names

COMMAND = [sys.executable, "-P", "-m", "itk_hdmi"]


def run(*arguments, cwd):
    return subprocess.run([*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, encoding="utf-8")


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def lab(tmp_path):
    """A fixed image and three moving ones."""
    sitk.WriteImage(heads(rigid(2))[0], tmp_path / "fixed é $x$.nii.gz")
    (tmp_path / "fixed.nii.gz").symlink_to("fixed é $x$.nii.gz")
    for size in (1, 2, 3):
        sitk.WriteImage(sitk.Cast(heads(rigid(2, size))[1], sitk.sitkInt16), tmp_path / f"m{size}.mha")
    return tmp_path


def test_the_demo(tmp_path):
    done = run("demo", cwd=tmp_path)
    assert done.returncode == 0 and float(done.stdout.split("truth: ")[1].split()[0]) < 0.4
    assert sorted(os.listdir(tmp_path / "demo-output")) == [
        "fixed_to_moving.tfm",
        "report.html",
        "report.png",
        "resampled.mha",
        "summary.json",
    ]


def test_register_then_apply(lab):
    assert run("register", "fixed é $x$.nii.gz", "m2.mha", "-o", "out", "--seed", 3, cwd=lab).returncode == 0
    found, summary = (
        sitk.ReadTransform(lab / "out/fixed_to_moving.tfm"),
        json.loads((lab / "out/summary.json").read_text()),
    )
    assert (
        error(found, rigid(2, 2)) < 0.2 and sitk.ReadImage(lab / "out/resampled.nii.gz").GetPixelID() == sitk.sitkInt16
    )
    assert (summary["version"], summary["settings"]["seed"], summary["reliable"]) == (hdmi.__version__, 3, True)

    labels = sitk.Cast(sitk.ReadImage(lab / "m2.mha") > 90, sitk.sitkUInt16) * 700
    sitk.WriteImage(labels, lab / "labels.nrrd")
    assert run("apply", "out", "labels.nrrd", "-o", "there.nii", cwd=lab).returncode == 0
    assert (
        run(
            "apply", "out/fixed_to_moving.tfm", "there.nii", "--inverse", "-r", "m2.mha", "-o", "back.mha", cwd=lab
        ).returncode
        == 0
    )
    there, back = (sitk.GetArrayFromImage(sitk.ReadImage(lab / name)) for name in ("there.nii", "back.mha"))
    np.testing.assert_array_equal(there, sitk.GetArrayFromImage(sitk.Resample(labels, found, sitk.sitkNearestNeighbor)))
    assert back.dtype == np.uint16 and (back == sitk.GetArrayFromImage(labels)).mean() > 0.99

    before = contents(lab)
    for arguments, message in [
        (["register", "fixed.nii.gz", "m1.mha", "-o", "out"], "already exists"),
        (["register", "fixed.nii.gz", "out/resampled.nii.gz", "-o", "out", "--overwrite"], "is an input"),
        (["apply", "out", "m1.mha", "-o", "m1.mha", "--overwrite"], "is an input"),
        (["apply", "out", "m1.mha", "-o", "moved.png"], "cannot hold"),
    ]:
        assert message in run(*arguments, cwd=lab).stderr and contents(lab) == before
    assert run("register", "m1.mha", "m2.mha", "-o", "out", "--overwrite", cwd=lab).returncode == 0
    assert sorted(path.name for path in lab.glob("out/resampled*")) == ["resampled.mha"]


@pytest.mark.parametrize(
    ("moving", "message"), [("cut.mha", "truncated"), ("flat.mha", "constant"), ("none.nii", "not exist")]
)
def test_bad_input_gives_one_line_and_no_output(lab, moving, message):
    (lab / "cut.mha").write_bytes((lab / "m1.mha").read_bytes()[:2000])
    sitk.WriteImage(sitk.Image([30, 30], sitk.sitkUInt8), lab / "flat.mha")
    before, done = contents(lab), run("register", "fixed.nii.gz", moving, "-o", "new/out", cwd=lab)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and message in done.stderr
    assert contents(lab) == before


def test_an_unreliable_result_is_kept_and_reported(lab):
    sitk.WriteImage(sitk.GetImageFromArray(texture((128, 128))), lab / "noise.mha")
    done = run("register", "fixed.nii.gz", "noise.mha", "-t", "translation", "-o", "out", cwd=lab)
    assert done.returncode == 3 and "unreliable" in done.stderr and (lab / "out/report.png").exists()


def test_profile_peaks_at_the_truth(lab):
    sitk.WriteTransform(rigid(2), lab / "truth.tfm")
    done = run("profile", "fixed.nii.gz", "m1.mha", "--initial", "truth.tfm", "--steps", 11, "-o", "p.png", cwd=lab)
    angles, means, deviations = np.loadtxt(done.stdout.splitlines()[1:], delimiter=",").T
    assert angles[means.argmax()] == 0 and 0 < deviations.max() < np.ptp(means) / 5 and (lab / "p.png").exists()


def test_group_of_a_series(lab):
    sitk.WriteImage(sitk.JoinSeries([sitk.ReadImage(lab / f"m{size}.mha") for size in (1, 2, 3)]), lab / "series.nii")
    assert run("group", "series.nii", "-o", "out", cwd=lab).returncode == 0
    first, last = (sitk.ReadTransform(lab / f"out/frame00{number}_fixed_to_moving.tfm") for number in (0, 2))
    assert error(sitk.CompositeTransform([last, first.GetInverse(), rigid(2)]), rigid(2, 3)) < 0.2
    assert run("apply", "out/frame000_fixed_to_moving.tfm", "m1.mha", "-o", "moved.mha", cwd=lab).returncode == 0


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_ctrl_c_while_writing_leaves_nothing(lab):
    before = contents(lab)
    process = subprocess.Popen([*COMMAND, "register", "fixed.nii.gz", "m1.mha", "-qo", "out"], cwd=lab)
    wait_for(lambda: any(lab.glob(".out.partial-*/*")))
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130 and contents(lab) == before


def test_a_killed_batch_resumes_to_the_same_transforms(lab):
    (lab / "bad.mha").write_text("no image")
    arguments = ["batch", "fixed.nii.gz", "m1.mha", "bad.mha", "m2.mha", "m3.mha", "-q", "-o"]
    whole = run(*arguments, "whole", cwd=lab)
    assert whole.returncode == 1 and "bad: failed: Cannot read" in whole.stderr

    process = psutil.Popen([*COMMAND, *arguments, "broken", "--workers", "1"], cwd=lab)
    wait_for(lambda: any(lab.glob("broken/.m2.partial-*/*")))
    for member in [process, *process.children(recursive=True)]:
        member.kill()
    process.wait()
    finished = (lab / "broken/m1/summary.json").stat().st_mtime_ns
    run(*arguments, "broken", cwd=lab)
    assert contents(lab / "broken") == contents(lab / "whole")
    assert (lab / "broken/m1/summary.json").stat().st_mtime_ns == finished
    assert "already exists" in run(*arguments, "broken", "--seed", 1, cwd=lab).stderr


def test_register_many_survives_a_crash_and_reloads_its_results(lab):
    class Crash:
        def __reduce__(self):
            return os._exit, (9,)

    moving = [lab / "m1.mha", Crash(), sitk.ReadImage(lab / "m2.mha")]
    first, again = (hdmi.register_many(lab / "fixed.nii.gz", moving, output=lab / "out", workers=1) for _ in range(2))
    assert isinstance(first[1], hdmi.RegistrationError)
    alone = hdmi.register(lab / "fixed.nii.gz", moving[2])
    assert (
        first[2].fixed_to_moving.GetParameters()
        == again[2].fixed_to_moving.GetParameters()
        == alone.fixed_to_moving.GetParameters()
    )
    assert again[0].history == first[0].history and again[0].resample().GetSize() == (128, 128)


def test_a_dask_cluster(lab):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        moving = [lab / "m1.mha", lab / "none.mha", lab / "m3.mha"]
        outcomes = hdmi.register_many(
            lab / "fixed.nii.gz", moving, scheduler=cluster.scheduler_address, output=lab / "out"
        )
    assert error(outcomes[2].fixed_to_moving, rigid(2, 3)) < 0.2 and isinstance(outcomes[1], hdmi.InputError)
    assert sorted(os.listdir(lab / "out")) == ["index.html", "m1", "m3", "verdicts.csv"]


def test_subjects_get_distinct_names():
    assert short_names(["a/x.nii.gz", "a/y.mha", np.eye(3)]) == ["x", "y", "002"]
    assert short_names(["s1/anat/T1.nii", "s2/anat/T1.nii"]) == ["s1_anat_T1", "s2_anat_T1"]
    assert short_names(["x.nii", "x.mha"]) == ["x.nii", "x.mha"]
    with pytest.raises(hdmi.InputError, match="twice"):
        short_names(["x.nii", "./x.nii"])
