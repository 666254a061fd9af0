"""Real pairs as they were taken, against ANTs and greedy. No tool gets a mask or a start."""

from collections.abc import Callable
from functools import partial

import numpy as np
import peers
from measuring import header, row, run_parts, timed
from problems import REAL_2D, REAL_3D, SHG_HE, Trial

import itk_hdmi as hdmi

SEEDS = range(1000, 1003)
PEERS = {"ANTs": peers.ants, "greedy": peers.greedy}
SOLVED, CONFIDENTLY_WRONG = 3, 6  # in pixels, over the error of the best affine fit


def pictures() -> None:
    """A pair is solved only if it is with every seed."""
    header("Pair", "Tolerance", "itk-hdmi", "Called reliable", "Uncertainty", *PEERS)
    counts, times, wrong = [], [], 0
    for name, make in (REAL_2D | SHG_HE).items():
        least = make().best_affine_error
        errors, seconds, reliable = _compare(name, make, "affine", least + SOLVED)
        wrong += np.count_nonzero(reliable & (errors[0] > least + CONFIDENTLY_WRONG))
        if name in REAL_2D:
            counts.append([own.max() <= least + SOLVED for own in errors])
            times.append(seconds)
    header(f"Of {len(REAL_2D)} pairs, without shg_he", "itk-hdmi", *PEERS)
    row("Solved", *np.sum(counts, axis=0))
    row("Median seconds", *np.nanmedian(times, axis=0))
    print(f"\nConfidently wrong: {wrong}")


def scans() -> None:
    header("Pair", "Start", "itk-hdmi", "Called reliable", "Uncertainty", *PEERS)
    for name, make in REAL_3D.items():
        _compare(name, make, "rigid", float(np.linalg.norm(make().points - make().targets, axis=1).mean()))


def _compare(name: str, make: Callable[[], Trial], kind: str, figure: float) -> tuple[list, list, np.ndarray]:
    """Prints a row. Gives each tool's errors and its time, and which of our results are called reliable."""
    trial = make()
    seconds, results = zip(
        *(timed(partial(hdmi.register, trial.fixed, trial.moving, kind, seed=n)) for n in SEEDS), strict=True
    )
    others = [peers.attempt(partial(peer, kind=kind), trial) for peer in PEERS.values()]
    errors = [
        np.array([trial.error(result.sitk_transform) for result in results]),
        *(np.array(own[:1]) for own in others),
    ]
    times, reliable = [np.median(seconds), *(own[1] for own in others)], np.array([own.reliable for own in results])
    cells = [
        f"{own.max():.2f}, {time:.1f} s" if np.isfinite(time) else "error"
        for own, time in zip(errors, times, strict=True)
    ]
    uncertainty = np.median([result.uncertainty for result in results])
    row(name, f"{figure:.1f}", cells[0], f"{reliable.sum()}/{len(results)}", f"{uncertainty:.1f}", *cells[1:])
    return errors, times, reliable


if __name__ == "__main__":
    import ants  # noqa: F401 - so that loading it is not timed

    run_parts(__doc__, pictures, scans)
