"""What the steps of a registration hand on, and what they all share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.splines import Spline
from ..geometry.transforms import Affine, Chain, Matrix, Transform
from ..grid import Grid
from ..images.image import Image
from ..objective.problem import Problem
from ..presets import Thoroughness
from .ascent import Stage
from .edges import Edges
from .motions import Held
from .progress import Progress
from .verdict import Verdict


class Survey(NamedTuple):
    """What the search for a start found."""

    edges: Edges
    cell: float
    peaks: list["Candidate"]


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
    stiffness: float | None = None
    """That which the splines were fitted with."""
    verdicts: Sequence[Verdict] = ()
    uncertainties: Sequence[float] = ()
    agreement: Image | None = None
    """A coarse map of where the images agree, after bending."""
    survey: Survey | None = None
    alignment: float = 0.0
    """Of the edges, at the peak that it comes from."""
    may_win: bool = True
    """False for a pose that the settings rule out, such as a mirror image. It is still a rival."""

    @property
    def is_bent(self) -> bool:
        return any(spline.coefficients.any() for spline in self.splines)

    def transforms(self, plan: "Plan") -> list[Transform]:
        """The finished transforms, with all their stages, and of the kind that the user asked for."""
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
    search: Thoroughness | None = None
    allow_mirror: bool = False
    initial: Matrix | None = None
    """Where to start. With neither this nor `following`, the images' own positions and their centres are tried."""
    following: Sequence[Transform] = ()
    """An initial transform that is not linear. It acts after every candidate."""
    held: Held | None = None
    effort: float = 1.0
    grid_spacing: Any = None
    stiffness: float = 1.0
    may_change_features: bool = False
    """Whether the user left it open what is compared."""
    has_own_features: bool = False
    progress: Progress = field(default_factory=Progress)

    def is_mirrored(self, matrices: Matrix) -> NDArray[np.bool_]:
        """Which matrices of a stack are mirror images of the start."""
        return np.linalg.det(matrices) * (1 if self.initial is None else np.linalg.det(self.initial)) < 0


Step = Callable[[Plan, list[Candidate]], list[Candidate]]
"""From candidates to candidates, the best first."""

Steps = Sequence[tuple[Step, float]]
"""Each with its share of the time, for the progress bar."""


def run(steps: Steps, plan: Plan, candidates: list[Candidate]) -> list[Candidate]:
    for (step, _), progress in zip(steps, plan.progress.parts(share for _, share in steps), strict=True):
        candidates = step(replace(plan, progress=progress), candidates)
    return candidates
