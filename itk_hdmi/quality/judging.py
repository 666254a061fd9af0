"""The verdict on a pair. Either the edges that the search compared or the criterion's patches may bear it out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..engine.candidate import Candidate, matrices_of
from ..engine.plan import Plan
from ..start.peaks import POLISHING, SAME_PEAK, Survey
from .evidence import Evidence
from .patches import of_patches
from .verdict import Verdict

VAGUEST = (8, (0.01, 0.05))  # the uncertainty may reach so many pixels, within these shares of a side


def verdict_on(
    plan: Plan, winner: Candidate, rivals: Sequence[Candidate] = (), survey: Survey | None = None
) -> Verdict:
    if survey is None:
        return of_patches(plan, winner, rivals).verdict()
    first = _of_edges(winner, survey).verdict()
    # Only fine detail tells a nearly symmetric object from its mirror image, so the patches must look at that.
    mirrors = [rival for rival in rivals if not rival.may_win and rival.voxel_size == winner.voxel_size]
    is_behind_a_mirror = any(mirror.agreement > winner.agreement for mirror in mirrors)
    if first.doubt in ("mirror", "partial") or (first.reliable and not is_behind_a_mirror):
        return first
    second = of_patches(plan, winner, rivals).verdict()
    return min(first, second, key=lambda verdict: ["mirror", None, "partial", "rival", "faint"].index(verdict.doubt))


def with_vagueness(verdict: Verdict, found: Candidate) -> Verdict:
    """A pose that nothing will improve must be known closely, too."""
    (pixels, shares), problem = VAGUEST, found.problem
    limit = np.clip(pixels * problem.pixel_size, *np.multiply(shares, problem.volume ** (1 / found.grid.rank)))
    return replace(verdict, doubt="vague") if verdict.reliable and found.uncertainties[0] > limit else verdict


def standing(verdict: Verdict, advantage: float = 1) -> tuple[bool, bool, float]:
    """A sort key. The more convincing verdict is the greater."""
    return verdict.doubt == "mirror", verdict.reliable, advantage * verdict.prominence * (1 - min(verdict.rival, 0.9))


def _of_edges(winner: Candidate, survey: Survey) -> Evidence:
    """The winner gets the alignment of the peak that it lies on, if any, which was improved just as its rivals were."""
    edges, matrix, reach = survey.edges, winner.matrices[0], SAME_PEAK * survey.cell
    overlap = edges.overlap(matrix, survey.cell / POLISHING[edges.dimension][1])
    peaks = list(zip(survey.peaks, edges.motions.distances(matrices_of(survey.peaks), matrix), strict=True))
    height = max(1e-9, overlap.alignment(matrix), *(peak.alignment for peak, gap in peaks if gap < reach / 3))
    rival, mirror = (
        max([0, *(peak.alignment for peak, gap in peaks if gap > reach and peak.may_win == may_win)])
        for may_win in (True, False)
    )
    return Evidence(height, rival / height, mirror / height, overlap.breadth(matrix), "edges")
