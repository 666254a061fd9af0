"""The winner's last stage: its optimum, how well that is known, and what else there is to go by."""

from dataclasses import replace

import numpy as np

from ... import presets
from ...features import Neighborhood
from ...geometry.transforms import Matrix
from ..edges import Overlap
from ..level import Level, matrices_of
from ..plan import Candidate, Plan
from ..support import without_guesses
from ..uncertainty import Estimate, combined, estimate


def refine(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Optimise the winner further at its finest level, until its mean position is known well."""
    plan.progress(0, "refining")
    winner, *rivals = candidates
    level, others = _last_level(plan, winner, presets.FINAL_POOL), None
    for schedule in (presets.REFINE, presets.REFINE_A_HARD_PAIR):
        tolerance = schedule.tolerance * winner.problem.slice_factor**2
        (winner,) = level.optimised([winner], replace(schedule, tolerance=tolerance))
        own = _by_criterion(level, winner)
        others = _by_edges(level, winner, own) if others is None else others
        if _is_outdone(own, *others) or winner.history[-1].stop_reason == "converged":
            break
    if others and not _is_outdone(own, *others):
        others.append(_by_raw_patches(level, winner))
    return [_settled(level, winner, [own, *(others or [])]), *rivals]


def weigh(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """As `refine`, but for a pose that is only a start. It is optimised only if it seems too uncertain."""
    winner, *rivals = candidates
    level = _last_level(plan, winner, presets.ROUGH_POOL)
    own = _by_criterion(level, winner)
    if own.uncertainty > presets.DEFORMED * winner.problem.pixel_size:
        return refine(plan, candidates)
    return [_settled(level, winner, [own]), *rivals]


def refine_unless_bent(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Refine the matrix if the deformation was dropped, since that matrix is then the answer."""
    return candidates if candidates[0].is_bent else refine(plan, candidates)


def settle(level: Level, optimum: Candidate) -> Candidate:
    """Give a frame its uncertainty. Small moves matter in a series, so only a very uncertain one may be undone."""
    own = _by_criterion(level, optimum)
    if own.uncertainty < presets.WELL_KNOWN * optimum.problem.pixel_size:
        return replace(optimum, uncertainties=[own.uncertainty])
    return _settled(level, optimum, [own])


def uncertainty_of(plan: Plan, pair: Candidate) -> float:
    """The uncertainty of a pose that was found by other means, from the finest level at which the images match."""
    for voxel_size in pair.problem.voxel_sizes[::-1]:
        level = Level.create(plan, pair, voxel_size, plan.kind, presets.ROUGH_POOL, is_alone=True)
        (pair,) = level.ranked([pair])
        if pair.score >= presets.FAINTEST_SCORE:
            break
    return min(_by_criterion(level, pair).uncertainty, level.motions.radius)


def _last_level(plan: Plan, winner: Candidate, samples: int) -> Level:
    assert winner.voxel_size is not None
    return Level.create(plan, winner, winner.voxel_size, plan.kind, samples, is_alone=True)


def _by_criterion(level: Level, candidate: Candidate) -> Estimate:
    """The estimate from the criterion's own forces.

    A weak match needs more samples to show its curvature, and a strong one has a narrower peak.
    """
    fewest, most = presets.CURVATURE_SAMPLES
    samples = int(np.clip(fewest / max(candidate.score, 1e-3) ** 2, fewest, most) * np.clip(level.plan.effort, 0.25, 4))
    reach = level.voxel_size * float(np.interp(candidate.score, *presets.CURVATURE_REACH))
    return estimate(level.pull, level.motions, candidate.matrices[0], reach, samples)


def _is_outdone(own: Estimate, *others: Estimate) -> bool:
    return any(own.uncertainty > presets.FAR_BEHIND * other.uncertainty for other in others)


def _settled(level: Level, winner: Candidate, estimates: list[Estimate]) -> Candidate:
    """Move the winner to the mean of the estimates. What they leave open goes back to its start, if that fits too."""
    pixel, motions = winner.problem.pixel_size, level.motions
    found = estimates[0] if len(estimates) == 1 else combined(estimates, motions, presets.BIAS * pixel)
    if not _is_outdone(*estimates):  # or else it says little that the patches match as well elsewhere
        found = without_guesses(level, winner, found)
    return replace(winner, matrices=found.matrix[None], uncertainties=[min(found.uncertainty, motions.radius)])


def _by_raw_patches(level: Level, winner: Candidate) -> Estimate:
    """The criterion's optimum for patches that keep their intensities, which say much in CT and PET."""
    raw = replace(winner, problem=replace(winner.problem, features=Neighborhood(normalize="none")))
    level = replace(_last_level(level.plan, raw, presets.FINAL_POOL), motions=level.motions)
    return _by_criterion(level, level.optimised([raw], presets.REFINE)[0])


def _by_edges(level: Level, winner: Candidate, known: Estimate) -> list[Estimate]:
    """Estimates from where the edges line up best. They help only on a weak match, where patches are imprecise.

    The cells shrink for as long as that sharpens the peak. The last such scale gives one, and so does the next.
    """
    survey, (voxels, cells) = winner.survey, presets.BEYOND_EDGES
    if survey is None or not level.plan.may_change_features:
        return []
    if known.uncertainty < max(voxels * winner.problem.voxel_sizes[-1], cells * survey.cell):
        return []
    distances = level.motions.distances(matrices_of(survey.peaks), winner.matrices[0])
    peak = survey.peaks[int(distances.argmin())]
    if peak.alignment < presets.LEAST_PROMINENCE["edges"] or distances.min() > 2 * presets.SAME_PEAK * survey.cell:
        return []

    matrix, best, optima = peak.matrices[0], 0.0, list[tuple[Overlap, Matrix]]()
    for fineness in presets.POLISHING[survey.edges.dimension][1:]:
        overlap = survey.edges.scattered(matrix, survey.cell / fineness)
        matrix = overlap.optimum(matrix, level.plan.kind)
        if (alignment := overlap.alignment(matrix)) < presets.STILL_SHARPENING * best:
            optima.append((overlap, matrix))
            break
        best, optima = alignment, [(overlap, matrix)]
    return [
        estimate(overlap.pull, level.motions, matrix, presets.EDGE_REACH * overlap.cell, presets.EDGE_SAMPLES)
        for overlap, matrix in optima
    ]
