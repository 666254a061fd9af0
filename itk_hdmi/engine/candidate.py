"""A possible answer to a problem, which each stage improves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.splines import Spline
from ..geometry.transforms import Matrix
from ..grid import Grid
from ..similarity.problem import Problem
from .history import Stage


@dataclass(frozen=True, eq=False)
class Candidate:
    problem: Problem
    matrices: Matrix
    """A stack, with one for each image that moves."""
    grid: Grid
    """The space that they map from: the fixed image's, or a group's common one."""
    origin: str = "the given pose"
    """Where it comes from, in the words of a decision."""
    may_win: bool = True
    """False for a pose that the settings rule out, such as a mirror image. It is still a rival."""
    alignment: float = 0.0
    """Of the edges, at the peak of the search that it comes from."""
    agreement: float = 0.0
    """The mean at its `voxel_size`."""
    voxel_size: float | None = None
    """The finest at which the images were seen to agree."""
    uncertainties: Sequence[float] = ()
    splines: Sequence[Spline] = ()
    """Each acts before its matrix."""
    history: tuple[Stage, ...] = ()

    @property
    def is_bent(self) -> bool:
        return any(spline.coefficients.any() for spline in self.splines)


def matrices_of(candidates: Sequence[Candidate]) -> Matrix:
    return np.concatenate([candidate.matrices for candidate in candidates])
