"""What the criterion's patches show of a pose: how far it stands out from nearby poses, and from distant ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from .. import presets
from ..engine.candidate import Candidate, matrices_of
from ..engine.level import Level
from ..engine.motions import rigid_or_less
from ..engine.parts import breadth, centre_of
from ..engine.plan import Plan
from ..geometry.transforms import Matrix
from ..start.correlation import repeats
from .evidence import Evidence, if_clearly_better


def of_patches(plan: Plan, winner: Candidate, rivals: Sequence[Candidate]) -> Evidence:
    """From the winner's two best levels, since a real match shows at more than one scale."""
    found = []
    for evidence in _at_each_level(plan, winner, rivals):
        is_clear = evidence.verdict().reliable and evidence.mirror <= presets.CLOSEST_RIVAL["patches"]
        if is_clear and evidence.prominence > presets.BEYOND_DOUBT:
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
        if found[-1].prominence > presets.BEYOND_DOUBT:
            return found[-1]
    return max(found)._replace(prominence=float(np.mean([one.prominence for one in sorted(found)[-2:]])))


def _at_each_level(plan: Plan, winner: Candidate, rivals: Sequence[Candidate]) -> Iterator[Evidence]:
    """The winner, its rivals and its own repeats are optimised alike, and then scored on fresh samples."""
    may_turn = plan.settings.search and plan.kind != "translation" and plan.held is None
    plan, sizes = replace(plan.changed(effort=1), held=None), winner.problem.voxel_sizes  # no verdict depends on those
    rivals = [one for one in rivals if one.may_win][: presets.RIVALS] + [one for one in rivals if not one.may_win][:1]
    rivals += _half_turn_and_mirror(Level.create(plan, winner, sizes[0]), winner, may_turn)
    for voxel_size in sizes[1:] + sizes[:1]:
        level = Level.create(plan, winner, voxel_size)
        shifts = repeats(level.objective.views[0].raster, voxel_size, presets.NEARBY * voxel_size)
        copies = [replace(winner, matrices=matrix[None]) for matrix in level.motions.shifted(winner.matrices, shifts)]
        yield _at_one_level(plan, voxel_size, level.fitted([winner, *rivals, *copies], presets.FOR_A_RIVAL))


def _at_one_level(plan: Plan, voxel_size: float, poses: list[Candidate]) -> Evidence:
    """What one level shows of the first pose, against the others.

    Heights are measured from the mean of some nearby poses, which match by chance alone.
    """
    rigid = plan.changed(transform=rigid_or_less(plan.kind), effort=1)
    level = Level.create(rigid, poses[0], voxel_size, presets.SCORING_BATCH * presets.SCORING_BATCHES)
    matrices, distance = matrices_of(poses), presets.NEARBY * voxel_size
    directions = plan.rng.normal(size=(presets.NEARBY_POSES, len(level.motions)))
    nearby = level.motions.moved(matrices[:1], distance * directions / np.linalg.norm(directions, axis=1)[:, None])
    points, each = level.agreements(np.concatenate([matrices, nearby]))
    ground, lands = each[len(poses) :].mean(axis=0), each[0] != 0
    heights, chance = np.split(each.mean(axis=1, dtype=float) - float(ground.mean()), [len(poses)])
    height = max(heights[0], presets.SCORE_NOISE)
    shares = heights / height * (level.motions.distances(matrices, matrices[0]) > distance)
    may_win, is_mirrored = np.array([pose.may_win for pose in poses]), plan.is_mirrored(matrices)
    ruled_out = if_clearly_better(shares[~may_win & ~is_mirrored].max(initial=0))
    return Evidence(
        float(height / max(chance.std(ddof=1), presets.SCORE_NOISE)),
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
    poses = [pose for pose, _ in level.ranked(level.fitted(poses, presets.FOR_A_RIVAL))]
    mirrored = [pose for pose in poses if level.plan.is_mirrored(pose.matrices)[0]]
    return [pose for pose in poses if pose not in mirrored[1:]]
