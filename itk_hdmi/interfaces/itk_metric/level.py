"""One level of a registration by a matrix or a B-spline: its scales, its samples and its value."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ... import presets
from ...features import Neighborhood
from ...geometry.transforms import Forces, Transform
from ...geometry.with_itk import adjustable_copy, from_itk
from ...objective.names import DEFAULT_FEATURES
from ...objective.objective import Objective
from ...objective.problem import Problem
from ...objective.sampling import Pool, Samples
from .descent import MOST_OF_A_MATRIX
from .funnel import Funnel
from .inputs import Choices, Inputs
from .scouting import Scale, Scout
from .term import Outcome, Term, positive

_EXACT_FEATURES = Neighborhood(spacing=1)  # with METRIC_BLUR, its optimum scatters a third less than the default's
_GUIDING_FEATURES = Neighborhood(normalize="mean")  # it reaches farther than the default


class Level:
    """The value and the derivative for a matrix or a B-spline, at one level.

    Patches see only a few voxels far, and a script made for Mattes' metric may start much farther off. Coarser scales
    see farther, but each has its own optimum, and as part of the value they would pull the answer toward that. So they
    only guide a scout, which ends on the level's own scale. The value is that scale's, plus a funnel that leads to
    where the scout ended.
    """

    def __init__(self, inputs: Inputs, choices: Choices, transform: Any) -> None:
        self._inputs, self._choices, self._rng = inputs, choices, np.random.default_rng(choices.seed)
        start, parameters = from_itk(transform), transform.GetNumberOfParameters()
        is_matrix, count = parameters <= MOST_OF_A_MATRIX, choices.samples or _sample_count(inputs, parameters)
        # A blurred level can end in the wrong place, so the last one also sets out from where the run did.
        origin = inputs.history.origin if inputs.is_full_size else None
        sizes = inputs.voxel_sizes(inputs.history.reach if origin is None else np.inf)[: choices.scales]
        # A spline that has been through a coarser level does better to go on from there.
        is_led = is_matrix or len(sizes) > 1 or np.isinf(inputs.history.reach)
        copy = adjustable_copy(transform) if is_led and parameters and choices.scales != 1 else None

        own, guiding = self._problems(sizes)
        objective = own.at(sizes[0], inputs.read_as)
        drawn = count if copy is None or choices.samples else max(count, _count_for_a_scout(inputs, objective))
        objective.require_overlap(pool := inputs.pool(objective, drawn, self._rng), [start])
        end = start
        if copy is not None:
            scout = Scout(copy, Scale(objective, pool), inputs.oversampling, self._rng)
            end = scout.optimum(list(self._guides(guiding, count))[::-1], inputs.is_full_size, origin)

        pool = replace(pool, rows=pool.rows[:count])
        pool = _clear_of_edges(objective, pool, end) if inputs.points is None else pool
        term = Term(objective, self._batches(pool))
        self._term, self._funnel = term if is_matrix else term.with_chance_at(start), None
        if copy is not None:
            points = pool.points[pool.rows[: max(presets.FUNNEL_POINTS, 4 * parameters)]]
            floor = presets.FUNNEL_FLOOR["matrix" if is_matrix else "spline"][inputs.is_full_size]
            self._funnel = Funnel.create(self._term, points, start, end, floor)

    def evaluate(self, transform: Transform, with_gradient: bool) -> Outcome:
        height, pulls = self._term.height(transform, with_gradient), list[Forces]()
        if self._funnel is not None:
            height, *pulls = self._funnel.shaped(height, transform)
        value, slope = positive(height.value)
        if not with_gradient:
            return Outcome(value, None, height.used)
        parts = [sign * height.slope * transform.gradient(part) for sign, part in height.forces]
        return Outcome(value, slope * np.sum([*parts, *map(transform.gradient, pulls)], axis=0), height.used)

    def _problems(self, sizes: list[float]) -> tuple[Problem, Problem]:
        """For the level's own scale, and for the coarser ones."""
        inputs, choices = self._inputs, self._choices
        own = inputs.problem(choices.features, choices, sizes)
        if choices.features != DEFAULT_FEATURES:
            return own, own
        if inputs.is_full_size:
            own = inputs.problem(_EXACT_FEATURES, choices, sizes, presets.METRIC_BLUR * sizes[0])
        return own, replace(own, features=_GUIDING_FEATURES)

    def _batches(self, pool: Pool) -> Samples:
        size = self._choices.batch_size
        rows = pool.split(size and int(size * self._inputs.oversampling))
        return pool.take(pool.in_regions(rows, self._rng) if self._choices.is_regional else rows)

    def _guides(self, problem: Problem, most: int) -> Iterator[Scale]:
        """The coarser scales that guide the scout, up to the last at which patches still fit in the images."""
        count = min(most, int(presets.POOL * self._inputs.oversampling))
        for voxel_size in problem.voxel_sizes[-2::-1]:
            pool = self._inputs.pool(objective := problem.at(voxel_size), count, self._rng)
            if len(pool) < count / 4:
                return
            yield Scale(objective, pool)


def _sample_count(inputs: Inputs, parameters: int) -> int:
    """A script's percentage was chosen for another metric, so it may lower the count only so far."""
    fewest, usual = np.multiply(presets.SAMPLES_PER_PARAMETER, parameters)
    usual = np.clip(usual, *presets.METRIC_SAMPLES) / inputs.shrink_factor
    return inputs.affordable(usual if inputs.offered is None else min(usual, max(inputs.offered, fewest)))


def _count_for_a_scout(inputs: Inputs, objective: Objective) -> int:
    usual = inputs.affordable(presets.SCOUTING_POOL[inputs.rank] / inputs.shrink_factor**3)
    return min(usual, int(presets.FLOW_POOL_SHARE * objective.most_samples))


def _clear_of_edges(objective: Objective, pool: Pool, transform: Transform) -> Pool:
    """Without the samples that a small move would take across an edge of the moving image or its mask.

    Each one that crosses makes the value jump, and a line search gives up at a jump that the gradient does not show.
    """
    points, steps = pool.points[pool.rows], presets.EDGE_MARGIN * objective.views[0].axes
    fits = [objective.fits(points + step, [transform]) for step in (*steps, *-steps)]
    is_crossing = np.any(fits, axis=0) & ~np.all(fits, axis=0)
    is_affordable = is_crossing.sum() < np.all(fits, axis=0).sum()  # a thin slab would lose too many
    return replace(pool, rows=pool.rows[~is_crossing]) if is_affordable else pool
