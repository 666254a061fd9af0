"""The scripts in examples/."""

import re
import runpy
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import error, mapped

import itk_hdmi as hdmi

ROOT = Path(__file__).parents[1]
DEMO = files("itk_hdmi.data")


def printed_error(name, capsys):
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return float(re.findall(r"([\d.]+) px", capsys.readouterr().out)[0])


def test_tracking(capsys):
    assert printed_error("track_region.py", capsys) < 1


def test_the_displacement_field(capsys):
    pytest.importorskip("torch")
    assert printed_error("torch_displacement.py", capsys) < 1


def itk_pipeline(fixed, moving):
    return runpy.run_path(str(ROOT / "examples/itk_pipeline.py"))["register"](str(fixed), str(moving))


def test_the_itk_pipeline_on_the_demo(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "argv", ["", str(DEMO / "fixed.mha"), str(DEMO / "moving.mha"), str(tmp_path / "t.tfm")])
    runpy.run_path(str(ROOT / "examples/itk_pipeline.py"), run_name="__main__")
    assert error(sitk.ReadTransform(tmp_path / "t.tfm"), sitk.ReadTransform(str(DEMO / "truth.tfm"))) < 0.5


def test_the_itk_pipeline_on_real_images(data):
    found = itk_pipeline(
        data / "itk_2d/BrainT1SliceBorder20.png", data / "itk_2d/BrainProtonDensitySliceShifted13x17y.png"
    )
    assert np.linalg.norm(np.array(found.GetTranslation()) - [13, 17]) < 0.2

    found, head = (
        itk_pipeline(data / "brainweb/t1.mha", data / "brainweb/pd_rot10_tx15.mha"),
        hdmi.read_image(data / "brainweb/t1.mha"),
    )
    points = head.grid.to_physical(head.grid.indices_at(np.flatnonzero(head.pixels > 40)[::2000]))
    targets = mapped(sitk.ReadTransform(data / "brainweb/truth_fixed_to_pd_rot10_tx15.tfm"), points)
    assert np.linalg.norm(mapped(found, points) - targets, axis=1).mean() < 0.3
