"""What the steps of a registration hand on, and what they all share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..geometry.splines import Spline
from ..geometry.transforms import Affine, Chain, Matrix, Transform
from ..grid import Grid
from ..objective.problem import Problem
from ..presets import SearchRange
from .ascent import Stage
from .motions import Held
from .progress import Progress
from .verdict import Verdict


@dataclass(frozen=True, eq=False)
class Candidate:
    """A possible answer to a problem."""

    problem: Problem
    matrices: Matrix
    """A stack, with one for each image that moves."""
    grid: Grid
    """The space that they map from: the fixed image's, or a group's common one."""
    score: float = 0.0
    history: tuple[Stage, ...] = ()
    voxel_size: float | None = None
    """The finest at which the images were seen to agree."""
    splines: Sequence[Spline] = ()
    """Each acts before its matrix."""
    verdicts: Sequence[Verdict] = ()

    def transforms(self, plan: "Plan") -> list[Transform]:
        """Whole, and of the kind that the user asked for."""
        stages: list[list[Transform]] = [
            [Affine.of_kind(m, self.grid.center, plan.kind), *plan.following] for m in self.matrices
        ]
        for own, spline in zip(stages, self.splines, strict=False):
            own.insert(0, spline)
        return [own[0] if len(own) == 1 else Chain(own) for own in stages]


@dataclass(frozen=True, eq=False)
class Plan:
    """The user's settings, as the steps need them."""

    kind: str
    """Of the linear part."""
    rng: np.random.Generator
    search: SearchRange | None = None
    initial: Matrix | None = None
    """Where to start. With neither this nor `following`, the images' own positions and their centres are tried."""
    following: Sequence[Transform] = ()
    """An initial transform that is not linear. It acts after every candidate."""
    held: Held | None = None
    effort: float = 1.0
    grid_spacing: Any = None
    stiffness: float = 1.0
    may_change_features: bool = False
    is_retry: bool = False
    """Whether the candidates that the start is given have been found before, and so compete."""
    progress: Progress = field(default_factory=Progress)


Step = Callable[[Plan, list[Candidate]], list[Candidate]]
"""From candidates to candidates, the best first."""

Steps = Sequence[tuple[Step, float]]
"""Each with its share of the time, for the progress bar."""


def run(steps: Steps, plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    for (step, _), progress in zip(steps, plan.progress.parts(share for _, share in steps), strict=True):
        candidates = step(replace(plan, progress=progress), candidates)
    return candidates
