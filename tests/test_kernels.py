"""Each native stage against plain NumPy, and the same bits under every instruction set and thread count."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
import SimpleITK as sitk
from itk_hdmi._native.affine import exponentials
from scenes import assert_slope, asymmetric_pair, oblique_grid, rigid_heads, texture
from scipy.linalg import expm
from scipy.ndimage import gaussian_filter

import itk_hdmi as hdmi
from itk_hdmi import features, filtering, parallel
from itk_hdmi.engine.meshes import bending
from itk_hdmi.features.reading import FeatureReader
from itk_hdmi.geometry.splines import Field, Spline
from itk_hdmi.geometry.transforms import Affine, Forces
from itk_hdmi.grid import Grid
from itk_hdmi.images.raster import Raster
from itk_hdmi.measures import Batches
from itk_hdmi.measures.agreement import agreement
from itk_hdmi.similarity.problem import Problem


def stack_of(widths, size, seed):
    """Three batches: one whole, one with gaps, and one with too few samples."""
    rng = np.random.default_rng(seed)
    variables = [
        np.pad(50 + rng.normal(size=(3, size, w)), [(0, 0), (0, 0), (0, -w % 16)]).astype("f4") for w in widths
    ]
    return Batches(variables, widths, rng.random((3, size)) < np.array([[1], [0.7], [0]]))


@pytest.mark.parametrize("k", [1, 4, 6, 9, 12, 16, 17])
@pytest.mark.parametrize(("widths", "size"), [([1, 1], 41), ([27, 27], 300), ([3, 40, 16], 130)])
def test_the_search_finds_the_nearest_in_every_space(widths, size, k):
    batches = stack_of(widths, size, k)
    for ends, numbers in zip(batches.nearest(k), batches.spaces(True, True), strict=True):
        for batch in (0, 1):
            rows = np.flatnonzero(batches.used[batch])
            lengths = np.sqrt(reference.squared_distances(batches.points(batch, numbers).astype(float)))
            assert np.isin(ends[batch, rows], rows).all()
            found = np.take_along_axis(lengths, np.searchsorted(rows, ends[batch, rows]), axis=1)
            np.testing.assert_allclose(found, np.sort(lengths)[:, :k], rtol=1e-4, atol=1e-3)


def test_equal_samples_are_neighbours_of_each_other_and_not_of_themselves():
    ends = Batches.of([np.ones((40, 3), "f4"), np.zeros((40, 2), "f4")]).nearest(6)
    assert (ends != np.arange(40)[:, None]).all() and (np.diff(np.sort(ends)) > 0).all() and ends.max() < 40


def test_agreement():
    batches, places = stack_of([5, 3], 200, 0), np.random.default_rng(0).uniform(0, 20, (3, 200, 3))
    batches.variables[1][..., :3] += batches.variables[0][..., :3]
    expected = [
        reference.agreement(
            *(batches.points(n, own) for own in batches.spaces(True, False)), places[n, batches.used[n]], 6
        )
        for n in (0, 1)
    ]
    np.testing.assert_allclose(agreement(batches, places, 6).sum(axis=1), [*expected, 0], rtol=0.01)


@pytest.mark.parametrize("size", [[9, 8], [9, 8, 7], [9, 1, 7], [2, 8, 2]])
@pytest.mark.parametrize("encoding", [{}, {"removes_mean": True, "contrast_floor": 0.3}, {"matrix": texture((5, 74))}])
def test_a_stack_of_poses_reads_as_scipy_does(size, encoding):
    grid, rng = oblique_grid(size, 0), np.random.default_rng(0)
    pixels = texture((*grid.shape, 2), blur=0.5).astype(np.float32)
    pixels.reshape(-1, 2)[5] = np.nan
    raster, encoding = Raster(pixels, grid), features.Encoding(**encoding)
    points = grid.to_physical(rng.uniform(-0.7, grid.size - 0.3, (3 * 70, len(size))))
    offsets, matrices = rng.normal(0, 0.05, (37, len(size))), np.tile(np.eye(len(size) + 1), (3, 1, 1))
    matrices[:, :-1] += rng.normal(0, 1e-3, matrices[:, :-1].shape)
    reader, complete = FeatureReader([features.Stencil(raster, offsets, encoding)]), np.ones(len(points), bool)
    vectors = reader.read(points, Affine(matrices), complete).vectors

    places = Affine(matrices).map((points[:, None] + offsets).reshape(-1, len(size)))
    expected = reference.encoded(reference.values_at(raster, places).reshape(len(points), len(offsets), 2), encoding)
    is_whole = np.isfinite(expected).all(axis=1)
    assert complete.sum() > 15 and (complete <= is_whole).all() and (complete == is_whole).mean() > 0.95
    np.testing.assert_allclose(vectors[complete, : reader.width], expected[complete], atol=1e-4)
    assert not vectors[:, reader.width :].any()


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("kind", ["matrix", "spline", "field"])
def test_the_value_and_gradient_are_those_of_the_plain_formula(dimension, kind):
    problem = Problem.create(
        dict(zip(("fixed", "moving"), asymmetric_pair(dimension), strict=True)), [None] * 2, None, None
    )
    objective, rng = problem.at(problem.voxel_sizes[-1]), np.random.default_rng(0)
    pool, mesh = objective.draw(150, rng), oblique_grid([9, 10, 11][:dimension], 3)
    mesh = Grid.create(mesh.size, 9, mesh.center - mesh.direction @ (9 * (mesh.size - 1) / 2), mesh.direction)
    samples = pool.take(pool.split(None))

    def transform_of(parameters):
        if kind == "matrix":
            return Affine(np.eye(dimension + 1) + np.pad(parameters.reshape(dimension, -1) / 100, [(0, 1), (0, 0)]))
        if kind == "field":
            return Field(parameters.reshape(*mesh.shape, dimension), mesh)
        return Spline(np.moveaxis(parameters.reshape(dimension, *mesh.shape), 0, -1).copy(), mesh)

    def plain(parameters):
        return reference.criterion(objective, samples, transform_of(parameters), reference.mutual_information)

    parameters = rng.normal(0, 0.5, dimension * (dimension + 1 if kind == "matrix" else mesh.size.prod()))
    found = objective.evaluate(samples, [transform_of(parameters)])
    assert found.used[0] == 150 and found.values[0] == pytest.approx(plain(parameters), abs=1e-4)
    assert_slope(plain, parameters, found.gradient(transform_of(parameters)) / (100 if kind == "matrix" else 1))


@pytest.mark.parametrize("shape", [(50, 37), (20, 45, 33), (1, 30, 5)])
def test_smoothing_and_thinning(shape):
    pixels, sigmas = texture((*shape, 3), blur=0.3).astype(np.float32), [0.9, 2.1, 0][: len(shape)]
    radii = [int(2.5 * sigma + 0.5) for sigma in sigmas]

    def plain(values):
        return gaussian_filter(values, sigmas, mode="nearest", radius=radii, axes=range(len(shape)))

    np.testing.assert_allclose(filtering.smoothed(pixels, sigmas, [1] * len(shape)), plain(pixels), atol=1e-5)
    thinned = filtering.smoothed(pixels, sigmas, [1] * (len(shape) - 2) + [5, 3])
    np.testing.assert_allclose(
        thinned, plain(pixels)[..., 2::5, 1::3, :][..., : shape[-2] // 5, : shape[-1] // 3, :], atol=1e-5
    )
    present = np.broadcast_to(texture(shape, 1)[..., None] < 1, pixels.shape)
    with np.errstate(invalid="ignore"):
        expected = np.where(present, plain(pixels * present) / plain(present * 1.0), np.nan)
    found = filtering.smoothed(np.where(present, pixels, np.nan), sigmas, [1] * len(shape), "keep")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_sharpening_halves_the_worst_error_of_linear_interpolation():
    z, y, x = np.mgrid[:5, :6, :7]
    samples = np.stack([x**2, y**2 + z**2], axis=-1)  # whose chords lie up to a quarter and a half above them
    shifts = (filtering.for_linear_interpolation(samples) - samples)[1:-1, 1:-1, 1:-1]
    np.testing.assert_allclose(shifts, np.broadcast_to([-1 / 8, -1 / 4], shifts.shape), atol=1e-4)


@pytest.mark.parametrize("size", [[4, 7], [6, 4, 5]])
def test_bending_is_the_sum_of_squared_second_differences(size):
    grid = Grid.create(size, [3, 2, 1][: len(size)])
    coefficients, weights = texture((*grid.shape, len(size)), blur=0.1), [1, 1.5, 2][: len(size)][::-1]
    terms = [
        (weights[a] * weights[b]) ** 2 * (np.diff(np.diff(coefficients, axis=a), axis=b) ** 2).sum()
        for a in range(len(size))
        for b in range(len(size))
    ]
    assert bending(coefficients, grid, -3)[0] == pytest.approx(-3 * sum(terms))


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_spline_is_inverted_and_its_forces_are_the_same_in_any_slabs(dimension):
    grid, rng = oblique_grid([13, 14, 15][:dimension], 0), np.random.default_rng(0)
    spline = Spline(0.25 * texture((*grid.shape, dimension), blur=0.7), grid)
    points = grid.to_physical(rng.uniform(1, grid.size - 2, (500, dimension)))
    assert np.abs(spline.inverse().map(spline.map(points)) - points).max() < 0.02  # of a cell, at the domain's edge too
    forces, gradients = Forces(points, rng.normal(size=points.shape), rng.normal(size=(*points.shape, dimension))), []
    for threads in (1, 3):
        with parallel.using_threads(threads):
            gradients.append(spline.gradient(forces))
    np.testing.assert_array_equal(*gradients)


def test_exponentials():
    generators = np.random.default_rng(0).normal(size=(30, 4, 4)) * np.geomspace(1e-6, 3, 30)[:, None, None]
    np.testing.assert_allclose(exponentials(generators), expm(generators), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(("dimension", "kind"), [(2, "bspline"), (3, "rigid"), (3, "bspline")])
def test_every_instruction_set_and_thread_count_gives_the_same_bits(monkeypatch, dimension, kind):
    found = set()
    for instruction_set, threads in zip(range(parallel.instruction_set + 1), [2, 5, 3, 1], strict=False):
        monkeypatch.setattr(parallel, "instruction_set", instruction_set)
        result = hdmi.register(*rigid_heads(dimension)[:2], kind, effort=0.1, threads=threads)
        found.add((result.fixed_to_moving.GetParameters(), result.verdict, tuple(result.history[-1].values)))
    assert len(found) == 1


def test_callers_on_several_threads_share_the_pool():
    criterion = hdmi.Criterion(*rigid_heads(2)[:2], batch_size=200, threads=3)
    shifts = [sitk.TranslationTransform(2, [n / 10, 0]) for n in range(60)]
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(criterion.value, shifts)) == list(map(criterion.value, shifts))
