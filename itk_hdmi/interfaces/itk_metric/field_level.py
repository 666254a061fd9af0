"""One level of a registration by a displacement field, or one step of SyN."""

from dataclasses import replace

import numpy as np

from ... import presets
from ...features import Intensity, Neighborhood
from ...geometry.splines import Field
from ...geometry.transforms import Chain, Forces, Transform
from ...objective.names import DEFAULT_FEATURES
from ...objective.sampling import share_with_structure
from ...registration.composing import Composer
from ...registration.fields import SmoothField, field_grid
from .inputs import Choices, Inputs
from .term import Outcome, Term, positive

_FEATURES = Neighborhood(spacing=presets.FIELD_PATCH_SPACING) + presets.FIELD_BRIGHTNESS * Intensity()


class FieldLevel:
    """The value and the derivative for a displacement field, at one level.

    The true gradient is a spike at each sample, with which ITK's short steps would get nowhere. So the derivative is
    the step that `register` would give its own field: the forces of regional batches, smoothed and brought to an even
    strength. Coarser scales add their steps, so that it reaches farther.
    """

    def __init__(self, inputs: Inputs, choices: Choices, start: Transform) -> None:
        rng, self._virtual = np.random.default_rng(choices.seed), inputs.virtual
        sizes = inputs.voxel_sizes(inputs.history.reach)[: choices.scales or presets.FIELD_SCALES]
        problem = inputs.problem(
            _FEATURES if choices.features == DEFAULT_FEATURES else choices.features, choices, sizes
        )
        self._terms: list[Term] = []
        for voxel_size in sizes:
            objective = problem.at(voxel_size, () if self._terms else inputs.read_as)
            voxels = min(objective.voxels, int(inputs.virtual.size.prod()))
            usual = presets.FIELD_SAMPLES * np.sqrt(voxels * share_with_structure(objective.views[0], rng))
            pool = inputs.pool(objective, choices.samples or int(min(usual, voxels)), rng)
            if not self._terms:
                objective.require_overlap(pool, [start])
            if len(pool):
                rows = pool.in_regions(pool.split(choices.batch_size), rng)
                self._terms.append(Term(objective, pool.take(rows)).with_chance_at(_with_smooth_field(start)))

    def evaluate(self, transform: Transform, with_gradient: bool) -> Outcome:
        chain = _with_smooth_field(transform)
        own = self._terms[0].height(chain, with_gradient)
        if not with_gradient:
            return Outcome(positive(own.value)[0], None, own.used)

        step = None
        for term in self._terms[::-1]:
            height = own if term is self._terms[0] else term.height(chain, True)
            step = self._step([chain.forces_on(chain.active[0], part) for _, part in height.forces], term, step)
        assert step is not None
        return Outcome(positive(own.value)[0], step.sampled_on(self._virtual).coefficients.ravel(), own.used)

    def _step(self, forces: list[Forces], term: Term, coarser: Field | None) -> Field:
        """That of one scale, added to those of the coarser ones."""
        grid = field_grid(self._virtual, term.objective.voxel_size)
        gradients = np.zeros((2, *grid.shape, grid.dimension))  # the second stays 0, so all forces are trusted
        still = Field(gradients[1], grid)
        for part in forces:
            still.add_gradient(part, gradients[0])
        composer = Composer(still.coefficients, grid, term.objective.voxel_size, presets.FIELD_STIFFNESS)
        composer.step(gradients, presets.FIELD_STEP * self._terms[0].objective.voxel_size, 1)
        return Field(composer.position + (0 if coarser is None else coarser.sampled_on(grid).coefficients), grid)


def _with_smooth_field(transform: Transform) -> Chain:
    """Mark the field as smooth, so that a patch is mapped by its centre alone, and not point by point."""
    chain = transform if isinstance(transform, Chain) else Chain([transform])
    stages = list(chain.stages)
    assert isinstance(field := stages[chain.active[0]], Field)
    stages[chain.active[0]] = SmoothField(field.coefficients, field.grid)
    return replace(chain, stages=stages)
