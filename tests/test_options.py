"""Each option of the command line does what its keyword does in Python."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import shifted_views

import itk_hdmi as hdmi
from itk_hdmi.interfaces.cli import commands, jobs
from itk_hdmi.interfaces.cli.arguments import build_parser

SHARED = [
    ("--transform affine", {"transform": "affine"}),
    ("--no-search", {"search": False}),
    ("--grid-spacing 12", {"grid_spacing": 12}),
    ("--stiffness 3", {"stiffness": 3}),
    ("--features haar", {"features": "haar"}),
    ("--measure nmi", {"measure": "nmi"}),
    ("--effort 2", {"effort": 2}),
    ("--levels 4 2", {"levels": [4, 2]}),
    ("--seed 5", {"seed": 5}),
    ("--threads 3", {"threads": 3}),
]
OF_PAIRS = [
    ("--fixed-mask m.mha", {"fixed_mask": Path("m.mha")}),
    ("--initial t.tfm", {"initial": Path("t.tfm")}),
    ("--any-rotation", {"any_rotation": True}),
    ("--allow-mirror", {"allow_mirror": True}),
    ("--hold rz tx", {"hold": ["rz", "tx"]}),
]
OF_WORKERS = [("--workers 3", {"workers": 3}), ("--scheduler here", {"scheduler": "here"})]
MASK = "--mask m.mha", {"mask": Path("m.mha")}
CASES = {
    "register": [*SHARED, *OF_PAIRS, ("--moving-mask m.mha", {"moving_mask": Path("m.mha")})],
    "group": [
        *SHARED,
        OF_PAIRS[-1],
        ("--initial s.tfm t.tfm", {"initial": [Path("s.tfm"), Path("t.tfm")]}),
        ("--masks m.mha", {"masks": Path("m.mha")}),
        ("--quiet", {"progress": False}),
    ],
    "batch": [
        *SHARED,
        *OF_PAIRS,
        *OF_WORKERS,
        ("--overwrite", {"overwrite": True}),
        ("--quiet", {"progress": False}),
    ],
    "motion": [
        *(case for case in SHARED if not case[0].startswith(("--no-search", "--levels"))),
        MASK,
        ("--reference 1", {"reference": 1}),
        ("--reference r.mha", {"reference": Path("r.mha")}),
        ("--bvecs b.bvec", {"bvecs": Path("b.bvec")}),
        ("--radius 9", {"radius": 9}),
        ("--fill 3", {"fill": 3}),
    ],
    "template": [
        *SHARED,
        *OF_WORKERS,
        ("--rounds 3", {"rounds": 3}),
        ("--masks m.mha", {"masks": [Path("m.mha")] * 2}),
    ],
    "segment": [SHARED[4], *SHARED[-2:], MASK, ("--rough", {"rough": True}), ("--smoothness 2", {"smoothness": 2})],
    "profile": [*SHARED[4:6], *SHARED[-2:], OF_PAIRS[0], ("--moving-mask m.mha", {"moving_mask": Path("m.mha")})],
}
CALLED = {
    "register": (commands.pair, "register"),
    "group": (commands, "register_group"),
    "batch": (commands, "register_many"),
    "motion": (jobs.series, "correct_motion"),
    "template": (jobs, "build_template"),
    "segment": (jobs.seeded, "segment"),
    "profile": (commands, "Criterion"),
}
TESTED_BY_THEIR_EFFECT = (
    "help output overwrite verbose quiet interpolation fill reference inverse fixed_channel moving_channel motion axis "
    "range steps repeats initial landmarks coordinates columns decimal then format to fixed moving labels moving_masks "
    "channel series_names vectors"
)


@pytest.fixture(autouse=True)
def pair(tmp_path):
    for name, view in zip("ab", shifted_views(64, (3, 2)), strict=True):
        sitk.WriteImage(sitk.GetImageFromArray(view), tmp_path / f"{name}.mha")


@pytest.mark.parametrize(("name", "option", "keywords"), [(name, *case) for name in CASES for case in CASES[name]])
def test_an_option_becomes_its_keyword(command, monkeypatch, name, option, keywords):
    calls = []

    def note(*arguments, **given):
        calls.append({key: given[key] for key in keywords})
        raise hdmi.RegistrationError("Far enough.")

    monkeypatch.setattr(*CALLED[name], note)
    for extra in ([], option.split()):
        command(name, "a.mha", "b.mha", "-o", "out.png", *extra)
    assert calls[0] != calls[1] == keywords


def test_no_option_is_left_out():
    for name, parser in build_parser()._subparsers._group_actions[0].choices.items():
        tested = {option.split()[0] for option, _ in CASES.get(name, SHARED)}
        for action in parser._actions:
            assert (
                not action.option_strings
                or tested & {*action.option_strings}
                or action.dest in TESTED_BY_THEIR_EFFECT.split()
            )


def test_further_channels_are_read(command, tmp_path):
    for name in "cd":
        sitk.WriteImage(sitk.Image([64, 64], sitk.sitkUInt8), tmp_path / f"{name}.mha")
    channels = "--fixed-channel", "a.mha", "--moving-channel", "b.mha"
    assert command("register", "c.mha", "d.mha", *channels, "-t", "translation", "-qo", "out")[0] == 0
    assert sitk.ReadTransform("out/fixed_to_moving.tfm").GetParameters() == pytest.approx((3, 2), abs=0.1)
    assert json.loads(Path("out/summary.json").read_text())["inputs"]["moving"] == ["d.mha", "b.mha"]


def test_a_profile_follows_its_options(command):
    sitk.WriteTransform(sitk.TranslationTransform(2, [3, 0]), "t.tfm")
    options = "--motion shift --axis y --range 4 --steps 9 --initial t.tfm -q --overwrite -o p.png --repeats"
    tables = [
        np.loadtxt(command("profile", "a.mha", "b.mha", *options.split(), repeats)[1].splitlines()[1:], delimiter=",")
        for repeats in (2, 3)
    ]
    assert tables[0][:, 0].tolist() == list(range(-4, 5)) and tables[0][:, 1].argmax() == 6
    assert not np.array_equal(*tables)
