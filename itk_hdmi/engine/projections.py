"""Projections, which keep a stage's parameters and their gradient in a subspace."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..similarity.problem import Problem
from .models import Parameters
from .motions import unit_axes

Projection = Callable[[Parameters], Parameters]


def zero_mean(parameters: Parameters) -> Parameters:
    """Over a group's members, so that their common space stays."""
    return parameters - parameters.mean(axis=0)


def along(directions: NDArray[np.float64]) -> Projection:
    """Onto orthonormal rows: of physical space for a deformation, and of the parameters for a matrix."""
    return lambda parameters: parameters @ (directions.T @ directions)


def for_bending(problem: Problem, voxel_size: float) -> list[Projection]:
    """A group keeps its mean, and a single slice bends within its plane."""
    axes = problem.at(voxel_size).views[0].axes
    return [zero_mean] * (not problem.has_fixed) + [along(unit_axes(axes))] * (len(axes) < problem.dimension)
