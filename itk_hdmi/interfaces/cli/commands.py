"""The commands that register. Each returns its exit status, and its docstring is its help."""

from argparse import Namespace
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...io.images import as_image
from ...io.series import as_frames, frame_names
from ...io.transforms import as_transform
from ...parallel import map_threads
from ...progress import reporting
from ...recipes import pair
from ...recipes.cohort import register_many, short_names
from ...recipes.group import register_group
from ...recipes.landmarks import landmark_pairs, start_from
from ...results.folder import NAMES, ImageOutput, save_group, save_result
from ...results.links import load
from ...results.mapping import Side
from ...results.result import Result
from ...results.space import Space
from ...results.summary import read_summary
from ..criterion import Criterion
from .applying import landmark_files
from .destinations import destination_for
from .messages import report, say
from .profile import Sweep
from .statuses import DONE

_OF_A_PAIR = "levels", "fixed_mask", "initial", "search", "any_rotation", "allow_mirror", "hold"


def register(arguments: Namespace) -> int:
    """Register a moving image to a fixed one."""
    fixed, moving = [arguments.fixed, *arguments.fixed_channel], [arguments.moving, *arguments.moving_channel]
    options = registration_options(arguments, *_OF_A_PAIR, "moving_mask")
    result = _register_and_save(fixed, moving, arguments, options)
    return report([result], [str(arguments.output)], [read_summary(arguments.output)], arguments)


def demo(arguments: Namespace) -> int:
    """Register a generated 3D pair of two modalities, and compare with the known truth."""
    fixed, moving, truth = (
        Path(str(files("itk_hdmi.data") / name)) for name in ("fixed.mha", "moving.mha", "truth.tfm")
    )
    arguments.overwrite |= read_summary(arguments.output).get("inputs", {}).get("fixed") == [str(fixed)]  # a demo's own
    result = _register_and_save([fixed], [moving], arguments, chosen(arguments, "seed", "threads"))
    corners = result.fixed_grid.corners(0.5)
    targets, found = as_transform(truth, 3).map(corners), result.transform.map(corners)
    before, after = (np.linalg.norm(points - targets, axis=1).mean() for points in (corners, found))
    print(f"Error against the known truth: {after:.2f} mm ({before:.1f} mm before registration)")
    return report([result], [str(arguments.output)], [read_summary(arguments.output)], arguments)


def samples(arguments: Namespace) -> int:
    """Write the generated files on which the manual's examples run."""
    from ...data.samples import write_samples

    with destination_for(arguments, arguments.output, []).staged() as folder:
        write_samples(folder)
    say(f"{arguments.output}: written")
    return DONE


def _register_and_save(fixed: list[Path], moving: list[Path], arguments: Namespace, options: dict[str, Any]) -> Result:
    destination = destination_for(arguments, arguments.output, NAMES, fixed, moving)
    images = map_threads(lambda task: as_image(*task), [(fixed, "fixed image"), (moving, "moving image")])
    output = ImageOutput(fixed[0].name, arguments.interpolation, arguments.fill)
    output.require_fits(images[1])
    if landmarks := landmark_files(arguments):
        spaces: dict[Side, Space] = {"fixed": Space.of(images[0], "fixed"), "moving": Space.of(images[1], "moving")}
        start = start_from(*landmark_pairs(*landmarks, spaces, arguments.coordinates), options["transform"], spaces)
        say(f"The landmarks' residuals are {', '.join(f'{residual:.3g}' for residual in start.residuals)}.")
        options = options | {"initial": start}
    with reporting(not arguments.quiet) as progress:
        result = pair.register(images[0], images[1], progress=progress.part(0, 0.9), **options)
        for side, paths in zip(result.spaces, (fixed, moving), strict=True):
            result.spaces[side] = replace(result.spaces[side], file=paths[0] if len(paths) == 1 else None)
        progress(0.9, "writing")
        inputs = {"fixed": fixed, "moving": moving} | {
            key: path for key, path in options.items() if isinstance(path, Path)
        }
        save_result(result, output, destination, {"inputs": inputs})
    return result


def group(arguments: Namespace) -> int:
    """Align several images, or the frames of a series, to their common mean."""
    images, masks, initial = arguments.images, arguments.masks, arguments.initial
    destination = destination_for(arguments, arguments.output, NAMES[1:])
    names = short_names(images)
    frames = as_frames(images if len(images) > 1 else images[0])
    output = ImageOutput(images[0].name, arguments.interpolation, arguments.fill)
    for frame in frames:
        output.require_fits(frame)
    results = register_group(
        frames,
        masks=masks[0] if masks and len(masks) == 1 else masks,
        initial=load(initial[0]) if initial and len(initial) == 1 else initial,
        progress=not arguments.quiet,
        **registration_options(arguments, "levels", "search", "hold"),
    )
    names = names if len(images) > 1 else frame_names(len(results))
    save_group(results, names, output, destination, {"inputs": {"images": images, "masks": masks, "initial": initial}})
    return report(results, names, read_summary(arguments.output)["members"], arguments)


def batch(arguments: Namespace) -> int:
    """Register many images to one. A rerun skips those that are finished."""
    of_a_cohort = "output", "overwrite", "interpolation", "fill", "workers", "scheduler", "moving_masks", "labels"
    outcomes = register_many(
        arguments.fixed,
        arguments.moving,
        progress=not arguments.quiet,
        **registration_options(arguments, *_OF_A_PAIR, *of_a_cohort),
    )
    folders = [arguments.output / name for name in short_names(arguments.moving)]
    records = [read_summary(f) if isinstance(o, Result) else {} for f, o in zip(folders, outcomes, strict=True)]
    return report(outcomes, list(map(str, folders)), records, arguments)


def profile(arguments: Namespace) -> int:
    """Plot the criterion against a rotation or a shift, with its standard deviation."""
    if arguments.output.suffix not in (".png", ".pdf", ".svg"):
        raise InputError(f"Cannot draw to {arguments.output}. End the name with .png, .pdf or .svg.")
    destination = destination_for(arguments, arguments.output.parent, [arguments.output.name])
    fixed = as_image([arguments.fixed, *arguments.fixed_channel], "fixed image")
    sweep = Sweep.create(fixed.grid, arguments.motion, arguments.axis, arguments.range, arguments.steps)
    criterion = Criterion(
        fixed,
        [arguments.moving, *arguments.moving_channel],
        **chosen(arguments, "features", "measure", "fixed_mask", "moving_mask", "seed", "threads"),
    )
    with reporting(not arguments.quiet) as progress:
        values = sweep.measure(criterion, arguments.initial, arguments.repeats, progress)
    with destination.staged(label=arguments.output.name) as folder:
        sweep.draw(values, folder / arguments.output.name)
    print(f"{arguments.motion},mean,standard_deviation")
    for amount, row in zip(sweep.amounts, values.T, strict=True):
        print(f"{amount:.6g},{row.mean():.6g},{row.std(ddof=1):.3g}")
    return DONE


def chosen(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def registration_options(arguments: Namespace, *further: str) -> dict[str, Any]:
    shared = "transform", "features", "measure", "grid_spacing", "stiffness", "effort", "seed", "threads"
    return chosen(arguments, *shared, *further)
