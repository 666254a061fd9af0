"""B-spline registration, coarse to fine, ahead of a linear transform that is already found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..criterion.comparison import Evaluation
from ..criterion.pair import Pair
from ..errors import InputError, require_positive
from ..grid import Grid
from ..transforms.warps import Chain, Spline, Warp
from .ascent import Schedule, Stage, ascend
from .meshes import bending, knot_grids, refined, unfolded
from .motions import unit_axes
from .progress import Progress

_MOST_KNOTS = 2_000_000
_VOXELS_PER_CELL = 12
_CELLS_ACROSS = {2: 20, 3: 16}  # the most that the default gives a side
_BENDING = 1.0
_COARSE = Schedule(0.3, 50, decay=0.4, batches=4)
_FINE = Schedule(0.25, 120, decay=0.25, batches=6)

Objective = Callable[[Sequence[Spline]], Evaluation]
"""The criterion on fresh samples. Its gradient is that of each spline's parameters, one after another."""


@dataclass(frozen=True)
class Mesh:
    """The knot grids, coarse to fine, and the voxel size at which each is fitted."""

    grids: list[Grid]
    voxels: list[float]
    stiffness: float

    @classmethod
    def plan(cls, image: Grid, voxels: list[float], spacing: ArrayLike | None, stiffness: float) -> "Mesh":
        """`voxels` are those of the linear pyramid, and bound these."""
        extent = image.extent[image.size > 1]
        side = float(np.exp(np.log(extent).mean()))
        if spacing is None:
            spacing = max(_VOXELS_PER_CELL * voxels[-1], side / _CELLS_ACROSS[len(extent)])
        spacings = np.array([require_positive("grid_spacing", value) for value in np.ravel(spacing).tolist()])
        if len(spacings) not in (1, image.dimension):
            raise InputError(f"grid_spacing must be one number or {image.dimension}, not {len(spacings)}.")
        if (image.extent / spacings + 3).prod() > _MOST_KNOTS:
            raise InputError(
                f"grid_spacing={spacing} gives over {_MOST_KNOTS:,} knots. It is in physical units: pass a larger one."
            )
        count = 1 + max(0, int(np.log2(side / spacings.min() / 1.5)))
        sizes = [spacings.min() * 2**up / _VOXELS_PER_CELL for up in reversed(range(count))]
        sizes = np.clip(sizes, voxels[-1], voxels[0]).tolist()
        return cls(knot_grids(image, spacings, count), sizes, require_positive("stiffness", stiffness))

    def fit(
        self,
        objective_at: Callable[[float, Schedule], tuple[Objective, NDArray[np.float64], float]],
        count: int,
        progress: Progress,
    ) -> tuple[list[Spline], list[Stage]]:
        """Fit `count` splines. More than one form a group, whose mean displacement stays 0.

        `objective_at(voxel, schedule)` gives the objective, the frame, and the volume that the samples fill.
        """
        knots, stages = np.zeros((count, *self.grids[0].shape, self.grids[0].dimension)), []
        for number, (grid, voxel) in enumerate(zip(self.grids, self.voxels, strict=True)):
            knots = refined(knots, grid) if number else knots
            schedule = _FINE if number + 1 == len(self.grids) else _COARSE
            objective, frame, volume = objective_at(voxel, schedule)
            axes = unit_axes(frame)
            cells = max(volume / np.sort(grid.spacing)[-len(axes) :].prod(), 1)
            weight = _BENDING * self.stiffness / (cells * voxel**2 * count)
            ticks = iter(np.linspace(number, number + 1 + (schedule is _FINE), schedule.most_steps))

            def evaluate(parameters: NDArray[np.float64], grid=grid, axes=axes, weight=weight, ticks=ticks, objective=objective) -> Evaluation:
                progress(next(ticks) / (len(self.grids) + 1), f"bspline at {grid.spacing.max():.3g}")
                return _penalized(objective, grid, axes, weight, parameters)

            parameters, stage = ascend(evaluate, knots @ axes.T, voxel, schedule, "bspline")
            knots = np.array([unfolded(Spline(part, grid)).knots for part in _without_mean(parameters) @ axes])
            stages.append(stage)
        return [Spline(part, self.grids[-1]) for part in knots], stages


def _without_mean(members: NDArray[np.float64]) -> NDArray[np.float64]:
    return members if len(members) == 1 else members - members.mean(axis=0)


def _penalized(
    objective: Objective, grid: Grid, axes: NDArray[np.float64], weight: float, parameters: NDArray[np.float64]
) -> Evaluation:
    """`parameters` are the knots' components along `axes`."""
    knots = _without_mean(parameters) @ axes
    evaluation = objective([Spline(part, grid) for part in knots])
    if evaluation.gradient is None:
        return evaluation
    energy, stiffening = bending(knots, grid)
    pull = np.moveaxis(evaluation.gradient.reshape(len(knots), grid.dimension, *grid.shape), 1, -1)
    gradient = _without_mean((pull - weight * stiffening) @ axes.T)
    return Evaluation(evaluation.value - weight * energy, gradient, evaluation.used)


def deform(pair: Pair, mesh: Mesh, linear: Warp, rng: np.random.Generator, progress: Progress) -> tuple[Spline, list[Stage]]:
    """The spline that acts before `linear`."""

    def objective_at(voxel: float, schedule: Schedule) -> tuple[Objective, NDArray[np.float64], float]:
        comparison = pair.at(voxel)
        pool = comparison.draw(schedule.most_steps * schedule.batches * schedule.batch_size // 4, rng, linear)

        def objective(splines: Sequence[Spline]) -> Evaluation:
            batches = [pool.pick(schedule.batch_size, rng) for _ in range(schedule.batches)]
            return comparison.evaluate(batches, Chain([splines[0], linear]))

        return objective, comparison.fixed.frame, min(pyramid.original.volume for pyramid in pair.pyramids)

    (spline,), stages = mesh.fit(objective_at, 1, progress)
    return spline, stages
