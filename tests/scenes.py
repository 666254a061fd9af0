"""Generated images whose true transforms are known."""

from dataclasses import replace
from functools import cache

import numpy as np
import SimpleITK as sitk
from itk_hdmi.data import phantom
from scipy.ndimage import gaussian_filter
from scipy.spatial.transform import Rotation

from itk_hdmi import Image
from itk_hdmi.grid import Grid


def rigid(dimension, size=1.0):
    if dimension == 2:
        return sitk.Euler2DTransform([0, 0], 0.1 * size, [3.0 * size, -2.0 * size])
    return sitk.Euler3DTransform([0, 0, 0], 0.05 * size, -0.04 * size, 0.1 * size, [3.0 * size, -2.0 * size, size])


def heads(truth, size=None):
    """Two modalities, 128 units across. A pixel is 1 unit in 2D and 2.67 in 3D, unless a `size` is given."""
    size = size or (128 if truth.GetDimension() == 2 else 48)
    return [sitk.Cast(image, sitk.sitkFloat32) for image in phantom.pair(truth, size, 128 / size)]


@cache
def rigid_heads(dimension, size=1.0):
    return *heads(rigid(dimension, size)), rigid(dimension, size)


@cache
def bent_heads(dimension):
    """The fixed image is bent by a B-spline, which is thus the truth."""
    fixed, moving = heads(sitk.TranslationTransform(dimension))
    if dimension == 3:  # at this resolution the heads' insides have too little to follow
        fixed, moving = (
            Grid.of(fixed).stamp(sitk.GetImageFromArray(change(texture((48,) * 3)))) for change in (np.tanh, np.cos)
        )
    truth = sitk.BSplineTransformInitializer(fixed, [3] * dimension)
    truth.SetParameters(np.random.default_rng(1).normal(0, 12, truth.GetNumberOfParameters()).tolist())
    return sitk.Resample(fixed, truth, sitk.sitkBSpline), moving, truth


def points_in_the_head(dimension):
    return np.random.default_rng(0).uniform(-26, 26, (100, dimension))


def mapped(transform, points):
    return np.array([list(transform.TransformPoint(point)) for point in np.asarray(points).tolist()])


def error(found, truth):
    """The mean distance between where two transforms, of SimpleITK or ITK, put points of the head."""
    points = points_in_the_head(truth.GetDimension())
    return np.linalg.norm(mapped(found, points) - mapped(truth, points), axis=1).mean()


def texture(shape, seed=0, blur=2.0):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return field / field.std()


def oblique_grid(size, seed):
    """Turned, flipped and anisotropic, around a centre far from the origin."""
    rng, dimension = np.random.default_rng(seed), len(size)
    turn = Rotation.from_rotvec(rng.normal(0, 0.3, 3) * [dimension == 3, dimension == 3, 1]).as_matrix()
    direction = turn[:dimension, :dimension] * [-1, 1, 1][:dimension]
    grid = Grid.create(size, rng.uniform(0.7, 1.6, dimension), 0, direction)
    return replace(grid, origin=np.array([100.0, -60, 35][:dimension]) - grid.center)


@cache
def asymmetric_pair(dimension):
    """Related images of 2 and 3 channels on unlike grids. The moving one covers the fixed one, with room to spare."""
    grids = oblique_grid([22, 26, 19][:dimension], 1), oblique_grid([90, 84, 80][:dimension], 2)
    waves = np.random.default_rng(3).normal(0, 0.3, (dimension, 6))
    first, second = (np.sin(grid.points() @ waves).reshape(*grid.shape, 2, 3).sum(axis=-1) for grid in grids)
    return Image(first, grids[0]), Image(
        np.stack([second[..., 0] ** 2, *np.moveaxis(np.tanh(second), -1, 0)], -1), grids[1]
    )


def assert_slope(value_at, parameters, gradient, step=1e-7, seed=0):
    """The gradient against central differences in random directions. The median passes over a change of neighbours."""
    parameters, errors = np.asarray(parameters, float), []
    for direction in np.random.default_rng(seed).normal(size=(5, *parameters.shape)):
        direction = (
            direction / np.maximum(np.abs(gradient), np.abs(gradient).max() / 100) * np.abs(gradient).max() / 100
        )
        change = (value_at(parameters + step * direction) - value_at(parameters - step * direction)) / (2 * step)
        errors.append(abs(change - (gradient * direction).sum()) / np.linalg.norm(gradient * direction))
    assert np.median(errors) < 2e-3, errors


def shifted_views(size=96, shift=(7, 5)):
    """Two uint8 views of one scene. Fixed pixel (x, y) is moving pixel (x, y) + shift."""
    scene = (texture((size + 32,) * 2, blur=3) * 35 + 128).clip(1, 255).astype(np.uint8)
    return [scene[16 - y :, 16 - x :][:size, :size].copy() for x, y in ((0, 0), shift)]


def patchwork():
    """Each quarter has an intensity mapping of its own."""
    scene, (y, x) = texture((160, 160)), np.indices((160, 160)) // 80
    return scene, np.choose(2 * y + x, [scene, -scene, scene / 2 + 1, -1 - scene / 2])
