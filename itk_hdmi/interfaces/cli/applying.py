"""The commands that follow a registration. Each returns its exit status, and its docstring is its help."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...images.image import Image
from ...images.units import require_same_unit
from ...io.formats import read_image, require_writable, suffix_for, write_image
from ...io.series import Series, as_series
from ...parallel import using_threads
from ...recipes import evaluation
from ...recipes.cohort import short_names
from ...results import links
from ...results.mapping import Mapping
from ...results.points import carry_points
from ...results.report.scene import unit_of
from ...results.summary import doubts_of, read_summary
from .destinations import INVERTED, destination_for
from .messages import abridged, say
from .statuses import DONE, UNRELIABLE


def apply(arguments: Namespace) -> int:
    """Carry images or series through a saved transform, a chain of them, or a group's."""
    output, is_group = arguments.output, "members" in read_summary(arguments.transform)
    is_one_file = len(arguments.images) == 1 and not (is_group and arguments.inverse)
    if is_one_file:
        require_writable(output)
    destination = destination_for(arguments, *((output.parent, [output.name]) if is_one_file else (output, [])))
    reference, said = arguments.reference and read_image(arguments.reference), []
    with using_threads(arguments.threads), destination.staged(label=output.name if is_one_file else None) as folder:
        for name, image, mappings in _tasks(arguments, reference):
            moved, how = _carried(image, mappings, reference, arguments)
            suffix = moved.suffix_for(image.name) if isinstance(moved, Series) else suffix_for(moved, image.name)
            name = output.name if is_one_file else name + suffix
            destination.require_free([name])
            moved.write(folder / name) if isinstance(moved, Series) else write_image(moved, folder / name)
            said.append(f"{destination.folder / name}: {how}")
    say("\n".join(said))
    return _status(arguments)


def _tasks(arguments: Namespace, reference: Image | None) -> list[tuple[str, Path, list[Mapping]]]:
    """For each output: its name, its image, and the mapping for that, or one for each of its frames."""
    images, sides = arguments.images, ["fixed", "moving"][:: -1 if arguments.inverse else 1]
    given = dict(zip(sides, (reference, _first_frame(images[0])), strict=True)) if arguments.format == "fsl" else {}
    found = _chained(arguments, **given)
    mappings = [own.inverse() if arguments.inverse else own for own in (found if isinstance(found, list) else [found])]
    if not isinstance(found, list):
        return [(name, image, mappings) for name, image in zip(short_names(images), images, strict=True)]
    members = [member["name"] for member in read_summary(arguments.transform).get("members", [])]
    if len(images) == 1 and not (members and arguments.inverse):
        return [("", images[0], mappings)]
    if len(images) not in (1, len(mappings)):
        raise InputError(
            f"The group has {len(mappings)} members. Pass an image for each, in their order, or one series."
        )
    names = members if len(images) == 1 else short_names(images)
    return [(name, images[number % len(images)], [mappings[number]]) for number, name in enumerate(names)]


def _first_frame(path: Path) -> Image:
    return source.like if isinstance(source := as_series(path, 3), Series) else source


def _carried(path: Path, mappings: list[Mapping], reference: Image | None, arguments: Namespace) -> tuple[Any, str]:
    first, options = mappings[0], (arguments.interpolation, arguments.fill, reference, arguments.vectors)
    if first.spaces["fixed"].grid is None and reference is None:
        side = "moving" if arguments.inverse else "fixed"
        raise InputError(f"No summary gives the output's grid. Pass the {side} image as --reference.")
    source = as_series(path, first.transform.dimension)
    frames = source.frames if isinstance(source, Series) else [source]
    if reference is not None and first.spaces["moving"].grid is None:
        require_same_unit(frames[0].grid, reference.grid, "The image and the reference")
    if len(mappings) == 1:
        moved, resampling = first.carry(source, *options)
        is_copy = first.spaces["moving"].placed(frames[0], "image")[1]
        return moved, f"{'taken for a finer copy of the image that was registered, ' * is_copy}{resampling}"
    if len(frames) != len(mappings):
        raise InputError(
            f"The group has {len(mappings)} members. Pass an image for each, or a series of so many frames."
        )
    resampling = first.carry(frames[0], *options)[1]
    alike = resampling.interpolation, *options[1:]
    carried: Any = (mapping.carry(frame, *alike)[0] for mapping, frame in zip(mappings, frames, strict=True))
    return Series.of(carried, len(frames), source.timing), str(resampling)


def points(arguments: Namespace) -> int:
    """Carry a table of points, Slicer's markups or GeoJSON annotations to the other image."""
    destination_for(arguments, arguments.output.parent, [arguments.output.name])
    options = {name: getattr(arguments, name) for name in ("to", "coordinates", "columns", "decimal", "overwrite")}
    count = carry_points(_with_images(arguments), arguments.points, arguments.output, **options)
    say(f"{arguments.output}: {count:,} points, carried to the {arguments.to} image")
    return _status(arguments)


def export(arguments: Namespace) -> int:
    """Write a transform for another tool, or bring one in from another tool."""
    destination_for(arguments, arguments.output.parent, [arguments.output.name])
    _with_images(arguments).export(arguments.output, arguments.to, overwrite=arguments.overwrite)
    say(f"{arguments.output}: written")
    return _status(arguments)


def evaluate(arguments: Namespace) -> int:
    """Measure a transform by landmarks, by labels and by its Jacobian."""
    output = arguments.output
    destination = output and destination_for(arguments, output.parent, [output.name])
    mapping, landmarks = _with_images(arguments), landmark_files(arguments)
    figures = evaluation.evaluate(
        mapping, landmarks=landmarks, labels=arguments.labels, coordinates=arguments.coordinates
    )
    if "landmarks" in figures:
        unit = "" if (grid := mapping.spaces["moving"].grid) is None else f" in {unit_of(grid)}"
        form = "mean {mean:.3g}, median {median:.3g}, largest {max:.3g}; the mean before was {before:.3g}"
        say(f"Landmark error{unit}: {form.format(**figures['landmarks'])}")
    if "dice" in figures:
        say("\n".join(f"Dice of label {name}: {dice:.3f}" for name, dice in figures["dice"]["labels"].items()))
        say(f"Mean Dice: {figures['dice']['mean']:.3f}")
    if "jacobian" in figures:
        form = "from {min:.3g} to {max:.3g}, mean {mean:.3g}, sd of its logarithm {log_sd:.3g}, folded {folded:.3%}"
        say(f"Jacobian determinant: {form.format(**figures['jacobian'])}")
    if destination:
        with destination.staged(label=output.name) as folder:
            (folder / output.name).write_text(json.dumps(figures, indent=2) + "\n")
    return DONE


def landmark_files(arguments: Namespace) -> tuple[Path, Path] | None:
    if arguments.landmarks and len(arguments.landmarks) > 2:
        raise InputError("--landmarks takes the fixed points and the moving ones, or one table that has both.")
    return arguments.landmarks and (arguments.landmarks[0], arguments.landmarks[-1])


def _status(arguments: Namespace) -> int:
    """Say which of the results that were used are unreliable."""
    paths = [_unmarked(path) for path in (arguments.transform, *arguments.then)]
    doubts = [doubt for path in paths for doubt in doubts_of(path)]
    if doubts:
        say("\n".join([*abridged(doubts), "The output is kept, but is no better than that."]), is_trouble=True)
    return UNRELIABLE if doubts else DONE


def _with_images(arguments: Namespace) -> Mapping:
    return links.only(_chained(arguments, arguments.fixed, arguments.moving), arguments.transform)


def _chained(arguments: Namespace, fixed: Any = None, moving: Any = None) -> Mapping | list[Mapping]:
    """The images are those at the chain's two ends. A link by itself may have a transform for each of a group."""
    if not arguments.then:
        return _link(arguments.transform, arguments.format, fixed, moving)
    if arguments.format == "fsl":
        raise InputError("FSL's matrix needs its own two images. Convert it by `itk-hdmi export` before chaining it.")
    paths = arguments.transform, *arguments.then
    whole = links.chain(*(links.only(_link(path, arguments.format), _unmarked(path)) for path in paths))
    return links.as_mapping(whole, fixed=fixed, moving=moving)


def _link(path: Path, format: str | None, fixed: Any = None, moving: Any = None) -> Mapping | list[Mapping]:
    if (own := _unmarked(path)) != path:
        return links.as_mapping(own, fixed=moving, moving=fixed, format=format).inverse()
    return links.load(path, fixed=fixed, moving=moving, format=format)


def _unmarked(path: Path) -> Path:
    return path if path.exists() else Path(str(path).removeprefix(INVERTED))
