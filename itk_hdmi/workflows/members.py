"""One round of a template: every member is registered to one image, by workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import presets
from ..errors import InputError, RegistrationError
from ..geometry.transforms import Matrix
from ..images.averaging import normalized
from ..images.image import Image
from ..io.images import ImageSource, as_image
from ..objective.problem import Problem
from ..objective.pyramid import part_to_read
from ..parallel import using_threads
from ..registration.mapping import Side
from ..registration.plan import Candidate, Plan, run
from ..registration.progress import Progress
from ..registration.result import Result
from ..registration.space import Space, checksum_of
from ..registration.steps import ROUGH
from .pair import register
from .settings import linear_kind
from .workers import Run

_MOST_ANCHORS = 3

Shared = tuple[Image, dict[str, Any]]
"""The fixed image, and the keywords of `register`."""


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

    def placed(self, options: dict[str, Any], progress: Progress) -> list[Result]:
        """Register all to one of them by matrices. If most do not match it, it may be odd, so the next is tried."""
        tries = []
        for anchor in self.each[:_MOST_ANCHORS]:
            results = self._round(_placed, (anchor.normalized(), options), [(own,) for own in self.each], progress)
            tries.append((sum(result.reliable for result in results), results))
            if tries[-1][0] > len(self.each) / 2:
                break
        return max(tries, key=lambda own: own[0])[1]

    def registered(
        self, mean: Image, starts: Sequence[Matrix | None], options: dict[str, Any], progress: Progress
    ) -> list[Result]:
        return self._round(_registered, (mean, options), list(zip(self.each, starts, strict=True)), progress)

    def _round(self, function: Callable, shared: Shared, tasks: list[tuple], progress: Progress) -> list[Result]:
        results: dict[int, Result] = {}

        def collect(number: int, outcome: Any) -> None:
            if not isinstance(outcome, Result):
                kind = InputError if isinstance(outcome, InputError) else RegistrationError
                raise kind(f"The member {self.each[number].name} failed. {outcome}") from outcome
            results[number] = outcome
            progress(len(results) / len(tasks), f"member {len(results)} of {len(tasks)}")

        self.on_workers(function, shared, tasks, collect)
        return [results[number] for number in range(len(tasks))]


def _placed(shared: Shared, member: Member) -> Result:
    """One member's rough matrix. A failure gets no second try, since the next round's mean will be easier to match."""
    (anchor, options), image = shared, as_image(member.image, "image")
    if (channels := image.channels - image.has_alpha) != anchor.channels:
        raise InputError(f"It has {channels} channels, and another has {anchor.channels}. Pass images that are alike.")
    search = presets.QUICK_SEARCH if options["search"] else None
    plan = Plan(
        linear_kind(options["transform"]), np.random.default_rng(options["seed"]), search, effort=options["effort"]
    )
    with using_threads(options["threads"]):
        images, masks = {"fixed": anchor, "moving": image}, [None, member.mask]
        problem = Problem.create(images, masks, options["features"], options["measure"], options["levels"])
        (found,) = run(ROUGH, plan, [Candidate(problem, np.eye(problem.dimension + 1)[None], anchor.grid)])
    spaces: dict[Side, Space] = {"fixed": Space(anchor.grid), "moving": Space(image.grid)}
    return Result(found.transforms(plan)[0], spaces, (), found.verdicts[0], {})


def _registered(shared: Shared, member: Member, start: Matrix | None) -> Result:
    mean, options = shared
    options = options | {"initial": start, "search": options["search"] and start is None}
    result = register(mean, member.image, moving_mask=member.mask, **options)
    moving = Space(result.grid("moving"), checksum=checksum_of(result.moving))
    return replace(result, spaces={"fixed": Space(result.fixed_grid), "moving": moving})
