"""A result as a folder: the transform, the resampled image, a report and a summary."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..geometry.to_sitk import write_transform
from ..grid import Grid
from ..images.image import Image
from ..images.resampling import require_resampling
from ..io.formats import read_image, suffix_for, write_image
from ..io.transform_files import DENSE_TRANSFORM, TRANSFORM, read_transform
from ..parallel import side_by_side
from ..registration.ascent import Stage
from ..registration.mapping import OTHER
from ..registration.result import Result
from ..registration.space import Space, checksum_of
from ..registration.verdict import Verdict
from ..staging import SUMMARY, Destination, with_results
from .page import page_of
from .report import picture_of
from .scene import Scene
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
        require_resampling(self.interpolation, self.fill, image.pixels.dtype)


def save_result(
    result: Result, output: ImageOutput, destination: Destination, about: dict[str, Any], labels: Image | None = None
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
        history = list(map(asdict, result.history))
        write_summary(about | {"settings": result.settings, **record, "history": history}, files, folder)


def save_alone(result: Result, folder: Path, overwrite: bool) -> None:
    """Save a result from Python, with what it knows of its own inputs."""
    inputs = {side: space.file for side, space in result.spaces.items() if space.file is not None}
    destination = Destination(folder, with_results([*result.inputs, *inputs.values()], folder), overwrite)
    destination.require_free(NAMES)
    about = {"inputs": {side: [file] for side, file in inputs.items()}}
    save_result(result, ImageOutput(inputs.get("fixed", Path()).name), destination, about)


def save_group(
    results: Sequence[Result],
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
                members[-1]["history"] = list(map(asdict, result.history))
        files = [name for member in members for name in member["files"]]
        files += _write_agreement(results[0], folder) if are_joint else []
        files += [] if write_more is None else write_more(folder)
        files += [] if output is None else _write_reports(partial(Scene.of_group, results, names), folder)
        summary = about | {
            "settings": results[0].settings,
            "reliable": all(result.reliable for result in results),
            "members": members,
            "history": list(map(asdict, results[0].history)) if are_joint else [],
        }
        write_summary(summary, files, folder)


def load_results(folder: Path, summary: dict[str, Any], only: str | None = None) -> dict[str, Result]:
    """A pair's result or a group's, by the names of their transforms' files, or `only` that of one such file."""
    try:
        records = {record["files"][0]: record for record in summary.get("members", [summary] * bool(summary))}
        return {name: _loaded(folder, summary, own) for name, own in records.items() if only in (None, name)}
    except (LookupError, TypeError) as error:
        raise InputError(f"{folder / SUMMARY} is damaged: it lacks {error}. Pass a whole result.") from error


def _loaded(folder: Path, summary: dict[str, Any], record: dict[str, Any]) -> Result:
    transform, *others = (folder / Path(name).name for name in record["files"])
    files = {side: Path(name) for side, name in record.get("sources", {}).items()}
    is_old = summary["format_version"] == 1
    agreement = f"{record['name']}_{AGREEMENT}" if "name" in record and "history" in record else AGREEMENT
    stored = {"report": folder / REPORT} | ({"resampled": others[0]} if is_old or "resampling" in record else {})

    def space(side: str) -> Space:
        file, checksum = files.get(side), record.get("checksums", {}).get(side)
        return Space(Grid.from_record(record["grids"][side]), file, file, is_of_format_1=is_old, checksum=checksum)

    return Result(
        read_transform(transform),
        {side: space(side) for side in OTHER},
        tuple(Stage(**stage) for stage in record.get("history", summary["history"])),
        Verdict.from_record(record["verdict"]),
        summary["settings"],
        record.get("uncertainty"),
        read_image(folder / Path(agreement).name) if agreement in summary["files"] else None,
        {name: path.absolute() for name, path in stored.items() if path.exists()},
        inputs=(folder.absolute(),),
    )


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


def _write_agreement(result: Result, folder: Path, prefix: str = "") -> list[str]:
    """Gives the file's name, if there is one."""
    if result.agreement is None:
        return []
    write_image(result.agreement, folder / (prefix + AGREEMENT))
    return [prefix + AGREEMENT]


def _write_carried(result: Result, image: Image, output: ImageOutput, folder: Path, stem: str) -> tuple[str, dict]:
    """Gives the file's name, and the record of its resampling."""
    moved, resampling = result.carry(image, output.interpolation, output.fill)
    assert isinstance(moved, Image)
    write_image(moved, folder / (name := stem + suffix_for(moved, output.like)))
    return name, resampling.record()


def _write_member(result: Result, output: ImageOutput | None, folder: Path, prefix: str) -> dict[str, Any]:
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
