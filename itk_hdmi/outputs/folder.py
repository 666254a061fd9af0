"""A result as a folder: the transform, the resampled image, a report and a summary."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import SimpleITK as sitk

from ..errors import InputError
from ..grid import Grid
from ..images.formats import suffix_for, write_image
from ..images.image import Image
from ..images.resampling import resample
from ..registration.ascent import Stage
from ..registration.result import Result
from ..registration.verdict import Verdict
from ..transforms.sources import read_transform
from ..version import __version__
from .report import draw_group_report, draw_report
from .staging import SUMMARY, Destination

TRANSFORM, REPORT = "fixed_to_moving.tfm", "report.png"
NAMES = (TRANSFORM, REPORT, SUMMARY)


def save_result(result: Result, fixed: Image, like: str, destination: Destination, about: dict[str, Any]) -> None:
    """The resampled image takes the format of the file named `like`. `about` goes into the summary."""
    with destination.staged(_earlier_files(destination)) as folder:
        files = _write_member(result, like, folder, "")
        draw_report(fixed, result, folder / REPORT)
        summary = about | {"settings": result.settings, **_record(result), "history": list(map(asdict, result.history))}
        _write_summary(summary, [*files, REPORT], folder)


def save_group(
    results: Sequence[Result], names: Sequence[str], like: str, destination: Destination, about: dict
) -> None:
    with destination.staged(_earlier_files(destination)) as folder:
        members: list[dict[str, Any]] = [
            {"name": name, "files": _write_member(result, like, folder, f"{name}_"), **_record(result)}
            for name, result in zip(names, results, strict=True)
        ]
        draw_group_report(results, folder / REPORT)
        summary = about | {
            "settings": results[0].settings,
            "reliable": all(result.reliable for result in results),
            "members": members,
            "history": list(map(asdict, results[0].history)),
        }
        _write_summary(summary, [*(name for member in members for name in member["files"]), REPORT], folder)


def read_summary(folder: Path) -> dict[str, Any]:
    """Empty if the folder holds none of ours."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    return summary if isinstance(summary, dict) and summary.get("program") == "itk-hdmi" else {}


def load_result(folder: Path, fixed: Grid, moving: Image | Path, is_itk: bool) -> Result:
    summary = read_summary(folder)
    history = tuple(Stage(**stage) for stage in summary["history"])
    verdict = Verdict(summary["verdict"]["prominence"], summary["verdict"]["rival"])
    return Result(read_transform(folder / TRANSFORM), fixed, moving, history, verdict, summary["settings"], is_itk)


def _earlier_files(destination: Destination) -> list[str]:
    """Those of the result to be replaced, the summary first, so that no mixture of two results passes for one."""
    listed = read_summary(destination.folder).get("files", []) if destination.overwrite else []
    return [SUMMARY, *(Path(name).name for name in listed)] if listed else []


def _write_member(result: Result, like: str, folder: Path, prefix: str) -> list[str]:
    moved = resample(result.moving, result.fixed_grid, result.sitk_transform)
    names = [prefix + TRANSFORM, f"{prefix}resampled{suffix_for(moved, like)}"]
    try:
        sitk.WriteTransform(result.sitk_transform, str(folder / names[0]))
        write_image(moved, folder / names[1])
    except RuntimeError as error:
        raise InputError(f"Cannot write the result: {str(error).splitlines()[-1]}. Check the free space.") from error
    return names


def _record(result: Result) -> dict[str, Any]:
    verdict = asdict(result.verdict) | {"text": str(result.verdict)}
    grids = {
        side: {name: values.tolist() for name, values in asdict(grid).items()}
        for side, grid in (("fixed", result.fixed_grid), ("moving", result.moving.grid))
    }
    return {"reliable": result.reliable, "verdict": verdict, "stop_reason": result.stop_reason, "grids": grids}


def _write_summary(summary: dict[str, Any], files: list[str], folder: Path) -> None:
    whole = {"program": "itk-hdmi", "version": __version__, "files": files} | summary
    (folder / SUMMARY).write_text(json.dumps(whole, indent=2, default=str) + "\n")
