"""The winner's last stage: its optimum, how well that is known, and what else there is to go by."""

from dataclasses import replace

from .. import presets
from ..engine.candidate import Candidate
from ..engine.history import Decision
from ..engine.level import Level
from ..engine.plan import Plan
from ..quality.estimates import by_criterion, by_edges
from ..quality.guesses import without_guesses
from ..quality.uncertainty import Estimate, combined
from ..start.peaks import Survey


def refine(plan: Plan, winner: Candidate, survey: Survey | None) -> Candidate:
    """Optimise the winner further at its finest level, until its mean position is known well.

    On a weak match, the result is the mean of that optimum and of where the edges line up best.
    """
    plan.progress(0, "refining")
    level, others = _last_level(plan, winner, presets.FINAL_POOL), None
    for schedule in (presets.REFINE, presets.REFINE_A_HARD_PAIR):
        tolerance = schedule.tolerance * winner.problem.slice_factor**2
        (winner,) = level.fitted([winner], replace(schedule, tolerance=tolerance))
        found = by_criterion(level, winner)
        others = by_edges(level, winner, found, survey) if others is None else others
        is_outdone = any(found.uncertainty > presets.FAR_BEHIND * other.uncertainty for other in others)
        if is_outdone or winner.history[-1].stop_reason == "converged":
            break
    if others:
        mean = combined([found, *others], level.motions, presets.BIAS * winner.problem.pixel_size)
        tried = "a mean with the pose at which the edges line up best, against the criterion's optimum alone"
        plan.decisions.append(
            Decision(tried, found.uncertainty - mean.uncertainty, None, "physical units of certainty", True)
        )
        found = mean
    return placed_at(level, winner, found if is_outdone else without_guesses(level, winner, found))


def weigh(plan: Plan, winner: Candidate, survey: Survey | None) -> Candidate:
    """As `refine`, but for a pose that is only a start. It is optimised only if it seems too uncertain."""
    found = by_criterion(level := _last_level(plan, winner, presets.ROUGH_POOL), winner)
    if found.uncertainty > presets.DEFORMED * winner.problem.pixel_size:
        return refine(plan, winner, survey)
    return placed_at(level, winner, without_guesses(level, winner, found))


def placed_at(level: Level, winner: Candidate, found: Estimate) -> Candidate:
    return replace(winner, matrices=found.matrix[None], uncertainties=[min(found.uncertainty, level.motions.radius)])


def _last_level(plan: Plan, winner: Candidate, samples: int) -> Level:
    assert winner.voxel_size is not None
    return Level.create(plan, winner, winner.voxel_size, samples, is_alone=True)
