"""The rules of the method: where each stands in the package, and what stands there without it."""

from typing import NamedTuple


class Rule(NamedTuple):
    name: str
    file: str
    on: str
    off: str
    is_shortcut: bool = False
    """Whether it is there to save time, or is a control."""


R, S = "registration/", "registration/steps/"
RULES = [
    Rule(
        "nothing (other samples)",
        S + "descend.py",
        "candidates[0], max(own.alignment for own in candidates)",
        "candidates[0], max(own.alignment for own in candidates) * (1 + 1e-12 * plan.rng.random())",
        True,
    ),
    Rule("peaks that are turned little", S + "start.py", "(is_usual, 2)", "(is_usual, 0)"),
    Rule(
        "the headers' pose among the peaks",
        S + "start.py",
        "[*_peaks(level, search, first), first]",
        "_peaks(level, search, first)",
    ),
    Rule("repeats of the best peak", S + "start.py", "_repeats_of(found[0], level, cell, first)", "[]"),
    Rule("the centred start", S + "start.py", "[first, _centred(level, first)]", "[first]"),
    Rule(
        "other sizes at the start",
        S + "start.py",
        "better_sizes(sizing, sizing.ranked([found[0], *starts]), presets.OTHER_SIZES)[:1]",
        "[]",
    ),
    Rule(
        "the nearest of equal poses",
        R + "choosing.py",
        "[nearest, *(own for own in ranked if own is not nearest)]",
        "ranked",
    ),
    Rule("the headers' pose in the descent", S + "descend.py", "[_with_alignment(given(plan, first))] * is_open", "[]"),
    Rule(
        "its share in a peak's alignment",
        S + "descend.py",
        "replace(candidate, alignment=survey.peaks[distances.argmin()].alignment) if is_on_a_peak else candidate",
        "candidate",
    ),
    Rule(
        "its need of a clear lead", S + "descend.py", "level.ranked(found + peak) if is_doubtful else ranked", "ranked"
    ),
    Rule("the peak afresh at each level", S + "descend.py", "[first] * (survey is not None)", "[]"),
    Rule("other sizes at each level", S + "descend.py", "better_sizes(level, level.ranked(found[:1]), factors)", "[]"),
    Rule(
        "the stop at a faint level",
        S + "descend.py",
        "found[0].score < max(presets.FAINTEST_SCORE, presets.FADING * last_score) and finest is not None",
        "False",
    ),
    Rule(
        "the stop at a fading level",
        S + "descend.py",
        "found[0].score < max(presets.FAINTEST_SCORE, presets.FADING * last_score)",
        "found[0].score < presets.FAINTEST_SCORE",
    ),
    Rule(
        "the edges' weight in the descent",
        S + "descend.py",
        "leading(plan, _with_edges(found, best))",
        "leading(plan, found)",
    ),
    Rule(
        "runners-up in the descent",
        S + "descend.py",
        "min(presets.CLOSE_BEHIND * found[0].score, found[0].score - presets.FAINTEST_SCORE) if others else np.inf",
        "np.inf",
    ),
    Rule(
        "the longer run for a hard pair",
        S + "refine.py",
        '_is_outdone(own, *others) or winner.history[-1].stop_reason == "converged"',
        "True",
    ),
    Rule("the edges' estimate", S + "refine.py", "_by_edges(level, winner, own)", "[]"),
    Rule("the raw patches' estimate", S + "refine.py", "bool(others) and not _is_outdone(own, *others)", "False"),
    Rule(
        "giving way to far better edges",
        S + "refine.py",
        "any(own.uncertainty > presets.FAR_BEHIND * other.uncertainty for other in others)",
        "False",
    ),
    Rule("undoing guesses", S + "refine.py", "without_guesses(level, winner, found)", "found"),
    Rule(
        "undoing vague freedoms",
        R + "support.py",
        "list(np.flatnonzero(is_vague | is_flat)[::-1])",
        "list(np.flatnonzero(is_flat)[::-1])",
    ),
    Rule(
        "mending after undoing",
        R + "support.py",
        "motions.distances(mended.matrices, matrices[1])[0] < presets.SLIGHT_MENDING * length",
        "False",
    ),
    Rule("the verdict's bar by edges", S + "judge.py", "float(np.interp(edges.rival, *presets.BAR_BY_EDGES))", "1.0"),
    Rule("the verdict's bar without edges", S + "judge.py", "presets.BAR_WITHOUT_EDGES", "1.0"),
    Rule(
        "patches against a level mirror image",
        S + "judge.py",
        "any(own.voxel_size is not None and not own.may_win for own in rivals)",
        "False",
    ),
    Rule("the edges' veto on a mirror image", S + "judge.py", "edges.mirror < max(edges.rival, 1)", "False"),
    Rule(
        "the patches as a second witness",
        S + "judge.py",
        'first.doubt in ("mirror", "partial") or (first.reliable and not is_level_with_a_mirror)',
        "True",
        True,
    ),
    Rule("the doubt of a vague pose", S + "judge.py", "verdict.reliable and judged.uncertainties[0] > limit", "False"),
    Rule("the rival from fine detail", R + "testimony.py", "max(min(shares), in_detail)", "min(shares)"),
    Rule("a mirror image at any one level", R + "testimony.py", 'on_mirrors.verdict().doubt == "mirror"', "False"),
    Rule(
        "half-turns and mirror images as rivals",
        R + "testimony.py",
        "_half_turn_and_mirror(Level.create(plan, winner, sizes[0], plan.kind, presets.POOL), winner, may_turn)",
        "[]",
    ),
    Rule("repeats as rivals", R + "testimony.py", "[winner, *rivals, *copies]", "[winner, *rivals]"),
    Rule("rivals where both poses land", R + "testimony.py", "np.maximum(heights / height, alike)", "heights / height"),
    Rule(
        "a winner that does not stay",
        R + "testimony.py",
        "level.motions.distances(poses[0].matrices, winner.matrices[0])[0] > distance / 2",
        "False",
    ),
    Rule("the doubt of a partial match", R + "testimony.py", "self.breadth < presets.LEAST_BREADTH", "False"),
    Rule("the second try by a closer search", S + "retry.py", "plan.search is presets.QUICK_SEARCH", "False"),
    Rule("the second try with the images' contrast", S + "retry.py", "plan.may_change_features", "False"),
    Rule("second tries for a weak match", S + "retry.py", "(verdict.reliable and is_strong)", "verdict.reliable"),
    Rule("a frame's raw patches", S + "follow.py", "_correlation(level, frame) > presets.SAME_CONTRAST", "False"),
    Rule(
        "a frame's start from its neighbour",
        "workflows/reference.py",
        "sorted(self.poses, key=lambda other: abs(other - number))[:1]",
        "[]",
    ),
    Rule(
        "a frame's search if it matches less than usual",
        S + "follow.py",
        "near.score > presets.CLOSE_BEHIND * usual_score",
        "True",
    ),
    Rule(
        "a frame that the search bears out",
        S + "follow.py",
        'gap.mean() < near.problem.pixel_size and verdict.doubt in (None, "rival")',
        "False",
    ),
    Rule(
        "the doubt of a weak, vague frame",
        S + "follow.py",
        "verdict.reliable and verdict.prominence < presets.BEYOND_DOUBT and not _is_known_to_a_pixel(frame)",
        "False",
    ),
    Rule("the choice of flow", S + "flow.py", "presets.BOLD_FLOW if gain.is_large else way", "presets.CAREFUL_FLOW"),
]
