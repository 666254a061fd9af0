"""The commands. Each returns its exit status, and its docstring is its help."""

from argparse import Namespace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...grid import Grid
from ...images.image import Image
from ...images.resampling import Resampling
from ...images.units import require_same_unit
from ...io.formats import read_image, require_writable, write_image
from ...io.images import as_frames, as_image, on_grid
from ...io.staging import Destination
from ...io.transforms import as_transform
from ...outputs.folder import NAMES, ImageOutput, save_group, save_result, transform_name
from ...outputs.summary import as_it_was_read, read_summary, recorded_grids
from ...parallel import map_threads
from ...paths import paths_among
from ...registration.progress import reporting
from ...registration.result import Result
from ...workflows import pair
from ...workflows.cohort import register_many, short_names
from ...workflows.group import register_group
from ..criterion import Criterion
from .choices import FEATURES, MEASURES
from .messages import DONE, report, say
from .profile import Sweep


def register(arguments: Namespace) -> int:
    """Register a moving image to a fixed one."""
    fixed, moving = [arguments.fixed, *arguments.fixed_channel], [arguments.moving, *arguments.moving_channel]
    options = _options(
        arguments, "fixed_mask", "moving_mask", "initial", "search", "any_rotation", "allow_mirror", "hold"
    )
    result = _register_and_save(fixed, moving, arguments, options)
    return report([result], [str(arguments.output)], [read_summary(arguments.output)], arguments)


def demo(arguments: Namespace) -> int:
    """Register a generated 3D pair of two modalities, and compare with the known truth."""
    fixed, moving, truth = (
        Path(str(files("itk_hdmi.data") / name)) for name in ("fixed.mha", "moving.mha", "truth.tfm")
    )
    arguments.overwrite |= read_summary(arguments.output).get("inputs", {}).get("fixed") == [str(fixed)]  # a demo's own
    result = _register_and_save([fixed], [moving], arguments, {"seed": arguments.seed, "threads": arguments.threads})
    corners = result.fixed_grid.corners(0.5)
    targets, found = as_transform(truth, 3).map(corners), result.transform.map(corners)
    before, after = (np.linalg.norm(points - targets, axis=1).mean() for points in (corners, found))
    print(f"Error against the known truth: {after:.2f} mm ({before:.1f} mm before registration)")
    return report([result], [str(arguments.output)], [read_summary(arguments.output)], arguments)


def _register_and_save(fixed: list[Path], moving: list[Path], arguments: Namespace, options: dict[str, Any]) -> Result:
    destination = _destination(arguments, arguments.output, NAMES, fixed, moving)
    images = map_threads(lambda task: as_image(*task), [(fixed, "fixed image"), (moving, "moving image")])
    output = ImageOutput(fixed[0].name, arguments.interpolation, arguments.fill)
    output.require_fits(images[1])
    with reporting(not arguments.quiet) as progress:
        result = pair.register(images[0], images[1], progress=progress.part(0, 0.9), **options)
        progress(0.9, "writing")
        inputs = {"fixed": fixed, "moving": moving} | {
            key: path for key, path in options.items() if isinstance(path, Path)
        }
        save_result(result, images[0], output, destination, {"inputs": inputs})
    return result


def apply(arguments: Namespace) -> int:
    """Carry an image through a saved transform or its inverse."""
    path = arguments.transform
    path = path / transform_name(read_summary(path)) if path.is_dir() else path
    require_writable(arguments.output)
    destination = _destination(arguments, arguments.output.parent, [arguments.output.name], path)
    image, grid = _placed(arguments, path)
    found = as_transform(path, image.grid.dimension)
    transform = (found.inverse() if arguments.inverse else found).to_sitk()
    resampling = Resampling.choose(image, grid, transform, arguments.interpolation, arguments.fill)
    moved = resampling.apply(image, grid, transform)
    with destination.staged(label=arguments.output.name) as folder:
        write_image(moved, folder / arguments.output.name)
    say(f"{arguments.output}: {resampling}")
    return DONE


def _placed(arguments: Namespace, transform: Path) -> tuple[Image, Grid]:
    """The image to carry, and the output's grid. A summary beside the transform says where each belongs."""
    source, target = ("fixed", "moving") if arguments.inverse else ("moving", "fixed")
    summary = read_summary(transform.parent)
    grids = recorded_grids(summary, transform.name)
    if not grids and not arguments.reference:
        raise InputError(
            f"No summary beside {transform} gives the output's grid. Pass the {target} image as --reference."
        )

    def read(path: Path, side: str, name: str) -> Image:
        image = read_image(path)
        return on_grid(as_it_was_read(image, grids[side], summary), grids[side], name) if grids else image

    image = read(arguments.image, source, "image to resample")
    grid = read(arguments.reference, target, "reference").grid if arguments.reference else grids[target]
    if not grids:
        require_same_unit(image.grid, grid, "The image and the reference")
    return image, grid


def group(arguments: Namespace) -> int:
    """Align several images, or the frames of a series, to their common mean."""
    images, masks = arguments.images, arguments.masks
    destination = _destination(arguments, arguments.output, NAMES[1:])
    names = short_names(images)
    frames = as_frames(images if len(images) > 1 else images[0])
    output = ImageOutput(images[0].name, arguments.interpolation, arguments.fill)
    for frame in frames:
        output.require_fits(frame)
    results = register_group(
        frames,
        masks=masks[0] if masks and len(masks) == 1 else masks,
        search=arguments.search is not False,
        progress=not arguments.quiet,
        **_options(arguments),
    )
    names = names if len(images) > 1 else [f"frame{number:03}" for number in range(len(results))]
    save_group(results, names, output, destination, {"inputs": {"images": images, "masks": masks}})
    return report(results, names, read_summary(arguments.output)["members"], arguments)


def batch(arguments: Namespace) -> int:
    """Register many images to one. A rerun skips those that are finished."""
    outcomes = register_many(
        arguments.fixed,
        arguments.moving,
        progress=not arguments.quiet,
        **_options(arguments, "fixed_mask", "initial", "search", "any_rotation", "allow_mirror", "hold"),
        **{
            key: getattr(arguments, key)
            for key in ("output", "overwrite", "interpolation", "fill", "workers", "scheduler")
        },
    )
    folders = [arguments.output / name for name in short_names(arguments.moving)]
    records = [read_summary(f) if isinstance(o, Result) else {} for f, o in zip(folders, outcomes, strict=True)]
    return report(outcomes, list(map(str, folders)), records, arguments)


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
    with destination.staged(label=arguments.output.name) as folder:
        sweep.draw(values, folder / arguments.output.name)
    print(f"{arguments.motion},mean,standard_deviation")
    for amount, row in zip(sweep.amounts, values.T, strict=True):
        print(f"{amount:.6g},{row.mean():.6g},{row.std(ddof=1):.3g}")
    return DONE


def _options(arguments: Namespace, *further: str) -> dict[str, Any]:
    names = ("transform", "grid_spacing", "stiffness", "effort", "levels", "seed", "threads", *further)
    chosen = {"features": FEATURES.get(arguments.features), "measure": MEASURES[arguments.measure]}
    return chosen | {name: getattr(arguments, name) for name in names}


def _destination(arguments: Namespace, folder: Path, names: Any, *further_inputs: Any) -> Destination:
    """Every path on the command line but the output is an input."""
    given = [
        value
        for key, value in vars(arguments).items()
        if key not in ("output", "hold") and isinstance(value, Path | list)
    ]
    destination = Destination(folder, paths_among(*given, *further_inputs), arguments.overwrite)
    destination.require_free(names)
    return destination
