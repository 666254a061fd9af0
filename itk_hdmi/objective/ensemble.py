"""The criterion for a group at one scale: one measure over every member's features, with none of them fixed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import RegistrationError
from ..features.base import View
from ..features.reading import Reading
from ..geometry.warps import Affine, Points, Warp
from ..parallel import map_threads
from .comparison import Evaluation, Recipe
from .sampling import draw_centres


class Ensemble:
    """Samples lie in the common space, and a warp for each member maps them into it."""

    def __init__(self, views: Sequence[View], recipe: Recipe) -> None:
        self.views, self._measure = views, recipe.measure
        self._probes = map_threads(recipe.features.probes, views)

    def draw(self, count: int, matrices: Sequence[NDArray[np.float64]], rng: np.random.Generator) -> Points:
        """Up to `count` points that all members cover, taken equally from where each has structure."""

        def from_member(task: tuple[View, NDArray[np.float64], np.random.Generator]) -> Points:
            view, matrix, own_rng = task
            points = Affine(np.linalg.inv(matrix)).map(draw_centres(view, count // len(self.views) + 1, own_rng))
            for other, other_matrix in zip(self.views, matrices, strict=True):
                points = points[np.isfinite(other.raster.read(Affine(other_matrix).map(points))[:, 0])]
            return points

        tasks = list(zip(self.views, matrices, rng.spawn(len(self.views)), strict=True))
        points = np.concatenate(map_threads(from_member, tasks))
        if len(points) < count / 50:
            raise RegistrationError(
                "The images have hardly any region in common. Leave out those that show something else, or register "
                "them in pairs."
            )
        return points

    def evaluate(self, batches: Sequence[Points], warps: Sequence[Warp]) -> Evaluation:
        """The gradient is that of each warp's parameters, one after another."""
        return Evaluation.mean(map_threads(lambda centres: self._evaluate_batch(centres, warps), batches))

    def _evaluate_batch(self, centres: Points, warps: Sequence[Warp]) -> Evaluation:
        readings = [Reading(probes, centres, warp, True) for probes, warp in zip(self._probes, warps, strict=True)]
        kept = np.all([reading.complete for reading in readings], axis=0)
        if kept.sum() < self._measure.fewest_samples:
            return Evaluation(0.0, None, 0)
        variables, backwards = zip(*(reading.encode(kept) for reading in readings), strict=True)
        value, gradients = self._measure.evaluate(variables, range(len(variables)))
        parts = [backward(gradient) for backward, gradient in zip(backwards, gradients, strict=True)]
        return Evaluation(value / (len(parts) - 1), np.concatenate(parts), int(kept.sum()))
