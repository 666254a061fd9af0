"""The commands. Each returns its exit status, and its docstring is its help."""

import sys
from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ..cohort import register_many, short_names
from ..criterion import Criterion
from ..errors import InputError
from ..grid import Grid
from ..images.formats import read_image, require_writable, write_image
from ..images.resampling import resample
from ..images.sources import as_image
from ..outputs.folder import NAMES, TRANSFORM, read_summary, save_group, save_result
from ..outputs.profile import Sweep
from ..outputs.staging import Destination, paths_among
from ..parallel import map_threads
from ..registration import pairwise
from ..registration.group import register_group
from ..registration.progress import reporting
from ..registration.result import Result
from ..transforms.inversion import inverse
from ..transforms.sources import as_sitk_transform, read_transform
from ..transforms.with_sitk import warp_of_sitk
from .choices import FEATURES, MEASURES

DONE, FAILED, UNRELIABLE = 0, 1, 3


def register(arguments: Namespace) -> int:
    """Register a moving image to a fixed one."""
    fixed, moving = [arguments.fixed, *arguments.fixed_channel], [arguments.moving, *arguments.moving_channel]
    options = _options(arguments, "fixed_mask", "moving_mask", "initial", "search", "any_rotation")
    return _status([_register_and_save(fixed, moving, arguments, options)], [str(arguments.output)])


def demo(arguments: Namespace) -> int:
    """Register a generated 3D pair of two modalities, and compare with the known truth."""
    fixed, moving, truth = (
        Path(str(files("itk_hdmi.data") / name)) for name in ("fixed.mha", "moving.mha", "truth.tfm")
    )
    arguments.overwrite |= read_summary(arguments.output).get("inputs", {}).get("fixed") == [str(fixed)]  # a demo's own
    result = _register_and_save([fixed], [moving], arguments, {"seed": arguments.seed, "threads": arguments.threads})
    corners = result.fixed_grid.corners(0.5)
    targets, found = (
        warp_of_sitk(transform).map(corners) for transform in (read_transform(truth), result.sitk_transform)
    )
    before, after = (np.linalg.norm(points - targets, axis=1).mean() for points in (corners, found))
    print(f"Error against the known truth: {after:.2f} mm ({before:.1f} mm before registration)")
    return _status([result], [str(arguments.output)])


def _register_and_save(fixed: list[Path], moving: list[Path], arguments: Namespace, options: dict[str, Any]) -> Result:
    destination = _destination(arguments, arguments.output, NAMES, fixed, moving)
    images = map_threads(lambda task: as_image(*task), [(fixed, "fixed image"), (moving, "moving image")])
    with reporting(not arguments.quiet) as progress:
        result = pairwise.register(images[0], images[1], progress=progress.part(0, 0.9), **options)
        progress(0.9, "writing")
        inputs = {"fixed": fixed, "moving": moving} | {
            key: path for key, path in options.items() if isinstance(path, Path)
        }
        save_result(result, images[0], fixed[0].name, destination, {"inputs": inputs})
    return result


def apply(arguments: Namespace) -> int:
    """Carry an image through a saved transform or its inverse."""
    path = arguments.transform / TRANSFORM if arguments.transform.is_dir() else arguments.transform
    require_writable(arguments.output)
    destination = _destination(arguments, arguments.output.parent, [arguments.output.name], path)
    image = read_image(arguments.image)
    transform = as_sitk_transform(path, image.grid.dimension)
    grid = read_image(arguments.reference).grid if arguments.reference else _recorded_grid(path, arguments.inverse)
    moved = resample(
        image, grid, inverse(transform) if arguments.inverse else transform, arguments.interpolation, arguments.fill
    )
    with destination.staged() as folder:
        write_image(moved, folder / arguments.output.name)
    return DONE


def _recorded_grid(transform: Path, is_inverse: bool) -> Grid:
    summary, side = read_summary(transform.parent), "moving" if is_inverse else "fixed"
    for record in summary.get("members", [summary]):
        if transform.name in record.get("files", []):
            return Grid.create(**record["grids"][side])
    raise InputError(f"No summary beside {transform} gives the output's grid. Pass the {side} image as --reference.")


def group(arguments: Namespace) -> int:
    """Align several images, or the frames of a series, to their common mean."""
    images, masks = arguments.images, arguments.masks
    destination = _destination(arguments, arguments.output, NAMES[1:])
    names = short_names(images)
    results = register_group(
        images if len(images) > 1 else images[0],
        masks=masks[0] if masks and len(masks) == 1 else masks,
        search=arguments.search is not False,
        progress=not arguments.quiet,
        **_options(arguments),
    )
    names = names if len(images) > 1 else [f"frame{number:03}" for number in range(len(results))]
    save_group(results, names, images[0].name, destination, {"inputs": {"images": images, "masks": masks}})
    return _status(results, names)


def batch(arguments: Namespace) -> int:
    """Register many images to one. A rerun skips those that are finished."""
    outcomes = register_many(
        arguments.fixed,
        arguments.moving,
        progress=not arguments.quiet,
        **_options(arguments, "fixed_mask", "initial", "search", "any_rotation"),
        **{key: getattr(arguments, key) for key in ("output", "overwrite", "workers", "scheduler")},
    )
    return _status(outcomes, [str(arguments.output / name) for name in short_names(arguments.moving)])


def profile(arguments: Namespace) -> int:
    """Plot the criterion against a rotation or a shift, with its standard deviation."""
    if arguments.output.suffix not in (".png", ".pdf", ".svg"):
        raise InputError(f"Cannot draw to {arguments.output}. End the name with .png, .pdf or .svg.")
    destination = _destination(arguments, arguments.output.parent, [arguments.output.name])
    fixed = as_image([arguments.fixed, *arguments.fixed_channel], "fixed image")
    sweep = Sweep.create(fixed.grid, arguments.motion, arguments.axis, arguments.range, arguments.steps)
    criterion = Criterion(
        fixed,
        [arguments.moving, *arguments.moving_channel],
        features=FEATURES.get(arguments.features),
        measure=MEASURES[arguments.measure],
        **{key: getattr(arguments, key) for key in ("fixed_mask", "moving_mask", "seed", "threads")},
    )
    with reporting(not arguments.quiet) as progress:
        values = sweep.measure(criterion, arguments.initial, arguments.repeats, progress)
    with destination.staged() as folder:
        sweep.draw(values, folder / arguments.output.name)
    print(f"{arguments.motion},mean,standard_deviation")
    for amount, row in zip(sweep.amounts, values.T, strict=True):
        print(f"{amount:.6g},{row.mean():.6g},{row.std(ddof=1):.3g}")
    return DONE


def _options(arguments: Namespace, *further: str) -> dict[str, Any]:
    names = ("transform", "grid_spacing", "stiffness", "seed", "threads", *further)
    chosen = {"features": FEATURES.get(arguments.features), "measure": MEASURES[arguments.measure]}
    return chosen | {name: getattr(arguments, name) for name in names}


def _destination(arguments: Namespace, folder: Path, names: Any, *further_inputs: Any) -> Destination:
    """Every path on the command line but the output is an input."""
    given = [value for key, value in vars(arguments).items() if key != "output" and isinstance(value, Path | list)]
    destination = Destination(folder, paths_among(*given, *further_inputs), arguments.overwrite)
    destination.require_free(names)
    return destination


def _status(outcomes: list[Any], names: list[str]) -> int:
    statuses = []
    for name, outcome in zip(names, outcomes, strict=True):
        statuses.append(FAILED if not isinstance(outcome, Result) else DONE if outcome.reliable else UNRELIABLE)
        line = f"failed: {outcome}" if statuses[-1] == FAILED else outcome.verdict
        print(f"{name}: {line}", file=sys.stdout if statuses[-1] == DONE else sys.stderr)
    if UNRELIABLE in statuses:
        print(
            "The outputs are kept. Look at report.png, then try --any-rotation, a mask or --initial.", file=sys.stderr
        )
    return FAILED if FAILED in statuses else max(statuses)
