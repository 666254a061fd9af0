"""What a command says when it has finished, and its exit status."""

import sys
from argparse import Namespace
from typing import Any

from ...quality.verdict import Doubt
from ...results.report.scene import movement_of
from ...results.result import Result
from .statuses import DONE, FAILED, UNRELIABLE

_MOST_LISTED = 10


def say(line: str, is_trouble: bool = False) -> None:
    """Print a line. What the terminal's encoding lacks is escaped, since a file's name may hold any bytes."""
    stream = sys.stderr if is_trouble else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def abridged(doubts: list[str]) -> list[str]:
    """The first few lines on unreliable frames or members."""
    others = len(doubts) - _MOST_LISTED
    return doubts[:_MOST_LISTED] + [f"summary.json lists {others} more."] * (others > 0)


def report(outcomes: list[Any], names: list[str], records: list[dict[str, Any]], arguments: Namespace) -> int:
    """Each outcome is a result or an error, and its record is what the summary says of it."""
    statuses = []
    for name, outcome, record in zip(names, outcomes, records, strict=True):
        statuses.append(FAILED if not isinstance(outcome, Result) else DONE if outcome.reliable else UNRELIABLE)
        line = f"failed: {outcome}" if statuses[-1] == FAILED else outcome.verdict
        say(f"{name}: {line}", is_trouble=statuses[-1] != DONE)
        if isinstance(outcome, Result):
            say(f"{name}: {movement_of(outcome)}")
        if "least_jacobian" in record:
            say(f"{name}: the least Jacobian determinant is {record['least_jacobian']:.2g}")
        if "resampling" in record:
            say(f"{name}: {record['resampling']['text']}")
    if UNRELIABLE in statuses:
        doubts = {outcome.verdict.doubt for outcome in outcomes if isinstance(outcome, Result)}
        say(f"The outputs are kept. Look at report.html{_advice(vars(arguments), doubts)}.", is_trouble=True)
    return FAILED if FAILED in statuses else max(statuses)


def _advice(given: dict[str, Any], doubts: set[Doubt | None]) -> str:
    """Suggest options to try. It names only those that this command has, and that were not passed."""
    options = ["allow_mirror"] * ("mirror" in doubts)
    options += ["fixed_mask", "moving_mask", "masks", "initial"] * bool(doubts - {"mirror", None})
    unused = ["--" + name.replace("_", "-") for name in options if not given.get(name, True)]
    return f", then try {' or '.join(unused)}" if unused else ""
