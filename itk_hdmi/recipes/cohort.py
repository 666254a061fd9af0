"""Many images to one, on local processes or a Dask cluster."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..engine.settings import Settings, one_each
from ..errors import InputError, RegistrationError
from ..images.image import Image
from ..images.resampling import require_resampling
from ..io.images import ImageSource, as_image, as_mask, on_grid
from ..io.transforms import as_sitk_transform
from ..paths import file_of, paths_among, split_series
from ..progress import Listener, reporting
from ..results.folder import NAMES, ImageOutput, save_result
from ..results.index import require_room_for_index, write_index
from ..results.loading import load_results
from ..results.result import Result
from ..results.space import Space, checksum_of
from ..results.summary import read_summary, recorded_grids
from ..staging import Destination
from .fingerprint import counted_options, fingerprint
from .pair import as_initial, register
from .workers import Workers, portable

Outcome = Result | InputError | RegistrationError


def register_many(
    fixed: ImageSource,
    moving: Sequence[ImageSource],
    transform: str = "rigid",
    *,
    moving_masks: Sequence[ImageSource | None] | None = None,
    labels: Sequence[ImageSource | None] | None = None,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    interpolation: str = "auto",
    fill: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | Listener = False,
    **options: Any,
) -> list[Outcome]:
    """Register each of many images to one, in several processes.

    Parameters
    ----------
    fixed, transform, progress
        As in `register`.
    moving
        A list of images.
    moving_masks
        A list with a mask or None for each moving image.
    labels
        A list with a label image or None for each moving image. They are carried along, and saved.
    output
        A folder in which each result gets a folder of its own, beside a table of all verdicts and an index page. A
        rerun loads the results that are there for the same images and settings.
    overwrite
        Whether to replace results that are there for other images or settings.
    interpolation, fill
        As in `Result.resample`, for the images that are saved.
    workers
        The number of local processes. The default is one for each core.
    scheduler
        The address of a Dask cluster to use in their place. Its workers must see the same files.
    **options
        Further keywords of `register`.

    Returns
    -------
    list
        For each moving image, its `Result`, or the exception that it raised. One failure does not stop the rest.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> outcomes = hdmi.register_many("fixed.mha", ["moving.mha", "missing.mha"], workers=1)
    >>> [type(outcome).__name__ for outcome in outcomes]
    ['Result', 'InputError']
    """
    if not isinstance(moving, list | tuple):
        raise InputError(f"moving must be a list of images, not a {type(moving).__name__}.")
    team = Workers.create(workers, scheduler, len(moving))
    if labels is not None and output is None:
        raise InputError("Labels are carried along to be saved. Pass an output, or call each result's resample.")
    if moving_masks is not None and options.get("moving_mask") is not None:
        raise InputError("Pass either one moving_mask for all, or moving_masks with one for each.")
    masks, labels = one_each(moving_masks, moving, "moving_masks"), one_each(labels, moving, "labels")
    inputs = paths_among(fixed, *moving, *masks, *labels, *options.values())
    saved = ImageOutput("".join(map(str, paths_among(fixed)[:1])), interpolation, fill)
    study = _Study.create(fixed, saved, options | {"transform": transform}, team.threads)
    destinations: list[Destination | None] = [None] * len(moving)
    if output is not None:
        inputs = tuple(path.absolute() for path in inputs)
        require_room_for_index(Destination(Path(output), inputs, overwrite))
        destinations = [Destination(Path(output).absolute() / name, inputs, overwrite) for name in short_names(moving)]

    subjects = list(zip(*(map(portable, own) for own in (moving, masks, labels)), destinations, strict=True))
    outcomes: dict[int, Outcome] = {}
    with reporting(progress) as report:

        def collect(number: int, outcome: Any) -> None:
            if not isinstance(outcome, Outcome):
                outcome = RegistrationError(f"Its worker failed, perhaps for lack of memory: {outcome!r}")
            if isinstance(outcome, Result):
                outcome.spaces["fixed"] = replace(study.fixed, grid=outcome.fixed_grid)
            outcomes[number] = outcome
            report(len(outcomes) / len(subjects), f"{len(outcomes)} of {len(subjects)}")

        try:
            with team.started() as run:
                run(_Study.register, study, subjects, collect)
        finally:
            for destination in filter(None, destinations):
                destination.sweep()
    found = [outcomes[number] for number in range(len(subjects))]
    if output is not None:
        failures = {
            name: str(own) for name, own in zip(short_names(moving), found, strict=True) if not isinstance(own, Result)
        }
        write_index(Destination(Path(output), inputs, overwrite), failures)
    return found


def short_names(images: Sequence[ImageSource]) -> list[str]:
    """For each file, the shortest end of its path that tells all apart. Anything else gets its number."""
    paths = {
        number: Path(os.path.abspath(found[0])) for number, image in enumerate(images) if (found := paths_among(image))
    }
    namings: list[Callable[[Path], str]] = [_stem, lambda path: path.name]
    for depth in range(max((len(path.parts) for path in paths.values()), default=0) + 1):
        for naming in namings:
            names = [
                "_".join([*paths[n].parts[1:][-depth - 1 : -1], naming(paths[n])]) if n in paths else f"{n:03}"
                for n in range(len(images))
            ]
            if len({name.casefold() for name in names}) == len(names):
                return names
    raise InputError("A file is listed twice. Pass each image once.")


def _stem(path: Path) -> str:
    """A file's name without its suffixes. It is never "." or "..", which as a folder would lead out of the output."""
    if (parts := split_series(path))[1] is not None:
        return f"{parts[0].name}_{parts[1]}"
    stem = Path(path.name.removesuffix(".gz")).stem
    return path.name if path.is_dir() or not stem.strip(".") else stem


@dataclass(frozen=True, eq=False)
class _Study:
    """What all subjects share."""

    fixed: Space
    output: ImageOutput
    options: dict[str, Any]
    """For `register`."""
    counted: dict[str, Any]
    """The options that decide whether a stored result is the one asked for."""

    @classmethod
    def create(cls, fixed: ImageSource, output: ImageOutput, options: dict[str, Any], threads: int) -> _Study:
        """Whatever would fail every subject fails here, once."""
        signature = inspect.signature(register)
        signature.bind(None, None, **options)
        defaults = {name: parameter.default for name, parameter in list(signature.parameters.items())[2:]}
        options = defaults | options
        settings = Settings.among(options)
        require_resampling(output.interpolation, output.fill)
        image = as_image(fixed, "fixed image")
        options |= {"features": settings.features, "measure": None if options["measure"] is None else settings.measure}
        options["fixed_mask"] = as_mask(options["fixed_mask"], image.grid, "fixed mask")
        if options["moving_mask"] is not None and not isinstance(options["moving_mask"], np.ndarray):
            options["moving_mask"] = as_image(options["moving_mask"], "moving mask")
        space = Space(image.grid, image, file_of(fixed), options["fixed_mask"])
        if options["initial"] is not None:
            start = as_initial(options["initial"], options["transform"], {"fixed": space, "moving": Space()})
            options["initial"] = as_sitk_transform(start, image.grid.dimension)
        counted = counted_options(
            options | asdict(output) | {"threads": None}, defaults | asdict(ImageOutput(output.like))
        )
        return cls(space, output, options | {"threads": options["threads"] or threads}, counted)

    def register(
        self, source: ImageSource, mask: ImageSource, labels: ImageSource, destination: Destination | None
    ) -> Outcome:
        """Register one subject.

        The result is stripped of its images, so that a whole cohort's results fit in memory.
        """
        try:
            moving = as_image(source, "moving image")
            result = self._register(moving, source, mask, labels, destination)
        except (InputError, RegistrationError) as error:
            return error
        image = source if isinstance(source, Path) else moving
        kept = Space(result.grid("moving"), image, file_of(source), checksum=checksum_of(moving))
        return replace(
            result, spaces={"fixed": Space(result.fixed_grid), "moving": kept}, inputs=paths_among(source, mask, labels)
        )

    def _register(self, moving: Image, source: Any, mask: Any, labels: Any, destination: Destination | None) -> Result:
        fixed = self.fixed.image
        assert isinstance(fixed, Image)
        own: dict[str, Any] = {} if mask is None else {"moving_mask": on_grid(mask, moving.grid, "moving mask")}
        if destination is None:
            return register(fixed, moving, **self.options | own)

        labels = None if labels is None else on_grid(labels, moving.grid, "labels")
        counted = self.counted | own | ({} if labels is None else {"labels": labels})
        summary = read_summary(destination.folder)
        if summary and summary.get("fingerprint") == fingerprint(fixed, moving, counted, recorded_grids(summary)):
            if all((destination.folder / name).exists() for name in summary["files"]):
                (stored,) = load_results(destination.folder, summary).values()
                return replace(stored, is_itk="itk" in (fixed.kind, moving.kind), stored={})
            destination = replace(destination, overwrite=True)
        destination.require_free(NAMES)
        self.output.require_fits(moving)
        result = register(fixed, moving, **self.options | own)
        named = replace(result.spaces["moving"], file=file_of(source))
        result = replace(result, spaces={"fixed": replace(self.fixed, grid=result.fixed_grid), "moving": named})
        inputs = {"fixed": self.output.like, "moving": paths_among(source)}
        about = {"inputs": inputs, "fingerprint": fingerprint(fixed, moving, counted, {})}
        save_result(result, self.output, destination, about, labels)
        return result
