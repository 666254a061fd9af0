"""Scenes that each need one rule of the method. `benchmarks/ablation.py --tests` checks that they fail without it."""

import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import error, heads, texture
from scipy import ndimage

import itk_hdmi as hdmi
from itk_hdmi.engine.plan import Plan, running
from itk_hdmi.engine.settings import Settings
from itk_hdmi.recipes.matrix import rough_matrix, with_second_tries
from itk_hdmi.recipes.pair import register_pair
from itk_hdmi.similarity.problem import Problem
from itk_hdmi.start.descent import descend

ROOT, SHAPE = Path(__file__).parents[1], (200, 200)


def shifted(pixels, x, y):
    """The view in which fixed pixel p lies at p + (x, y)."""
    return np.roll(pixels, (y, x), (0, 1))


def miss(result, x, y):
    points = result.fixed_grid.corners(0.5)
    return np.linalg.norm(result.transform.map(points) - points - [x, y], axis=1).mean()


def test_each_listed_rule_and_its_test_exist():
    for rule in runpy.run_path(ROOT / "benchmarks/ablation_rules.py")["RULES"][1:]:
        file, name = rule.test.split("::")
        assert (Path(hdmi.__file__).parent / rule.file).read_text("utf-8").count(rule.on) == 1, rule.name
        assert f"def {name}(" in (ROOT / "tests" / file).read_text("utf-8"), rule.name


def test_without_a_search_the_centres_are_aligned():
    scene = texture((90, 90))
    result = hdmi.register(scene, hdmi.Image.from_array(shifted(scene, 2, 1), origin=[500, -300]), search=False)
    assert miss(result, 502, -299) < 0.1


def with_moving_shadows(x, y):
    """Detail that moves by (x, y), under shadows that move 12 pixels farther and are all that coarse levels show."""
    detail, shadows = texture(SHAPE, 1, 0.7) - ndimage.gaussian_filter(texture(SHAPE, 1, 0.7), 1), texture(SHAPE, 2, 8)
    return detail + shadows, shifted(detail, x, y) + shifted(shadows, x + 12, y)


def test_coarse_levels_do_not_lose_a_pair_that_was_aligned():
    assert miss(hdmi.register(*with_moving_shadows(0, 0), "translation", search=False), 0, 0) < 0.2


def descended(images, starts, afresh=0):
    """The winner's matrix, after a descent from these matrices."""
    problem = Problem.create(dict(zip(("fixed", "moving"), images, strict=True)), [None, None], None, None)
    plan = Plan(Settings("rigid"), np.random.default_rng(0))
    candidates = [plan.placed(problem, np.array(matrix, float), "a start") for matrix in starts]
    return descend(plan, candidates, problem.voxel_sizes, candidates[:afresh])[0].matrices[0]


def test_coarse_levels_do_not_lose_the_searchs_peak():
    truth = [[1, 0, 4], [0, 1, 3], [0, 0, 1]]
    np.testing.assert_allclose(descended(with_moving_shadows(4, 3), [truth], afresh=1), truth, atol=0.2)


def test_if_the_search_fails_the_headers_pose_is_optimised(monkeypatch):
    far_off = np.array([[1.0, 0, -60], [0, 1, 40], [0, 0, 1]])
    monkeypatch.setattr("itk_hdmi.start.edges.Edges.polished", lambda *_: (far_off, 3.0))
    scene = texture(SHAPE, blur=7) + 0.3 * texture(SHAPE, 1, 2)
    assert miss(hdmi.register(scene, shifted(scene, 28, 0), "translation", features="neighborhood"), 28, 0) < 0.1


@pytest.mark.parametrize("size", [0.78, 1.28])
def test_a_skull_of_another_size_does_not_trap_a_start_without_a_search(size):
    truth = sitk.Similarity2DTransform(size, 0.1, [3, -2])
    assert error(hdmi.register(*heads(truth), "similarity", search=False).fixed_to_moving, truth) < 0.5


@pytest.mark.parametrize("period", [(31, 37), (48, 43), (24, 24)])
def test_the_search_finds_the_repeats_of_its_best_peak(period):
    """The turns each give only their highest peak, so the edges alone would see no rival."""
    tiles = np.tile(texture(period), (10, 10))
    assert hdmi.register(tiles[9:169, 9:169], tiles[6:166, 5:165]).verdict.doubt == "rival"


def test_fine_detail_decides_between_poses_that_coarse_levels_leave_open():
    body, detail = texture(SHAPE, 1, 5), texture(SHAPE, 2, 0) - ndimage.gaussian_filter(texture(SHAPE, 2, 0), 1)
    scene, truth = body + body[::-1, ::-1] + 0.1 * detail, [[-1, 0, 199], [0, -1, 199], [0, 0, 1]]
    np.testing.assert_allclose(descended((scene, scene[::-1, ::-1]), [np.eye(3), truth]), truth, atol=0.2)


def test_the_descent_stops_before_levels_that_show_only_noise():
    scene = 0.5 * texture(SHAPE, 1, 5)
    fixed, moving = (shifted(scene, x, 0) + 3 * texture(SHAPE, 3 + x, 0) for x in (0, 1))
    result = hdmi.register(fixed, moving, "translation", features="neighborhood", search=False)
    assert miss(result, 1, 0) < 1 and any("level" in one.tried and not one.kept for one in result.decisions)


def test_far_better_edges_spare_a_weak_match_the_longer_run(data):
    result = hdmi.register(*(data / f"sts_pet_ct_mr/STS_002_{name}.nii.gz" for name in ("PET", "CT")))
    assert result.stop_reason == "reached the step limit" and len(result.history[-1].values) <= 120


def test_a_weak_match_runs_for_longer():
    scene = texture(SHAPE, 1, 3)
    fixed, moving = (shifted(scene, x, 0) + 1.5 * texture(SHAPE, 3 + x, 3) for x in (0, 3))
    result = hdmi.register(fixed, moving, "affine", features=hdmi.features.Neighborhood(), search=False)
    first, second = result.history[-2:]
    assert first.stop_reason == "reached the step limit" and len(second.values) > len(first.values)
    assert miss(result, 3, 0) < 1.5


@pytest.mark.parametrize("seed", range(2))
def test_a_mirrored_brain_is_not_taken_for_a_turned_one(data, seed):
    fixed, moving = (hdmi.read_image(data / f"brainweb/{name}.mha") for name in ("t1", "pd"))
    mirrored = replace(moving, pixels=moving.pixels[:, :, ::-1])
    assert hdmi.register(fixed, mirrored, seed=seed, levels=(6, 4, 2)).verdict.doubt == "mirror"


def test_pet_and_ct_that_are_aligned_start_from_their_headers(data):
    fixed, moving = (hdmi.read_image(data / f"sts_pet_ct_mr/STS_002_{name}.nii.gz") for name in ("PET", "CT"))
    points = fixed.grid.to_physical(fixed.grid.indices_at(np.flatnonzero(fixed.pixels > fixed.pixels.mean() / 2)))
    result = hdmi.register(fixed, moving, "bspline")
    assert np.linalg.norm(result.transform.map(points) - points, axis=1).mean() < 9


def test_a_slide_that_matches_only_coarsely_gets_further_tries(data):
    """Its finer levels are so faint that some seeds stop at the coarsest, and those may end twice as far off."""
    images = [hdmi.read_image(data / f"histology/lung3_{stain}.jpg") for stain in ("HE", "Ki67")]
    table, errors = np.loadtxt(data / "histology/lung3_HE__Ki67_landmarks.csv", delimiter=",", skiprows=1), []
    coarsest = Problem.create(dict(zip(("fixed", "moving"), images, strict=True)), [None] * 2, None, None).voxel_sizes[
        0
    ]
    for seed in range(1000, 1004):
        with running(Settings("affine", search=True, seed=seed)) as plan:
            result = register_pair(plan, images, [None, None], recipe=partial(with_second_tries, rough_matrix))
        errors.append(np.linalg.norm(result.transform.map(table[:, :2]) - table[:, 2:], axis=1).mean())
        assert result.settings["voxel_sizes"] != [coarsest] or any("all again" in one.tried for one in result.decisions)
    assert np.median(errors) < 17


def frames_at(shifts, noise, blur=2):
    scene, rng = texture(SHAPE, blur=blur), np.random.default_rng(0)
    return [shifted(scene, x, y)[60:124, 60:124] + rng.normal(0, noise, (64, 64)) for x, y in shifts]


def errors_of(corrected, shifts):
    return np.linalg.norm(np.column_stack([corrected.table["trans_x"], corrected.table["trans_y"]]) - shifts, axis=1)


def test_noisy_frames_of_one_contrast_are_compared_by_their_intensities():
    shifts = np.random.default_rng(1).integers(-1, 2, (8, 2)) * (np.arange(8) > 0)[:, None]
    corrected = hdmi.correct_motion(frames_at(shifts, 0.35, 8), reference=0)
    assert errors_of(corrected, shifts).mean() < 0.4


def test_a_frame_that_has_drifted_starts_from_its_neighbour_and_needs_no_search():
    shifts = np.column_stack([np.arange(0, 24, 4), np.zeros(6, int)])
    corrected = hdmi.correct_motion(frames_at(shifts, 0.1), "translation", reference=0)
    assert errors_of(corrected, shifts).max() < 0.1
    assert not any("search" in one.tried for result in corrected.results for one in result.decisions)


def test_a_weak_frame_is_reliable_only_if_it_is_known_to_a_pixel():
    scene = texture((128, 128), blur=4)
    reference, *frames = (scene + 1.1 * texture(scene.shape, seed, 4) for seed in (9, 1, 2, 3, 4, 5))
    results = hdmi.correct_motion(frames, reference=reference).results
    assert "vague" in {result.verdict.doubt for result in results}
    assert all(one.uncertainty < 1 for one in results if one.reliable and one.verdict.prominence < 9)


def test_large_bends_get_a_supple_field():
    scene, field = texture((128, 128), blur=1.3), np.array([1.6 * texture((128, 128), seed, 3) for seed in (1, 2)])
    result = hdmi.register(
        ndimage.map_coordinates(scene, np.indices(scene.shape) + field, mode="mirror"), scene, "dense"
    )
    errors = np.linalg.norm(result.displacement_field()[..., ::-1] - np.moveaxis(field, 0, -1), axis=-1)
    assert errors[16:-16, 16:-16].mean() < 0.44
