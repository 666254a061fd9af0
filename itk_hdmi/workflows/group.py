"""Groupwise registration: every image moves, and the common space stays at their mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, require_count
from ..features import Feature
from ..features.base import View
from ..geometry.warps import Affine, Chain, Points, Spline
from ..geometry.with_sitk import composite, sitk_of_matrix, sitk_of_warp
from ..grid import Grid
from ..images.image import Image
from ..images.units import require_same_unit
from ..io.images import ImageSource, as_frames
from ..measures import Measure, RegionalMutualInformation
from ..objective.comparison import Evaluation, Recipe
from ..objective.ensemble import Ensemble
from ..objective.pair import Member, Pair
from ..objective.scale import BLUR, fitted_to_masks, frame_of, voxel_sizes
from ..parallel import map_threads, using_threads
from ..registration.ascent import Schedule, Stage, ascend
from ..registration.deformable import Mesh, Objective, without_mean
from ..registration.level import Pose
from ..registration.linear import APPROACH, SETTLE, LinearRegistration, Plan
from ..registration.motions import Matrix, Motions, without_drift
from ..registration.progress import Listener, Progress, reporting
from ..registration.result import Result
from ..registration.slices import are_parallel
from ..registration.verdict import Verdict
from .pair import describe, require_transform


def register_group(
    images: Any,
    transform: str = "rigid",
    *,
    masks: Sequence[ImageSource | None] | ImageSource | None = None,
    features: Feature | None = None,
    measure: Measure | None = None,
    search: bool = True,
    grid_spacing: ArrayLike | None = None,
    stiffness: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Listener = False,
) -> list[Result]:
    """Align a list of images, or the frames of one series, by their multi-information.

    Each result's `fixed_to_moving` maps the common space to its image. The transforms average to the identity.
    `masks` is a list with one for each image, or one for all. Without `search`, the images start where their headers
    put them. The other keywords are those of `register`.
    """
    require_transform(transform, grid_spacing, stiffness)
    rng = np.random.default_rng(require_count("seed", seed, 0))
    with using_threads(threads), reporting(progress) as report:
        report(0, "preparing")
        group = _Group(as_frames(images), masks, features, measure, rng)
        is_spline = transform == "bspline"
        kind, linear_part = "affine" if is_spline else transform, report.part(0, 0.4 if is_spline else 0.9)
        matrices = [np.eye(group.dimension + 1)] * len(group.members)
        if search:
            matrices = group.search(kind, linear_part.part(0, 0.5))
        grid = group.common_grid(matrices)
        mesh = Mesh.plan(grid, group.voxels, grid_spacing, stiffness) if is_spline else None
        matrices, history = group.align(matrices, kind, mesh is None, linear_part.part(0.5, 1))
        found = [sitk_of_matrix(matrix, grid.center, kind) for matrix in matrices]
        if mesh:
            splines, stages = group.deform(matrices, mesh, report.part(0.4, 0.9))
            history += stages
            parts = zip(found, splines, strict=True)
            found = [
                composite([linear, sitk_of_warp(spline, grid.dimension)], grid.dimension) for linear, spline in parts
            ]
        report(0.9, "judging")
        verdicts = group.judge(matrices, kind)
        report(1, "done")

    settings = describe(transform, group.recipe, mesh, seed) | {"search": search, "group_size": len(found)}
    return [
        Result(own, grid, member.image, tuple(history), verdict, settings, member.image.kind == "itk")
        for own, member, verdict in zip(found, group.members, verdicts, strict=True)
    ]


class _Group:
    def __init__(
        self,
        images: list[Image],
        masks: Any,
        features: Feature | None,
        measure: Measure | None,
        rng: np.random.Generator,
    ) -> None:
        if len(images) < 2:
            raise InputError("A group needs two or more images. Pass a list of them, or one series of frames.")
        if len({image.grid.dimension for image in images}) > 1:
            raise InputError("The group mixes 2D and 3D images. Pass images of one dimension.")
        for number, image in enumerate(images):
            require_same_unit(images[0].grid, image.grid, f"Images 0 and {number}")
            if not are_parallel(images[0].grid, image.grid):
                raise InputError(f"Images 0 and {number} are slices that are not parallel. Register them as a pair.")
        masks = masks if isinstance(masks, list | tuple) else [masks] * len(images)
        if len(masks) != len(images):
            raise InputError(f"There are {len(masks)} masks for {len(images)} images. Pass one each, or one for all.")
        if isinstance(measure, RegionalMutualInformation):
            raise InputError("Regions are drawn in a fixed image, and a group has none. Choose another measure.")
        self.dimension, self._rng = images[0].grid.dimension, rng
        self.recipe = Recipe.create(features, measure, images[0].grid)
        self.members = [Member.create(image, masks[n], f"number {n}") for n, image in enumerate(images)]
        self.voxels = voxel_sizes([member.pyramid.original for member in self.members])
        self._ensembles: dict[float, Ensemble] = {}

    def search(self, kind: str, progress: Progress) -> list[Matrix]:
        """A start for each image, from a search against one that has its own. It is no more than a start."""
        matrices = {0: np.eye(self.dimension + 1)}
        for number in range(1, len(self.members)):
            progress(number / len(self.members), "searching")
            for partner in dict.fromkeys([0, max(matrices)]):
                pose, verdict = self._between(partner, number, kind).run(Progress())
                if verdict.reliable:
                    matrices[number] = pose.matrix @ matrices[partner]
                    break
        starts = [matrices.get(number, self._unsearched(number)) for number in range(len(self.members))]
        return without_drift(starts, self.members[0].image.grid.center)

    def _unsearched(self, number: int) -> Matrix:
        """Where its header puts an image, unless that is off the first one."""
        first, own = self.members[0].image.grid, self.members[number].image.grid
        matrix = np.eye(self.dimension + 1)
        if (np.abs(first.to_index(own.center) - (first.size - 1) / 2) > first.size / 4).any():
            matrix[:-1, -1] = own.center - first.center
        return matrix

    def _between(self, fixed: int, moving: int, kind: str) -> LinearRegistration:
        pair = Pair(self.members[fixed], self.members[moving], self.recipe)
        return LinearRegistration(pair, Plan(kind, settle=False, widen=False), self._rng)

    def common_grid(self, matrices: list[Matrix]) -> Grid:
        """The one that all images share, or else the first one's, centred on their mean."""
        grids = [member.image.grid for member in self.members]
        if all(grid.matches(grids[0]) for grid in grids):
            return grids[0]
        centres = [
            np.linalg.solve(matrix, [*grid.center, 1])[:-1] for matrix, grid in zip(matrices, grids, strict=True)
        ]
        left, _, right = np.linalg.svd(np.linalg.solve(matrices[0][:-1, :-1], grids[0].direction))
        turned = (
            replace(grids[0], direction=left @ right)
            if abs(left @ right - grids[0].direction).max() > 0.2
            else grids[0]
        )
        return replace(turned, origin=turned.origin + np.mean(centres, axis=0) - turned.center)

    def align(
        self, matrices: list[Matrix], kind: str, settle: bool, progress: Progress
    ) -> tuple[list[Matrix], list[Stage]]:
        schedules = [(voxel, APPROACH) for voxel in self.voxels] + [
            (self.voxels[-1], replace(SETTLE, most_steps=300))
        ] * settle
        history = []
        for number, (voxel, schedule) in enumerate(schedules):
            progress(number / len(schedules), f"{kind} at {voxel:.2g}")
            matrices, stage = self._climb(matrices, kind, voxel, schedule)
            history.append(stage)
        return matrices, history

    def _climb(self, matrices: list[Matrix], kind: str, voxel: float, schedule: Schedule) -> tuple[list[Matrix], Stage]:
        ensemble = self._at(voxel)
        pool = ensemble.draw(6000 if schedule is APPROACH else 32_000, matrices, self._rng)
        motions = Motions(kind, pool, ensemble.views[0].frame)

        def moved(parameters: NDArray[np.float64]) -> list[Matrix]:
            return list(map(motions.moved, matrices, without_mean(parameters)))

        def evaluate(parameters: NDArray[np.float64]) -> Evaluation:
            found = ensemble.evaluate(self._batches(pool, schedule), list(map(motions.warp, moved(parameters))))
            if found.gradient is None:
                return found
            return replace(found, gradient=without_mean(found.gradient.reshape(parameters.shape)))

        parameters, stage = ascend(evaluate, np.zeros((len(matrices), len(motions))), voxel, schedule, kind)
        return without_drift(moved(parameters), motions.center), stage

    def deform(self, matrices: list[Matrix], mesh: Mesh, progress: Progress) -> tuple[list[Spline], list[Stage]]:
        def objective_at(voxel: float, schedule: Schedule) -> Objective:
            ensemble = self._at(voxel)
            pool = ensemble.draw(schedule.pool_size, matrices, self._rng)

            def evaluate(splines: Sequence[Spline]) -> Evaluation:
                warps = [Chain([spline, Affine(matrix)]) for spline, matrix in zip(splines, matrices, strict=True)]
                return ensemble.evaluate(self._batches(pool, schedule), warps)

            volume = min(member.pyramid.original.volume for member in self.members)
            return Objective(evaluate, ensemble.views[0].frame, volume)

        return mesh.fit(objective_at, len(matrices), progress)

    def judge(self, matrices: list[Matrix], kind: str) -> list[Verdict]:
        """Each image against the next, or against a few others until one bears it out."""
        verdicts = []
        for number, matrix in enumerate(matrices):
            tried = []
            for partner in dict.fromkeys((number + step) % len(matrices) for step in (1, -1, len(matrices) // 2)):
                pose = Pose(matrix @ np.linalg.inv(matrices[partner]))
                tried.append(self._between(partner, number, kind).judge(pose, []))
                if tried[-1].reliable:
                    break
            verdicts.append(max(tried, key=lambda verdict: (verdict.reliable, verdict.prominence)))
        return verdicts

    def _batches(self, pool: Points, schedule: Schedule) -> list[Points]:
        size = min(schedule.batch_size, len(pool))
        return [self._rng.choice(pool, size, replace=False) for _ in range(schedule.batches)]

    def _at(self, voxel: float) -> Ensemble:
        if voxel not in self._ensembles:
            rasters = map_threads(lambda member: member.pyramid.at(voxel, self.voxels), self.members)
            first, *others = (member.image.grid for member in self.members)
            frame = fitted_to_masks(frame_of(first, others, voxel), rasters)
            self._ensembles[voxel] = Ensemble([View(r, "member", frame, BLUR * voxel) for r in rasters], self.recipe)
        return self._ensembles[voxel]
