"""What all stages of one registration share: its settings, its start, its random numbers and its decisions."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry.transforms import Affine, Chain, Matrix, Transform
from ..grid import Grid
from ..parallel import using_threads
from ..progress import Listener, Progress, reporting
from ..similarity.problem import Problem
from .candidate import Candidate
from .held import Held
from .history import Decision
from .settings import Settings
from .slices import are_parallel, laid_onto


@dataclass(frozen=True, eq=False)
class Plan:
    settings: Settings
    rng: np.random.Generator
    progress: Progress = field(default_factory=Progress)
    initial: Matrix | None = None
    """Where to start. A group has a stack."""
    following: Sequence[Transform] = ()
    """An initial transform that is not linear. It acts after every candidate."""
    held: Held | None = None
    decisions: list[Decision] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return self.settings.kind

    @property
    def has_start(self) -> bool:
        return self.initial is not None or bool(self.following)

    def changed(self, **settings: Any) -> "Plan":
        return replace(self, settings=replace(self.settings, **settings))

    def parts(self, shares: Iterable[float]) -> list["Plan"]:
        """One for each stretch of the progress bar."""
        return [replace(self, progress=progress) for progress in self.progress.parts(shares)]

    def aside(self) -> "Plan":
        """For work whose progress and decisions are not those of the result."""
        return replace(self, progress=Progress(), decisions=[])

    def starting_at(self, start: Transform | None, grid: Grid) -> "Plan":
        """With an initial transform from this grid's space, or none. Any held parameters stay as they are there."""
        initial = start.matrix if isinstance(start, Affine) else None
        following = [] if start is None or initial is not None else [start]
        held = Held.create(self.settings.hold, self.settings.transform, grid, initial) if self.settings.hold else None
        return replace(self, initial=initial, following=following, held=held)

    def given(self, problem: Problem) -> Candidate:
        """Where the initial transform, or else the headers, put a pair."""
        fixed, moving = (image.grid for image in problem.images)
        if self.kind == "translation" and not self.has_start and not are_parallel(fixed, moving):
            raise InputError(
                "The two slices are not parallel, so no translation aligns them. Choose a rigid transform."
            )
        matrix = np.eye(fixed.dimension + 1) if self.initial is None else self.initial
        return self.placed(problem, matrix, "the initial pose" if self.has_start else "the headers' pose")

    def placed(self, problem: Problem, matrix: Matrix, origin: str) -> Candidate:
        """A pair at a pose. Two slices are laid onto each other."""
        fixed, moving = (image.grid for image in problem.images)
        if not self.following:
            matrix = laid_onto(matrix, fixed, moving, may_turn=self.kind != "translation" or self.has_start)
        return Candidate(problem, matrix[None], fixed, origin)

    def is_mirrored(self, matrices: Matrix) -> NDArray[np.bool_]:
        """Which matrices of a stack are mirror images of the start."""
        return np.linalg.det(matrices) * (1 if self.initial is None else np.linalg.det(self.initial)) < 0

    def linear_parts(self, candidate: Candidate) -> list[Transform]:
        """For each image that moves, all that acts after its deformation."""
        return [Affine(matrix).then(*self.following) for matrix in candidate.matrices]

    def transforms(self, candidate: Candidate) -> list[Transform]:
        """The finished transforms, with all their stages, and of the kind that the user asked for."""
        stages: list[list[Transform]] = [
            [*candidate.splines[n : n + 1], Affine.of_kind(matrix, candidate.grid.center, self.kind), *self.following]
            for n, matrix in enumerate(candidate.matrices)
        ]
        return [each[0] if len(each) == 1 else Chain(each) for each in stages]


@contextmanager
def running(settings: Settings, progress: bool | Listener = False) -> Iterator[Plan]:
    """Begin a registration, with its threads and its progress bar."""
    with using_threads(settings.threads), reporting(progress) as report:
        report(0, "preparing")
        yield Plan(settings, np.random.default_rng(settings.seed), report)
        report(1, "done")
