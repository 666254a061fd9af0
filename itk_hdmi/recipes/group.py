"""Groupwise registration: every image moves, and the common space stays at their mean."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine.plan import running
from ..engine.settings import Settings, one_each
from ..engine.slices import are_parallel
from ..errors import InputError
from ..features import Feature
from ..geometry.transforms import Affine, Matrix
from ..images.image import Image
from ..images.placing import comparable
from ..io.images import ImageSource
from ..io.series import as_frames
from ..measures import Measure
from ..paths import files_among
from ..progress import Listener
from ..results.links import between
from ..results.mapping import Side
from ..results.result import Result
from ..results.space import Space
from ..similarity.problem import Problem
from .answer import results_of
from .bending import deform, require_a_mesh
from .pair import as_start
from .together import align_together


def register_group(
    images: Any,
    transform: str = "rigid",
    *,
    masks: Sequence[ImageSource | None] | ImageSource | None = None,
    initial: Sequence[Any] | None = None,
    features: Feature | str | None = None,
    measure: Measure | str | None = None,
    search: bool | None = None,
    grid_spacing: ArrayLike | None = None,
    stiffness: float = 1.0,
    effort: float = 1.0,
    levels: Sequence[float] | None = None,
    hold: Collection[str] | None = None,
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
    initial
        A list with a start for each image: a matrix from the common space to that image, in any form that `register`
        takes, such as an earlier result. None stands for the image's header.
    search
        Whether to look for each image's start. It is on unless `initial` is given.
    transform, features, measure, grid_spacing, stiffness, effort, levels, hold, seed, threads, progress
        As in `register`.

    Returns
    -------
    list of Result
        One for each image. Its `fixed_to_moving` maps the common space to that image. The transforms of the reliable
        ones average to the identity, or with `initial` their changes do.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> results = hdmi.register_group(["fixed.mha", "moving.mha", "third.mha"])
    >>> [result.reliable for result in results]
    [True, True, True]
    """
    with running(Settings.among(locals()), progress) as plan:
        frames = comparable(as_frames(images))
        masks = masks if isinstance(masks, list | tuple) else [masks] * len(frames)
        _require_a_group(frames, masks)
        starts = None if initial is None else Affine(_matrices(one_each(initial, frames, "initial"), frames))
        plan = plan.starting_at(starts, frames[0].grid)
        named = {f"number {n}": frame for n, frame in enumerate(frames)}
        problem = Problem.create(named, masks, features, measure, levels)
        require_a_mesh(plan, problem)
        placing, bending = plan.parts([1, {"bspline": 2, "dense": 6}.get(transform, 0)])
        answer = align_together(placing, problem)
        answer = deform(bending, answer) if plan.settings.bends else answer
    common = Space(answer.found.grid)
    spaces: list[dict[Side, Space]] = [{"fixed": common, "moving": Space(frame.grid, frame)} for frame in frames]
    return results_of(plan, answer, spaces, files_among(images, masks, initial))


def _matrices(initial: list[Any], images: list[Image]) -> Matrix:
    matrices = np.tile(np.eye(images[0].grid.dimension + 1), (len(images), 1, 1))
    for number, (given, image) in enumerate(zip(initial, images, strict=True)):
        if given is not None:
            if not isinstance(start := as_start(between(given, {"moving": Space(image.grid)}), image.grid), Affine):
                raise InputError(f"The initial transform of image {number} is a deformation. Pass matrices.")
            matrices[number] = start.matrix
    return matrices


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
