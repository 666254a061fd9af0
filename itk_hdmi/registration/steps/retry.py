"""Second tries. Each runs some steps again under another plan, with the first try's winner among the candidates."""

from dataclasses import replace

from ... import presets
from ...features import Neighborhood
from ..plan import Candidate, Plan, Step, Steps, run
from .start import SIZED


def wider_search(steps: Steps) -> Step:
    """If nothing stood out in the usual search, a wider and denser one follows."""

    def step(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
        if plan.search is None or candidates[0].verdicts[0].reliable:
            return candidates
        wider = presets.WIDER_RANGE
        extent = replace(
            wider,
            turn=max(wider.turn, plan.search.turn),
            zoom=wider.zoom if plan.kind in SIZED else 1.0,
            density=wider.density + plan.search.density - 1,
        )
        return run(steps, replace(plan, search=extent, is_retry=True), candidates)

    return step


def other_features(steps: Steps) -> Step:
    """Where the match is weak and the user chose no features, patches that only lose their mean get a try.

    Unit contrast magnifies the noise of faint texture, as in stained tissue. A rigid transform bears that, but one with
    more freedom wanders.
    """

    def step(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
        first = candidates[0]
        if not plan.may_change_features or first.verdicts[0].prominence >= presets.WEAK_PROMINENCE:
            return candidates
        problem = replace(first.problem, features=Neighborhood(normalize="mean"))
        (second,) = run(steps, replace(plan, is_retry=True), [replace(first, problem=problem)])
        return [max(first, second, key=lambda candidate: candidate.verdicts[0].prominence)]

    return step
