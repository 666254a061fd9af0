"""The verdict on a pair. There are two witnesses, the edges and the patches, and either may bear the winner out."""

from dataclasses import replace

import numpy as np

from ... import presets
from ..plan import Candidate, Plan
from ..testimony import of_edges, of_patches
from ..verdict import Verdict


def judge(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    plan.progress(0, "judging")
    winner, *rivals = candidates
    return [replace(winner, verdicts=[_verdict(plan, winner, rivals)])]


def judge_as_final(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """As `judge`, for a pose that nothing will improve. It must be known closely, too."""
    return [with_vagueness(judge(plan, candidates)[0])]


def with_vagueness(judged: Candidate) -> Candidate:
    (pixels, shares), problem, (verdict,) = presets.VAGUEST, judged.problem, judged.verdicts
    limit = np.clip(pixels * problem.pixel_size, *np.multiply(shares, problem.volume ** (1 / judged.grid.rank)))
    is_vague = verdict.reliable and judged.uncertainties[0] > limit
    return replace(judged, verdicts=[replace(verdict, doubt="vague")]) if is_vague else judged


def standing(judged: Candidate, advantage: float = 1) -> tuple[bool, bool, float]:
    """A sort key for verdicts. The more convincing one is the greater."""
    verdict = judged.verdicts[0]
    return verdict.doubt == "mirror", verdict.reliable, advantage * verdict.prominence * (1 - min(verdict.rival, 0.9))


def _verdict(plan: Plan, winner: Candidate, rivals: list[Candidate]) -> Verdict:
    if winner.survey is None:
        return of_patches(plan, winner, rivals).verdict()
    edges = of_edges(winner, winner.survey)
    # Only fine detail tells a nearly symmetric object from its mirror image. The descent may have done so.
    is_level_with_a_mirror = any(own.voxel_size is not None and not own.may_win for own in rivals)
    first = edges.verdict()
    if first.doubt in ("mirror", "partial") or (first.reliable and not is_level_with_a_mirror):
        return first

    patches = of_patches(plan, winner, rivals)
    if edges.mirror < max(edges.rival, 1):  # a mirror image that the edges do not favour is only a rival
        patches = patches.without_mirror()
    is_telling = edges.prominence * max(edges.rival, 1) >= presets.LEAST_PROMINENCE["edges"]
    second = patches.verdict(
        float(np.interp(edges.rival, *presets.BAR_BY_EDGES)) if is_telling else presets.BAR_WITHOUT_EDGES
    )
    return min(first, second, key=lambda verdict: ["mirror", None, "partial", "rival", "faint"].index(verdict.doubt))
