"""What earlier versions stored still opens, whole."""

import inspect
import json
import pickle
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

import itk_hdmi as hdmi
from itk_hdmi.recipes import cohort
from itk_hdmi.results.summary import FORMAT_VERSION

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def stored(tmp_path):
    for folder in ("format1", "format1_other_files"):
        shutil.copytree(RELEASED / folder, tmp_path, dirs_exist_ok=True)
    for summary in tmp_path.rglob("summary.json"):
        (summary.parent / "report.png").touch()
    return tmp_path


def stamps(folder):
    """Of the results. A cohort's table and index are renewed by every run."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.*") if path.stem not in ("index", "verdicts")}


@pytest.mark.parametrize("name", ["rigid", "bspline"])
def test_pickled_results(stored, name):
    expected = json.loads((stored / "expected.json").read_text())[name]
    result = pickle.loads((stored / f"{name}.pickle").read_bytes())
    assert result.fixed_to_moving.TransformPoint(expected["point"]) == pytest.approx(expected["maps_to"], abs=1e-9)
    assert result.moving_to_fixed.TransformPoint(expected["maps_to"]) == pytest.approx(expected["point"], abs=0.01)
    assert (str(result.verdict), len(result.history)) == (expected["verdict"], expected["stages"])
    np.testing.assert_array_equal(
        sitk.GetArrayFromImage(result.resample(fill=0)), hdmi.read_image(stored / name / "resampled.mha").pixels[..., 0]
    )


@pytest.mark.parametrize(
    ("transform", "image", "expected"),
    [
        ("rigid", "moving.mha", "rigid/resampled.mha"),
        ("bspline", "moving.mha", "bspline/resampled.mha"),
        *((f"cohort/{name}", f"{name}.mha", f"cohort/{name}/resampled.mha") for name in ("moving", "other")),
        *(
            (f"group/{name}_fixed_to_moving.tfm", f"{name}.mha", f"group/{name}_resampled.mha")
            for name in ("fixed", "moving", "other")
        ),
        ("scaled", "scaled_moving.nii.gz", "scaled/resampled.nii.gz"),
        ("microns", "microns_moving.nrrd", "microns/resampled.nrrd"),
    ],
)
def test_a_stored_transform_gives_its_stored_image(stored, command, transform, image, expected):
    assert command("apply", transform, image, "--fill", 0, "-o", "out.mha")[0] == 0
    found, expected = hdmi.read_image("out.mha"), hdmi.read_image(expected)
    assert found.grid.matches(expected.grid)
    np.testing.assert_array_equal(found.pixels, expected.pixels)


@pytest.mark.parametrize(
    ("folder", "image", "expected"),
    [
        ("bspline", "moving.mha", "resampled.mha"),
        ("group", "other.mha", "other_resampled.mha"),
        ("microns", "microns_moving.nrrd", "resampled.nrrd"),
    ],
)
def test_a_stored_folder_loads(stored, folder, image, expected):
    result = hdmi.load(stored / folder)[-1] if folder == "group" else hdmi.load(stored / folder)
    for moved in (result.resample(), result.resample(stored / image, fill=0)):
        np.testing.assert_array_equal(
            hdmi.Image.from_sitk(moved).pixels, hdmi.read_image(stored / folder / expected).pixels
        )
    assert result.reliable and result.history and result.uncertainty is None


@pytest.mark.parametrize(
    "arguments",
    [
        "fixed.mha moving.mha other.mha -o cohort",
        "oblique_fixed.nii.gz oblique_moving.nii.gz -o oblique_cohort --features haar --seed 2",
    ],
)
def test_a_finished_cohort_is_skipped(stored, command, arguments):
    before = stamps(stored)
    status, printed = command("batch", *arguments.split(), "--workers", 1, "--threads", 1)
    assert status == 0 and "reliable" in printed and stamps(stored) == before


@pytest.fixture
def format2(tmp_path):
    shutil.copytree(RELEASED / "format2", tmp_path, dirs_exist_ok=True)
    return json.loads((tmp_path / "expected.json").read_text())


@pytest.mark.parametrize("name", ["rigid", "bspline", "dense"])
def test_the_pairs_of_format_2(format2, tmp_path, name):
    expected, folder = format2[name], tmp_path / name
    loaded = hdmi.load(folder, fixed=tmp_path / "fixed.mha", moving=tmp_path / expected["moving"])
    for result in (loaded, pickle.loads((tmp_path / f"{name}.pickle").read_bytes())):
        np.testing.assert_allclose(result.points_to_moving([expected["point"]])[0], expected["maps_to"], atol=1e-9)
        assert (result.reliable, result.uncertainty) == (expected["reliable"], expected["uncertainty"])
        assert (len(result.history), result.least_jacobian) == (expected["stages"], expected["least_jacobian"])
        moved = hdmi.Image.from_sitk(result.resample()).pixels
        np.testing.assert_allclose(moved, hdmi.read_image(folder / "resampled.mha").pixels, atol=1e-4)
        result.save(tmp_path / "again", overwrite=True)


@pytest.mark.parametrize("name", ["chain", "group", "motion", "template"])
def test_the_chain_and_the_groups_of_format_2(format2, tmp_path, name):
    found = [pickle.loads((tmp_path / "chain.pickle").read_bytes())] if name == "chain" else hdmi.load(tmp_path / name)
    points = [own.points_to_moving([format2[name]["point"]]) for own in found]
    np.testing.assert_allclose(np.squeeze(points), format2[name]["maps_to"], atol=1e-9)


def test_the_classes_of_stored_pickles_are_found_by_a_fresh_python():
    names = "registration.mapping Space", "workflows.landmarks LandmarkFit", "workflows.motion CorrectedSeries"
    for module, name in map(str.split, [*names, "workflows.template Template"]):
        script = f"import pickle; print(pickle.loads(b'citk_hdmi.{module}\\n{name}\\n.').__name__)"
        assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == name


def test_the_cohort_of_format_2_is_skipped(format2, tmp_path, command):
    before = stamps(tmp_path)
    status, printed = command("batch", "fixed.mha", "moving.mha", "other.mha", "-o", "cohort", "--workers", 1)
    assert status == 0 and "reliable" in printed and stamps(tmp_path) == before


def test_only_a_new_keyword_that_is_used_changes_the_fingerprint(stored, monkeypatch):
    def later(*arguments, **keywords):
        raise hdmi.RegistrationError("It ran again.")

    signature = inspect.signature(hdmi.register)
    extra = inspect.Parameter("a_later_option", inspect.Parameter.KEYWORD_ONLY, default=1)
    later.__signature__ = signature.replace(parameters=[*signature.parameters.values(), extra])
    monkeypatch.setattr(cohort, "register", later)
    here = nullcontext(lambda run, study, tasks, collect: collect(0, run(study, *tasks[0])))
    monkeypatch.setattr(cohort.Workers, "started", lambda _: here)

    def rerun(**options):
        measure = hdmi.measures.MutualInformation(k=6, accuracy=0.15)
        images = stored / "fixed.mha", [stored / "moving.mha"]
        return hdmi.register_many(*images, output=stored / "cohort", measure=measure, **options)[0]

    assert rerun().reliable and rerun(a_later_option=1).reliable
    for changed in ({"a_later_option": 2}, {"fill": 3}, {"interpolation": "cubic"}, {"seed": 1}):
        assert "already exists" in str(rerun(**changed))


def test_a_summary_states_its_format_and_a_later_one_is_refused(stored, command):
    assert command("register", "fixed.mha", "moving.mha", "-t", "translation", "--no-search", "-o", "new")[0] == 0
    summary = json.loads((stored / "new/summary.json").read_text())
    assert summary["format_version"] == FORMAT_VERSION
    (stored / "new/summary.json").write_text(json.dumps(summary | {"format_version": FORMAT_VERSION + 1}))
    status, printed = command("apply", "new", "moving.mha", "-o", "out.mha")
    assert status == 1 and "Upgrade" in printed
