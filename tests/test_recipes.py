"""The worked examples, in Python and as commands alone, on generated files whose transforms are known."""

import json
import runpy
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import bent_heads, heads, mapped, points_in_the_head, rigid

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(params=["py", "sh"])
def run(request, command):
    def in_python(name):
        assert len((EXAMPLES / f"{name}.py").read_text().splitlines()) <= 15
        runpy.run_path(str(EXAMPLES / f"{name}.py"))

    def as_commands(name):
        """The shell only expands the lines. They run in this process, which saves starting one for each."""
        script = (EXAMPLES / f"{name}.sh").read_text().replace("itk-hdmi", "echo")
        for line in subprocess.check_output(["sh", "-c", script], text=True).splitlines():
            status, printed = command(*shlex.split(line))
            assert status == 0, printed

    return in_python if request.param == "py" else as_commands


def write(**images):
    for name, image in images.items():
        sitk.WriteImage(image, f"{name}.nii.gz")


def read(name):
    return sitk.GetArrayFromImage(sitk.ReadImage(f"{name}.nii.gz"))


def dice(name, truth):
    found, truth = read(name) > 0, sitk.GetArrayFromImage(truth) > 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def likeness(name, truth):
    return np.corrcoef(read(name).ravel(), sitk.GetArrayFromImage(truth).ravel())[0, 1]


def test_contrasts_to_a_template(run):
    template, t1, warp = bent_heads(2)
    labels, turns = sitk.Cast(t1 > 110, sitk.sitkUInt8), {"t2": rigid(2, 2), "flair": rigid(2, -1.5)}
    scans = {"t2": 255 - t1, "flair": sitk.Sqrt(t1)}
    write(template=template, t1=t1, template_labels=sitk.Resample(labels, warp, sitk.sitkNearestNeighbor))
    write(
        **{
            name: sitk.Resample(scans[name], turns[name].GetInverse(), useNearestNeighborExtrapolator=True)
            for name in scans
        }
    )
    run("contrasts_to_template")
    assert dice("labels_in_t1", labels) > 0.85
    for name, turn in turns.items():
        assert (
            likeness(f"{name}_in_template", sitk.Resample(scans[name], warp, useNearestNeighborExtrapolator=True))
            > 0.97
        )
        assert dice(f"labels_in_{name}", sitk.Resample(labels, turn.GetInverse(), sitk.sitkNearestNeighbor)) > 0.85


def test_pet_to_ct_to_mr(run):
    first, second = rigid(3, 2), rigid(3, -1)
    (mr, ct), whole = heads(first), sitk.CompositeTransform([second, first])
    pet = sitk.SmoothingRecursiveGaussian(sitk.Resample(ct * ct, second.GetInverse()), 2.0)
    tumour = (
        sitk.GaussianSource(sitk.sitkFloat32, mr.GetSize(), [12] * 3, [10, -15, 5], 1, mr.GetOrigin(), mr.GetSpacing())
        > 0.5
    )
    write(mr=mr, ct=ct, pet=pet, tumour=tumour)
    run("pet_ct_mr")
    assert likeness("pet_in_mr", sitk.Resample(pet, mr, whole)) > 0.99
    assert dice("tumour_in_pet", sitk.Resample(tumour, pet, whole.GetInverse(), sitk.sitkNearestNeighbor)) > 0.9


def test_a_slides_annotations(run):
    truth, clicks = (
        sitk.Similarity2DTransform(1.05, 2.5, [4, -3]),
        np.array([[-25, -30], [28, -20], [20, 30], [-22, 25]]),
    )
    for name, image in zip(("he", "stain"), heads(truth), strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(sitk.GetArrayFromImage(image).astype("u1")), f"{name}.png")
    np.savetxt("he_landmarks.csv", clicks + 63.5, delimiter=",", header="x,y", comments="")
    np.savetxt("stain_landmarks.csv", np.rint((mapped(truth, clicks) + 63.5) / 3) * 3, delimiter=",")
    ring = points_in_the_head(2)[:6]
    Path("he.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [(ring + 64).tolist()]}))
    run("slide_annotations")
    found = json.loads(Path("stain.geojson").read_text())["coordinates"][0]
    np.testing.assert_allclose(found, mapped(truth, ring) + 64, atol=0.5)
