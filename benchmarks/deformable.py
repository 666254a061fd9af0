"""Dense fields and B-splines against ANTs, greedy and ConvexAdam, with the defaults of each."""

from dataclasses import replace
from functools import partial

import deformable_peers
import numpy as np
import peers
import SimpleITK as sitk
from deformable_problems import ACROSS_MODALITIES, ALIGNED, KNOWN_WARPS, SCANS, SLIDES, Labelled
from measuring import header, peak_memory, row, run_parts, timed
from problems import Trial

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.grid import Grid
from itk_hdmi.images.resampling import resample

PEERS = {"ANTs": deformable_peers.syn, "greedy": deformable_peers.greedy, "ConvexAdam": deformable_peers.convex_adam}
KINDS, SEEDS = ("dense", "bspline"), range(1000, 1003)


def ours(pair: Trial | Labelled, kind: str, seed: int = SEEDS[0]) -> tuple[float, hdmi.Result]:
    return timed(partial(hdmi.register, pair.fixed, pair.moving, kind, fixed_mask=pair.fixed_mask, seed=seed))


def cell(pair: Trial | Labelled, transform: sitk.Transform, seconds: float) -> str:
    """Dice or the landmark error, the time, and the share of the fixed pixels at which it folds."""
    score = f"{pair.dice(transform):.3f}" if isinstance(pair, Labelled) else f"{pair.error(transform):.2f}"
    folds = np.mean(from_sitk(transform).determinants_on(pair.fixed.grid) <= 0)
    return f"{score}, {seconds:.1f} s" + (f", {100 * folds:.2g}% folded" if folds else "")


def scans() -> None:
    import ants  # noqa: F401 - so that loading it is not timed
    import convexAdam.convex_adam_MIND  # noqa: F401

    header("Pair", "Dense", "B-spline", *PEERS)
    for name, make in SCANS.items():
        pair = make()
        cells = [cell(pair, own.sitk_transform, seconds) for seconds, own in map(partial(ours, pair), KINDS)]
        for peer in PEERS.values():
            try:
                seconds, answer = timed(partial(peer, pair, name not in ACROSS_MODALITIES))
                cells.append(cell(pair, answer(), seconds))
            except RuntimeError:
                cells.append("error")
        row(name, *cells)


def inverses() -> None:
    """The round trip is of points inside the object, in voxels: by `transform`, and by `moving_to_fixed`."""
    header("Pair", "Verdict", "Least Jacobian", "Run (s)", "Inverse (s)", "Worst, ours", "Mean, ITK's", "Worst, ITK's")
    for name in ("oasis_455_456", "ibsr_01_03", "heart_001", "abdomen_mr_ct", "liver_s18", "lung", "hippocampus_1_3"):
        seconds, result = ours(pair := SCANS[name](), "dense")
        inverse_seconds, inverse = timed(result.transform.inverse)
        there, voxel = result.transform.map(pair.points), np.median(pair.fixed.grid.spacing)
        back = inverse.map(there), list(map(inverse.to_sitk().TransformPoint, there.tolist()))
        own, itks = np.linalg.norm(np.array(back) - pair.points, axis=2) / voxel
        verdict = result.verdict.doubt or "reliable"
        row(name, verdict, result.least_jacobian, seconds, inverse_seconds, own.max(), itks.mean(), itks.max())


def known() -> None:
    """Pairs whose warp is known, or is none. Errors are in mm or pixels."""
    header("Pair", "Dense", "B-spline", "elastix")
    for name, make in (KNOWN_WARPS | ALIGNED).items():
        pair = make()
        cells = [cell(pair, own.sitk_transform, seconds) for seconds, own in map(partial(ours, pair), KINDS)]
        row(name, *cells, _elastix(pair) if name in KNOWN_WARPS else "")


def slides() -> None:
    header("Slides", "Before", "Dense", "B-spline", "elastix")
    errors = []
    for name, make in SLIDES.items():
        pair = make()
        runs = [[ours(pair, kind, seed) for seed in SEEDS] for kind in KINDS]
        errors.append([[pair.error(result.sitk_transform) for _, result in own] for own in runs])
        times = [np.median([seconds for seconds, _ in own]) for own in runs]
        cells = [f"{np.mean(own):.1f}, {seconds:.1f} s" for own, seconds in zip(errors[-1], times, strict=True)]
        row(name, pair.error(sitk.TranslationTransform(2)), *cells, _elastix(pair))
    row("Mean for each seed", "", *(", ".join(f"{own:.2f}" for own in kind) for kind in np.mean(errors, axis=0)), "")


def large() -> None:
    header("Pair", "Dice", "Time (s)", "Peak, with the images (GB)")
    for size in (None, [512, 512, 300]):
        peak, printed = peak_memory(f"from deformable import *; report_on_oasis({size})")
        row("OASIS" if size is None else f"The same, resampled to {size}", *printed.split(), peak / 1e9)


def report_on_oasis(size: list[int] | None) -> None:
    pair = enlarged = SCANS["oasis_455_456"]()
    if size is not None:
        old, factors = pair.fixed.grid, pair.fixed.grid.size / size
        grid = Grid.create(size, old.spacing * factors, old.to_physical((factors - 1) / 2), old.direction)
        enlarged = replace(pair, fixed=resample(pair.fixed, grid, None), moving=resample(pair.moving, grid, None))
    seconds, result = ours(enlarged, "dense")
    print(f"{pair.dice(result.sitk_transform):.3f} {seconds:.1f}")


def _elastix(pair: Trial) -> str:
    peers.elastix_maps("rigid")  # loads ITK
    return "{:.2f}, {:.1f} s".format(*peers.attempt(partial(peers.elastix, names=("rigid", "affine", "bspline")), pair))


if __name__ == "__main__":
    run_parts(__doc__, scans, inverses, known, slides, large)
