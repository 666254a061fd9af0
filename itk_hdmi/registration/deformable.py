"""B-spline registration, coarse to fine, ahead of a linear transform that is already found."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, require_positive
from ..geometry.warps import Chain, Spline, Warp
from ..grid import Grid
from ..objective.comparison import Evaluation
from ..objective.pair import Pair
from .ascent import Schedule, Stage, ascend
from .meshes import bending, knot_grids, refined, unfolded
from .motions import unit_axes
from .progress import Progress

Knots = NDArray[np.float64]  # (member, ..., component)

_MOST_KNOTS = 2_000_000
_VOXELS_PER_CELL = 12  # a mesh is fitted at the scale where a cell has so many, if the images are that fine
_FEWEST_VOXELS_PER_CELL = 5
_CELLS_ACROSS = {2: 20, 3: 32}  # the most that the default gives a side
_BENDING = 0.03
_USUAL_PROMINENCE = 25
_STIFFENING = 3.5  # a power of how much finer a mesh is than that; such a mesh would fit the noise
_COARSE = Schedule(0.3, 50, decay=0.4, batches=4)
_FINE = Schedule(0.2, 100, decay=0.25, batch_size=1024, batches=4)


@dataclass(frozen=True)
class Objective:
    """The criterion at one level."""

    evaluate: Callable[[Sequence[Spline]], Evaluation]
    """On fresh samples. The gradient is that of each spline's parameters, one after another."""
    frame: NDArray[np.float64]
    volume: float
    """What the samples fill."""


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
        is_given = spacing is not None
        if spacing is None:
            spacing = max(_FEWEST_VOXELS_PER_CELL * voxels[-1], side / _CELLS_ACROSS[len(extent)])
        spacings = np.array([require_positive("grid_spacing", value) for value in np.ravel(spacing).tolist()])
        if len(spacings) not in (1, image.dimension):
            raise InputError(f"grid_spacing must be one number or {image.dimension}, not {len(spacings)}.")
        if (image.extent / spacings + 3).prod() > _MOST_KNOTS:
            raise InputError(
                f"grid_spacing={spacing} gives over {_MOST_KNOTS:,} knots. It is in physical units: pass a larger one."
            )
        if is_given and spacings.min() < image.spacing[image.size > 1].min():
            raise InputError(f"grid_spacing={spacing} is finer than the pixels. It is in physical units: raise it.")
        count = 1 + max(0, int(np.log2(side / spacings.min() / 1.5)))
        sizes = [spacings.min() * 2**up / _VOXELS_PER_CELL for up in reversed(range(count))]
        # A size just above the finest would cost a second copy of the images at full size, and show nothing new.
        sizes = [min(float(size), voxels[0]) if size > 1.4 * voxels[-1] else voxels[-1] for size in sizes]
        return cls(knot_grids(image, spacings, count), sizes, require_positive("stiffness", stiffness))

    def for_a_match_of(self, prominence: float) -> "Mesh":
        """The weaker the evidence, the less it may bend."""
        return replace(self, stiffness=self.stiffness * float(np.clip(_USUAL_PROMINENCE / prominence, 0.7, 3)))

    def fit(
        self, objective_at: Callable[[float, Schedule], Objective], count: int, progress: Progress
    ) -> tuple[list[Spline], list[Stage]]:
        """Fit `count` splines. More than one form a group, whose mean displacement stays 0."""
        knots, stages = np.zeros((count, *self.grids[0].shape, self.grids[0].dimension)), []
        schedules = [_COARSE] * (len(self.grids) - 1) + [_FINE]
        shares = np.cumsum([0] + [schedule.pool_size for schedule in schedules])
        for number, (grid, voxel, schedule) in enumerate(zip(self.grids, self.voxels, schedules, strict=True)):
            knots = refined(knots, grid) if number else knots
            part = progress.part(*shares[number : number + 2] / shares[-1])
            knots, stage = self._climb(objective_at(voxel, schedule), knots, grid, voxel, schedule, part)
            stages.append(stage)
        return [Spline(part, self.grids[-1]) for part in knots], stages

    def _climb(
        self, objective: Objective, knots: Knots, grid: Grid, voxel: float, schedule: Schedule, progress: Progress
    ) -> tuple[Knots, Stage]:
        """The parameters are the knots' components along the frame's axes, so a slice bends within its plane."""
        axes = unit_axes(objective.frame)
        cells = max(objective.volume / np.sort(grid.spacing)[-len(axes) :].prod(), 1)
        weight = (
            _BENDING
            * self.stiffness
            / (cells * voxel**2)
            * max(_VOXELS_PER_CELL * voxel / grid.spacing.min(), 1) ** _STIFFENING
        )
        ticks = iter(np.linspace(0, 1, schedule.most_steps))

        def evaluate(parameters: NDArray[np.float64]) -> Evaluation:
            progress(next(ticks), f"bspline at {grid.spacing.max():.3g}")
            knots = without_mean(parameters) @ axes
            found = objective.evaluate([Spline(part, grid) for part in knots])
            if found.gradient is None:
                return found
            energy, stiffening = bending(knots, grid)
            pull = np.moveaxis(found.gradient.reshape(len(knots), grid.dimension, *grid.shape), 1, -1)
            gradient = without_mean((pull - weight * stiffening) @ axes.T)
            return Evaluation(found.value - weight * energy / max(len(knots) - 1, 1), gradient, found.used)

        parameters, stage = ascend(evaluate, knots @ axes.T, voxel, schedule, "bspline")
        return np.array([unfolded(Spline(part, grid)).knots for part in without_mean(parameters) @ axes]), stage


def without_mean(members: NDArray[np.float64]) -> NDArray[np.float64]:
    """A group's parameters less their mean. A single member keeps its own."""
    return members if len(members) == 1 else members - members.mean(axis=0)


def deform(
    pair: Pair, mesh: Mesh, linear: Warp, rng: np.random.Generator, progress: Progress
) -> tuple[Spline, list[Stage]]:
    """The spline that acts before `linear`."""

    def objective_at(voxel: float, schedule: Schedule) -> Objective:
        comparison = pair.at(voxel)
        pool = comparison.draw(schedule.pool_size, rng, linear)

        def evaluate(splines: Sequence[Spline]) -> Evaluation:
            batches = [pool[pool.choose(schedule.batch_size, rng)] for _ in range(schedule.batches)]
            return comparison.evaluate(batches, Chain([splines[0], linear]))

        return Objective(evaluate, comparison.fixed.frame, min(pyramid.original.volume for pyramid in pair.pyramids))

    (spline,), stages = mesh.fit(objective_at, 1, progress)
    return spline, stages
