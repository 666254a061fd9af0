import os
import signal
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist

from itk_hdmi import parallel
from itk_hdmi.errors import InputError
from itk_hdmi.neighbors import KDTree, all_nearest

SHAPES = {
    "uniform": lambda rng, size: rng.random(size),
    "ties": lambda rng, size: rng.integers(0, 4, size),
    "background": lambda rng, size: rng.normal(size=size) * (rng.random((size[0], 1)) < 0.1),
    "constant": lambda rng, size: np.full(size, 3.5),
    "line": lambda rng, size: np.arange(size[0])[:, None] * np.ones(size),
    "far": lambda rng, size: 1e4 + rng.random(size),
    "heavy": lambda rng, size: rng.standard_cauchy(size),
}
seeds = st.integers(0, 2**32)
norms = st.sampled_from([2, np.inf])
threads = st.sampled_from([1, 2, 5])
examples = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@st.composite
def clouds(draw):
    size = draw(st.integers(2, 40) | st.integers(41, 700)), draw(st.sampled_from([1, 2, 3, 5, 11, 33]))
    points = SHAPES[draw(st.sampled_from(list(SHAPES)))](np.random.default_rng(draw(seeds)), size)
    return points.astype(draw(st.sampled_from([np.float32, np.float64])))


def all_distances(queries, points, norm):
    return cdist(queries, points, "euclidean" if norm == 2 else "chebyshev")


def assert_exact(found, points, norm, queries=None):
    truth = all_distances(points if queries is None else queries, points, norm)
    np.testing.assert_array_equal(found.multiplicities, (truth == 0).sum(axis=1))
    if queries is None:
        np.fill_diagonal(truth, np.inf)
    tolerance = 20 * np.finfo(points.dtype).eps
    np.testing.assert_allclose(found.distances, np.sort(truth)[:, : found.indices.shape[1]], rtol=tolerance)
    np.testing.assert_allclose(found.distances, np.take_along_axis(truth, found.indices, 1), rtol=tolerance)
    assert (np.diff(np.sort(found.indices)) > 0).all() and found.indices.min() >= 0


@examples
@given(clouds(), st.integers(1, 40), norms, st.sampled_from(["auto", "tree", "tiles"]), threads)
def test_all_nearest_matches_brute_force(points, k, norm, method, threads):
    assert_exact(all_nearest(points, min(k, len(points) - 1), norm=norm, method=method, threads=threads), points, norm)


@examples
@given(clouds(), st.integers(1, 20), norms, seeds)
def test_queries_from_another_set(points, k, norm, seed):
    rng = np.random.default_rng(seed)
    queries = (rng.choice(points, 50) + rng.integers(0, 2, (50, 1)) * rng.normal(size=(50, 1))).astype(points.dtype)
    assert_exact(KDTree(points, norm=norm).query(queries, min(k, len(points))), points, norm, queries)


@examples
@given(clouds(), norms, seeds, st.sampled_from([0, 0.1, 0.5]), threads)
def test_sequences_of_updates(points, norm, seed, balance, threads):
    rng = np.random.default_rng(seed)
    tree = KDTree(points, norm=norm, balance=balance, threads=threads)
    for change in rng.choice(["nudge", "shift", "merge", "replace", "none"], 4):
        points = points.copy()
        if change == "nudge":
            points += rng.normal(0, 0.02, points.shape)
        elif change == "shift":
            points += 0.7
        elif change == "merge":
            points[rng.integers(0, len(points), 9)] = rng.choice(points, 9)
        elif change == "replace":
            points[:] = SHAPES[rng.choice(list(SHAPES))](rng, points.shape)
        tree.update(points)
        assert_exact(tree.all_nearest(min(3, len(points) - 1)), points, norm)


@examples
@given(clouds(), norms, st.booleans(), seeds)
def test_counts_agree_with_reported_distances(points, norm, strict, seed):
    tree, rng = KDTree(points, norm=norm), np.random.default_rng(seed)
    within = np.less if strict else np.less_equal
    for queries in (None, points[::3] + points.dtype.type(0.5)):
        found = tree.all_nearest(len(points) - 1) if queries is None else tree.query(queries, len(points))
        radii = rng.permuted(found.distances, axis=1)[:, 0]
        expected = within(found.distances, radii[:, None]).sum(axis=1)
        np.testing.assert_array_equal(tree.count_within(radii, queries, strict=strict), expected)


@examples
@given(clouds(), norms, threads)
def test_spanning_tree_is_minimal(points, norm, threads):
    edges, lengths = KDTree(points, norm=norm, threads=threads).minimum_spanning_tree()
    truth = all_distances(points, points, norm)
    expected = np.sort(minimum_spanning_tree(np.triu(truth + 1, 1)).data - 1)  # SciPy reads 0 as no edge
    np.testing.assert_allclose(lengths, expected, rtol=1e-5, atol=1e-12)
    np.testing.assert_allclose(lengths, truth[tuple(edges.T)], rtol=1e-5)
    assert connected_components(coo_array((np.ones(len(edges)), tuple(edges.T)), truth.shape))[0] == 1


@pytest.mark.parametrize("method", ["tree", "tiles"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("norm", [2, np.inf])
def test_every_instruction_set_and_thread_count_gives_the_same_bits(monkeypatch, method, dtype, norm):
    points = (np.random.default_rng(0).integers(0, 9, (6001, 7)) * 0.1).astype(dtype)
    expected = all_nearest(points, 11, norm=norm, method=method, threads=1)
    for instruction_set, threads in zip(range(parallel.instruction_set + 1), [5, 2, 3], strict=False):
        monkeypatch.setattr(parallel, "instruction_set", instruction_set)
        np.testing.assert_equal(all_nearest(points, 11, norm=norm, method=method, threads=threads), expected)


def test_a_tree_large_enough_to_be_built_in_parts_matches_scipy():
    from scipy.spatial import KDTree as Reference

    rng = np.random.default_rng(1)
    points = rng.normal(size=(150_000, 3))
    tree = KDTree(points, threads=5)
    for noise in (0, 0.01, 2):
        points = points + noise * rng.random(points.shape)
        tree.update(points)
        np.testing.assert_allclose(tree.all_nearest(2).distances, Reference(points).query(points, 3)[0][:, 1:])


def test_a_visit_budget_trades_accuracy_for_work():
    points = np.random.default_rng(2).normal(size=(5000, 10))
    exact = all_nearest(points, 3).distances
    errors = []
    for budget in (1, 100, 600, 5000):
        found = all_nearest(points, 3, max_visits=budget)
        np.testing.assert_allclose(found.distances, np.linalg.norm(points[found.indices] - points[:, None], axis=2))
        errors.append(np.mean(found.distances / exact) - 1)
    assert errors[0] > errors[1] > errors[2] > errors[3] == 0
    assert all_nearest(points, 50, max_visits=1).indices.min() >= 0


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_single_precision_magnitudes(scale):
    found = all_nearest(np.array([[0], [1], [3]], np.float32) * np.float32(scale))
    np.testing.assert_allclose(found.distances[:, 0], np.array([1, 1, 2]) * scale, rtol=1e-6)


def test_strided_read_only_swapped_and_integer_arrays():
    base = np.random.default_rng(3).integers(0, 255, (400, 6))
    for points in (base[::-2, ::2].astype(float), base.T.copy().T, base.astype(">f8"), base.astype(np.uint8)[::3]):
        points.flags.writeable = False
        assert_exact(all_nearest(points, 2), points.astype(float), 2)


@pytest.mark.parametrize(
    ("points", "options", "message"),
    [
        ([[0.0], [np.nan]], {}, "NaN or infinity, first in row 1"),
        ([[-np.inf], [0]], {}, "NaN or infinity"),
        ([[0], [1]], {"k": 2}, "Lower k"),
        ([[0], [1]], {"k": 0}, "at least 1"),
        ([[0], [1]], {"k": 1.5}, "whole number"),
        ([0, 1, 2], {}, "shape"),
        (np.empty((0, 3)), {}, "shape"),
        ([["a"], ["b"]], {}, "real numbers"),
        ([[0], [1e200]], {}, "Rescale"),
        ([[0], [1]], {"norm": 1}, "norm"),
        ([[0], [1]], {"max_visits": 0}, "max_visits"),
        ([[0], [1]], {"threads": 0}, "threads"),
    ],
)
def test_bad_input(points, options, message):
    with pytest.raises(InputError, match=message):
        all_nearest(points, **options)


def test_a_long_search_can_be_interrupted():
    points = np.random.default_rng(4).random((400_000, 60), np.float32)  # minutes of work
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        all_nearest(points, method="tiles")
