"""Groupwise registration: every image moves, and the common space stays at their mean."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import presets
from ..errors import InputError, require_count
from ..features import Feature
from ..images.image import Image
from ..images.placing import comparable
from ..io.images import ImageSource
from ..io.series import as_frames
from ..measures import Measure
from ..objective.problem import Problem
from ..parallel import using_threads
from ..paths import files_among
from ..registration.meshes import plan_meshes
from ..registration.plan import Candidate, Plan, run
from ..registration.progress import Listener, reporting
from ..registration.result import Result
from ..registration.slices import are_parallel
from ..registration.space import Space
from ..registration.steps import FOR_A_GROUP
from .settings import describe, linear_kind, require_settings


def register_group(
    images: Any,
    transform: str = "rigid",
    *,
    masks: Sequence[ImageSource | None] | ImageSource | None = None,
    features: Feature | str | None = None,
    measure: Measure | str | None = None,
    search: bool = True,
    grid_spacing: ArrayLike | None = None,
    stiffness: float = 1.0,
    effort: float = 1.0,
    levels: Sequence[float] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Listener = False,
) -> list[Result]:
    """Align several images at once, in a common space that favours none of them.

    The images may be of different modalities. For a long series, `correct_motion` is the better choice.

    Parameters
    ----------
    images
        A list of images, or one series whose last axis is time. In an array, time is the first axis.
    masks
        A list with a mask or None for each image, or one mask for all.
    search
        Whether to look for each image's start. Without it, they start where their headers put them.
    transform, features, measure, grid_spacing, stiffness, effort, levels, seed, threads, progress
        As in `register`.

    Returns
    -------
    list of Result
        One for each image. Its `fixed_to_moving` maps the common space to that image. The transforms of the reliable
        ones average to the identity.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> results = hdmi.register_group(["fixed.mha", "moving.mha", "third.mha"])
    >>> [result.reliable for result in results]
    [True, True, True]
    """
    require_settings(transform, grid_spacing, stiffness, effort)
    rng = np.random.default_rng(require_count("seed", seed, 0))
    with using_threads(threads), reporting(progress) as report:
        report(0, "preparing")
        frames = comparable(as_frames(images))
        masks = masks if isinstance(masks, list | tuple) else [masks] * len(frames)
        _require_a_group(frames, masks)
        problem = Problem.create(
            {f"number {n}": frame for n, frame in enumerate(frames)}, masks, features, measure, levels
        )
        if transform == "bspline":
            plan_meshes(frames[0].grid, problem.voxel_sizes, grid_spacing)  # so that a refusal costs no time
        plan = Plan(
            linear_kind(transform),
            rng,
            search=presets.QUICK_SEARCH if search else None,
            effort=effort,
            grid_spacing=grid_spacing,
            stiffness=stiffness,
            has_own_features=features is not None,
            progress=report,
        )
        identities = np.tile(np.eye(problem.dimension + 1), (len(frames), 1, 1))
        (found,) = run(FOR_A_GROUP[transform], plan, [Candidate(problem, identities, frames[0].grid)])
        report(1, "done")

    settings = describe(transform, plan, found, seed) | {"group_size": len(frames)}
    inputs = files_among(images, masks)
    return [
        Result(
            own,
            {"fixed": Space(found.grid), "moving": Space(frame.grid, frame)},
            *(found.history, verdict, settings, uncertainty, found.agreement),
            is_itk=frame.kind == "itk",
            inputs=inputs,
        )
        for own, frame, verdict, uncertainty in zip(
            found.transforms(plan), frames, found.verdicts, found.uncertainties, strict=True
        )
    ]


def _require_a_group(images: list[Image], masks: Sequence[Any]) -> None:
    if len(images) < 2:
        raise InputError("A group needs two or more images. Pass a list of them, or one series of frames.")
    if len({image.grid.dimension for image in images}) > 1:
        raise InputError("The group mixes 2D and 3D images. Pass images of one dimension.")
    if len(masks) != len(images):
        raise InputError(f"There are {len(masks)} masks for {len(images)} images. Pass one each, or one for all.")
    for number, image in enumerate(images):
        if not are_parallel(images[0].grid, image.grid):
            raise InputError(f"Images 0 and {number} are slices that are not parallel. Register them as a pair.")
