"""A group's matrices: every image moves, and the common space stays at their mean."""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..engine.candidate import Candidate
from ..engine.compare import CLEAR_GAIN
from ..engine.history import Decision
from ..engine.level import Level
from ..engine.motions import drift_of
from ..engine.plan import Plan
from ..engine.schedule import APPROACH, FINAL_POOL, REFINE, ROUGH_POOL
from ..geometry.transforms import Affine, Matrix
from ..grid import Grid
from ..images.averaging import typical_grid
from ..quality.estimates import uncertainty_of
from ..quality.judging import standing, verdict_on
from ..quality.verdict import Verdict
from ..similarity.problem import Problem
from .answer import Answer
from .matrix import rough_matrix

REFINE_A_GROUP = replace(REFINE, most_steps=300)


def align_together(plan: Plan, problem: Problem) -> Answer:
    searching, fitting, judging = plan.parts([4, 5, 1])
    grids = [image.grid for image in problem.images]
    given = np.tile(np.eye(problem.dimension + 1), (len(grids), 1, 1)) if plan.initial is None else plan.initial
    group = Candidate(problem, given, grids[0])
    group = _centred(plan, _searched(searching, group)) if plan.settings.search else group
    group = replace(group, grid=_common_grid(grids, group.matrices))

    for number, voxel_size in enumerate(problem.voxel_sizes):
        fitting.progress(number / len(problem.voxel_sizes), f"{plan.kind} at {voxel_size:.3g}")
        (group,) = Level.create(plan, group, voxel_size, ROUGH_POOL, is_alone=True).fitted([group], APPROACH)
    if not plan.settings.bends:
        level = Level.create(plan, group, problem.voxel_sizes[-1], FINAL_POOL, is_alone=True)
        (group,) = level.fitted([group], REFINE_A_GROUP)

    judging.progress(0, "judging")
    verdicts, uncertainties = _judged(plan, group)
    group, is_reliable = replace(group, uncertainties=uncertainties), np.array([one.reliable for one in verdicts])
    if is_reliable.any() and plan.initial is None and all(grid.matches(group.grid) for grid in grids):
        group = _without_unclear_moves(group, is_reliable)
    if is_reliable.any() and plan.held is None:  # which the move of the common space would disturb
        group = _centred(plan, group, is_reliable)
    return Answer(group, verdicts)


def _searched(plan: Plan, group: Candidate) -> Candidate:
    """Find a start for each image, by registering it to the first, or else to the last one that was found."""
    grids, found = [image.grid for image in group.problem.images], {0: group.matrices[0]}
    for number in range(1, len(grids)):
        plan.progress(number / len(grids), "searching")
        for partner in dict.fromkeys([0, max(found)]):
            answer = rough_matrix(_pair_plan(plan, group, partner, number), group.problem.pair(partner, number))
            (verdict,), tried = answer.verdicts, f"a start for image {number} from a search against image {partner}"
            plan.decisions.append(
                Decision(tried, verdict.prominence, None, "standard deviations over a wrong pose", verdict.reliable)
            )
            if verdict.reliable:
                found[number] = answer.found.matrices[0] @ found[partner]
                break
    others = group.matrices if plan.has_start else [_unsearched(grids[0], grid) for grid in grids]
    return replace(group, matrices=np.array([found.get(number, other) for number, other in enumerate(others)]))


def _centred(plan: Plan, group: Candidate, among: NDArray[np.bool_] | slice = slice(None)) -> Candidate:
    """Move the common space, so that these images' motions from their starts average to none."""
    motions = group.matrices if plan.initial is None else np.linalg.inv(plan.initial) @ group.matrices
    matrices = group.matrices @ drift_of(motions[among], group.grid.center)
    return replace(group, matrices=matrices if plan.held is None else plan.held.projected(matrices))


def _judged(plan: Plan, group: Candidate) -> tuple[list[Verdict], list[float]]:
    """Judge each image against the next, and against others for as long as that may join two sets that agree.

    Only the largest such set is reliable, since nothing shows where any other lies relative to it. Each image also gets
    the uncertainty of its best pair.
    """
    count = len(group.matrices)
    sets, judged = np.arange(count), dict[tuple[int, int], Verdict]()

    def as_pair(fixed: int, moving: int) -> tuple[Plan, Candidate]:
        problem = group.problem.pair(fixed, moving)
        matrix = group.matrices[moving] @ np.linalg.inv(group.matrices[fixed])
        return _pair_plan(plan, group, fixed, moving), Candidate(problem, matrix[None], problem.images[0].grid)

    for step, number in product(dict.fromkeys((1, 2, count // 2)), range(count)):
        if sets[number] != sets[partner := (number + step) % count]:
            judged[partner, number] = verdict_on(*as_pair(partner, number))
            if judged[partner, number].reliable:
                sets[sets == sets[partner]] = sets[number]

    best = [max((pair for pair in judged if n in pair), key=lambda pair: standing(judged[pair])) for n in range(count)]
    sizes = np.bincount(sets)[sets]
    is_apart = (sets != sets[sizes.argmax()]) & (sizes > 1)
    verdicts = [replace(judged[pair], doubt="apart") if is_apart[n] else judged[pair] for n, pair in enumerate(best)]
    uncertainties = {pair: uncertainty_of(*as_pair(*pair)) for pair in dict.fromkeys(best)}
    return verdicts, [uncertainties[pair] for pair in best]


def _without_unclear_moves(group: Candidate, is_reliable: NDArray[np.bool_]) -> Candidate:
    """Frames of one grid lie where the typical one does, unless they clearly moved."""
    places = np.array([Affine(matrix).map(group.grid.corners(0.5)) for matrix in group.matrices])
    moves, errors = np.linalg.norm(places[:, None] - places, axis=-1).mean(axis=-1), np.array(group.uncertainties)
    typical = np.flatnonzero(is_reliable)[moves[is_reliable][:, is_reliable].sum(axis=1).argmin()]
    is_shown = is_reliable & ((errors < group.problem.pixel_size) | (moves[typical] > CLEAR_GAIN * errors))
    return replace(group, matrices=np.where(is_shown[:, None, None], group.matrices, group.matrices[typical]))


def _pair_plan(plan: Plan, group: Candidate, fixed: int, moving: int) -> Plan:
    start = None if plan.initial is None else Affine(plan.initial[moving] @ np.linalg.inv(plan.initial[fixed]))
    return plan.aside().starting_at(start, group.problem.images[fixed].grid)


def _common_grid(grids: list[Grid], matrices: Matrix) -> Grid:
    """It keeps the first image's pixels, since those of other modalities may be far coarser."""
    if (typical := typical_grid(grids, matrices)) is grids[0]:
        return typical
    turned = replace(grids[0], direction=typical.direction)
    return replace(turned, origin=turned.origin + typical.center - turned.center)


def _unsearched(first: Grid, grid: Grid) -> Matrix:
    """The start of an image that was not found: where its header puts it, unless it would miss the first image."""
    matrix = np.eye(first.dimension + 1)
    if (np.abs(first.to_index(grid.center) - (first.size - 1) / 2) > first.size / 4).any():
        matrix[:-1, -1] = grid.center - first.center
    return matrix
