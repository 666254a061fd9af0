"""Rigid recovery against Mattes MI and elastix, on the same trials, with every tool's defaults."""

import argparse

import numpy as np
import peers
from measuring import header, row, timed
from problems import FURTHER_RIGID, RIGID, UNRELATED, RigidProblem

import itk_hdmi as hdmi

PEERS = {"Mattes": peers.mattes, "Mattes with our search": peers.mattes_with_search, "elastix": peers.elastix}


def ours(problem: RigidProblem, seed: int, aligned: bool = False) -> tuple[float, float, bool]:
    trial = problem.trial(seed, aligned)
    seconds, result = timed(lambda: hdmi.register(trial.fixed, trial.moving, fixed_mask=trial.fixed_mask, seed=seed))
    return trial.error(result.sitk_transform), seconds, result.reliable


def theirs(peer: str, problem: RigidProblem, seed: int) -> tuple[float, float]:
    trial = problem.trial(seed)
    try:
        seconds, answer = timed(lambda: PEERS[peer](trial))
    except RuntimeError:  # it gave up, as when it loses the overlap
        return np.inf, np.nan
    return float(np.linalg.norm(answer() - trial.targets, axis=1).mean()), seconds


def summary(outcomes: list[tuple], tolerance: float) -> str:
    """Trials solved, the median error of those, and the median time."""
    errors, seconds = np.transpose(outcomes)[:2]
    solved, finished = errors[errors < tolerance], seconds[np.isfinite(seconds)]
    error = f"{np.median(solved):.2f}, " if len(solved) else ""
    return f"{len(solved)}/{len(errors)}, {error}" + (f"{np.median(finished):.2f} s" if len(finished) else "errors")


def compare(problems: dict[str, RigidProblem], seeds: range, peer_trials: int) -> None:
    names = list(PEERS) if peer_trials else []
    header("Problem", "itk-hdmi", "Solved but called unreliable", "Wrong but called reliable", *names)
    if peer_trials:
        peers.elastix(RIGID["blur_edges"].trial(0))  # loads ITK
    for name, problem in problems.items():
        own, others = [], {peer: [] for peer in names}
        for number, seed in enumerate(seeds):
            own.append(ours(problem, seed))
            for peer in names if number < peer_trials else []:
                others[peer].append(theirs(peer, problem, seed))
        doubted = sum(error < problem.tolerance and not reliable for error, _, reliable in own)
        trusted = sum(error >= problem.tolerance and reliable for error, _, reliable in own)
        cells = [summary(outcomes, problem.tolerance) for outcomes in (own, *others.values())]
        row(name, cells[0], doubted, trusted, *cells[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["main", "further", "aligned", "unrelated"], default="main")
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--peer-trials", type=int, default=20, help="the peers get the first so many")
    parser.add_argument("--first-seed", type=int, default=1000, help="the defaults were chosen on seeds below 1000")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.trials)
    if arguments.part == "aligned":
        header("Problem", "Stayed aligned", "Worst error")
        for name, problem in RIGID.items():
            errors = np.array([ours(problem, seed, aligned=True)[0] for seed in seeds])
            row(name, f"{(errors < problem.tolerance).sum()}/{len(seeds)}", float(errors.max()))
    elif arguments.part == "unrelated":
        header("Pair", "Called unreliable")
        for name, problem in UNRELATED.items():
            row(name, f"{sum(not ours(problem, seed)[2] for seed in seeds)}/{len(seeds)}")
    else:
        compare(RIGID if arguments.part == "main" else FURTHER_RIGID, seeds, arguments.peer_trials)


if __name__ == "__main__":
    main()
