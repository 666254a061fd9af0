"""The commands for series, templates and regions. Each returns its exit status, and its docstring is its help."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...images.labels import label_image
from ...io.formats import require_writable, write_image
from ...io.images import as_image
from ...io.seeds import as_seeds
from ...recipes import series
from ...recipes.template import build_template, write_template
from ...results.folder import NAMES, ImageOutput
from ...results.report.motion import DISPLACEMENT
from ...results.report.overlay import overlay_of
from ...results.report.scene import unit_of
from ...results.result import Result
from ...segmentation import seeded
from .commands import chosen, registration_options
from .destinations import destination_for
from .messages import abridged, say
from .statuses import DONE, UNRELIABLE


def motion(arguments: Namespace) -> int:
    """Undo the motion in a series, and write it as a table."""
    destination_for(arguments, arguments.output, series.NAMES)  # so that a refusal costs no time
    frames = arguments.series if len(arguments.series) > 1 else arguments.series[0]
    options = registration_options(arguments, "reference", "mask", "bvecs", "radius", "interpolation", "fill")
    corrected = series.correct_motion(frames, progress=not arguments.quiet, **options)
    corrected.save(arguments.output, overwrite=arguments.overwrite)
    steps, unit = corrected.table[DISPLACEMENT][1:], unit_of(corrected.reference.grid)
    say(f"{arguments.output}: the framewise displacement has mean {steps.mean():.2g} and peak {steps.max():.2g} {unit}")
    return _tally(corrected.results, corrected.names, "frames", series.PLOT)


def template(arguments: Namespace) -> int:
    """Build the mean of many images, with the mean of their shapes."""
    images, masks = arguments.images, arguments.masks
    destination = destination_for(arguments, arguments.output, NAMES[1:])
    output = ImageOutput(images[0].name, arguments.interpolation, arguments.fill)
    output.require_fits(as_image(images[0], "image"))
    built = build_template(
        images,
        masks=masks * len(images) if masks and len(masks) == 1 else masks,
        search=arguments.search is not False,
        progress=not arguments.quiet,
        **registration_options(arguments, "levels", "rounds", "workers", "scheduler"),
    )
    write_template(built, destination, output, {"inputs": {"images": images, "masks": masks}})
    say(f"{arguments.output}: written")
    return _tally(built.results, built.names, "members", "report.html")


def segment(arguments: Namespace) -> int:
    """Divide an image into regions, from seeds or a rough outline."""
    name, suffix = arguments.output.name, require_writable(arguments.output)
    overlay = name[: -len(suffix)] + "_overlay.png"
    destination = destination_for(arguments, arguments.output.parent, [name, overlay])
    image = as_image([arguments.image, *arguments.channel], "image")
    seeds = as_seeds(arguments.seeds, image.grid)
    options = chosen(arguments, "rough", "mask", "features", "smoothness", "seed", "threads")
    labels = seeded.segment(replace(image, kind="array"), seeds, progress=not arguments.quiet, **options)
    with destination.staged(label=name) as folder:
        write_image(label_image(labels, image), folder / name)
        (folder / overlay).write_bytes(overlay_of(image, seeds, labels))
    for label, size in zip(*np.unique(labels, return_counts=True), strict=True):
        say(f"{arguments.output}: label {label} has {size:,} pixels")
    return DONE


def _tally(results: Sequence[Result], names: Sequence[str], what: str, picture: str) -> int:
    doubts = [f"{name}: {own.verdict}" for name, own in zip(names, results, strict=True) if not own.reliable]
    say(f"{len(results) - len(doubts)} of {len(results)} {what} are reliable.", is_trouble=bool(doubts))
    if doubts:
        say("\n".join([*abridged(doubts), f"The outputs are kept. Look at {picture}."]), is_trouble=True)
    return UNRELIABLE if doubts else DONE
