"""Timing, memory and tables, for every benchmark."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def timed(function: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    outcome = function()
    return time.perf_counter() - start, outcome


def best_times(functions: Sequence[Callable[[], Any]], rounds: int = 3) -> list[float]:
    """They take turns, so that a slow spell of the machine meets them all."""
    times = [[timed(function)[0] for function in functions] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def peak_memory(script: str) -> tuple[float, str]:
    """The resident bytes of a fresh Python that runs `script`, and what it prints. Linux only."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    done = subprocess.run(
        [sys.executable, "-c", script + report], check=True, stdout=subprocess.PIPE, text=True, cwd=sys.path[0]
    )
    *printed, kilobytes = done.stdout.splitlines()
    return 1024 * float(kilobytes), "\n".join(printed)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: Any) -> None:
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def solved(outcomes: Sequence[Sequence[float]], tolerance: float) -> str:
    """From (error, seconds): the trials solved, their median error, the median time, and how many ended in an error."""
    errors, seconds = np.transpose(outcomes)[:2]
    right, finished = errors[errors < tolerance], seconds[np.isfinite(seconds)]
    parts = [f"{len(right)}/{len(errors)}"]
    parts += [f"{np.median(right):.2f}"] if len(right) else []
    parts += [f"{np.median(finished):.2f} s"] if len(finished) else []
    return ", ".join(parts + [f"{len(errors) - len(finished)} errors"] * (len(finished) < len(errors)))


def run_parts(description: str | None, *parts: Callable[[], None]) -> None:
    """All of them, or those named on the command line."""
    names = [part.__name__ for part in parts]
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(names))
    chosen = parser.parse_args().parts or names
    if unknown := set(chosen) - set(names):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name in chosen:
        parts[names.index(name)]()
