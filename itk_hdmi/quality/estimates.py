"""Estimates of a pose with their covariance: from the criterion, and from the edges."""

import numpy as np

from ..engine.candidate import Candidate, matrices_of
from ..engine.compare import FAINTEST_AGREEMENT
from ..engine.level import Level
from ..engine.plan import Plan
from ..engine.schedule import ROUGH_POOL
from ..geometry.transforms import Matrix
from ..start.edges import Overlap
from ..start.peaks import LEAST_PROMINENCE, POLISHING, SAME_PEAK, Survey
from .evidence import CLEARLY_BETTER
from .uncertainty import Estimate, estimate

CURVATURE_REACH = ((0.5, 1.5), (0.8, 0.4))  # for two agreements, about half the width of the optimum
EDGE_REACH = 0.35  # the same for the edges, in cells
CURVATURE_SAMPLES = (1024, 4096)  # for a strong match and for a weak one
# Shares of a finest voxel, and of a cell. The edges have nothing to add to a pose that is known so well.
BEYOND_EDGES = (0.35, 0.02)
EDGE_SAMPLES = 20_000  # for their curvature


def by_criterion(level: Level, candidate: Candidate) -> Estimate:
    """A weak match needs more samples to show its curvature, and a strong one has a narrower peak."""
    (fewest, most), effort = CURVATURE_SAMPLES, np.clip(level.plan.settings.effort, 0.25, 4)
    samples = int(np.clip(fewest / max(candidate.agreement, 1e-3) ** 2, fewest, most) * effort)
    reach = level.voxel_size * float(np.interp(candidate.agreement, *CURVATURE_REACH))
    return estimate(level.pull, level.motions, candidate.matrices[0], reach, samples)


def uncertainty_of(plan: Plan, pair: Candidate) -> float:
    """The uncertainty of a pose that was found by other means, from the finest level at which the images match."""
    for voxel_size in pair.problem.voxel_sizes[::-1]:
        level = Level.create(plan, pair, voxel_size, ROUGH_POOL, is_alone=True)
        pair = level.ranked([pair])[0][0]
        if pair.agreement >= FAINTEST_AGREEMENT:
            break
    return min(by_criterion(level, pair).uncertainty, level.motions.radius)


def by_edges(level: Level, winner: Candidate, known: Estimate, survey: Survey | None) -> list[Estimate]:
    """Estimates from where the edges line up best. They help only on a weak match, where patches are imprecise.

    The cells shrink for as long as that sharpens the peak. The last such scale gives one, and so does the next.
    """
    voxels, cells = BEYOND_EDGES
    if survey is None or not level.plan.settings.may_change_features:
        return []
    if known.uncertainty < max(voxels * winner.problem.voxel_sizes[-1], cells * survey.cell):
        return []
    distances = level.motions.distances(matrices_of(survey.peaks), winner.matrices[0])
    peak = survey.peaks[int(distances.argmin())]
    if peak.alignment < LEAST_PROMINENCE["edges"] or distances.min() > 2 * SAME_PEAK * survey.cell:
        return []

    matrix, best, optima = peak.matrices[0], 0.0, list[tuple[Overlap, Matrix]]()
    for fineness in POLISHING[survey.edges.dimension][1:]:
        overlap = survey.edges.scattered(matrix, survey.cell / fineness)
        matrix = overlap.optimum(matrix, level.plan.kind)
        if (alignment := overlap.alignment(matrix)) < CLEARLY_BETTER * best:
            optima.append((overlap, matrix))
            break
        best, optima = alignment, [(overlap, matrix)]
    return [
        estimate(overlap.pull, level.motions, matrix, EDGE_REACH * overlap.cell, EDGE_SAMPLES)
        for overlap, matrix in optima
    ]
