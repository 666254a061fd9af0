"""One level of a registration by a displacement field, or one step of SyN."""

from dataclasses import replace

import numpy as np

from ...engine.composing import Composer
from ...engine.fields import SmoothField, field_grid
from ...features import Intensity, Neighborhood
from ...geometry.splines import Field
from ...geometry.transforms import Chain, Forces, Transform
from ...similarity.names import DEFAULT_FEATURES
from ...similarity.objective import Objective
from ...similarity.sampling import Samples, share_with_structure
from .inputs import Choices, Inputs
from .value import MetricValue, value_of

FIELD_SAMPLES = 50  # as FLOW_SAMPLES, but more, since they stay
FIELD_SCALES = 3  # which reach some ten voxels
FIELD_PATCH_SPACING = 0.7  # wider patches overlap so much on SyN's small levels that they bend what was aligned
FIELD_BRIGHTNESS = 3  # as a `Flow` has it
FIELD_STIFFNESS = 2
FIELD_STEP = 0.4
_FEATURES = Neighborhood(spacing=FIELD_PATCH_SPACING) + FIELD_BRIGHTNESS * Intensity()


class FieldLevel:
    """The value and the derivative for a displacement field, at one level.

    The true gradient is a spike at each sample, with which ITK's short steps would get nowhere. So the derivative is
    the step that `register` would give its own field: the forces of regional batches, smoothed and brought to an even
    strength. Coarser scales add their steps, so that it reaches farther. The value is that of the level's own scale.
    """

    def __init__(self, inputs: Inputs, choices: Choices, start: Transform) -> None:
        rng, self._virtual = np.random.default_rng(choices.seed), inputs.virtual
        sizes = inputs.voxel_sizes(2)[: 1 if inputs.is_syn else choices.scales or FIELD_SCALES]
        problem = inputs.problem(
            _FEATURES if choices.features == DEFAULT_FEATURES else choices.features, choices, sizes
        )
        self._scales: list[tuple[Objective, Samples]] = []
        for voxel_size in sizes:
            objective = problem.at(voxel_size, () if self._scales else inputs.read_as)
            voxels = min(objective.voxels, int(inputs.virtual.size.prod()))
            usual = FIELD_SAMPLES * np.sqrt(voxels * share_with_structure(objective.views[0], rng))
            pool = inputs.pool(objective, choices.samples or int(min(usual, voxels)), rng)
            if not self._scales:
                objective.require_overlap(pool, [start])
            if len(pool):
                rows = pool.in_regions(pool.split(choices.batch_size), rng)
                self._scales.append((objective, pool.take(rows)))

    def evaluate(self, transform: Transform, with_gradient: bool) -> MetricValue:
        chain, (own, samples) = _with_smooth_field(transform), self._scales[0]
        found = own.above_chance().evaluate(samples, [chain], with_forces=False)
        outcome = MetricValue(value_of(found.values, [own.voxel_size])[0], None, int(found.used[0]))
        if not with_gradient:
            return outcome

        step = None
        for objective, samples in self._scales[::-1]:
            forces = objective.evaluate(samples, [chain]).forces[0]
            step = self._step([chain.forces_on(chain.active[0], part) for part in forces], objective.voxel_size, step)
        assert step is not None
        return outcome._replace(direction=step.sampled_on(self._virtual).coefficients.ravel())

    def _step(self, forces: list[Forces], voxel_size: float, coarser: Field | None) -> Field:
        """That of one scale, added to those of the coarser ones."""
        grid = field_grid(self._virtual, voxel_size)
        gradients = np.zeros((2, *grid.shape, grid.dimension))  # the second stays 0, so all forces are trusted
        still = Field(gradients[1], grid)
        for part in forces:
            still.add_gradient(part, gradients[0])
        composer = Composer(still.coefficients, grid, voxel_size, FIELD_STIFFNESS)
        composer.step(gradients, FIELD_STEP * self._scales[0][0].voxel_size, 1)
        return Field(composer.position + (0 if coarser is None else coarser.sampled_on(grid).coefficients), grid)


def _with_smooth_field(transform: Transform) -> Chain:
    """Mark the field as smooth, so that a patch is mapped by its centre alone, and not point by point."""
    chain = transform if isinstance(transform, Chain) else Chain([transform])
    stages = list(chain.stages)
    assert isinstance(field := stages[chain.active[0]], Field)
    stages[chain.active[0]] = SmoothField(field.coefficients, field.grid)
    return replace(chain, stages=stages)
