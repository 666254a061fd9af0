"""The rules of the method: where each stands in the package, what stands there without it, and its test."""

from typing import NamedTuple


class Rule(NamedTuple):
    name: str
    file: str
    on: str
    off: str
    test: str
    family: str = "pairs"
    """Or "series" or "bent", if those cases should try it too."""


RULES = [
    Rule(
        "nothing (other samples)",
        "engine/plan.py",
        "np.random.default_rng(settings.seed)",
        "np.random.default_rng(settings.seed + 1)",
        "",
    ),
    Rule(
        "the headers' pose among the peaks",
        "start/peaks.py",
        "[*highest, given]",
        "highest",
        "test_rules.py::test_pet_and_ct_that_are_aligned_start_from_their_headers",
        "bent",
    ),
    Rule(
        "repeats of the best peak",
        "start/peaks.py",
        "_repeats_of(peaks[0], level, cell, given)",
        "[]",
        "test_rules.py::test_the_search_finds_the_repeats_of_its_best_peak",
    ),
    Rule(
        "the centred start",
        "start/nearby.py",
        "[given, _centred(plan, given, level)]",
        "[given]",
        "test_rules.py::test_without_a_search_the_centres_are_aligned",
    ),
    Rule(
        "other sizes at the start",
        "start/nearby.py",
        "_better_size(plan, [found[0], *starts])",
        "[]",
        "test_rules.py::test_a_skull_of_another_size_does_not_trap_a_start_without_a_search",
    ),
    Rule(
        "the nearest of equal poses",
        "start/choosing.py",
        "[nearest, *(one for one in ranked if one is not nearest)]",
        "ranked",
        "test_search.py::test_an_aligned_pair_that_looks_the_same_upside_down_stays",
    ),
    Rule(
        "the given pose in the descent",
        "start/descent.py",
        "[first, *close, given]",
        "[first, *close]",
        "test_rules.py::test_if_the_search_fails_the_headers_pose_is_optimised",
    ),
    Rule(
        "the given pose at each level",
        "start/descent.py",
        "[*challengers]",
        "[]",
        "test_rules.py::test_coarse_levels_do_not_lose_a_pair_that_was_aligned",
    ),
    Rule(
        "the peak afresh at each level",
        "start/descent.py",
        "[*found, *afresh]",
        "found",
        "test_rules.py::test_coarse_levels_do_not_lose_the_searchs_peak",
    ),
    Rule(
        "the stop where the match fades",
        "start/descent.py",
        "best < max(FAINTEST_AGREEMENT, FADING * last.agreement)",
        "False",
        "test_rules.py::test_the_descent_stops_before_levels_that_show_only_noise",
    ),
    Rule(
        "runners-up in the descent",
        "start/descent.py",
        "compare(scores[winner], scores[other]).is_clear",
        "True",
        "test_rules.py::test_fine_detail_decides_between_poses_that_coarse_levels_leave_open",
    ),
    Rule(
        "the longer run for a hard pair",
        "recipes/refining.py",
        'is_outdone or winner.history[-1].stop_reason == "converged"',
        "True",
        "test_rules.py::test_a_weak_match_runs_for_longer",
    ),
    Rule(
        "the edges' estimate",
        "recipes/refining.py",
        "by_edges(level, winner, found, survey)",
        "[]",
        "test_search.py::test_pet_against_ct",
    ),
    Rule(
        "giving way to far better edges",
        "recipes/refining.py",
        "any(found.uncertainty > FAR_BEHIND * other.uncertainty for other in others)",
        "False",
        "test_rules.py::test_far_better_edges_spare_a_weak_match_the_longer_run",
    ),
    Rule(
        "undoing guesses",
        "quality/guesses.py",
        "not is_turned_little(found.matrix, start)",
        "True",
        "test_verdict.py::test_an_affine_transform_seldom_wanders_along_stripes",
    ),
    Rule(
        "patches against a better mirror image",
        "quality/judging.py",
        "any(mirror.agreement > winner.agreement for mirror in mirrors)",
        "False",
        "test_rules.py::test_a_mirrored_brain_is_not_taken_for_a_turned_one",
    ),
    Rule(
        "the doubt of a vague pose",
        "quality/judging.py",
        "verdict.reliable and found.uncertainties[0] > limit",
        "False",
        "test_verdict.py::test_a_pose_on_which_the_parts_disagree_is_vague",
    ),
    Rule(
        "the doubt of a partial match",
        "quality/evidence.py",
        "self.breadth < LEAST_BREADTH",
        "False",
        "test_verdict.py::test_a_shared_label_is_only_a_part",
    ),
    Rule(
        "a mirror image at any one level",
        "quality/patches.py",
        'on_mirrors.verdict().doubt == "mirror"',
        "False",
        "test_rules.py::test_a_mirrored_brain_is_not_taken_for_a_turned_one",
    ),
    Rule(
        "half-turns and mirror images as rivals",
        "quality/patches.py",
        "_half_turn_and_mirror(Level.create(plan, winner, sizes[0]), winner, may_turn)",
        "[]",
        "test_verdict.py::test_a_mirror_image_is_noticed_without_a_search",
    ),
    Rule(
        "repeats as rivals",
        "quality/patches.py",
        "[winner, *rivals, *copies]",
        "[winner, *rivals]",
        "test_verdict.py::test_a_pattern_that_repeats_has_rivals",
    ),
    Rule(
        "rivals where both poses land",
        "quality/patches.py",
        "np.maximum(heights / height, alike)",
        "heights / height",
        "test_verdict.py::test_an_affine_transform_seldom_wanders_along_stripes",
    ),
    Rule(
        "the second try by a closer search",
        "recipes/matrix.py",
        "settings.search and not settings.any_rotation",
        "False",
        "test_search.py::test_sizes_from_half_to_double_are_found",
    ),
    Rule(
        "the second try with the images' contrast",
        "recipes/matrix.py",
        "settings.may_change_features",
        "False",
        "test_steps.py::test_a_weak_match_gets_a_try_with_other_features",
    ),
    Rule(
        "second tries for a weak match",
        "recipes/matrix.py",
        "answer.found.voxel_size == voxel_sizes[0] > voxel_sizes[-1]",
        "False",
        "test_rules.py::test_a_slide_that_matches_only_coarsely_gets_further_tries",
        "bent",
    ),
    Rule(
        "a frame's raw patches",
        "recipes/frame.py",
        "_correlation(plan, frame) > SAME_CONTRAST",
        "False",
        "test_rules.py::test_noisy_frames_of_one_contrast_are_compared_by_their_intensities",
        "series",
    ),
    Rule(
        "a frame's start from its neighbour",
        "recipes/reference.py",
        "sorted(self.poses, key=lambda other: abs(other - number))[:1]",
        "[]",
        "test_rules.py::test_a_frame_that_has_drifted_starts_from_its_neighbour_and_needs_no_search",
        "series",
    ),
    Rule(
        "a searched frame that hardly moved has no rivals",
        "recipes/frame.py",
        'verdict.doubt == "rival" and moves.min() < PATCH_WIDTH * level.voxel_size',
        "False",
        "test_motion.py::test_a_shaded_volume_of_another_contrast_is_placed_within_a_fifth_of_a_pixel",
        "series",
    ),
    Rule(
        "the doubt of a weak, vague frame",
        "recipes/frame.py",
        "verdict.reliable and verdict.prominence < BEYOND_DOUBT and found.uncertainty >= problem.pixel_size",
        "False",
        "test_rules.py::test_a_weak_frame_is_reliable_only_if_it_is_known_to_a_pixel",
        "series",
    ),
    Rule(
        "the choice of flow",
        "recipes/flow.py",
        "BOLD_FLOW if is_large(gain) else way",
        "CAREFUL_FLOW",
        "test_rules.py::test_large_bends_get_a_supple_field",
        "bent",
    ),
]
