"""Keeping a freedom that the evidence does not support where it started, as along stripes."""

from dataclasses import replace

import numpy as np

from .. import presets
from .choosing import given
from .level import Level
from .motions import is_turned_little
from .plan import Candidate
from .uncertainty import Estimate


def without_guesses(level: Level, winner: Candidate, found: Estimate) -> Estimate:
    """Undo the motion along directions for which there is no evidence, and add it to the uncertainty.

    A direction is doubtful if it is far flatter than another, or if it is not known to a pixel and has not clearly
    moved. As many of those are undone as leave the match as good as it was.
    """
    motions, pixel, start = level.motions, winner.problem.pixel_size, given(level.plan, winner).matrices[0]
    if not is_turned_little(found.matrix, start):  # then the start says nothing of the pose
        return found
    variances, directions = np.linalg.eigh(found.covariance)
    back = motions.between(found.matrix, start) @ directions
    is_vague = (variances > pixel**2) & (back**2 < presets.CLEAR_MOVE**2 * variances)
    is_flat = variances > presets.FLAT_DIRECTION**2 * variances[:1]
    doubtful = np.flatnonzero(is_vague | is_flat)[::-1]
    for count in range(len(doubtful), 0, -1):
        move = directions[:, doubtful[:count]] @ back[doubtful[:count]]
        if (length := np.linalg.norm(move)) < pixel / 2:
            break
        shares = [0, 1, min(1, presets.PATCH_WIDTH * level.voxel_size / length)]  # a patch's width is a quick test
        matrices, probe = np.split(motions.moved(found.matrix[None], np.outer(shares, move)), [2])
        before, after = level.agreements(np.concatenate([matrices[:1], probe]))[1].mean(axis=1)
        if after < max(presets.CLOSE_BEHIND * before, presets.FAINTEST_SCORE):
            continue
        # The directions are not known exactly, so going back disturbs the others a little.
        others = replace(level, motions=motions.within(np.delete(directions, doubtful[:count], axis=1)))
        (mended,) = others.optimised([replace(winner, matrices=matrices[1:])], presets.REFINE)
        if motions.distances(mended.matrices, matrices[1])[0] < presets.SLIGHT_MENDING * length:
            matrices[1] = mended.matrices[0]
        before, after = level.agreements(matrices, batches=4 * presets.SCORING_BATCHES)[1].mean(axis=1)
        if after >= (1 - presets.EQUAL_SCORES) * before:
            return Estimate(matrices[1], found.covariance + np.outer(move, move))
    return found
