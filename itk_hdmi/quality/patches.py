"""What the criterion's patches show of a pose: how far it stands out from nearby poses, and from distant ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..engine.candidate import Candidate, matrices_of
from ..engine.compare import SCORING_BATCH, SCORING_BATCHES
from ..engine.level import Level
from ..engine.motions import rigid_or_less
from ..engine.parts import breadth, centre_of
from ..engine.plan import Plan
from ..engine.schedule import MULTI_START
from ..geometry.transforms import Matrix
from ..start.correlation import repeats
from ..start.peaks import CLOSEST_RIVAL
from .evidence import Evidence, if_clearly_better

SCORE_NOISE = 0.01  # about what so many samples leave
BEYOND_DOUBT = 9  # one level that shows this much needs no second
NEARBY_POSES = 20  # enough for their standard deviation
NEARBY = 6  # far enough that no patch meets its old partner
RIVALS = 3  # from the search, which are optimised again at each level that is judged


def of_patches(plan: Plan, winner: Candidate, rivals: Sequence[Candidate]) -> Evidence:
    """From the winner's two best levels, since a real match shows at more than one scale."""
    found = []
    for evidence in _at_each_level(plan, winner, rivals):
        is_clear = evidence.verdict().reliable and evidence.mirror <= CLOSEST_RIVAL["patches"]
        if is_clear and evidence.prominence > BEYOND_DOUBT:
            return evidence
        found.append(evidence)
    on_mirrors = max(found, key=lambda one: abs(one.mirror - 1) * one.prominence * (one.mirror > 0))
    if on_mirrors.verdict().doubt == "mirror":
        return on_mirrors
    prominences, shares, mirrors, breadths, _ = zip(*sorted(found, reverse=True)[:2], strict=True)
    return Evidence(float(np.mean(prominences)), min(shares), min(mirrors), max(breadths), "patches")


def without_rivals(plan: Plan, winner: Candidate) -> Evidence:
    """If no distant pose is tried. That gives the same prominence at far less cost."""
    sizes, found = winner.problem.voxel_sizes, []
    for voxel_size in sizes[1:] + sizes[:1]:
        found.append(_at_one_level(plan, voxel_size, [winner]))
        if found[-1].prominence > BEYOND_DOUBT:
            return found[-1]
    return max(found)._replace(prominence=float(np.mean([one.prominence for one in sorted(found)[-2:]])))


def _at_each_level(plan: Plan, winner: Candidate, rivals: Sequence[Candidate]) -> Iterator[Evidence]:
    """The winner, its rivals and its own repeats are optimised alike, and then scored on fresh samples."""
    may_turn = plan.settings.search and plan.kind != "translation" and plan.held is None
    plan, sizes = replace(plan.changed(effort=1), held=None), winner.problem.voxel_sizes  # no verdict depends on those
    rivals = [one for one in rivals if one.may_win][:RIVALS] + [one for one in rivals if not one.may_win][:1]
    rivals += _half_turn_and_mirror(Level.create(plan, winner, sizes[0]), winner, may_turn)
    for voxel_size in sizes[1:] + sizes[:1]:
        level = Level.create(plan, winner, voxel_size)
        shifts = repeats(level.objective.views[0].raster, voxel_size, NEARBY * voxel_size)
        copies = [replace(winner, matrices=matrix[None]) for matrix in level.motions.shifted(winner.matrices, shifts)]
        yield _at_one_level(plan, voxel_size, level.fitted([winner, *rivals, *copies], MULTI_START))


def _at_one_level(plan: Plan, voxel_size: float, poses: list[Candidate]) -> Evidence:
    """What one level shows of the first pose, against the others.

    Heights are measured from the mean of some nearby poses, which match by chance alone.
    """
    rigid = plan.changed(transform=rigid_or_less(plan.kind), effort=1)
    level = Level.create(rigid, poses[0], voxel_size, SCORING_BATCH * SCORING_BATCHES)
    matrices, distance = matrices_of(poses), NEARBY * voxel_size
    directions = plan.rng.normal(size=(NEARBY_POSES, len(level.motions)))
    nearby = level.motions.moved(matrices[:1], distance * directions / np.linalg.norm(directions, axis=1)[:, None])
    points, each = level.agreements(np.concatenate([matrices, nearby]))
    ground, lands = each[len(poses) :].mean(axis=0), each[0] != 0
    heights, chance = np.split(each.mean(axis=1, dtype=float) - float(ground.mean()), [len(poses)])
    height = max(heights[0], SCORE_NOISE)

    # A repeat of the pattern only has less overlap. So a rival is also compared where both poses land, if that is much.
    both, excess = lands & (each[: len(poses)] != 0), each[: len(poses)] - ground
    winners = np.maximum((excess[0] * both).mean(axis=1), SCORE_NOISE)
    alike = (excess * both).mean(axis=1) / winners * (winners > height / 2)
    shares = np.maximum(heights / height, alike) * (level.motions.distances(matrices, matrices[0]) > distance)
    may_win, is_mirrored = np.array([pose.may_win for pose in poses]), plan.is_mirrored(matrices)
    ruled_out = if_clearly_better(shares[~may_win & ~is_mirrored].max(initial=0))
    return Evidence(
        float(height / max(chance.std(ddof=1), SCORE_NOISE)),
        float(max(shares[may_win].max(), chance.max() / height, ruled_out)),
        float(shares[~may_win & is_mirrored].max(initial=0)),
        breadth(points[lands], (each[0] - ground)[lands]),
        "patches",
    )


def _half_turn_and_mirror(level: Level, winner: Candidate, may_turn: bool) -> list[Candidate]:
    """The rivals that wrong axes would give: the half-turns and the best mirror image, about the matching part."""
    points, (agreements,) = level.agreements(winner.matrices)
    axes, centre = level.motions.axes, centre_of(points, agreements)
    flips: Matrix = np.tile(np.eye(len(centre) + 1), (2 ** len(axes) - 1, 1, 1))
    for flip, signs in zip(flips, list(product((0, 1), repeat=len(axes)))[1:], strict=True):
        flip[:-1] -= 2 * (axes.T * signs) @ axes @ np.column_stack([np.eye(len(centre)), -centre])
    matrices = winner.matrices @ flips
    may_win = may_turn & (level.plan.settings.allow_mirror | ~level.plan.is_mirrored(matrices))
    poses = [replace(winner, matrices=matrix[None], may_win=may) for matrix, may in zip(matrices, may_win, strict=True)]
    poses = [pose for pose, _ in level.ranked(level.fitted(poses, MULTI_START))]
    mirrored = [pose for pose in poses if level.plan.is_mirrored(pose.matrices)[0]]
    return [pose for pose in poses if pose not in mirrored[1:]]
