"""The parts that every registration runs on, against closed forms, and what a result says of its run."""

import html
import json
import pickle
import zlib
from dataclasses import dataclass, replace

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import assert_slope, texture
from scipy.ndimage import map_coordinates

import itk_hdmi as hdmi
from itk_hdmi.engine.compare import Score, compare
from itk_hdmi.engine.fit import Stage, fit
from itk_hdmi.engine.held import Held
from itk_hdmi.engine.models import LinearModel
from itk_hdmi.engine.motions import Motions
from itk_hdmi.engine.projections import along, zero_mean
from itk_hdmi.engine.schedule import Schedule
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.geometry.transforms import Affine, Forces
from itk_hdmi.images import source
from itk_hdmi.results.space import checksum_of
from itk_hdmi.similarity.objective import Objective
from itk_hdmi.similarity.problem import Problem

POINTS = np.random.default_rng(0).uniform(0, 99, (2000, 2))


@pytest.mark.parametrize("blur", [0, 2])
def test_the_error_of_a_gain_is_its_spread_over_scenes(blur):
    """In the smooth scenes, an error that took the samples for independent would be far too small."""
    fields = [texture((100, 100), seed, blur)[*POINTS.astype(int).T] for seed in range(200)]
    gains = [compare(Score(POINTS, 1.1 + field), Score(POINTS, np.ones(len(POINTS)))) for field in fields]
    before, changes, errors = np.transpose(gains)
    assert (before == 1).all() and changes.mean() == pytest.approx(0.1, abs=0.015)
    assert errors.mean() == pytest.approx(changes.std(), rel=0.25)


def test_a_gain_is_paired_and_can_be_clear_in_a_small_overlap():
    shared, is_inside = 5 * texture((2000,), blur=0), (POINTS < 25).all(axis=1)
    gain = compare(Score(POINTS, (shared + 9) * is_inside), Score(POINTS, (shared + 8) * is_inside))
    assert gain.change == pytest.approx(is_inside.mean()) and gain.error < 1e-9 and gain.is_clear
    slight = compare(Score(POINTS, shared + 9), Score(POINTS, shared + 9.1))
    assert slight.is_no_loss and not compare(Score(POINTS, shared + 9.1), Score(POINTS, shared + 9)).is_clear


@dataclass
class Spring:
    """A term that pulls each image's points towards their shifted places."""

    shifts: list
    weight: float = 1

    def evaluate(self, model, transforms):
        gaps = [
            POINTS + shift - transform.map(POINTS) for shift, transform in zip(self.shifts, transforms, strict=True)
        ]
        forces = [[Forces(POINTS, self.weight * gap / len(POINTS))] for gap in gaps]
        return np.array([-self.weight * np.square(gaps).sum() / len(POINTS) / 2]), model.gradient(transforms, forces)


@pytest.mark.parametrize(
    ("terms", "projections", "expected"),
    [
        ([Spring([[4, 0]]), Spring([[0, 4]], 3)], [], [[1, 3]]),
        ([Spring([[5, 0]])], [along(np.array([[0.6, 0.8]]))], [[1.8, 2.4]]),
        ([Spring([[4, 1], [0, 3]])], [zero_mean], [[2, -1], [-2, 1]]),
    ],
)
def test_a_stage_ends_at_the_optimum_of_its_terms_within_its_projections(terms, projections, expected):
    objective = Problem.create({"fixed": texture((40, 40)), "moving": texture((40, 40))}, [None] * 2, None, None).at(1)
    starts = np.tile(np.eye(3), (len(expected), 1, 1))
    model = LinearModel(Motions("translation", POINTS, np.eye(2)), starts, len(starts))
    end, (record,) = fit(Stage(objective, model, terms, Schedule(0.3, 150, decay=0.05), projections))
    np.testing.assert_allclose(model.matrices(end)[:, :2, 2], expected, atol=0.02)
    assert record.values[-1] > record.values[0] and len(record.values) == 150


def euler(parameters):
    transform = sitk.Euler3DTransform()
    transform.SetParameters(list(parameters))
    return from_sitk(transform).matrix


@pytest.mark.parametrize("hold", [["rx"], ["ry"], ["rz", "tx"], ["rx", "rz"], ["rx", "ry", "rz", "ty"]])
@pytest.mark.parametrize("seed", range(3))
def test_held_motions_are_itks_euler_angles_and_have_their_gradient(hold, seed):
    rng, is_free = np.random.default_rng(seed), ~np.isin(["rx", "ry", "rz", "tx", "ty", "tz"], hold)
    start, parameters = euler(rng.uniform(-1, 1, 6)), rng.uniform(-1.2, 1.2, 6)
    held = Held.create(hold, "rigid", hdmi.Grid.create([3, 3, 3], origin=-1), start)
    points, pose = rng.normal(2, 9, (50, 3)), (start @ euler(parameters * is_free))[None]
    np.testing.assert_allclose(held.projected(pose), pose, atol=1e-9)
    np.testing.assert_allclose(
        held.projected((start @ euler(parameters * is_free + 1e-3 * ~is_free))[None]), pose, atol=0.01
    )

    motions, forces = Motions("rigid", points, np.eye(3), held), Forces(points, rng.normal(size=points.shape))
    moved = np.linalg.solve(start, motions.moved(pose, rng.normal(0, 1, (1, len(motions))))[0])
    found = sitk.Euler3DTransform()
    found.SetMatrix(moved[:3, :3].ravel().tolist())
    found = np.append(found.GetParameters()[:3], moved[:3, 3])
    assert np.abs(found[~is_free]).max() < 1e-9 < np.abs(found - parameters)[is_free].min()
    assert_slope(
        lambda step: (Affine(motions.moved(pose, step[None])[0]).map(points) * forces.vectors).sum(),
        np.zeros(len(motions)),
        motions.pulled(forces, pose[0], pose)[0],
    )


def finely_bent():
    scene, places = texture((99, 99), blur=1.3), np.indices((99, 99)) + [texture((99, 99), seed, 4) for seed in (1, 2)]
    return map_coordinates(scene, places, mode="mirror"), scene


@pytest.fixture(scope="module")
def dense():
    return hdmi.register(*finely_bent(), "dense", stiffness=0.5)


def test_decisions_say_whether_a_deformation_was_kept(dense):
    still = hdmi.register(*(texture((99, 99)) + texture((99, 99), seed, 1) for seed in (1, 2)), "bspline")
    kept, dropped = (next(one for one in result.decisions if "B-spline" in one.tried) for result in (dense, still))
    assert kept.kept and kept.gain > 3 * kept.error > 0 and "gained" in str(kept) and str(kept).endswith("was kept.")
    assert not dropped.kept and dropped.gain < kept.gain / 5 and str(dropped).endswith("was dropped.")
    assert not still.transform.stages[0].coefficients.any()
    assert "bspline" not in {stage.transform for stage in still.history}


def test_decisions_are_stored_and_reported(dense, tmp_path):
    dense.save(tmp_path)
    texts = list(map(str, dense.decisions))
    assert hdmi.load(tmp_path).decisions == pickle.loads(pickle.dumps(dense)).decisions == dense.decisions
    assert [record["text"] for record in json.loads((tmp_path / "summary.json").read_text())["decisions"]] == texts
    page = (tmp_path / "report.html").read_text("utf-8")
    assert len(texts) > 2 and all(f"<li>{html.escape(text)}</li>" in page for text in texts)
    assert dense._repr_png_() != replace(dense, decisions=dense.decisions[::-1])._repr_png_()


def test_the_settings_name_what_was_run(monkeypatch):
    seen, evaluate = [], Objective.evaluate

    def noting(self, *arguments, **keywords):
        seen.append((repr(self.features), self.voxel_size))
        return evaluate(self, *arguments, **keywords)

    monkeypatch.setattr(Objective, "evaluate", noting)
    result = hdmi.register(*finely_bent(), "dense", stiffness=0.5)
    assert result.history[-1].transform == "dense" and result.settings["features"] == seen[-1][0] != seen[0][0]
    assert {(stage.features, stage.voxel) for stage in result.history} <= set(seen)
    assert result.settings["voxel_sizes"][-1] == seen[-1][1] and result.settings["stiffness"] == 0.5


def test_a_source_is_read_a_slab_at_a_time(monkeypatch):
    image, sizes = hdmi.Image.from_array(texture((30, 20, 10, 2)), channel_axis=-1), []

    class Lazy:
        levels, channels = image.levels, 2

        def read(self, level, box):
            sizes.append(image.read(level, box).size)
            return image.read(level, box)

    labels = [hdmi.Image.from_array(np.digitize(texture((30, 20, 10), seed), [0, 1])) for seed in (1, 2)]
    whole = hdmi.evaluate(sitk.TranslationTransform(3), labels=labels)["dice"]
    monkeypatch.setattr(source, "_SLAB_VALUES", 1700)
    assert checksum_of(Lazy()) == f"{zlib.crc32(image.pixels.tobytes()):08x}" and max(sizes) == 1600
    assert hdmi.evaluate(sitk.TranslationTransform(3), labels=labels)["dice"] == whole
    with pytest.raises(hdmi.InputError, match="no level 1"):
        image.read(1, ())
