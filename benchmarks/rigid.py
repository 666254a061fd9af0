"""Rigid recovery against Mattes MI and elastix, on the same trials, with every tool's defaults."""

import argparse
from collections import Counter
from typing import NamedTuple

import numpy as np
import peers
from measuring import header, row, solved, timed
from problems import EXACT, FURTHER_RIGID, RIGID, RigidProblem, unrelated

import itk_hdmi as hdmi

PEERS = {"Mattes": peers.mattes, "Mattes with our search": peers.mattes_with_search, "elastix": peers.elastix}


class Outcome(NamedTuple):
    error: float
    seconds: float
    reliable: bool
    uncertainty: float


def ours(problem: RigidProblem, seed: int, aligned: bool = False) -> Outcome:
    trial = problem.trial(seed, aligned)
    seconds, result = timed(lambda: hdmi.register(trial.fixed, trial.moving, fixed_mask=trial.fixed_mask, seed=seed))
    return Outcome(trial.error(result.sitk_transform), seconds, result.reliable, result.uncertainty)


def compare(problems: dict[str, RigidProblem], seeds: range, peer_trials: int) -> None:
    names, exact = list(PEERS) if peer_trials else [], {}
    header("Problem", "Tolerance", "itk-hdmi", "Solved but called unreliable", "Wrong but called reliable", *names)
    if peer_trials:
        peers.elastix(RIGID["blur_edges"].trial(0))  # loads ITK
    for name, problem in problems.items():
        own, others = [], {peer: [] for peer in names}
        for number, seed in enumerate(seeds):
            own.append(ours(problem, seed))
            for peer in names if number < peer_trials else []:
                others[peer].append(peers.attempt(PEERS[peer], problem.trial(seed)))
        doubted = sum(one.error < problem.tolerance and not one.reliable for one in own)
        trusted = sum(one.error >= problem.tolerance and one.reliable for one in own)
        cells = [solved(outcomes, problem.tolerance) for outcomes in (own, *others.values())]
        row(name, problem.tolerance, cells[0], doubted, trusted, *cells[1:])
        if name in EXACT:
            exact[name] = own

    header("Problem", "Error within 3 uncertainties", "Median uncertainty", "Median error")
    for name, own in exact.items():
        errors, _, _, uncertainties = np.transpose(own)
        row(name, f"{(errors <= 3 * uncertainties).sum()}/{len(own)}", np.median(uncertainties), np.median(errors))


def count_verdicts(seeds: range) -> None:
    """The transform is rigid for eight seeds, and affine for the next eight."""
    verdicts: dict[tuple[int, bool], Counter] = {}
    for seed in seeds:
        fixed, moving = unrelated(seed)
        result = hdmi.register(fixed, moving, "affine" if seed // 8 % 2 else "rigid", seed=seed)
        verdicts.setdefault((fixed.grid.dimension, bool(seed % 2)), Counter())[result.verdict.doubt] += 1
    header("Dimension", "Framed alike", "Called reliable", "Causes given")
    for (dimension, is_framed), counts in sorted(verdicts.items()):
        row(dimension, is_framed, f"{counts[None]}/{counts.total()}", {key: n for key, n in counts.items() if key})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["main", "further", "aligned", "unrelated"], default="main")
    parser.add_argument("--trials", type=int, help="(default: 20 of each problem, or 200 unrelated pairs)")
    parser.add_argument("--peer-trials", type=int, default=20, help="the peers get the first so many")
    parser.add_argument("--first-seed", type=int, default=1000, help="the defaults were chosen on seeds below 1000")
    arguments = parser.parse_args()
    trials = arguments.trials or (200 if arguments.part == "unrelated" else 20)
    seeds = range(arguments.first_seed, arguments.first_seed + trials)
    if arguments.part == "aligned":
        header("Problem", "Stayed aligned", "Worst error")
        for name, problem in RIGID.items():
            errors = np.array([ours(problem, seed, aligned=True).error for seed in seeds])
            row(name, f"{(errors < problem.tolerance).sum()}/{len(seeds)}", float(errors.max()))
    elif arguments.part == "unrelated":
        count_verdicts(seeds)
    else:
        compare(RIGID if arguments.part == "main" else FURTHER_RIGID, seeds, arguments.peer_trials)


if __name__ == "__main__":
    main()
