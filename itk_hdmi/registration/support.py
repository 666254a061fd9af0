"""Keeping a freedom that the evidence does not support where it started, as along stripes."""

from dataclasses import replace

import numpy as np

from .. import presets
from .choosing import given
from .level import Level
from .plan import Candidate
from .uncertainty import Estimate


def without_guesses(level: Level, winner: Candidate, found: Estimate) -> Estimate:
    """Back at the start in as many doubtful directions as leave the match as good, and less certain by as much.

    A doubtful direction is far flatter than another, or is not known to a pixel and has not clearly moved.
    """
    motions, pixel = level.motions, winner.problem.pixel_size
    variances, directions = np.linalg.eigh(found.covariance)
    back = motions.between(found.matrix, given(level.plan, winner).matrices[0]) @ directions
    is_vague = (variances > pixel**2) & (back**2 < presets.CLEAR_MOVE**2 * variances)
    is_flat = variances > presets.FLAT_DIRECTION**2 * variances[:1]
    doubtful = np.flatnonzero(is_vague | is_flat)[::-1]
    for count in range(len(doubtful), 0, -1):
        move = directions[:, doubtful[:count]] @ back[doubtful[:count]]
        if np.linalg.norm(move) < pixel / 2:
            break
        matrices = np.stack([found.matrix, motions.moved(found.matrix[None], move[None])[0]])
        before, after = level.agreements(matrices)[1].mean(axis=1)
        if after < max(presets.CLOSE_BEHIND * before, presets.FAINTEST_SCORE):
            continue
        # The directions are not known exactly, so going back disturbs the others a little.
        others = replace(level, motions=motions.within(np.delete(directions, doubtful[:count], axis=1)))
        (mended,) = others.optimised([replace(winner, matrices=matrices[1:])], presets.REFINE)
        if motions.distances(mended.matrices, matrices[1])[0] < presets.SLIGHT_MENDING * np.linalg.norm(move):
            matrices[1] = mended.matrices[0]
        before, after = level.agreements(matrices, batches=4 * presets.SCORING_BATCHES)[1].mean(axis=1)
        if after >= (1 - presets.EQUAL_SCORES) * before:
            return Estimate(matrices[1], found.covariance + np.outer(move, move))
    return found
