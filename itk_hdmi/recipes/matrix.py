"""A pair's matrix: a start, the descent, the last stage and the verdict, with second tries if that is in doubt."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ..engine.candidate import Candidate
from ..engine.history import CERTAINTY, Decision
from ..engine.plan import Plan
from ..engine.schedule import POOL
from ..errors import RegistrationError
from ..quality.evidence import CLEARLY_BETTER
from ..quality.judging import standing, verdict_on, with_vagueness
from ..similarity.problem import Problem
from ..start.descent import descend, descend_from
from ..start.nearby import nearby_optima
from ..start.peaks import Survey, survey_of
from .answer import Answer
from .refining import refine, weigh


def exact_matrix(plan: Plan, problem: Problem) -> Answer:
    """For a pose that nothing will improve. It must be known closely, too."""
    found, (verdict,), survey, _ = _matrix(plan, problem, refine)
    return Answer(found, [with_vagueness(verdict, found)], survey)


def rough_matrix(plan: Plan, problem: Problem) -> Answer:
    """For a pose that is only a start."""
    return _matrix(plan, problem, weigh)


def _matrix(plan: Plan, problem: Problem, finish: Callable[[Plan, Candidate, Survey | None], Candidate]) -> Answer:
    (starting, descending, finishing, judging), given = plan.parts([4, 3, 3, 1]), plan.given(problem)
    if plan.has_start:
        _require_overlap(plan, given)
    if plan.settings.search:
        winner, *rivals = descend_from(descending, survey := survey_of(starting, given), given)
    else:
        survey, voxel_sizes = None, problem.voxel_sizes[1:] or problem.voxel_sizes
        winner, *rivals = descend(descending, nearby_optima(starting, given), voxel_sizes, challengers=[given])
    winner = finish(finishing, winner, survey)
    judging.progress(0, "judging")
    return Answer(winner, [verdict_on(plan, winner, rivals, survey)], survey)


def _require_overlap(plan: Plan, given: Candidate) -> None:
    objective = given.problem.at(given.problem.voxel_sizes[0])
    objective.require_samples(pool := objective.draw(POOL, plan.rng))
    if not objective.lands(pool.points, plan.linear_parts(given)).any():
        raise RegistrationError(
            "The images do not overlap under the initial transform. Check that it maps fixed points to moving "
            "ones, or leave it out to start from the images' centres."
        )


def with_second_tries(recipe: Callable[[Plan, Problem], Answer], plan: Plan, problem: Problem) -> Answer:
    """While the match is doubtful or weak, follow the recipe in other ways."""
    first, *later = (replace(part, decisions=[]) for part in plan.parts([10, 1, 1]))
    best, decisions, tries = recipe(first, problem), first.decisions, []
    ways = _other_ways(later, problem)
    while not _is_settled(best) and (way := next(ways, None)):
        tried, other, changed = way
        tries.append(_decision(tried, answer := recipe(other, changed), best))
        best, decisions = (answer, other.decisions) if tries[-1].kept else (best, decisions)
    plan.decisions.extend(decisions + tries)
    return best


def _decision(tried: str, answer: Answer, best: Answer) -> Decision:
    """Tries compare other features, so their agreements say nothing. Of two reliable poses, the surer one wins."""
    (new,), (old,) = answer.verdicts, best.verdicts
    if new.reliable and old.reliable:
        gain = best.found.uncertainties[0] - answer.found.uncertainties[0]
        return Decision(tried, gain, None, CERTAINTY, bool(gain > 0))
    is_kept = standing(new) > standing(old, CLEARLY_BETTER)
    return Decision(
        tried, standing(new)[-1] - standing(old)[-1], None, "standard deviations of lead over rivals", is_kept
    )


def _is_settled(answer: Answer) -> bool:
    """A match that shows at the coarsest level alone is weak even if it is reliable, and another way may better it."""
    (verdict,), voxel_sizes = answer.verdicts, answer.found.problem.voxel_sizes
    is_weak = answer.found.voxel_size == voxel_sizes[0] > voxel_sizes[-1]
    return verdict.doubt == "mirror" or (verdict.reliable and not is_weak)


def _other_ways(plans: list[Plan], problem: Problem) -> Iterator[tuple[str, Plan, Problem]]:
    settings = plans[0].settings
    if settings.search and not settings.any_rotation:
        yield "it all again after a closer search", plans[0].changed(any_rotation=True), problem
    if settings.may_change_features:
        yield "it all again with the images' own contrast", plans[1], problem.with_contrast()
