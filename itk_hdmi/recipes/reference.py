"""What the frames of a series are registered to: one image, or the mean of some of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..engine.candidate import Candidate
from ..engine.level import SAME_POSE
from ..engine.motions import drift_of
from ..engine.plan import Plan
from ..engine.settings import Settings
from ..errors import InputError, RegistrationError
from ..geometry.transforms import Affine, Matrix
from ..images.averaging import carried, mean_of, normalized
from ..images.image import Image
from ..parallel import map_threads
from ..similarity.names import as_features
from ..similarity.problem import Problem
from ..similarity.pyramid import Pyramid, part_to_read
from ..similarity.scale import voxel_sizes
from .anchors import best_placement
from .answer import Answer
from .frame import place_frame

SURVEYED_FRAMES = 16  # they make the mean, whose noise is then small beside a frame's
FRAME_BLUR = 0.65  # as METRIC_BLUR, in pixels along each axis. Frames share a grid, so their pixels would line up


@dataclass(frozen=True, eq=False)
class Reference:
    """It is prepared once, and any number of threads may register frames to it."""

    pyramid: Pyramid
    settings: Settings
    poses: dict[int, Matrix] = field(default_factory=dict)
    """Of some frames, by their numbers. Each is a second start for those around it, which follows a long drift."""

    @classmethod
    def of(cls, image: Image, mask: Image | None, settings: Settings) -> "Reference":
        return cls(_prepared(image, mask, "reference"), settings)

    @property
    def voxel_sizes(self) -> list[float]:
        return voxel_sizes([self.pyramid.original])

    def plan_for(self, number: int) -> Plan:
        """Each frame has its own random numbers, so that none changes another's result."""
        return Plan(self.settings, np.random.default_rng([self.settings.seed, number]))

    def register(self, plan: Plan, frame: Image, number: int) -> Answer | None:
        """Register a frame by a matrix. It gives None if the frame shows nothing where the reference does."""
        grid, settings = self.pyramid.image.grid, self.settings
        try:
            pyramids = self.pyramid, _prepared(frame, None, "frame")
        except InputError:
            return None
        problem = Problem(pyramids, as_features(settings.features), settings.measure, self.voxel_sizes)
        still = Candidate(problem, np.eye(grid.dimension + 1)[None], grid, "no motion")
        nearest = sorted(self.poses, key=lambda other: abs(other - number))[:1]
        starts, corners = [still], grid.corners(0.5)
        for other in nearest:
            if np.abs(Affine(self.poses[other]).map(corners) - corners).max() > SAME_POSE * self.voxel_sizes[0]:
                starts.append(Candidate(problem, self.poses[other][None], grid, f"the pose of frame {other}"))
        try:
            answer = place_frame(plan, starts)
        except RegistrationError:
            return None
        if frame is self.pyramid.image:
            return Answer(replace(answer.found, matrices=still.matrices), [replace(answer.verdicts[0], doubt=None)])
        return answer

    def surveyed(self, frames: Sequence[Image]) -> "Reference":
        """With the poses of frames from all over the series."""

        def pose_of(number: int) -> Matrix | None:
            answer = self.register(self.plan_for(number), frames[number], number)
            return answer.found.matrices[0] if answer and answer.verdicts[0].reliable else None

        poses = zip(numbers := _spread_over(frames), map_threads(pose_of, numbers), strict=True)
        return replace(self, poses={number: pose for number, pose in poses if pose is not None})


def mean_reference(frames: Sequence[Image], mask: Image | None, settings: Settings) -> Reference:
    """The mean of those surveyed frames that match one near the middle reliably, at the mean of their poses."""
    grid, numbers, causes = frames[0].grid, _spread_over(frames), ["Check the series, and any mask."]

    def anchors() -> Iterator[tuple[float, Reference]]:
        for number in sorted(numbers, key=lambda other: abs(other - len(frames) / 2)):
            try:
                anchor = Reference.of(frames[number], mask, settings).surveyed(frames)
            except InputError as error:
                causes.append(str(error))
                continue
            yield len(anchor.poses) / len(numbers), anchor

    if (best := best_placement(anchors())) is None or not best.poses:
        raise InputError(f"No frame has enough to go by. {causes[-1]}")
    drift = drift_of(np.array(list(best.poses.values())), grid.center)
    poses = {number: matrix @ drift for number, matrix in best.poses.items()}
    mean = mean_of(
        carried(normalized(frames[number], part_to_read(frames[number], None, "frame")), grid, Affine(matrix))
        for number, matrix in poses.items()
    )
    return replace(best, pyramid=_prepared(mean, mask, "reference"), poses=poses)


def _spread_over(frames: Sequence[Image]) -> list[int]:
    return np.unique(np.linspace(0, len(frames) - 1, SURVEYED_FRAMES).round().astype(int)).tolist()


def _prepared(image: Image, mask: Image | None, name: str) -> Pyramid:
    return Pyramid.create(image, mask, name).blurred(FRAME_BLUR * image.grid.spacing)
