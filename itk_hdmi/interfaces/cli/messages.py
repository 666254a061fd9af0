"""What a command says when it has finished, and its exit status."""

import sys
from argparse import Namespace
from typing import Any

from ...registration.result import Result

DONE, FAILED, UNRELIABLE = 0, 1, 3


def say(line: str, is_trouble: bool = False) -> None:
    """A file's name may hold bytes that the terminal's encoding lacks."""
    stream = sys.stderr if is_trouble else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def report(outcomes: list[Any], names: list[str], records: list[dict[str, Any]], arguments: Namespace) -> int:
    """Each outcome is a result or an error, and its record is what the summary says of it."""
    statuses = []
    for name, outcome, record in zip(names, outcomes, records, strict=True):
        statuses.append(FAILED if not isinstance(outcome, Result) else DONE if outcome.reliable else UNRELIABLE)
        line = f"failed: {outcome}" if statuses[-1] == FAILED else outcome.verdict
        say(f"{name}: {line}", is_trouble=statuses[-1] != DONE)
        if "resampling" in record:
            say(f"{name}: {record['resampling']['text']}")
    if UNRELIABLE in statuses:
        say(f"The outputs are kept. Look at report.png{_advice(vars(arguments))}.", is_trouble=True)
    return FAILED if FAILED in statuses else max(statuses)


def _advice(given: dict[str, Any]) -> str:
    """Only options that this command has, that were not passed, and that go with those that were."""
    unused = [
        name for name in ("any_rotation", "fixed_mask", "moving_mask", "masks", "initial") if not given.get(name, True)
    ]
    if "any_rotation" in unused and (given["transform"] == "translation" or given["search"] is False):
        unused.remove("any_rotation")
    return f", then try {' or '.join('--' + name.replace('_', '-') for name in unused)}" if unused else ""
