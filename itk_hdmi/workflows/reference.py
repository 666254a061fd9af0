"""What the frames of a series are registered to: one image, or the mean of some of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .. import presets
from ..errors import InputError, RegistrationError
from ..features import Feature
from ..geometry.transforms import Affine, Matrix
from ..images.averaging import carried, mean_of, normalized
from ..images.image import Image
from ..io.images import ImageSource
from ..measures import Measure
from ..objective.problem import Problem
from ..objective.pyramid import Pyramid, part_to_read
from ..objective.scale import voxel_sizes
from ..parallel import map_threads
from ..registration.motions import drift_of
from ..registration.plan import Candidate, Plan
from ..registration.steps import ROUGH
from ..registration.steps.follow import or_search

_MOST_ANCHORS = 3


@dataclass(frozen=True, eq=False)
class Method:
    """What is the same for every frame."""

    plan: Plan
    features: Feature
    measure: Measure
    mask: ImageSource | None
    seed: int


@dataclass(frozen=True, eq=False)
class Reference:
    """It is prepared once, and any number of threads may register frames to it."""

    method: Method
    pyramid: Pyramid
    poses: dict[int, Matrix] = field(default_factory=dict)
    """Of some frames, by their numbers. Each is a second start for those around it, which follows a long drift."""
    usual_score: float = 0.0

    @classmethod
    def of(cls, image: Image, method: Method) -> "Reference":
        return cls(method, _prepared(image, method.mask, "reference"))

    @property
    def voxel_sizes(self) -> list[float]:
        return voxel_sizes([self.pyramid.original])

    def plan_for(self, number: int) -> Plan:
        """Each frame has its own random numbers, so that none changes another's result."""
        return replace(self.method.plan, rng=np.random.default_rng([self.method.seed, number]))

    def register(self, frame: Image, number: int) -> Candidate | None:
        """Register a frame by a matrix. It gives None if the frame shows nothing where the reference does."""
        grid, method = self.pyramid.image.grid, self.method
        nearest = sorted(self.poses, key=lambda other: abs(other - number))[:1]
        try:
            pyramids = self.pyramid, _prepared(frame, None, "frame")
        except InputError:
            return None
        problem = Problem(pyramids, method.features, method.measure, self.voxel_sizes)
        matrices = [np.eye(grid.dimension + 1), *(self.poses[other] for other in nearest)]
        starts = [Candidate(problem, matrix[None], grid) for matrix in matrices]
        try:
            (found,) = or_search(ROUGH, self.usual_score)(self.plan_for(number), starts)
        except RegistrationError:
            return None
        if frame is self.pyramid.image:
            return replace(found, matrices=starts[0].matrices, verdicts=[replace(found.verdicts[0], doubt=None)])
        return found

    def surveyed(self, frames: Sequence[Image]) -> "Reference":
        """With the poses of frames from all over the series, and how well those usually match."""

        def pose_of(number: int) -> tuple[Matrix, float] | None:
            found = self.register(frames[number], number)
            return (found.matrices[0], found.score) if found and found.verdicts[0].reliable else None

        numbers = _spread_over(frames)
        found = {number: own for number, own in zip(numbers, map_threads(pose_of, numbers), strict=True) if own}
        usual = float(np.median([score for _, score in found.values()] or [0]))
        return replace(self, poses={number: matrix for number, (matrix, _) in found.items()}, usual_score=usual)


def mean_reference(frames: Sequence[Image], method: Method) -> Reference:
    """The mean of those surveyed frames that match reliably, at the mean of their poses."""
    best = _anchor(frames, method)
    grid = frames[0].grid
    drift = drift_of(np.array(list(best.poses.values())), grid.center)
    poses = {number: matrix @ drift for number, matrix in best.poses.items()}
    mean = mean_of(
        carried(normalized(frames[number], part_to_read(frames[number], None, "frame")), grid, Affine(matrix))
        for number, matrix in poses.items()
    )
    return replace(Reference.of(mean, method), poses=poses, usual_score=best.usual_score)


def _anchor(frames: Sequence[Image], method: Method) -> Reference:
    """A frame near the middle. If most others do not match it, it may be the ruined one, so the next is tried."""
    numbers, tries, cause = _spread_over(frames), list[Reference](), "Check the series, and any mask."
    for number in sorted(numbers, key=lambda own: abs(own - len(frames) / 2)):
        try:
            tries.append(Reference.of(frames[number], method).surveyed(frames))
        except InputError as error:
            cause = str(error)
            continue
        if len(tries[-1].poses) > len(numbers) / 2 or len(tries) == _MOST_ANCHORS:
            break
    if not any(own.poses for own in tries):
        raise InputError(f"No frame has enough to go by. {cause}")
    return max(tries, key=lambda own: len(own.poses))


def _spread_over(frames: Sequence[Image]) -> list[int]:
    return np.unique(np.linspace(0, len(frames) - 1, presets.SURVEYED_FRAMES).round().astype(int)).tolist()


def _prepared(image: Image, mask: ImageSource | None, name: str) -> Pyramid:
    return Pyramid.create(image, mask, name).blurred(presets.FRAME_BLUR * image.grid.spacing)
