"""`summary.json`: what a result's folder holds and how it was made, in today's format and the earlier ones."""

import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..grid import Grid
from ..staging import SUMMARY
from ..version import __version__

FORMAT_VERSION = 3
"""Format 1 has no `format_version`, `resampling`, `uncertainty`, `movement` or `least_jacobian`, no `doubt` in its
verdicts, and no `nifti` in its grids. Formats 1 and 2 have no `checksums` or `decisions`, no `features` in their
history, and no `geotiff` in their grids."""


def write_summary(summary: dict[str, Any], files: list[str], folder: Path) -> None:
    whole = {"program": "itk-hdmi", "version": __version__, "format_version": FORMAT_VERSION, "files": files} | summary
    (folder / SUMMARY).write_text(json.dumps(whole, indent=2, default=str) + "\n")


def read_summary(folder: Path) -> dict[str, Any]:
    """Empty if the folder holds none of ours."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(summary, dict) or summary.get("program") != "itk-hdmi":
        return {}
    if summary.setdefault("format_version", 1) > FORMAT_VERSION:
        raise InputError(
            f"{folder / SUMMARY} is in format {summary['format_version']}, and this version reads up to format "
            f"{FORMAT_VERSION}. Upgrade itk-hdmi."
        )
    return summary


def doubts_of(path: Path) -> list[str]:
    """The verdicts of the unreliable results in a folder, or that of the one whose transform a file is."""
    summary = read_summary(path if path.is_dir() else path.parent)
    return [
        f"{record.get('name', path)}: {record['verdict']['text']}"
        for record in summary.get("members", [summary] * bool(summary))
        if not record["reliable"] and (path.is_dir() or record["files"][0] == path.name)
    ]


def recorded_grids(summary: dict[str, Any]) -> dict[str, Grid]:
    """The "fixed" and "moving" grids of a pair's result, or none."""
    return {side: Grid.from_record(grid) for side, grid in summary.get("grids", {}).items()}
