"""A result as a folder: the transform, the resampled image, a report and a summary."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..geometry.from_sitk import from_sitk
from ..grid import Grid
from ..images.image import Image
from ..images.resampling import Resampling, require_resampling
from ..io.formats import read_image, suffix_for, write_image
from ..io.staging import SUMMARY, Destination
from ..io.transform_files import read_transform
from ..registration.ascent import Stage
from ..registration.result import Result
from ..registration.verdict import Verdict
from .report import draw_group_report, draw_report
from .summary import read_summary, write_summary

TRANSFORM, DENSE_TRANSFORM = "fixed_to_moving.tfm", "fixed_to_moving.h5"  # a field is too large for text
REPORT, AGREEMENT = "report.png", "agreement.mha"
NAMES = (TRANSFORM, REPORT, SUMMARY)


@dataclass(frozen=True)
class ImageOutput:
    """How a result's resampled image is made. It takes the format of the file named `like`."""

    like: str
    interpolation: str = "auto"
    fill: float | None = None

    def require_fits(self, image: Image) -> None:
        require_resampling(self.interpolation, self.fill, image.pixels.dtype)


def save_result(
    result: Result, fixed: Image, output: ImageOutput, destination: Destination, about: dict[str, Any]
) -> None:
    """`about` goes into the summary."""
    with destination.staged(_earlier_files(destination)) as folder:
        record = _write_member(result, output, folder, "")
        draw_report(fixed, result, folder / REPORT)
        files = [*record.pop("files"), *_write_agreement(result, folder), REPORT]
        history = list(map(asdict, result.history))
        write_summary(about | {"settings": result.settings, **record, "history": history}, files, folder)


def save_group(
    results: Sequence[Result], names: Sequence[str], output: ImageOutput, destination: Destination, about: dict
) -> None:
    with destination.staged(_earlier_files(destination)) as folder:
        members: list[dict[str, Any]] = [
            {"name": name, **_write_member(result, output, folder, f"{name}_")}
            for name, result in zip(names, results, strict=True)
        ]
        draw_group_report(results, folder / REPORT)
        summary = about | {
            "settings": results[0].settings,
            "reliable": all(result.reliable for result in results),
            "members": members,
            "history": list(map(asdict, results[0].history)),
        }
        files = [name for member in members for name in member["files"]]
        write_summary(summary, [*files, *_write_agreement(results[0], folder), REPORT], folder)


def transform_name(summary: dict[str, Any]) -> str:
    """Of the file in a pair's folder."""
    return DENSE_TRANSFORM if DENSE_TRANSFORM in summary.get("files", []) else TRANSFORM


def load_result(folder: Path, summary: dict[str, Any], fixed: Grid, moving: Image | Path, is_itk: bool) -> Result:
    history = tuple(Stage(**stage) for stage in summary["history"])
    transform = from_sitk(read_transform(folder / transform_name(summary)))
    verdict, uncertainty = Verdict.from_record(summary["verdict"]), summary.get("uncertainty")
    agreement = read_image(folder / AGREEMENT) if AGREEMENT in summary["files"] else None
    return Result(transform, fixed, moving, history, verdict, summary["settings"], is_itk, uncertainty, agreement)


def _earlier_files(destination: Destination) -> list[str]:
    """Those of the result to be replaced, the summary first, so that no mixture of two results passes for one."""
    listed = read_summary(destination.folder).get("files", []) if destination.overwrite else []
    return [SUMMARY, *(Path(name).name for name in listed)] if listed else []


def _write_agreement(result: Result, folder: Path) -> list[str]:
    """Gives the file's name, if there is one."""
    if result.agreement is None:
        return []
    write_image(result.agreement, folder / AGREEMENT)
    return [AGREEMENT]


def _write_member(result: Result, output: ImageOutput, folder: Path, prefix: str) -> dict[str, Any]:
    """Gives what the summary says of it."""
    moving, grid, transform = result.moving, result.fixed_grid, result.sitk_transform
    resampling = Resampling.choose(moving, grid, transform, output.interpolation, output.fill)
    moved = resampling.apply(moving, grid, transform)
    name = DENSE_TRANSFORM if result.settings["transform"] == "dense" else TRANSFORM
    names = [prefix + name, f"{prefix}resampled{suffix_for(moved, output.like)}"]
    result.transform.save(folder / names[0])
    write_image(moved, folder / names[1])
    return {
        "files": names,
        "reliable": result.reliable,
        "verdict": asdict(result.verdict) | {"text": str(result.verdict)},
        "uncertainty": result.uncertainty,
        "movement": result.movement,
        **({} if result.agreement is None else {"least_jacobian": result.least_jacobian}),
        "stop_reason": result.stop_reason,
        "resampling": resampling.record(),
        "grids": {"fixed": grid.record(), "moving": moving.grid.record()},
    }
