"""One round of a template: every member is registered to one image, by workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..engine.plan import running
from ..engine.settings import Settings
from ..errors import InputError, RegistrationError
from ..geometry.transforms import Matrix
from ..images.averaging import normalized
from ..images.image import Image
from ..io.images import ImageSource, as_image
from ..paths import files_among
from ..progress import Progress
from ..results.result import Result
from ..results.space import Space, checksum_of
from ..similarity.pyramid import part_to_read
from .anchors import best_placement
from .matrix import rough_matrix
from .pair import register_pair
from .workers import Run

Shared = tuple[Image, Settings, Callable | None]
"""The fixed image, the settings and the recipe."""


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    image: ImageSource
    mask: ImageSource | None

    def normalized(self) -> Image:
        image = as_image(self.image, f"image {self.name}")
        return normalized(image, part_to_read(image, self.mask, self.name))


@dataclass(frozen=True, eq=False)
class Members:
    """The images of a template. Their results hold no images, so that a whole cohort's fit in memory."""

    each: list[Member]
    on_workers: Run

    def placed(self, settings: Settings, progress: Progress) -> list[Result]:
        """Register all to one of them by rough matrices, with no second tries: the mean will be easier to match."""
        starts = [None] * len(self.each)
        rounds = (self.registered((one.normalized(), settings, rough_matrix), starts, progress) for one in self.each)
        best = best_placement((sum(one.reliable for one in results) / len(results), results) for results in rounds)
        assert best is not None
        return best

    def registered(self, shared: Shared, starts: Sequence[Matrix | None], progress: Progress) -> list[Result]:
        tasks = list(zip(self.each, starts, strict=True))
        results: dict[int, Result] = {}

        def collect(number: int, outcome: Any) -> None:
            if not isinstance(outcome, Result):
                kind = InputError if isinstance(outcome, InputError) else RegistrationError
                raise kind(f"The member {self.each[number].name} failed. {outcome}") from outcome
            results[number] = outcome
            progress(len(results) / len(tasks), f"member {len(results)} of {len(tasks)}")

        self.on_workers(_registered, shared, tasks, collect)
        return [results[number] for number in range(len(tasks))]


def _registered(shared: Shared, member: Member, start: Matrix | None) -> Result:
    (fixed, settings, recipe), image = shared, as_image(member.image, "image")
    if (channels := image.channels - image.has_alpha) != fixed.channels:
        raise InputError(f"It has {channels} channels, and another has {fixed.channels}. Pass images that are alike.")
    with running(replace(settings, search=settings.search and start is None)) as plan:
        result = register_pair(plan, (fixed, image), (None, member.mask), start, recipe)
    moving = Space(result.grid("moving"), checksum=checksum_of(image))
    inputs = files_among(member.image, member.mask)
    return replace(result, spaces={"fixed": Space(result.fixed_grid), "moving": moving}, inputs=inputs)
