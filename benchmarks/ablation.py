"""What each rule of the method is worth: it is switched off in turn, on real and staged pairs. Linux and macOS only.

The package has no switches, so this runs a copy in which each rule's expression is wrapped in one. Where a rule first
changes something, the process forks, and the child finishes the case without it. Each case's outcomes go to standard
error as they come.
"""

import argparse
import builtins
import os
import pickle
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from ablation_rules import RULES, Rule
from measuring import header, row

WHOLE = "the whole method"


class Outcome(NamedTuple):
    error: float
    is_wrong: bool
    is_fooled: bool
    """Called reliable, although it is wrong or the images leave it open."""
    is_doubted: bool
    """Called unreliable, although it is right."""
    seconds: float

    def differs_from(self, other: "Outcome") -> bool:
        return self[1:4] != other[1:4] or (not self.is_wrong and abs(self.error - other.error) > 0.15)


class Switches:
    """One run of a case with some rules off. Each of the `tried` rules that acts gets a run of its own."""

    def __init__(self, off: set[str], tried: set[str]) -> None:
        self.off, self.tried, self.outcomes = off, tried, dict[str, Outcome]()
        self._pipe: int | None = None

    def run(self, case: Callable[[], Any]) -> dict[str, Outcome]:
        builtins.switch, self._began = self._switch, time.process_time()
        try:
            error, reliable, is_certain = case()
        except (ValueError, RuntimeError):  # the package's own errors
            error, reliable, is_certain = float("inf"), False, True
        is_right = is_certain and error < 1
        seconds = time.process_time() - self._began
        outcome = Outcome(error, error >= 1, reliable and not is_right, is_right and not reliable, seconds)
        if self._pipe is not None:
            os.write(self._pipe, pickle.dumps(outcome))
            os._exit(0)
        return self.outcomes | {WHOLE: outcome}

    def _switch(self, number: int, on: Callable[[], Any], off: Callable[[], Any]) -> Any:
        name, elapsed = RULES[number].name, time.process_time() - self._began
        if name in self.off:
            return off()
        value = on()
        if name not in self.tried or _are_equal(value, off()):
            return value
        self.tried.remove(name)
        reading, writing = os.pipe()
        if not (child := os.fork()):
            self.off, self.tried, self._pipe, self._began = {name}, set(), writing, time.process_time() - elapsed
            return off()
        os.close(writing)
        with open(reading, "rb") as pipe:
            self.outcomes[name] = pickle.load(pipe)
        os.waitpid(child, 0)
        return value


def _are_equal(first: Any, second: Any) -> bool:
    with suppress(ValueError):  # arrays do not say
        return first is second or bool(first == second)
    return False


def copy_package(folder: Path, expressions: dict[Rule, str]) -> None:
    """Copy the package into a folder, with other expressions in place of some rules."""
    shutil.copytree(Path(find_spec("itk_hdmi").origin).parent, package := folder / "itk_hdmi")
    for rule, expression in expressions.items():
        source = (package / rule.file).read_text("utf-8")
        assert rule.on in source, f"{rule.file} no longer holds the rule: {rule.name}"
        (package / rule.file).write_text(source.replace(rule.on, expression), "utf-8")


def ablated(names: set[str], name: str, seed: int) -> dict[str, Outcome]:
    """A pair that comes out the same without any of the named rules is taken to need none, which saves much time."""
    from ablation_cases import CASES

    from itk_hdmi.parallel import using_threads

    case, family = CASES[name](seed), name.split()[0]
    with using_threads(1):
        if family in ("series", "bent"):  # which are slow, and get only the rules that are marked for them
            return Switches(set(), {rule.name for rule in RULES if rule.family == family} & names).run(case)
        whole = Switches(set(), set()).run(case)
        if whole[WHOLE].differs_from(Switches(names - {RULES[0].name}, set()).run(case)[WHOLE]):
            return Switches(set(), set(names)).run(case)
    return whole


def report(names: set[str], cases: list[dict[str, Outcome]]) -> None:
    """Each count is of cases that get worse without the rule, and then of those that get better.

    The error and the time are factors, over the cases in which it was switched off.
    """
    import numpy as np

    wrong, fooled, doubted = np.sum([case[WHOLE][1:4] for case in cases], axis=0)
    print(f"Of {len(cases)} cases, {wrong} are wrong, {fooled} are falsely reliable and {doubted} falsely doubted.")
    header("Without", "Cases", "Wrong", "Falsely reliable", "Falsely doubted", "Error", "Time")
    for name in (rule.name for rule in RULES if rule.name in names):
        pairs = np.reshape([(case[name], case[WHOLE]) for case in cases if name in case], (-1, 2, 5))
        changes, errors = pairs[:, 0, 1:4] - pairs[:, 1, 1:4], pairs[(pairs[..., 0] < 1).all(axis=1), :, 0]
        counts = [f"+{(column > 0).sum()}, -{(column < 0).sum()}" if column.any() else "" for column in changes.T]
        error = f"{np.exp(np.log(errors[:, 0] / errors[:, 1]).mean()):.2f}" if len(errors) else ""
        row(name, len(pairs), *counts, error, f"{np.divide(*pairs[..., 4].sum(axis=0)):.2f}" if len(pairs) else "")


def untested(names: set[str]) -> list[str]:
    """The rules without which their own tests still pass."""
    found, tests = [], Path(__file__).resolve().parents[1] / "tests"
    for rule in (rule for rule in RULES if rule.name in names and rule.test):
        with TemporaryDirectory() as folder:
            copy_package(Path(folder), {rule: f"({rule.off})"})
            command = [sys.executable, "-m", "pytest", "-qx", tests / rule.test]
            done = subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": folder}, capture_output=True)
            found += [] if done.returncode == 1 else [rule.name]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=2000)
    parser.add_argument("--tests", action="store_true", help="only check that each rule's test fails without it")
    parser.add_argument("--cases", default="", metavar="PATTERN", help="only those whose names match")
    parser.add_argument("--rules", default="", metavar="PATTERN", help="only those whose names match")
    arguments = parser.parse_args()
    names = {rule.name for rule in RULES if re.search(arguments.rules, rule.name)}
    if arguments.tests:
        return print("Passing without their rules:", ", ".join(untested(names)) or "none")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder:
        switched = {rule: f"switch({n}, lambda: ({rule.on}), lambda: ({rule.off}))" for n, rule in enumerate(RULES)}
        copy_package(Path(folder), switched)
        sys.path.insert(0, folder)
        from ablation_cases import CASES

        seeds, cases = range(arguments.first_seed, arguments.first_seed + arguments.seeds), []
        tasks = [(name, seed) for seed in seeds for name in CASES if re.search(arguments.cases, name)]
        with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
            for task, case in zip(tasks, pool.map(partial(ablated, names), *zip(*tasks, strict=True)), strict=True):
                cases.append(case)
                print((*task, {name: tuple(map(float, one)) for name, one in case.items()}), file=sys.stderr)
    report(names, cases)


if __name__ == "__main__":
    main()
