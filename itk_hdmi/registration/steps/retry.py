"""Second tries, for a match that is in doubt. Each runs the same steps another way, and the evidence decides."""

from collections.abc import Iterator
from dataclasses import replace

from ... import presets
from ...features import Neighborhood
from ..plan import Candidate, Plan, Step, Steps, run
from .judge import standing


def with_second_tries(steps: Steps) -> Step:
    def step(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
        best = None
        for (own, first), progress in zip(_ways(plan, candidates[0]), plan.progress.parts([10, 1, 1]), strict=False):
            found = run(steps, replace(own, progress=progress), [first])[0]
            best = found if best is None or standing(found) > standing(best, presets.CLEARLY_BETTER) else best
            verdict, peaks = best.verdicts[0], [] if best.survey is None else best.survey.peaks
            is_strong = max([verdict.prominence, *(peak.alignment for peak in peaks)]) >= presets.WEAK_PROMINENCE
            if verdict.doubt == "mirror" or (verdict.reliable and is_strong):
                break
        assert best is not None
        return [best]

    return step


def _ways(plan: Plan, first: Candidate) -> Iterator[tuple[Plan, Candidate]]:
    yield plan, first
    if plan.search is presets.QUICK_SEARCH:
        yield replace(plan, search=presets.CLOSE_SEARCH), first
    if plan.may_change_features:
        # Evening out contrast magnifies noise, as in faintly stained tissue or around a lone cell. This try does not.
        pyramids = tuple(pyramid.unequalized() for pyramid in first.problem.pyramids)
        problem = replace(first.problem, pyramids=pyramids, features=Neighborhood(normalize="mean"))
        search = plan.search and replace(plan.search, keeps_contrast=True)
        yield replace(plan, search=search), replace(first, problem=problem)
