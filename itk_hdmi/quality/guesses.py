"""Keeping a freedom that the evidence does not support where it started, as along stripes."""

from dataclasses import replace

import numpy as np

from ..engine.candidate import Candidate
from ..engine.compare import FAINTEST_AGREEMENT, SCORING_BATCHES, compare
from ..engine.level import Level
from ..engine.motions import is_turned_little
from ..engine.projections import along
from ..engine.schedule import REFINE
from ..similarity.scale import PATCH_WIDTH
from .uncertainty import Estimate

FLAT_DIRECTION = 3  # times the least uncertainty of any direction. Noise alone may give it what curvature it has


def without_guesses(level: Level, winner: Candidate, found: Estimate) -> Estimate:
    """Undo the motion along directions for which there is no evidence, and add it to the uncertainty.

    A direction is doubtful if it is far flatter than another. As many of those are undone as leave the match as good.
    """
    motions, start = level.motions, level.plan.given(winner.problem).matrices[0]
    if not is_turned_little(found.matrix, start):  # then the start says nothing of the pose
        return found
    variances, directions = np.linalg.eigh(found.covariance)
    back = motions.between(found.matrix, start) @ directions
    for sure in np.flatnonzero(variances > FLAT_DIRECTION**2 * variances[:1]):
        move = directions[:, sure:] @ back[sure:]
        if (length := np.linalg.norm(move)) < winner.problem.pixel_size / 2:
            break
        shares = [0, 1, min(1, PATCH_WIDTH * level.voxel_size / length)]  # a patch's width is a quick test
        here, there, probe = motions.moved(found.matrix[None], np.outer(shares, move))
        before, after = level.scores(np.stack([here, probe]))
        if after.mean < max(before.mean / 2, FAINTEST_AGREEMENT):
            continue
        # The directions are not known exactly, so going back disturbs the others a little.
        undone = replace(winner, matrices=there[None])
        there = level.fitted([undone], REFINE, [along(directions[:, :sure].T)])[0].matrices[0]
        gain = compare(*level.scores(np.stack([there, here]), 4 * SCORING_BATCHES))
        tried = f"undoing a move of {length:.3g} for which there is little evidence"
        level.plan.decisions.append(gain.decision(tried, gain.is_no_loss))
        if gain.is_no_loss:
            return Estimate(there, found.covariance + np.outer(move, move))
    return found
