"""Limits follow a container's quota, and workers do without processes where none may be started."""

import multiprocessing
import os

import numpy as np
import psutil
import pytest
from scenes import shifted_views

import itk_hdmi as hdmi
from itk_hdmi import machine
from itk_hdmi.errors import require_memory
from itk_hdmi.recipes.workers import Workers

VERSION_1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n"


@pytest.mark.parametrize(
    ("memberships", "files", "cores", "memory"),
    [
        ("0::/\n", {"cpu.max": "250000 100000", "memory.max": "3000000"}, 3, 3_000_000),
        (
            "0::/job/step\n",
            {"job/cpu.max": "50000 100000", "job/memory.max": "99", "job/step/memory.max": "max"},
            1,
            99,
        ),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
        (
            VERSION_1,
            {"cpu/cpu.cfs_quota_us": "400", "cpu/cpu.cfs_period_us": "100", "memory/memory.limit_in_bytes": "7"},
            4,
            7,
        ),
        (VERSION_1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 64, None),
    ],
)
def test_limits_follow_the_quota(tmp_path, monkeypatch, memberships, files, cores, memory):
    for name, text in (files | {"memberships": memberships}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text(text + "\n" * (name in files))
    monkeypatch.setattr(machine, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(machine, "_CONTROL_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_limits", machine._limits.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert Workers.create(None, None, 100).count == cores
    require_memory([(half := (memory or psutil.virtual_memory().total) // 2)], np.uint8)
    with pytest.raises(hdmi.InputError, match="memory"):
        require_memory([half + 1], np.uint8)


def shifts(views):
    found, missing = hdmi.register_many(views[0], [views[1], "missing.mha"], "translation")
    return found.matrix[:2, 2], type(missing)


def test_a_cohort_runs_inside_a_pools_worker():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        shift, error = pool.apply(shifts, [shifted_views(48, (2, 1))])
    assert shift == pytest.approx([2, 1], abs=0.05) and error is hdmi.InputError
