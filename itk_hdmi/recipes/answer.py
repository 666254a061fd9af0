"""What a recipe finds, and the results that are made of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..engine.candidate import Candidate
from ..engine.plan import Plan
from ..images.image import Image
from ..quality.verdict import Verdict
from ..results.mapping import Side
from ..results.result import Result
from ..results.space import Space
from ..start.peaks import Survey


class Answer(NamedTuple):
    found: Candidate
    verdicts: Sequence[Verdict]
    """One for each image that moves."""
    survey: Survey | None = None
    agreement: Image | None = None
    """A coarse map of where the images agree, after bending."""


def results_of(
    plan: Plan, answer: Answer, spaces: Sequence[dict[Side, Space]], inputs: tuple[Path, ...] = ()
) -> list[Result]:
    """One for each image that moves."""
    found, settings, decisions = answer.found, _what_was_run(plan, answer.found), tuple(plan.decisions)
    return [
        Result(
            *(transform, sides, found.history, verdict, settings, uncertainty, answer.agreement),
            decisions=decisions,
            is_itk=any(isinstance(space.image, Image) and space.image.kind == "itk" for space in sides.values()),
            inputs=inputs,
        )
        for transform, sides, verdict, uncertainty in zip(
            plan.transforms(found), spaces, answer.verdicts, found.uncertainties, strict=True
        )
    ]


def _what_was_run(plan: Plan, found: Candidate) -> dict[str, Any]:
    """The features and the levels come from the stages themselves, since those choose their own."""
    given = plan.settings
    settings = {
        "transform": given.transform,
        "features": found.history[-1].features if found.history else repr(found.problem.features),
        "measure": repr(given.measure),
        "seed": int(given.seed),
        "search": bool(given.search),
        "any_rotation": bool(given.any_rotation),
        "allow_mirror": bool(given.allow_mirror),
        "hold": sorted(given.hold or ()),
        "effort": float(given.effort),
        "voxel_sizes": sorted({stage.voxel for stage in found.history}, reverse=True),
    }
    if found.splines:
        settings |= {"grid_spacing": found.splines[0].grid.spacing.tolist(), "stiffness": float(given.stiffness)}
    return settings if found.problem.has_fixed else settings | {"group_size": len(found.matrices)}
