"""The winner's last stage: its optimum, how well that is known, and what else there is to go by."""

from dataclasses import replace

from ..engine.candidate import Candidate
from ..engine.history import CERTAINTY, Decision
from ..engine.holdout import DEFORMED
from ..engine.level import Level
from ..engine.plan import Plan
from ..engine.schedule import FINAL_POOL, REFINE, ROUGH_POOL
from ..quality.estimates import by_criterion, by_edges
from ..quality.guesses import without_guesses
from ..quality.uncertainty import Estimate, combined
from ..start.peaks import Survey

REFINE_A_HARD_PAIR = replace(REFINE, most_steps=240, batch_size=1024)  # larger batches have less bias
BIAS = 0.7  # in pixels. Two modalities may place an edge so differently, which no scatter shows
FAR_BEHIND = 3  # more steps cannot make up for an uncertainty so many times that of the edges


def refine(plan: Plan, winner: Candidate, survey: Survey | None) -> Candidate:
    """Optimise the winner further at its finest level, until its mean position is known well.

    On a weak match, the result is the mean of that optimum and of where the edges line up best.
    """
    plan.progress(0, "refining")
    level, others = _last_level(plan, winner, FINAL_POOL), None
    for schedule in (REFINE, REFINE_A_HARD_PAIR):
        tolerance = schedule.tolerance * winner.problem.slice_factor**2
        (winner,) = level.fitted([winner], replace(schedule, tolerance=tolerance))
        found = by_criterion(level, winner)
        others = by_edges(level, winner, found, survey) if others is None else others
        is_outdone = any(found.uncertainty > FAR_BEHIND * other.uncertainty for other in others)
        if is_outdone or winner.history[-1].stop_reason == "converged":
            break
    if others:
        mean = combined([found, *others], level.motions, BIAS * winner.problem.pixel_size)
        tried = "a mean with the pose at which the edges line up best, against the criterion's optimum alone"
        plan.decisions.append(Decision(tried, found.uncertainty - mean.uncertainty, None, CERTAINTY, True))
        found = mean
    return placed_at(level, winner, found if is_outdone else without_guesses(level, winner, found))


def weigh(plan: Plan, winner: Candidate, survey: Survey | None) -> Candidate:
    """As `refine`, but for a pose that is only a start. It is optimised only if it seems too uncertain."""
    found = by_criterion(level := _last_level(plan, winner, ROUGH_POOL), winner)
    if found.uncertainty > DEFORMED * winner.problem.pixel_size:
        return refine(plan, winner, survey)
    return placed_at(level, winner, without_guesses(level, winner, found))


def placed_at(level: Level, winner: Candidate, found: Estimate) -> Candidate:
    return replace(winner, matrices=found.matrix[None], uncertainties=[min(found.uncertainty, level.motions.radius)])


def _last_level(plan: Plan, winner: Candidate, samples: int) -> Level:
    assert winner.voxel_size is not None
    return Level.create(plan, winner, winner.voxel_size, samples, is_alone=True)
