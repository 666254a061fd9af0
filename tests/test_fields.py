"""The parts of a dense registration: regions, composition, the guard against folds, and the inverse."""

import numpy as np
import pytest
from scenes import oblique_grid, texture

from itk_hdmi._native import fields as kernels
from itk_hdmi.engine.fields import unfolded
from itk_hdmi.filtering import diffused
from itk_hdmi.geometry.splines import Field
from itk_hdmi.grid import Grid
from itk_hdmi.neighbors.regions import regions
from itk_hdmi.parallel import team, using_threads

SIZES = [[14, 11], [9, 11, 8]]


def random_field(size, seed, strength, blur=1.0):
    grid = oblique_grid(size, seed)
    return Field(strength * texture((*grid.shape, len(size)), seed, [blur] * len(size) + [0]), grid)


def inside(grid, count, margin=0.0):
    return grid.to_physical(np.random.default_rng(0).uniform(margin, grid.size - 1 - margin, (count, grid.dimension)))


def volume(vectors):
    return vectors.reshape(-1, *vectors.shape[-3:])


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("count", [1, 2, 7, 33])
def test_regions_are_equal_and_do_not_overlap(dimension, count):
    points = np.random.default_rng(count).uniform(5, 6, (2000, dimension))
    numbers = regions(points, count)
    assert numbers.shape == (count, 2000 // count) and (np.sort(numbers, None) == np.arange(numbers.size)).all()
    assert np.ptp(points[numbers], axis=1).prod(axis=1).sum() < 1
    with using_threads(1):
        np.testing.assert_array_equal(regions(points, count), numbers)


def test_the_borders_of_regions_turn():
    points, rng = np.random.default_rng(0).normal(size=(999, 2)), np.random.default_rng(0)
    normals = np.array([points[regions(points, 2, rng)[0]].mean(axis=0) for _ in range(20)])
    assert (np.linalg.norm(normals, axis=1) > 0.7).all() and (np.abs(normals).min(axis=1) > 0.3).any()


@pytest.mark.parametrize("size", SIZES)
def test_composing_is_one_map_after_the_other(size):
    field, steps = random_field(size, 0, 1), random_field(size, 1, 0.2).coefficients.astype("f4")
    grid, gains = (
        field.grid,
        np.random.default_rng(0).uniform(0, 2, [*np.floor_divide(field.grid.shape, 2), 1]).astype("f4"),
    )
    found = kernels.composed(team(), grid.physical_to_index, *map(volume, (field.coefficients, steps, gains)), 0.3)
    blocks = np.ix_(*(np.minimum(np.arange(length) // 2, length // 2 - 1) for length in grid.shape))
    steps = (steps * gains[blocks]).reshape(-1, len(size))
    steps *= np.minimum(0.3 / np.linalg.norm(steps, axis=1, keepdims=True), 1)
    expected = field.map(grid.points() + steps) - grid.points()
    np.testing.assert_allclose(found.reshape(expected.shape), expected, atol=1e-5)


def test_diffusion_has_its_variances():
    spike, result = np.zeros((9, 9, 1)), np.empty((9, 9, 1))
    spike[4, 4] = 1
    diffused(spike, [0.02, 0.3], result)
    assert [(result[..., 0] * (own - 4) ** 2).sum() for own in np.indices((9, 9))] == pytest.approx([0.02, 0.3])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("seed", range(4))
def test_the_bound_holds_everywhere_in_its_cell_and_is_close(size, seed):
    field = random_field(size, seed, 0.15 * (1 + seed))
    grid, points = field.grid, inside(field.grid, 200_000)
    cells, least = (
        grid.nearest_pixels(grid.to_physical(np.floor(grid.to_index(points)))),
        np.full(grid.size.prod(), 99.0),
    )
    np.minimum.at(least, cells, field.determinants(points))
    cells = np.unique(cells)
    rough, close = (
        kernels.least_determinants(team(), grid.physical_to_index, volume(field.coefficients), cells, enough)
        for enough in (0.05, 99)
    )
    assert (np.maximum(rough, close) <= least[cells] + 1e-6).all() and np.median(least[cells] - close) < 0.1


@pytest.mark.parametrize("size", [[40, 36], [24, 22, 20], [30, 1, 28]])
@pytest.mark.parametrize("seed", range(3))
def test_unfolding_leaves_no_fold_and_changes_nothing_far_away(size, seed):
    field = random_field(size, seed, 1.5)
    field.coefficients[..., 8:, :] *= 0.05
    points, mended = inside(field.grid, 100_000), unfolded(field)
    assert field.determinants(points).min() < 0 and mended.determinants(points).min() > 0.049
    np.testing.assert_array_equal(mended.coefficients[..., -4:, :], field.coefficients[..., -4:, :])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("seed", range(3))
def test_the_inverse_of_a_rough_field(size, seed):
    field = unfolded(random_field(size, seed, 0.6))
    inverse, points = field.inverse(), inside(field.grid, 2000)
    np.testing.assert_allclose(inverse.map(field.map(points)), points, atol=0.01)
    table = np.array(list(map(inverse.to_sitk().TransformPoint, field.map(points).tolist())))
    assert np.linalg.norm(table - points, axis=1).mean() < 0.05
    np.testing.assert_array_equal(inverse.inverse().map(points), field.map(points))


def test_nearest_pixels():
    grid = Grid.create([5, 4, 3], [1, 2, 3], 7)
    np.testing.assert_array_equal(grid.nearest_pixels(grid.points() + 0.4), np.arange(60))
