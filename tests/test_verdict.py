"""The verdict's causes, and the uncertainty."""

import json
import pickle

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import rigid_heads, shifted_views, texture
from scipy import ndimage

import itk_hdmi as hdmi
from itk_hdmi.engine.motions import LINEAR_KINDS, Motions
from itk_hdmi.engine.parts import breadth, parts
from itk_hdmi.geometry.transforms import Affine, Forces
from itk_hdmi.quality.uncertainty import Estimate, combined, estimate
from itk_hdmi.quality.verdict import Verdict
from itk_hdmi.similarity.problem import Problem
from itk_hdmi.start.edges import Edges

Y, X = np.mgrid[:160, :160]
POINTS = np.random.default_rng(0).uniform(0, 100, (4096, 2))


def noisy(pixels, level, seed):
    return pixels + np.random.default_rng(seed).normal(0, level, pixels.shape)


def test_parts_are_equal_and_compact():
    numbers = parts(POINTS[:1000])
    assert numbers.shape == (32, 31) and len(np.unique(numbers)) == numbers.size
    assert np.ptp(POINTS[numbers], axis=1).prod(axis=1).sum() < 100**2


def test_breadth_tells_a_corner_from_the_whole():
    assert breadth(POINTS, np.ones(len(POINTS))) == 1 and breadth(POINTS, 1.0 * (POINTS < 40).all(axis=1)) == 0


@pytest.mark.parametrize("kind", LINEAR_KINDS)
@pytest.mark.parametrize("dimension", [2, 3])
def test_between_undoes_moved(kind, dimension):
    rng = np.random.default_rng(dimension)
    motions, start = Motions(kind, rng.normal(5, 20, (99, dimension)), np.eye(dimension)), np.eye(dimension + 1)
    start[:-1] += rng.normal(0, 0.3, start[:-1].shape)
    parameters = rng.normal(0, 4, len(motions))
    np.testing.assert_allclose(motions.between(start, motions.moved(start[None], parameters[None])[0]), parameters)


def test_the_uncertainty_of_least_squares_is_the_textbooks():
    """Points that are pulled to noisy targets: 6 parameters from n points err by σ sqrt(6 / n)."""
    motions, found = Motions("affine", POINTS, np.eye(2)), []
    for seed in range(20):
        targets = noisy(POINTS, 2, seed)

        def pull(matrices, samples, targets=targets):
            points = np.tile(POINTS, (len(matrices), 1))
            return Forces(points, np.tile(targets, (len(matrices), 1)) - Affine(matrices).map(points))

        found.append(estimate(pull, motions, np.eye(3), 1, 0).uncertainty)
    assert np.mean(found) == pytest.approx(2 * np.sqrt(6 / len(POINTS)), rel=0.15)


def shifted(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def test_estimates_count_by_their_precision_and_their_disagreement_shows():
    motions = Motions("translation", POINTS, np.eye(2))
    both = combined([Estimate(shifted(0, 0), np.eye(2)), Estimate(shifted(10, 0), 4 * np.eye(2))], motions, 0)
    np.testing.assert_allclose(both.matrix, shifted(2, 0), atol=1e-12)
    assert both.covariance[0, 0] - both.covariance[1, 1] == pytest.approx(0.8 * 2**2 + 0.2 * 8**2)


def test_the_uncertainty_follows_the_error():
    medians = []
    for level in (0.1, 1):
        errors, uncertainties = [], []
        for seed in range(6):
            scene = texture((130, 130), seed)
            result = hdmi.register(noisy(scene[:120, :120], level, seed), noisy(-scene[4:124, 7:127], level, seed + 9))
            points = result.fixed_grid.corners(0.58)
            errors.append(np.linalg.norm(result.transform.map(points) - points + [7, 4], axis=1).mean())
            uncertainties.append(result.uncertainty)
        assert np.less(errors, 3 * np.array(uncertainties)).all() and np.median(uncertainties) < 5 * np.median(errors)
        medians.append(np.median(uncertainties))
    assert medians[1] > 2 * medians[0]


def test_the_uncertainty_is_in_physical_units():
    views = [noisy(view, 9, seed) for seed, view in enumerate(shifted_views())]
    small, large = (
        hdmi.register(*(hdmi.Image.from_array(own, spacing=step) for own in views), "translation") for step in (1, 8)
    )
    assert large.uncertainty == pytest.approx(8 * small.uncertainty, rel=0.3)
    assert large.movement == pytest.approx(8 * np.hypot(7, 5), rel=0.01)


@pytest.mark.parametrize("features", [None, hdmi.features.Neighborhood()])
def test_an_affine_transform_seldom_wanders_along_stripes(features):
    """Noise looks like a clear move along them in about one run of ten."""
    misses = []
    for seed in range(5):
        profile = texture((200,), seed)
        fixed, moving = noisy(profile[X + 20], 0.3, 0), noisy(profile[X + 17], 0.3, 1)
        result = hdmi.register(fixed, moving, "affine", features=features, seed=seed)
        points = result.fixed_grid.corners(0.8)
        misses.append(np.abs(result.transform.map(points) - points - [3, 0]).max(axis=0))
        assert not result.reliable
    across, along = np.sort(misses, axis=0).T
    assert across[-1] < 0.5 and along[-2] < 1.5


@pytest.mark.parametrize("search", [True, False])
@pytest.mark.parametrize(
    "pattern",
    [
        lambda x, y: (x // 6 + y // 6) % 2,
        lambda x, y: np.tile(texture((19, 22), blur=1.2), (12, 12))[y, x],
    ],
)
def test_a_pattern_that_repeats_has_rivals(pattern, search):
    result = hdmi.register(noisy(pattern(X, Y), 0.05, 0), noisy(pattern(X + 2, Y + 1), 0.05, 1), search=search)
    assert result.verdict.doubt == "rival"


@pytest.mark.parametrize("search", [True, False])
def test_a_shared_label_is_only_a_part(search):
    fixed, moving = texture(X.shape, 1), texture(X.shape, 2)
    moving[:62, :62] = fixed[:62, :62]
    assert hdmi.register(fixed, moving, search=search).verdict.doubt == "partial"


def test_a_mirror_image_is_noticed_without_a_search():
    fixed, moving, _ = rigid_heads(2, 0)
    flipped = sitk.GetArrayFromImage(moving)[:, ::-1]
    assert hdmi.register(sitk.GetArrayFromImage(fixed), flipped, search=False).verdict.doubt == "mirror"


def test_a_pose_on_which_the_parts_disagree_is_vague(monkeypatch):
    scene = texture((200, 200), blur=5)
    bent = ndimage.map_coordinates(scene, [Y + 20 + 4 * np.sin(X / 13), X + 20 + 4 * np.sin(Y / 13)])
    result = hdmi.register(scene[20:180, 20:180], bent)
    assert result.reliable and result.uncertainty > 0.5
    monkeypatch.setattr("itk_hdmi.quality.judging.VAGUEST", (0.5, (0, 1)))
    assert hdmi.register(scene[20:180, 20:180], bent).verdict.doubt == "vague"
    assert hdmi.register(scene[20:180, 20:180], bent, "bspline").reliable


def test_a_group_is_reliable_only_as_far_as_matches_join_it():
    scenes = [texture((70, 70), seed) for seed in (1, 2, 1, 1, 2, 3)]
    results = hdmi.register_group([noisy(own, 0.1, n) for n, own in enumerate(scenes)], "translation", search=False)
    assert [own.verdict.doubt for own in results] == [None, "apart", None, None, "apart", "faint"]
    assert max(results[n].uncertainty for n in (0, 2, 3)) < 0.2


@pytest.mark.parametrize(("prominence", "rival", "doubt"), [(4.6, 0.85, None), (4.4, 0.2, "faint"), (9, 0.95, "rival")])
def test_a_verdict_of_format_1_keeps_its_meaning(prominence, rival, doubt):
    assert Verdict.from_record({"prominence": prominence, "rival": rival}).doubt == doubt
    verdict = Verdict(prominence, rival, "mirror", "edges")
    assert pickle.loads(pickle.dumps(verdict)) == verdict


def test_the_command_says_how_far_and_how_surely(command, tmp_path):
    fixed, moving = shifted_views()
    for name, pixels in [("a", fixed), ("b", moving), ("c", moving[::-1])]:
        sitk.WriteImage(sitk.GetImageFromArray(pixels), tmp_path / f"{name}.png")
    status, said = command("register", "a.png", "b.png", "-qo", "plain")
    uncertainty = json.loads((tmp_path / "plain/summary.json").read_text())["uncertainty"]
    assert status == 0 and f"moved by 8.6 pixels, with an uncertainty of {uncertainty:.2g} pixels" in said
    status, trouble = command("register", "a.png", "c.png", "-qo", "refused")
    assert status == 3 and "looks mirrored" in trouble and trouble.endswith("then try --allow-mirror.\n")
    assert command("register", "a.png", "c.png", "--allow-mirror", "-qo", "allowed")[0] == 0


def test_the_edges_do_not_pull_a_weak_match_onto_the_pixels():
    """Their pixels are 4 of the images' wide, so such a pull would undo this shift."""
    scene, shift = texture((96, 96, 96), blur=5), np.array([0.9, -0.8, 0.7])
    fixed, moving = (hdmi.Image.from_array(own) for own in (scene, ndimage.shift(scene, shift[::-1], mode="nearest")))
    problem = Problem.create({"fixed": fixed, "moving": moving}, [None, None], None, None)
    edges = Edges(problem, Motions("translation", fixed.grid.corners(), np.eye(3)), np.eye(4))
    found = edges.scattered(np.eye(4), 6).optimum(np.eye(4), "translation")
    np.testing.assert_allclose(found[:3, 3], shift, atol=0.3)


def test_polishing_keeps_the_size_whatever_the_lattice():
    """A regular part of a lattice's points can lie in one plane, which would make a step across it enormous."""
    for side in range(18, 27):
        scene = hdmi.Image.from_array(texture((side,) * 3, blur=1.5))
        problem = Problem.create({"fixed": scene, "moving": scene}, [None, None], None, None)
        edges = Edges(problem, Motions("affine", scene.grid.corners(), np.eye(3)), np.eye(4))
        found = edges.polished(np.eye(4) + 0.3 * np.eye(4, k=3), 1, "affine")[0]
        np.testing.assert_allclose(found[:3, :3], np.eye(3), atol=0.02)
