"""A result as a folder: the transform, the resampled image, a report and a summary."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..geometry.to_sitk import write_transform
from ..images.image import Image
from ..images.resampling import require_resampling
from ..io.formats import suffix_for, write_image
from ..io.transform_files import DENSE_TRANSFORM, TRANSFORM
from ..parallel import side_by_side
from ..staging import SUMMARY, Destination, with_results
from .registered import Registered
from .report.page import page_of
from .report.picture import picture_of
from .report.scene import Scene
from .space import checksum_of
from .summary import read_summary, write_summary

REPORT, PAGE, AGREEMENT = "report.png", "report.html", "agreement.mha"
NAMES = (TRANSFORM, REPORT, PAGE, SUMMARY)


@dataclass(frozen=True)
class ImageOutput:
    """How a result's resampled image is made. It takes the format of the file named `like`."""

    like: str
    interpolation: str = "auto"
    fill: float | None = None

    def require_fits(self, image: Image) -> None:
        require_resampling(self.interpolation, self.fill, image.dtype)


def save_result(
    result: Registered,
    output: ImageOutput,
    destination: Destination,
    about: dict[str, Any],
    labels: Image | None = None,
) -> None:
    """`about` goes into the summary. `labels` of the moving image are carried along."""
    with destination.staged(_earlier_files(destination)) as folder:
        record, reports = side_by_side(
            partial(_write_member, result, output, folder, ""),
            partial(_write_reports, partial(Scene.of_pair, result), folder),
        )
        files = [*record.pop("files"), *_write_agreement(result, folder), *reports]
        if labels is not None:
            files.append(_write_carried(result, labels, ImageOutput(output.like, "nearest", 0), folder, "labels")[0])
        sources = {side: space.file.absolute() for side, space in result.spaces.items() if space.file is not None}
        about = about | {"sources": sources, "checksums": {side: checksum_of(result.image(side)) for side in sources}}
        write_summary(about | {"settings": result.settings, **record, **_course_of(result)}, files, folder)


def save_alone(result: Registered, folder: Path, overwrite: bool) -> None:
    """Save a result from Python, with what it knows of its own inputs."""
    inputs = {side: space.file for side, space in result.spaces.items() if space.file is not None}
    destination = Destination(folder, with_results([*result.inputs, *inputs.values()], folder), overwrite)
    destination.require_free(NAMES)
    about = {"inputs": {side: [file] for side, file in inputs.items()}}
    save_result(result, ImageOutput(inputs.get("fixed", Path()).name), destination, about)


def save_group(
    results: Sequence[Registered],
    names: Sequence[str],
    output: ImageOutput | None,
    destination: Destination,
    about: dict[str, Any],
    write_more: Callable[[Path], list[str]] | None = None,
) -> None:
    """Without an `output`, the members' images are left out. `write_more` adds files, and gives their names."""
    are_joint = all(result.history is results[0].history for result in results)
    with destination.staged(_earlier_files(destination)) as folder:
        members: list[dict[str, Any]] = []
        for name, result in zip(names, results, strict=True):
            members.append({"name": name, **_write_member(result, output, folder, f"{name}_")})
            if not are_joint:
                members[-1]["files"] += _write_agreement(result, folder, f"{name}_")
                members[-1] |= _course_of(result)
        files = [name for member in members for name in member["files"]]
        files += _write_agreement(results[0], folder) if are_joint else []
        files += [] if write_more is None else write_more(folder)
        files += [] if output is None else _write_reports(partial(Scene.of_group, results, names), folder)
        summary = about | {
            "settings": results[0].settings,
            "reliable": all(result.reliable for result in results),
            "members": members,
            **(_course_of(results[0]) if are_joint else {"history": []}),
        }
        write_summary(summary, files, folder)


def _course_of(result: Registered) -> dict[str, Any]:
    decisions = [asdict(decision) | {"text": str(decision)} for decision in result.decisions]
    return {"decisions": decisions, "history": list(map(asdict, result.history))}


def _earlier_files(destination: Destination) -> list[str]:
    """The files of the result that will be replaced.

    The summary is removed first, so that an interrupted run cannot leave a mixture of two results that passes for one.
    """
    listed = read_summary(destination.folder).get("files", []) if destination.overwrite else []
    return [SUMMARY, *(Path(name).name for name in listed)] if listed else []


def _write_reports(new_scene: Callable[[], Scene], folder: Path) -> list[str]:
    picture = picture_of(scene := new_scene())
    (folder / REPORT).write_bytes(picture)
    (folder / PAGE).write_text(page_of(scene, picture), "utf-8")
    return [REPORT, PAGE]


def _write_agreement(result: Registered, folder: Path, prefix: str = "") -> list[str]:
    """Gives the file's name, if there is one."""
    if result.agreement is None:
        return []
    write_image(result.agreement, folder / (prefix + AGREEMENT))
    return [prefix + AGREEMENT]


def _write_carried(result: Registered, image: Image, output: ImageOutput, folder: Path, stem: str) -> tuple[str, dict]:
    """Gives the file's name, and the record of its resampling."""
    moved, resampling = result.carry(image, output.interpolation, output.fill)
    assert isinstance(moved, Image)
    write_image(moved, folder / (name := stem + suffix_for(moved, output.like)))
    return name, resampling.record()


def _write_member(result: Registered, output: ImageOutput | None, folder: Path, prefix: str) -> dict[str, Any]:
    """Gives what the summary says of it."""
    name, moving = prefix + (DENSE_TRANSFORM if result.settings["transform"] == "dense" else TRANSFORM), result.moving
    write_transform(result.sitk_transform, folder / name)
    record: dict[str, Any] = {"files": [name]}
    if output is not None:
        resampled, resampling = _write_carried(result, moving, output, folder, f"{prefix}resampled")
        record = {"files": [name, resampled], "resampling": resampling}
    return record | {
        "reliable": result.reliable,
        "verdict": asdict(result.verdict) | {"text": str(result.verdict)},
        "uncertainty": result.uncertainty,
        "movement": result.movement,
        **({} if result.agreement is None else {"least_jacobian": result.least_jacobian}),
        "stop_reason": result.stop_reason,
        "grids": {
            "fixed": result.fixed_grid.record(),
            "moving": (result.spaces["moving"].grid or moving.grid).record(),
        },
    }
