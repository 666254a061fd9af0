"""Multi-atlas segmentation: atlases are registered to an image, and vote on each of its pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputError, RegistrationError, notify
from ..images.image import Image
from ..images.labels import label_image
from ..images.resampling import for_resampling, resample
from ..images.standardize import standardize
from ..io.images import ImageSource, as_image, as_label_image
from ..parallel import using_threads
from ..progress import Listener, reporting
from ..recipes.pair import register
from .voting import Vote, elected, local_agreement


def fuse_labels(
    image: ImageSource,
    atlases: Sequence[tuple[ImageSource, ImageSource]],
    transform: str = "dense",
    *,
    mask: ImageSource | None = None,
    threads: int | None = None,
    progress: bool | Listener = False,
    **options: Any,
) -> Any:
    """Label an image by registering atlases to it, and letting them vote on each pixel.

    An atlas's vote counts by how well it agrees with the image around that pixel. An atlas that does not match reliably
    is left out, with a warning.

    Parameters
    ----------
    image
        The image to label, in any form that `register` takes.
    atlases
        A list of pairs, each of an image and its labels. They need not have the contrast of `image`.
    mask
        An image that is not zero on the part of `image` to register by.
    transform, threads, progress
        As in `register`.
    **options
        Further keywords of `register`.

    Returns
    -------
    image
        The labels, in the type that `image` was given as. They are 0 where no atlas reaches.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> atlases = [("subject2.mha", "labels2.mha"), ("subject3.mha", "labels3.mha")]
    >>> hdmi.fuse_labels("subject1.mha", atlases).GetSize()
    (128, 128)
    """
    is_listed = isinstance(atlases, list | tuple) and all(isinstance(own, list | tuple) for own in atlases)
    if not is_listed or {len(own) for own in atlases} != {2}:
        raise InputError("atlases must list one or more pairs, each of an image and its labels.")
    with using_threads(threads), reporting(progress) as report:
        target = as_image(image, "image")
        grid, values, votes, doubts = target.grid, _standardized(target), [], []
        for number, (atlas, stretch) in enumerate(zip(atlases, report.parts([1] * len(atlases)), strict=True)):
            moving = as_image(atlas[0], f"image of atlas {number}")
            labels = as_label_image(atlas[1], moving.grid, f"labels of atlas {number}")
            result = register(target, moving, transform, fixed_mask=mask, progress=stretch, **options)
            if not result.reliable:
                doubts.append(f"Atlas {number} is left out, since it is {result.verdict}.")
                continue
            tabulated = for_resampling(result.transform, grid)
            weights = local_agreement(values, resample(_standardized(moving), grid, tabulated, "linear", np.nan))
            moved = resample(labels, grid, tabulated, "nearest", 0)
            votes.append(Vote(moved.read(0, ())[..., 0], weights))
        if not votes:
            raise RegistrationError(f"No atlas matches the image. {doubts[0]}")
        for doubt in doubts:
            notify(doubt)
        return label_image(elected(votes, grid), target).as_given()


def _standardized(image: Image) -> Image:
    raster = standardize(image, None, "image")
    values = Image(raster.pixels, raster.grid)
    return values if raster.grid.matches(image.grid) else resample(values, image.grid, None, "linear", np.nan)
