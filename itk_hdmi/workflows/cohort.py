"""Many images to one, on local processes or a Dask cluster."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, RegistrationError, require_count
from ..images.image import Image, is_itk_object
from ..images.resampling import require_resampling
from ..io.images import ImageSource, as_image, as_mask
from ..io.staging import Destination
from ..io.transforms import as_sitk_transform
from ..outputs.folder import NAMES, ImageOutput, load_result, save_result, transform_name
from ..outputs.summary import read_summary, recorded_grids
from ..parallel import thread_count
from ..paths import paths_among
from ..registration.progress import Listener, reporting
from ..registration.result import Result
from .fingerprint import counted_options, fingerprint
from .pair import register
from .settings import require_settings
from .workers import on_cluster, on_processes

Outcome = Result | InputError | RegistrationError


def register_many(
    fixed: ImageSource,
    moving: Sequence[ImageSource],
    transform: str = "rigid",
    *,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    interpolation: str = "auto",
    fill: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | Listener = False,
    **options: Any,
) -> list[Outcome]:
    """`register(fixed, image, transform, **options)` for each of `moving`. A failure gives its error in its place.

    With `output`, each result is saved in a folder of its own, and a rerun loads those that are there for the same
    images and settings. Others are replaced only with `overwrite`. `interpolation` and `fill` are those of
    `Result.resample`, for the saved images. The work goes to `workers` local processes, or to the Dask cluster at the
    address `scheduler`, whose workers must see the same files.
    """
    if not isinstance(moving, list | tuple):
        raise InputError(f"moving must be a list of images, not a {type(moving).__name__}.")
    if scheduler is not None and workers is not None:
        raise InputError("A Dask cluster has its own workers. Pass either workers or scheduler.")
    workers = max(1, min(thread_count() if workers is None else require_count("workers", workers), len(moving)))
    inputs = paths_among(fixed, *moving, *options.values())
    saved = ImageOutput("".join(map(str, paths_among(fixed)[:1])), interpolation, fill)
    threads = 1 if scheduler else max(1, thread_count() // workers)
    study = _Study.create(fixed, saved, options | {"transform": transform}, threads)
    destinations: list[Destination | None] = [None] * len(moving)
    if output is not None:
        Destination(Path(output)).require_free([])
        inputs = tuple(path.absolute() for path in inputs)
        destinations = [Destination(Path(output).absolute() / name, inputs, overwrite) for name in short_names(moving)]

    subjects = [(_portable(image), destination) for image, destination in zip(moving, destinations, strict=True)]
    outcomes: dict[int, Outcome] = {}
    with reporting(progress) as report:

        def collect(number: int, outcome: Any) -> None:
            if not isinstance(outcome, Outcome):
                outcome = RegistrationError(f"Its worker failed, perhaps for lack of memory: {outcome!r}")
            outcomes[number] = outcome
            report(len(outcomes) / len(subjects), f"{len(outcomes)} of {len(subjects)}")

        try:
            if scheduler is None:
                on_processes(_Study.register, study, subjects, collect, workers)
            else:
                on_cluster(_Study.register, study, subjects, collect, scheduler)
        finally:
            for destination in filter(None, destinations):
                destination.sweep()
    return [outcomes[number] for number in range(len(subjects))]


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
    """Never "." or "..", which as a folder's name would lead out of the output."""
    stem = Path(path.name.removesuffix(".gz")).stem
    return path.name if path.is_dir() or not stem.strip(".") else stem


def _portable(source: ImageSource) -> ImageSource:
    """A form that means the same in another process."""
    if isinstance(source, list | tuple):
        return [_portable(part) for part in source]
    if isinstance(source, str | os.PathLike):
        return Path(source).absolute()
    return as_image(source, "image") if is_itk_object(source) else source


@dataclass(frozen=True, eq=False)
class _Study:
    """What all subjects share."""

    fixed: Image
    output: ImageOutput
    options: dict[str, Any]
    """For `register`."""
    counted: dict[str, Any]
    """The options that decide whether a stored result is the one asked for."""

    @classmethod
    def create(cls, fixed: ImageSource, output: ImageOutput, options: dict[str, Any], threads: int) -> "_Study":
        """Whatever would fail every subject fails here, once."""
        signature = inspect.signature(register)
        signature.bind(None, None, **options)
        defaults = {name: parameter.default for name, parameter in list(signature.parameters.items())[2:]}
        options = defaults | options
        require_settings(*(options[name] for name in ("transform", "grid_spacing", "stiffness", "effort")))
        require_resampling(output.interpolation, output.fill)
        image = as_image(fixed, "fixed image")
        options["fixed_mask"] = as_mask(options["fixed_mask"], image.grid, "fixed mask")
        if options["moving_mask"] is not None and not isinstance(options["moving_mask"], np.ndarray):
            options["moving_mask"] = as_image(options["moving_mask"], "moving mask")
        if options["initial"] is not None:
            options["initial"] = as_sitk_transform(options["initial"], image.grid.dimension)
        counted = counted_options(
            options | asdict(output) | {"threads": None}, defaults | asdict(ImageOutput(output.like))
        )
        return cls(image, output, options | {"threads": options["threads"] or threads}, counted)

    def register(self, source: ImageSource, destination: Destination | None) -> Outcome:
        try:
            moving = as_image(source, "moving image")
            kept = source if isinstance(source, Path) else moving
            if destination is None:
                return replace(register(self.fixed, moving, **self.options), moving_source=kept)

            summary = read_summary(destination.folder)
            if summary and summary.get("fingerprint") == self._fingerprint(moving, summary):
                if all((destination.folder / name).exists() for name in summary["files"]):
                    is_itk = "itk" in (self.fixed.kind, moving.kind)
                    return load_result(destination.folder, summary, self.fixed.grid, kept, is_itk)
                destination = replace(destination, overwrite=True)
            destination.require_free(NAMES)
            self.output.require_fits(moving)
            result = register(self.fixed, moving, **self.options)
            inputs = {"fixed": self.output.like, "moving": paths_among(source)}
            about = {"inputs": inputs, "fingerprint": self._fingerprint(moving, {})}
            save_result(result, self.fixed, self.output, destination, about)
            return replace(result, moving_source=kept)
        except (InputError, RegistrationError) as error:
            return error

    def _fingerprint(self, moving: Image, summary: dict[str, Any]) -> str:
        return fingerprint(self.fixed, moving, self.counted, recorded_grids(summary, transform_name(summary)))
