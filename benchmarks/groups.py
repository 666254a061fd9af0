"""Groupwise registration on real images."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import numpy as np
import peers
import SimpleITK as sitk
from measuring import header, row, run_parts, timed
from problems import RigidProblem, Trial, data, load

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.grid import Grid
from itk_hdmi.images.resampling import resample
from itk_hdmi.io.series import as_frames


def _between(first: hdmi.Result, second: hdmi.Result, points: np.ndarray) -> np.ndarray:
    return first.transform.inverse().then(second.transform).map(points)


def brains() -> None:
    """T1, T2 and PD, each with its header turned by up to 15° and shifted."""
    header("BrainWeb trial", "Worst pair (mm)", "Time (s)")
    for seed in range(3):
        trials = [
            RigidProblem(lambda rng, name=name: [load(f"brainweb/{name}.mha")] * 2, crop=1, degrees=(5, 15)).trial(
                3 * seed + n
            )
            for n, name in enumerate(("t1", "t2", "pd"))
        ]
        seconds, results = timed(
            lambda trials=trials, seed=seed: hdmi.register_group([t.moving for t in trials], seed=seed)
        )
        errors = [
            np.linalg.norm(_between(results[a], results[b], trials[a].targets) - trials[b].targets, axis=1).mean()
            for a, b in combinations(range(3), 2)
        ]
        row(seed, float(max(errors)), seconds)


def _molli_trial(number: int, align: Callable[..., list[hdmi.Result]], seed: int) -> tuple[float, float, float]:
    """The worst pair's error in pixels, the share of frames that are reliable, and the time."""
    frames, rng = as_frames(data(f"molli_t1map/molli_slice{number}.nii.gz")), np.random.default_rng([number, seed])
    grid = frames[0].grid
    draws = [(np.radians(rng.uniform(-5, 5)), (rng.uniform(-6, 6, 2) * grid.spacing).tolist()) for _ in frames]
    motions = [from_sitk(sitk.Euler2DTransform(grid.center.tolist(), *own)) for own in draws]
    moved = [
        replace(frame, grid=Grid.from_matrix(grid.size, motion.matrix @ grid.index_to_physical))
        for frame, motion in zip(frames, motions, strict=True)
    ]
    plain, points = align(frames, seed=2 * seed), grid.corners(0.4)
    seconds, results = timed(lambda: align(moved, seed=2 * seed + 1))
    errors = [
        _between(results[a], results[b], motions[a].map(points)) - motions[b].map(_between(plain[a], plain[b], points))
        for a, b in combinations(range(len(frames)), 2)
    ]
    worst = np.linalg.norm(errors, axis=2).mean(axis=1).max() / grid.spacing[0]
    return worst, np.mean([result.reliable for result in results]), seconds


def molli() -> None:
    """The frames' headers are turned by up to 5° and shifted by up to 6 pixels. Each of two slices has four trials."""
    header("MOLLI", "Transform", "Worst pair: median (px)", "largest", "Share reliable", "Time (s)")
    jobs = {"group": hdmi.register_group, "motion": lambda *given, **own: hdmi.correct_motion(*given, **own).results}
    for (name, job), kind in product(jobs.items(), ("rigid", "bspline")):
        trials = [_molli_trial(n, partial(job, transform=kind), seed) for n, seed in product(range(2), range(4))]
        errors, shares, seconds = np.transpose(trials)
        row(name, kind, np.median(errors), errors.max(), shares.mean(), np.median(seconds))


def _mean_dice(labels: list[np.ndarray]) -> float:
    return float(
        np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in combinations([x > 0 for x in labels], 2)])
    )


def hippocampus() -> None:
    """Eight subjects. elastix registers each to the first."""
    paths = sorted(data("hippocampus").glob("*[0-9].nii.gz"))
    images = [hdmi.read_image(path) for path in paths]
    labels = [hdmi.read_image(str(path).replace(".nii", "_labels.nii")) for path in paths]
    grid = images[0].grid
    header("Hippocampus", "Mean pairwise Dice", "Time (s)")
    row("before", _mean_dice([resample(label, grid, None, "nearest").pixels for label in labels]), "")
    for kind in ("affine", "bspline", "dense"):
        seconds, results = timed(lambda kind=kind: hdmi.register_group(images, kind))
        moved = [sitk.GetArrayFromImage(result.resample(label)) for result, label in zip(results, labels, strict=True)]
        row(f"ours, {kind}", _mean_dice(moved), seconds)

    peers.elastix_maps("rigid")  # loads ITK
    total, moved = 0.0, [labels[0].pixels]
    for image, label in zip(images[1:], labels[1:], strict=True):
        trial = Trial(images[0], image, grid.points(), grid.points())
        seconds, answer = timed(lambda trial=trial: peers.elastix(trial, ("rigid", "affine", "bspline")))
        field = hdmi.Image((answer() - trial.points).reshape(*grid.shape, 3), grid).to_sitk()
        moved.append(resample(label, grid, sitk.DisplacementFieldTransform(field), "nearest").pixels)
        total += seconds
    row("elastix, pairwise B-spline", _mean_dice(moved), total)


def series() -> None:
    """The 30 volumes of a spinal fMRI run."""
    seconds, results = timed(lambda: hdmi.register_group(data("spinal_series/fmri.nii.gz")))
    corners = results[0].fixed_grid.corners(0.5)
    shifts = [np.linalg.norm(r.transform.map(corners) - corners, axis=1).mean() for r in results]
    reliable = sum(result.reliable for result in results)
    print(f"\n{len(results)} frames in {seconds:.0f} s, {reliable} reliable, moved by at most {max(shifts):.2f} mm.")


if __name__ == "__main__":
    run_parts(__doc__, brains, molli, hippocampus, series)
