"""The steps of a group, in which every image moves and the common space stays at their mean."""

from dataclasses import replace
from itertools import product

import numpy as np

from ... import presets
from ...errors import RegistrationError
from ...geometry.transforms import Affine, Matrix
from ...grid import Grid
from ...presets import Schedule
from ..ascent import ascend
from ..models import GroupModel, LinearModel, members_of
from ..motions import Motions, drift_of
from ..plan import Candidate, Plan, Step, Steps, run
from ..progress import Progress
from .judge import judge, standing
from .refine import uncertainty_of


def start_from_pairs(steps: Steps) -> Step:
    """Find a start for each image, by registering it with these steps to an image that already has one."""

    def step(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
        (group,) = candidates
        grids, matrices = [image.grid for image in group.problem.images], group.matrices
        if plan.search is not None:
            found = {0: matrices[0]}
            for number in range(1, len(grids)):
                plan.progress(number / len(grids), "searching")
                for partner in dict.fromkeys([0, max(found)]):
                    (pair,) = run(steps, replace(plan, progress=Progress()), [_between(group, partner, number)])
                    if pair.verdicts[0].reliable:
                        found[number] = pair.matrices[0] @ found[partner]
                        break
            starts = [found.get(number, _unsearched(grids[0], grid)) for number, grid in enumerate(grids)]
            matrices = np.array(starts) @ drift_of(np.array(starts), grids[0].center)
        return [replace(group, matrices=matrices, grid=_common_grid(grids, matrices))]

    return step


def descend(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    (group,) = candidates
    for number, voxel_size in enumerate(group.problem.voxel_sizes):
        plan.progress(number / len(group.problem.voxel_sizes), f"{plan.kind} at {voxel_size:.3g}")
        group = _optimised(plan, group, voxel_size, presets.APPROACH, presets.GROUP_POOL)
    return [group]


def refine(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    plan.progress(0, "refining")
    (group,) = candidates
    return [_optimised(plan, group, group.problem.voxel_sizes[-1], presets.REFINE_A_GROUP, presets.FINAL_POOL)]


def judge_in_pairs(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Judge each image against the next, and against others for as long as that may join two sets that agree.

    Only the largest such set is reliable, since nothing shows where any other lies relative to it.
    """
    plan.progress(0, "judging")
    (group,), plan = candidates, replace(plan, progress=Progress())
    count = len(group.matrices)
    sets, best = np.arange(count), dict[int, Candidate]()
    for step, number in product(dict.fromkeys((1, 2, count // 2)), range(count)):
        partner = (number + step) % count
        if sets[number] == sets[partner]:
            continue
        (pair,) = judge(plan, [_between(group, partner, number)])
        if pair.verdicts[0].reliable:
            sets[sets == sets[partner]] = sets[number]
        for member in (number, partner):
            best[member] = max(best.get(member, pair), pair, key=standing)

    sizes = np.bincount(sets)[sets]
    is_apart = (sets != sets[sizes.argmax()]) & (sizes > 1)
    verdicts = [
        replace(best[n].verdicts[0], doubt="apart") if is_apart[n] else best[n].verdicts[0] for n in range(count)
    ]
    uncertainties = {pair: uncertainty_of(plan, pair) for pair in dict.fromkeys(best.values())}
    return [replace(group, verdicts=verdicts, uncertainties=[uncertainties[best[n]] for n in range(count)])]


def without_strays(plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    """Only reliable images count for the mean. Frames of one grid lie still, unless they clearly moved."""
    (group,) = candidates
    matrices, is_reliable = group.matrices, np.array([verdict.reliable for verdict in group.verdicts])
    if not is_reliable.any():
        return candidates
    if all(image.grid.matches(group.grid) for image in group.problem.images):
        places = np.array([Affine(matrix).map(group.grid.corners(0.5)) for matrix in matrices])
        moves = np.linalg.norm(places[:, None] - places, axis=-1).mean(axis=-1)
        typical = np.flatnonzero(is_reliable)[moves[is_reliable][:, is_reliable].sum(axis=1).argmin()]
        errors = np.array(group.uncertainties)
        is_shown = is_reliable & ((errors < group.problem.pixel_size) | (moves[typical] > presets.CLEAR_MOVE * errors))
        matrices = np.where(is_shown[:, None, None], matrices, matrices[typical])
    return [replace(group, matrices=matrices @ drift_of(matrices[is_reliable], group.grid.center))]


def _optimised(plan: Plan, group: Candidate, voxel_size: float, schedule: Schedule, count: int) -> Candidate:
    objective, count = group.problem.at(voxel_size), int(count * max(plan.effort, 1))
    pool = objective.draw(count, plan.rng, list(map(Affine, group.matrices)))
    if len(pool) < count / 50:
        raise RegistrationError(
            "The images have hardly any region in common. Leave out those that show something else, or register them "
            "in pairs."
        )
    motions = Motions(plan.kind, pool.points[pool.rows[: presets.POOL]], objective.views[0].axes)
    model = GroupModel([LinearModel(motions, matrix[None]) for matrix in group.matrices])
    found, stages = ascend(objective, pool, model, schedule.with_effort(plan.effort), plan.rng)
    matrices = np.concatenate([member.matrices for member in members_of(found)])
    return replace(group, matrices=matrices @ drift_of(matrices, motions.pivot), history=(*group.history, *stages))


def _between(group: Candidate, fixed: int, moving: int) -> Candidate:
    """Two of the images as a pair, at the relative pose that they have in the group."""
    problem, matrix = group.problem.pair(fixed, moving), group.matrices[moving] @ np.linalg.inv(group.matrices[fixed])
    return Candidate(problem, matrix[None], problem.images[0].grid)


def _unsearched(first: Grid, own: Grid) -> Matrix:
    """The start of an image that was not found: where its header puts it, unless it would miss the first image."""
    matrix = np.eye(first.dimension + 1)
    if (np.abs(first.to_index(own.center) - (first.size - 1) / 2) > first.size / 4).any():
        matrix[:-1, -1] = own.center - first.center
    return matrix


def _common_grid(grids: list[Grid], matrices: Matrix) -> Grid:
    """The one that all images share, or else the first one's, centred on their mean."""
    if all(grid.matches(grids[0]) for grid in grids):
        return grids[0]
    centres = [np.linalg.solve(matrix, [*grid.center, 1])[:-1] for matrix, grid in zip(matrices, grids, strict=True)]
    left, _, right = np.linalg.svd(np.linalg.solve(matrices[0][:-1, :-1], grids[0].direction))
    is_turned = abs(left @ right - grids[0].direction).max() > 0.2
    turned = replace(grids[0], direction=left @ right) if is_turned else grids[0]
    return replace(turned, origin=turned.origin + np.mean(centres, axis=0) - turned.center)
