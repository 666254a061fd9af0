"""What each of two witnesses says of a pose: the edges that the search compared, and the criterion's patches."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from .. import presets
from ..geometry.transforms import Matrix
from .correlation import repeats
from .level import Level, matrices_of
from .motions import rigid_or_less
from .parts import breadth, centre_of
from .plan import Candidate, Plan, Survey
from .verdict import Doubt, Verdict, Witness


class Testimony(NamedTuple):
    prominence: float
    rival: float
    mirror: float
    """How well the best mirror image that may not win matches, as a share of the winner's."""
    breadth: float
    witness: Witness

    def without_mirror(self) -> "Testimony":
        """Drop the doubt about a mirror image. One that is clearly better then counts as any other rival."""
        return self._replace(rival=max(self.rival, _if_clearly_better(self.mirror)), mirror=0.0)

    def verdict(self, bar: float = 1.0) -> Verdict:
        """`bar` is a factor on the prominence that is needed."""
        least, rival = presets.LEAST_PROMINENCE[self.witness], self.without_mirror().rival
        is_mirrored = self.mirror >= presets.CLEARLY_BETTER * max(self.rival, 1)
        doubts: dict[Doubt, bool] = {
            "mirror": is_mirrored and self.mirror * self.prominence >= 2 * least,
            "faint": self.prominence < bar * least,
            "rival": rival > presets.CLOSEST_RIVAL[self.witness],
            "partial": self.breadth < presets.LEAST_BREADTH,
        }
        doubt = next((doubt for doubt, holds in doubts.items() if holds), None)
        return Verdict(self.prominence, min(rival, 1), doubt, self.witness)


def of_edges(winner: Candidate, survey: Survey) -> Testimony:
    """What the edges say of the winner.

    It gets the alignment of the peak that it lies on, if any. That peak was improved just as its rivals were.
    """
    edges, matrix, reach = survey.edges, winner.matrices[0], presets.SAME_PEAK * survey.cell
    overlap = edges.overlap(matrix, survey.cell / presets.POLISHING[edges.dimension][1])
    peaks = list(zip(survey.peaks, edges.motions.distances(matrices_of(survey.peaks), matrix), strict=True))
    own = max(1e-9, overlap.alignment(matrix), *(peak.alignment for peak, gap in peaks if gap < reach / 3))
    rival, mirror = (
        max([0, *(peak.alignment for peak, gap in peaks if gap > reach and peak.may_win == may_win)])
        for may_win in (True, False)
    )
    return Testimony(own, rival / own, mirror / own, overlap.breadth(matrix), "edges")


def of_patches(plan: Plan, winner: Candidate, rivals: list[Candidate]) -> Testimony:
    """What the patches say, from the winner's two best levels, since a real match shows at more than one scale."""
    found = []
    for own in _at_each_level(plan, winner, rivals):
        is_clear = own.verdict().reliable and own.mirror <= presets.CLOSEST_RIVAL["patches"]
        if is_clear and own.prominence > presets.BEYOND_DOUBT:
            return own
        found.append(own)
    on_mirrors = max(found, key=lambda own: abs(own.mirror - 1) * own.prominence * (own.mirror > 0))
    if on_mirrors.verdict().doubt == "mirror":
        return on_mirrors
    prominences, shares, mirrors, breadths, _ = zip(*sorted(found, reverse=True)[:2], strict=True)
    # Fine detail tells poses apart best, so a coarser level cannot clear the winner of a rival that shows in it.
    finest_first, least = [*found[-2::-1], found[-1]], presets.LEAST_PROMINENCE["patches"]
    in_detail = next((own.rival for own in finest_first if own.prominence * max(own.rival, 1) >= least), 0)
    return Testimony(float(np.mean(prominences)), max(min(shares), in_detail), min(mirrors), max(breadths), "patches")


def without_rivals(plan: Plan, winner: Candidate) -> Testimony:
    """What the patches say if no distant pose is tried. That gives the same prominence at far less cost."""
    sizes, found = winner.problem.voxel_sizes, []
    for voxel_size in sizes[1:] + sizes[:1]:
        found.append(_testimony(plan, voxel_size, [winner]))
        if found[-1].prominence > presets.BEYOND_DOUBT:
            return found[-1]
    return max(found)._replace(prominence=float(np.mean([own.prominence for own in sorted(found)[-2:]])))


def _at_each_level(plan: Plan, winner: Candidate, rivals: list[Candidate]) -> Iterator[Testimony]:
    """The winner, its rivals and its own repeats are optimised alike, and then scored on fresh samples."""
    may_turn = plan.search is not None and plan.kind != "translation" and plan.held is None
    plan, sizes = replace(plan, held=None, effort=1), winner.problem.voxel_sizes  # so a verdict never depends on them
    rivals = [own for own in rivals if own.may_win][: presets.RIVALS] + [own for own in rivals if not own.may_win][:1]
    rivals += _half_turn_and_mirror(Level.create(plan, winner, sizes[0], plan.kind, presets.POOL), winner, may_turn)
    for voxel_size in sizes[1:] + sizes[:1]:
        level, distance = Level.create(plan, winner, voxel_size, plan.kind, presets.POOL), presets.NEARBY * voxel_size
        shifts = repeats(level.objective.views[0].raster, voxel_size, distance)
        copies = [replace(winner, matrices=matrix[None]) for matrix in level.motions.shifted(winner.matrices, shifts)]
        poses = level.optimised([winner, *rivals, *copies], presets.FOR_A_RIVAL)
        if level.motions.distances(poses[0].matrices, winner.matrices[0])[0] > distance / 2:  # that is another pose
            poses[0] = winner
        yield _testimony(plan, voxel_size, poses)


def _testimony(plan: Plan, voxel_size: float, poses: list[Candidate]) -> Testimony:
    """What one level says of the first pose, against the others.

    Heights are measured from the mean of some nearby poses, which match by chance alone.
    """
    samples = presets.SCORING_BATCH * presets.SCORING_BATCHES
    level = Level.create(replace(plan, effort=1), poses[0], voxel_size, rigid_or_less(plan.kind), samples)
    matrices, distance = matrices_of(poses), presets.NEARBY * voxel_size
    directions = level.plan.rng.normal(size=(presets.NEARBY_POSES, len(level.motions)))
    nearby = level.motions.moved(matrices[:1], distance * directions / np.linalg.norm(directions, axis=1)[:, None])
    points, each = level.agreements(np.concatenate([matrices, nearby]))
    ground, lands = each[len(poses) :].mean(axis=0), each[0] != 0
    heights, chance = np.split(each.mean(axis=1, dtype=float) - float(ground.mean()), [len(poses)])
    height = max(heights[0], presets.SCORE_NOISE)

    # A repeat of the pattern only has less overlap. So a rival is also compared where both poses land, if that is much.
    both, excess = lands & (each[: len(poses)] != 0), each[: len(poses)] - ground
    own = np.maximum((excess[0] * both).mean(axis=1), presets.SCORE_NOISE)
    alike = (excess * both).mean(axis=1) / own * (own > height / 2)
    shares = np.maximum(heights / height, alike) * (level.motions.distances(matrices, matrices[0]) > distance)
    may_win, is_mirrored = np.array([own.may_win for own in poses]), level.plan.is_mirrored(matrices)
    ruled_out = _if_clearly_better(shares[~may_win & ~is_mirrored].max(initial=0))
    return Testimony(
        float(height / max(chance.std(ddof=1), presets.SCORE_NOISE)),
        float(max(shares[may_win].max(), chance.max() / height, ruled_out)),
        float(shares[~may_win & is_mirrored].max(initial=0)),
        breadth(points[lands], (each[0] - ground)[lands]),
        "patches",
    )


def _half_turn_and_mirror(level: Level, winner: Candidate, may_turn: bool) -> list[Candidate]:
    """The rivals that wrong axes would give: the half-turns and the best mirror image, about the matching part."""
    points, (evidence,) = level.agreements(winner.matrices)
    axes, centre = level.motions.axes, centre_of(points, evidence)
    flips: Matrix = np.tile(np.eye(len(centre) + 1), (2 ** len(axes) - 1, 1, 1))
    for flip, signs in zip(flips, list(product((0, 1), repeat=len(axes)))[1:], strict=True):
        flip[:-1] -= 2 * (axes.T * signs) @ axes @ np.column_stack([np.eye(len(centre)), -centre])
    matrices = winner.matrices @ flips
    is_mirrored = level.plan.is_mirrored(matrices)
    may_win = may_turn & (level.plan.allow_mirror | ~is_mirrored)
    poses = [
        Candidate(winner.problem, m[None], winner.grid, may_win=may) for m, may in zip(matrices, may_win, strict=True)
    ]
    poses = level.ranked(level.optimised(poses, presets.FOR_A_RIVAL))
    mirrored = [own for own in poses if level.plan.is_mirrored(own.matrices)[0]]
    return [own for own in poses if own not in mirrored[1:]]


def _if_clearly_better(share: float) -> float:
    """The share of a pose that the settings rule out, or 0 unless it is clearly better than the winner.

    An equally good one casts no doubt, since the object may simply be symmetric.
    """
    return share if share >= presets.CLEARLY_BETTER else 0.0
