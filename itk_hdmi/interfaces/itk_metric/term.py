"""The criterion at one scale over samples that stay, in the units that scripts expect of Mattes' metric."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import presets
from ...geometry.transforms import Forces, Transform
from ...objective.objective import Objective
from ...objective.sampling import Samples


class Outcome(NamedTuple):
    """Of a level, under one transform."""

    value: float
    """Higher is better."""
    direction: NDArray[np.float64] | None
    used: int
    """How many samples fell in both images."""


class Height(NamedTuple):
    value: float
    slope: float
    """With respect to the criterion."""
    forces: list[tuple[float, Forces]]
    """The criterion's gradient, in parts that each have a sign."""
    used: int


@dataclass(frozen=True, eq=False)
class Term:
    """The criterion at one scale, measured from the level that chance would give it.

    In many dimensions, samples that are paired at random get a criterion of several nats, of either sign. That depends
    on what they land on, and flat background can raise it above the true peak.
    """

    objective: Objective
    samples: Samples
    chance: float | None = None
    """None has it measured under each transform, which takes as long again."""

    def with_chance_at(self, transform: Transform) -> "Term":
        """Fix the level of chance at its value under this transform.

        That suits a deformation, under which the samples land on much the same content throughout a run.
        """
        return replace(self, chance=float(self.objective.evaluate(self._unpaired, [transform], False).values[0]))

    def height(self, transform: Transform, with_forces: bool = False) -> Height:
        """How far the criterion lies above chance, through asinh.

        That flattens the peak and steepens its foot, which helps the optimisers.
        """
        paired, chance = self.objective.evaluate(self.samples, [transform], with_forces), self.chance
        forces = [(1.0, part) for own in paired.forces for part in own]
        if chance is None:
            unpaired = self.objective.evaluate(self._unpaired, [transform], with_forces)
            chance, forces = unpaired.values[0], forces + [(-1.0, part) for own in unpaired.forces for part in own]
        nats = float(paired.values[0] - chance) if paired.used[0] else 0.0
        return Height(float(np.arcsinh(nats)) / 2, 0.5 / float(np.hypot(nats, 1)), forces, int(paired.used[0]))

    @cached_property
    def _unpaired(self) -> Samples:
        assert self.samples.fixed_vectors is not None
        return self.samples._replace(
            fixed_vectors=np.roll(self.samples.fixed_vectors, 2, axis=1)
        )  # JensenDifference undoes 1


def positive(height: float) -> tuple[float, float]:
    """Keep a height above 0, as a mutual information is, and otherwise nearly unchanged. Also gives the slope."""
    root = float(np.hypot(height, presets.SOFTNESS_OF_ZERO))
    return (height + root) / 2, (1 + height / root) / 2
