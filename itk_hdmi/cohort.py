"""Many images to one, on local processes or a Dask cluster."""

import hashlib
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from .errors import InputError, RegistrationError, require_count
from .features import FeatureImages
from .grid import Grid
from .images.image import Image, is_itk_object
from .images.sources import ImageSource, as_image, as_mask
from .measures import RegionalMutualInformation
from .outputs.folder import NAMES, load_result, read_summary, save_result
from .outputs.staging import Destination, paths_among
from .parallel import thread_count
from .registration.pairwise import register, require_transform
from .registration.progress import Listener, reporting
from .registration.result import Result
from .transforms.sources import as_sitk_transform
from .workers import on_cluster, on_processes

Outcome = Result | InputError | RegistrationError


def register_many(
    fixed: ImageSource,
    moving: Sequence[ImageSource],
    transform: str = "rigid",
    *,
    output: str | os.PathLike | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | Listener = False,
    **options: Any,
) -> list[Outcome]:
    """`register(fixed, image, transform, **options)` for each of `moving`. A failure gives its error in its place.

    With `output`, each result is saved in a folder of its own, and a rerun loads those that are there for the same
    images and settings. Others are replaced only with `overwrite`. The work goes to `workers` local processes, or to
    the Dask cluster at the address `scheduler`, whose workers must see the same files.
    """
    if not isinstance(moving, list | tuple):
        raise InputError(f"moving must be a list of images, not a {type(moving).__name__}.")
    if scheduler is not None and workers is not None:
        raise InputError("A Dask cluster has its own workers. Pass either workers or scheduler.")
    workers = max(1, min(thread_count() if workers is None else require_count("workers", workers), len(moving)))
    inputs = paths_among(fixed, *moving, *options.values())
    study = _Study.create(fixed, transform, options, 1 if scheduler else max(1, thread_count() // workers))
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
    return path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem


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
    fixed_name: str
    options: dict[str, Any]
    fingerprint: str
    threads: int

    @classmethod
    def create(cls, fixed: ImageSource, transform: str, options: dict[str, Any], threads: int) -> "_Study":
        """Whatever would fail every subject fails here, once."""
        call = inspect.signature(register).bind(None, None, transform, **options)
        call.apply_defaults()
        options = {key: value for key, value in call.arguments.items() if key not in ("fixed", "moving", "progress")}
        threads = options.pop("threads") or threads
        require_transform(transform, options["grid_spacing"], options["stiffness"])
        image = as_image(fixed, "fixed image")
        options["fixed_mask"] = as_mask(options["fixed_mask"], image.grid, "fixed mask")
        if options["moving_mask"] is not None and not isinstance(options["moving_mask"], np.ndarray):
            options["moving_mask"] = as_image(options["moving_mask"], "moving mask")
        if options["initial"] is not None:
            options["initial"] = as_sitk_transform(options["initial"], image.grid.dimension)
        return cls(image, "".join(map(str, paths_among(fixed)[:1])), options, _fingerprint([image, options]), threads)

    def register(self, source: ImageSource, destination: Destination | None) -> Outcome:
        try:
            moving = as_image(source, "moving image")
            kept = source if isinstance(source, Path) else moving
            if destination is not None:
                fingerprint = _fingerprint([self.fingerprint, moving])
                summary = read_summary(destination.folder)
                if summary.get("fingerprint") == fingerprint and all(
                    (destination.folder / name).exists() for name in summary["files"]
                ):
                    return load_result(
                        destination.folder, self.fixed.grid, kept, "itk" in (self.fixed.kind, moving.kind)
                    )
                destination = replace(
                    destination, overwrite=destination.overwrite or summary.get("fingerprint") == fingerprint
                )
                destination.require_free(NAMES)
            result = register(self.fixed, moving, threads=self.threads, **self.options)
            if destination is not None:
                about = {
                    "inputs": {"fixed": self.fixed_name, "moving": paths_among(source)},
                    "fingerprint": fingerprint,
                }
                save_result(result, self.fixed, self.fixed_name, destination, about)
            return replace(result, moving_source=kept)
        except (InputError, RegistrationError) as error:
            return error


def _fingerprint(value: Any) -> str:
    """Of content and not of file names or dates, so that a result is skipped only if it would come out the same."""
    if isinstance(value, np.ndarray):
        return hashlib.sha256(np.ascontiguousarray(value).data).hexdigest() + f"{value.shape}{value.dtype}"
    if isinstance(value, sitk.Transform):
        value = value.Downcast()
        is_composite = isinstance(value, sitk.CompositeTransform)
        parts = [value.GetNthTransform(n) for n in range(value.GetNumberOfTransforms())] if is_composite else []
        value = parts or [value.GetName(), np.array(value.GetFixedParameters() + value.GetParameters())]
    elif isinstance(value, Image | Grid):
        value = [value.pixels, value.grid, value.has_alpha] if isinstance(value, Image) else value.parameters()
    elif isinstance(value, FeatureImages):
        value = [as_image(value.fixed, "feature image"), as_image(value.moving, "feature image"), value.read_as]
    elif isinstance(value, RegionalMutualInformation):
        value = [repr(value), as_image(value.labels, "label image")]
    elif is_dataclass(value):
        value = [type(value).__name__, *(getattr(value, field.name) for field in fields(value))]
    elif isinstance(value, dict):
        value = list(value.items())
    text = " ".join(map(_fingerprint, value)) if isinstance(value, list | tuple) else repr(value)
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
