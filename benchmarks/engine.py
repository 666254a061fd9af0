"""The cost of a sample, of a second thread and of many channels.

To compare with another version, name a folder that holds its built `itk_hdmi` in ITK_HDMI_BASELINE.
"""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import SimpleITK as sitk
from deformable_problems import DEFORMABLE
from measuring import best_times, header, peak_memory, row, run_parts
from problems import RIGID, load
from scipy.ndimage import gaussian_filter

import itk_hdmi as hdmi

SETTINGS = [(8192, 512, 1), (8192, 512, 2), (2000, None, 1), (2000, None, 2)]  # samples, batch size, threads


def print_sample_costs() -> None:
    """In µs, for each of the settings: a rigid transform, and a B-spline of 20 cells a side."""
    fixed, moving = load("brainweb/t1.mha"), load("brainweb/pd.mha")
    rigid = sitk.Euler3DTransform(fixed.grid.center.tolist(), 0.02, 0.03, 0.05)
    spline = sitk.BSplineTransformInitializer(fixed.to_sitk(), [20] * 3)
    spline.SetParameters(np.random.default_rng(0).normal(size=spline.GetNumberOfParameters()).tolist())
    for count, batch_size, threads in SETTINGS:
        criterion = hdmi.Criterion(fixed, moving, samples=count, batch_size=batch_size, threads=threads)
        calls = [partial(criterion.value_and_gradient, transform) for transform in (rigid, spline)]
        print(*(1e6 * seconds / count for seconds in best_times(calls, 15)))


def samples() -> None:
    """The two versions take turns, each in a process of its own."""
    paths = ["", *filter(None, [os.environ.get("ITK_HDMI_BASELINE")])]

    def costs(path: str) -> np.ndarray:
        command = [sys.executable, "-c", "import engine; engine.print_sample_costs()"]
        printed = subprocess.check_output(command, cwd=sys.path[0], env=os.environ | {"PYTHONPATH": path}, text=True)
        return np.loadtxt(printed.splitlines())

    ours, *baseline = np.min([[costs(path) for path in paths] for _ in range(3)], axis=0)
    header(
        "Samples",
        "Batch size",
        "Threads",
        "Rigid (µs)",
        "B-spline (µs)",
        *["Speed-up, rigid", "B-spline"] * len(baseline),
    )
    for number, (count, batch_size, threads) in enumerate(SETTINGS):
        gains = [gain for other in baseline for gain in (other[number] / ours[number]).tolist()]
        row(count, batch_size or "all", threads, *ours[number].tolist(), *gains)


def threads() -> None:
    header("register", "One thread (s)", "Two (s)", "Ratio")
    trials = {
        name: (RIGID[name].trial(1000), "rigid") for name in ("t1_pd", "flair_t1_clinical", "pet_ct", "rgb_infrared")
    }
    trials |= {name: (DEFORMABLE[name](), "bspline") for name in ("brain", "lung")}
    calls = {"brainweb, rigid": partial(hdmi.register, load("brainweb/t1.mha"), load("brainweb/pd_rot10_tx15.mha"))}
    for name, (trial, kind) in trials.items():
        calls[f"{name}, {kind}"] = partial(hdmi.register, trial.fixed, trial.moving, kind, fixed_mask=trial.fixed_mask)
    for name, call in calls.items():
        one, two = best_times([partial(call, threads=count) for count in (1, 2)], 4 if "bspline" in name else 8)
        row(name, one, two, one / two)


def spectral_pair(channels: int) -> list[hdmi.Image]:
    """Two noisy mixtures of the same eight textures, 128 pixels a side, and shifted by (3, 5)."""
    rng = np.random.default_rng(0)
    scene = gaussian_filter(rng.normal(size=(140, 140, 8)), (2, 2, 0)) * 0.7 ** np.arange(8)
    mixtures = [
        view[:128, :128] @ rng.normal(size=(8, channels)) + rng.normal(0, 0.02, (128, 128, channels))
        for view in (scene[5:, 3:], scene)
    ]
    return [hdmi.Image.from_array(mixture.astype(np.float32), channel_axis=-1) for mixture in mixtures]


def channels() -> None:
    header("Channels", "Time (s)", "Against 3", "Peak (MB)", "Error (pixels)")
    pairs = {count: spectral_pair(count) for count in (3, 6, 30, 200)}
    times = best_times([partial(hdmi.register, *pair) for pair in pairs.values()], 5)
    for (count, pair), seconds in zip(pairs.items(), times, strict=True):
        peak = peak_memory(f"from engine import *; hdmi.register(*spectral_pair({count}))")[0]
        error = np.linalg.norm(np.subtract(hdmi.register(*pair).fixed_to_moving.TransformPoint((64, 64)), (67, 69)))
        row(count, seconds, seconds / times[0], peak / 1e6, float(error))


if __name__ == "__main__":
    run_parts(__doc__, samples, threads, channels)
