"""One level of a registration by a matrix or a B-spline: its scales, their samples and its value."""

from dataclasses import replace

import numpy as np

from ...features import Neighborhood
from ...geometry.transforms import Transform
from ...similarity.names import DEFAULT_FEATURES
from ...similarity.sampling import Pool, Samples
from .inputs import Choices, Inputs
from .value import MetricValue, value_of

SAMPLES_PER_PARAMETER = (30, 150)  # the fewest and the usual. With fewer, a B-spline fits their noise
# The default's range. A sample costs more in 3D. A shrunk level has fewer, since the next removes their noise.
METRIC_SAMPLES = {2: (8192, 65_536), 3: (4096, 65_536)}
METRIC_BLUR = 0.8  # beside BLUR. Interpolation smooths noise more between pixels than on them, which this hides
STEP_OF_SCALES = 3  # each reaches some eight of its voxels, so they still overlap well
COARSE_SAMPLES = 2048  # the fewest at a coarser scale. With fewer, the noise of its gradient stalls a descent
COARSE_BATCH = 128  # at most. In a larger one many patches overlap, and those are neighbours under any pose
_EXACT_FEATURES = Neighborhood(spacing=1)  # with METRIC_BLUR, its optimum scatters a third less than the default's
_COARSE_FEATURES = Neighborhood(normalize="mean")  # it reaches farther than the default


class ParametricLevel:
    """The value and its gradient. The start is only checked for overlap, so they depend on the transform alone.

    Patches see only a few voxels far, and a script made for Mattes' metric may start much farther off. So coarser
    scales join the level's own, each with samples of its own.
    """

    def __init__(self, inputs: Inputs, choices: Choices, start: Transform, parameters: int) -> None:
        rng, count = np.random.default_rng(choices.seed), choices.samples or _sample_count(inputs, parameters)
        own, *coarser = sizes = inputs.voxel_sizes(STEP_OF_SCALES)[: choices.scales]
        problem = coarse = inputs.problem(choices.features, choices, sizes)
        if choices.features == DEFAULT_FEATURES:
            if inputs.is_full_size:
                problem = inputs.problem(_EXACT_FEATURES, choices, sizes, METRIC_BLUR * own)
            coarse = replace(problem, features=_COARSE_FEATURES)
        objective = problem.at(own, inputs.read_as)
        objective.require_overlap(pool := inputs.pool(objective, count, rng), [start])

        def batches(pool: Pool, most: float = np.inf) -> Samples:
            rows = pool.split(choices.batch_size and int(min(choices.batch_size, most) * inputs.oversampling))
            return pool.take(pool.in_regions(rows, rng) if choices.is_regional else rows)

        self._scales = [(objective.above_chance(), batches(pool))]
        for size in coarser:
            fewer = min(count, int(max(count * own / size, COARSE_SAMPLES * inputs.oversampling)))
            if len(pool := inputs.pool(objective := coarse.at(size), fewer, rng)) < fewer / 4:
                break  # its patches hardly fit in the images
            self._scales.append((objective.above_chance(), batches(pool, COARSE_BATCH)))

    def evaluate(self, transform: Transform, with_gradient: bool) -> MetricValue:
        found = [objective.evaluate(samples, [transform], with_gradient) for objective, samples in self._scales]
        value, slopes = value_of([own.values[0] for own in found], [own.voxel_size for own, _ in self._scales])
        gradient = slopes @ np.array([own.gradient(transform) for own in found]) if with_gradient else None
        return MetricValue(value, gradient, int(found[0].used[0]))


def _sample_count(inputs: Inputs, parameters: int) -> int:
    """A script's percentage was chosen for another metric, so it may lower the count only so far."""
    fewest, usual = np.multiply(SAMPLES_PER_PARAMETER, parameters)
    usual = np.clip(usual, *METRIC_SAMPLES[inputs.rank]) / inputs.shrink_factor
    return inputs.affordable(usual if inputs.offered is None else min(usual, max(inputs.offered, fewest)))
