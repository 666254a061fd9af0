"""A quick run of our own optimiser, on a copy of the script's transform, to find a level's optimum."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from ... import presets
from ...geometry.splines import Spline
from ...geometry.transforms import Affine, Chain, Forces, Points, Transform, flattened
from ...geometry.with_itk import from_itk, itk_array, values_of
from ...objective.objective import Objective
from ...objective.sampling import Pool
from ...registration.ascent import ascend
from ...registration.meshes import bending_weight
from ...registration.models import Model, Parameters, SplineModel
from ...registration.motions import plane_of
from .descent import MOST_OF_A_MATRIX

_POINTS_FOR_SCALES, _NUDGE = 200, 1e-5


class Scale(NamedTuple):
    objective: Objective
    pool: Pool


class Scout:
    """A quick optimiser of our own, which finds the optimum ahead of the script's.

    It draws fresh samples at each step, so it gets far more out of them than an optimiser that needs them to stay.
    """

    def __init__(self, transform: Any, own: Scale, oversampling: float, rng: np.random.Generator) -> None:
        """It changes the ITK transform that it is given."""
        self._own, self._oversampling, self._rng = own, oversampling, rng
        self._start = _spline_model(from_itk(transform), own.objective) or _ItkModel.create(
            transform, own.pool.points[own.pool.rows[:_POINTS_FOR_SCALES]]
        )

    def optimum(self, guides: Sequence[Scale], is_exact: bool, origin: NDArray[np.float64] | None) -> Transform:
        """Find the optimum of the level's own scale, by way of the coarser ones.

        If parameters are given for a matrix, the coarser scales start from those.
        """
        scales, start = [*guides, self._own], self._start
        if origin is not None and isinstance(start, _ItkModel):  # the start has been through the coarser levels
            model, scales = reduce(self._climbed, guides, cast(Model, replace(start, origin=origin))), [self._own]
        else:
            model = self._climbed(start, scales.pop(0))
        for scale in scales:  # the start enters afresh at each, since a coarser one may have led away from it
            guided, fresh = self._climbed(model, scale), self._climbed(start, scale)
            is_misled = self._score(fresh, scale) > self._score(guided, scale) + presets.CLEAR_LEAD
            model = fresh if is_misled else guided
        model = self._climbed(model, self._own, True) if is_exact else model
        return model.transforms(model.start)[0]

    def _climbed(self, model: Model, scale: Scale, is_exact: bool = False) -> Model:
        objective, pool = scale
        schedule = presets.SCOUTING["spline" if isinstance(model, SplineModel) else "matrix"][is_exact]
        if isinstance(model, SplineModel):
            view, grid = objective.views[0], model.spline.grid
            weight = bending_weight(grid, objective.voxel_size, view.raster.volume, len(view.axes))
            model = model.refined(grid, presets.SCOUTING_STIFFNESS * weight)
        if is_exact:
            enough = len(pool) / self._oversampling / (schedule.batch_size * presets.STEPS_THROUGH_A_POOL)
            schedule = replace(schedule, batches=max(schedule.batches, int(enough)))
        return ascend(objective, pool, model, schedule, self._rng, self._oversampling)[0]

    def _score(self, model: Model, scale: Scale) -> float:
        objective, pool = scale
        size = int(presets.SCORING_BATCH * self._oversampling)
        samples = pool.take(pool.split(size, size * presets.SCORING_BATCHES))
        return float(objective.agreements(samples, model.transforms(model.start)).mean() * self._oversampling)


def _spline_model(transform: Transform, objective: Objective) -> Model | None:
    """For a B-spline that acts first, and has all the parameters."""
    chain = transform if isinstance(transform, Chain) else Chain([transform])
    first, *following = chain.stages
    if not isinstance(first, Spline) or tuple(chain.active) != (0,):
        return None
    identity = Affine(np.eye(first.grid.dimension + 1))
    return SplineModel(first, flattened(Chain([identity, *following])), plane_of(objective.views[0].axes))


@dataclass(frozen=True, eq=False)
class _ItkModel(Model):
    """Any ITK transform. A unit of each parameter moves the samples by about a unit of length."""

    transform: Any
    origin: NDArray[np.float64]
    """ITK's parameters at the start."""
    basis: NDArray[np.float64] | None = None
    """(ITK's parameter, ours), where they differ."""

    @classmethod
    def create(cls, transform: Any, points: Points) -> "_ItkModel":
        model = cls(transform, values_of(transform.GetParameters()))
        if len(model.origin) > MOST_OF_A_MATRIX:
            return model
        nudges = _NUDGE * np.eye(len(model.origin) + 1, len(model.origin))
        *moved, still = (model.transforms(nudge[None])[0].map(points).ravel() for nudge in nudges)
        axes, speeds, _ = np.linalg.svd((np.array(moved) - still) / _NUDGE / np.sqrt(len(points)), full_matrices=False)
        is_free = speeds > 1e-6 * speeds[0]  # a centre of rotation, say, repeats what the shift does
        return replace(model, basis=axes[:, is_free] / speeds[is_free])

    @property
    def name(self) -> str:
        return self.transform.GetNameOfClass()

    @property
    def start(self) -> Parameters:
        return np.zeros((1, len(self.origin) if self.basis is None else self.basis.shape[1]))

    def transforms(self, parameters: Parameters) -> list[Transform]:
        self.transform.SetParametersByValue(itk_array(self.at(parameters).origin))
        return [from_itk(self.transform)]

    def update(self, transforms: Sequence[Transform], forces: Sequence[list[Forces]]) -> tuple[Parameters, float]:
        gradient = np.sum([transforms[0].gradient(part) for part in forces[0]], axis=0)
        return (gradient if self.basis is None else gradient @ self.basis)[None], 0.0

    def at(self, parameters: Parameters) -> "_ItkModel":
        return replace(self, origin=self.origin + (parameters[0] if self.basis is None else self.basis @ parameters[0]))
