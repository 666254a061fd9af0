"""A template: the mean of many images, in the space that is the mean of theirs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine.fields import field_grid
from ..engine.motions import drift_of
from ..engine.settings import EFFORTS, Settings, one_each
from ..errors import InputError, RegistrationError, require_count
from ..features import Feature
from ..geometry.splines import Field, Spline
from ..geometry.transforms import Affine, Chain, Matrix, Transform, stages_of
from ..grid import Grid
from ..images.averaging import carried, mean_of, typical_grid
from ..images.image import Image
from ..io.formats import suffix_for, write_image
from ..io.images import ImageSource, as_image
from ..measures import Measure
from ..parallel import using_threads
from ..paths import file_of, paths_among
from ..progress import Listener, Progress, reporting
from ..results.folder import NAMES, ImageOutput, save_group
from ..results.result import Result
from ..results.space import Space
from ..similarity.scale import finest_voxel_size
from ..staging import Destination
from .cohort import short_names
from .members import Member, Members
from .workers import Workers, portable

EFFORT_BEFORE_THE_LAST_ROUND = 0.2  # the mean takes out the noise that so little leaves


@dataclass(frozen=True, eq=False, repr=False)
class Template:
    """A mean image, and how each member maps to it. `build_template` makes it.

    Attributes
    ----------
    mean
        The template as an `Image`. `image` gives it in your own type.
    results
        A `Result` for each member. Its `fixed_to_moving` maps points of the template to those of the member.
    names
        The names by which the members' files are saved.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> template = hdmi.build_template(["subject1.mha", "subject2.mha"], rounds=1)
    >>> labels_in_template = template.results[0].resample("labels1.mha")
    >>> template.save("template")
    """

    mean: Image
    results: list[Result]
    names: list[str]

    @property
    def image(self) -> Any:
        """The mean, of the type that the images were given as. Its background is near 0, and its bright part near 1."""
        return self.mean.as_given()

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the folder that `itk-hdmi template` does. `hdmi.load` gives its results.

        Parameters
        ----------
        folder
            It is made if it does not exist.
        overwrite
            Whether to replace an earlier result there.
        """
        files = paths_among(*(result.spaces["moving"].file for result in self.results))
        inputs = paths_among(files, *(result.inputs for result in self.results))
        (destination := Destination(Path(folder), inputs, overwrite)).require_free(NAMES[1:])
        write_template(self, destination, ImageOutput(files[0].name if files else ""), {"inputs": {"images": files}})

    def __repr__(self) -> str:
        return f"<Template: {sum(result.reliable for result in self.results)} of {len(self.results)} members reliable>"


def write_template(template: Template, destination: Destination, output: ImageOutput, about: dict[str, Any]) -> None:
    name = "template" + suffix_for(template.mean, output.like)

    def write_mean(folder: Path) -> list[str]:
        write_image(template.mean, folder / name)
        return [name]

    save_group(template.results, template.names, output, destination, about, write_mean)


def build_template(
    images: Sequence[ImageSource],
    transform: str = "dense",
    *,
    masks: Sequence[ImageSource | None] | None = None,
    rounds: int = 2,
    features: Feature | str | None = None,
    measure: Measure | str | None = None,
    search: bool = True,
    grid_spacing: ArrayLike | None = None,
    stiffness: float = 1.0,
    effort: float = 1.0,
    levels: Sequence[float] | None = None,
    seed: int = 0,
    threads: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | Listener = False,
) -> Template:
    """Build the mean of many images of one modality, with the mean of their shapes.

    A member whose result is unreliable is left out of the mean.

    Parameters
    ----------
    images
        A list of two or more images, which are the template's members.
    masks
        A list with a mask or None for each image.
    rounds
        The images are first aligned by matrices. In each round they are then registered to their mean, and give a new
        one.
    search
        Whether to look for each image's start. Without it, they start where their headers put them.
    workers, scheduler
        As in `register_many`.
    transform, features, measure, grid_spacing, stiffness, effort, levels, seed, threads, progress
        As in `register`.

    Returns
    -------
    Template
        The mean image, and each member's result.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.build_template(["subject1.mha", "subject2.mha", "subject3.mha"], transform="affine")
    <Template: 3 of 3 members reliable>
    """
    if not isinstance(images, list | tuple) or len(images) < 2:
        raise InputError("A template needs two or more images. Pass a list of them.")
    settings = Settings.among(locals())
    require_count("rounds", rounds)
    names = short_names(images)
    each = list(map(Member, names, portable(images), portable(one_each(masks, images, "masks"))))
    with using_threads(threads):
        team = Workers.create(workers, scheduler, len(images))
        with reporting(progress) as report, team.started() as on_workers:
            mean, results = _built(Members(each, on_workers), replace(settings, threads=team.threads), rounds, report)

    for member, result in zip(each, results, strict=True):
        file = file_of(member.image)
        result.spaces["fixed"] = Space(mean.grid, mean)
        image = file or as_image(member.image, "image")
        result.spaces["moving"] = replace(result.spaces["moving"], image=image, file=file)
    return Template(mean, results, names)


def _built(members: Members, settings: Settings, rounds: int, progress: Progress) -> tuple[Image, list[Result]]:
    def mean_under(transforms: list[Transform], fill: float = np.nan) -> Image:
        return mean_of((carried(members.each[n].normalized(), grid, transforms[n]) for n in _trusted(results)), fill)

    rough = replace(settings, effort=max(settings.effort * EFFORT_BEFORE_THE_LAST_ROUND, EFFORTS[0]))
    first, *others = progress.parts([1] * rounds + [3])
    results = members.placed(rough, first)
    for stretch in others:
        grid, transforms = _recentred(results)
        starts = [
            _matrix_of(transform) if result.reliable else None
            for transform, result in zip(transforms, results, strict=True)
        ]
        shared = mean_under(transforms), settings if stretch is others[-1] else rough, None
        results = members.registered(shared, starts, stretch)
    return mean_under([result.transform for result in results], fill=0), results


def _trusted(results: list[Result]) -> list[int]:
    if not (numbers := [number for number, result in enumerate(results) if result.reliable]):
        raise RegistrationError("No image matches reliably, so there is no mean. Register two as a pair to see why.")
    return numbers


def _matrix_of(transform: Transform) -> Matrix:
    """The product of its linear stages."""
    return reduce(np.matmul, [stage.matrix for stage in stages_of(transform)[::-1] if isinstance(stage, Affine)])


def _recentred(results: list[Result]) -> tuple[Grid, list[Transform]]:
    """A grid in the space from which the transforms average to the identity, and the transforms from there."""
    trusted, grid = [results[number] for number in _trusted(results)], results[0].fixed_grid
    matrices = np.array([_matrix_of(result.transform) for result in trusted])
    ahead: list[Transform] = [Affine(drift := drift_of(matrices, grid.center))]
    if splines := [own for result in trusted for own in stages_of(result.transform) if isinstance(own, Spline)]:
        nodes = field_grid(grid, finest_voxel_size([grid]))
        total = sum(spline.sampled_on(nodes).coefficients for spline in splines)
        ahead.append(Field(np.divide(total, -len(splines)), nodes))  # the mean is small, so its opposite undoes it
    grids = [result.grid("moving") for result in trusted]
    return typical_grid(grids, matrices @ drift), [Chain([*ahead, *stages_of(own.transform)]) for own in results]
