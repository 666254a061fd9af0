"""`summary.json`: what a result's folder holds and how it was made, in today's format and the earlier ones."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..grid import Grid
from ..images.image import Image
from ..images.with_nibabel import stated_grids
from ..io.staging import SUMMARY
from ..version import __version__

FORMAT_VERSION = 2
"""Format 1 has no `format_version`, `resampling`, `uncertainty`, `movement` or `least_jacobian`, no `doubt` in its
verdicts, and no `nifti` in its grids."""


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


def recorded_grids(summary: dict[str, Any], transform: str) -> dict[str, Grid]:
    """The "fixed" and "moving" grids that belong to a transform's file, or none if the summary does not list it."""
    for record in summary.get("members", [summary]):
        if transform in record.get("files", []):
            return {side: Grid.from_record(grid) for side, grid in record["grids"].items()}
    return {}


def as_it_was_read(image: Image, recorded: Grid, summary: dict[str, Any]) -> Image:
    """An image on the grid that a stored transform was found for, if its file was placed differently then.

    Format 1 believed a NIfTI file's sform where ITK does not, and passed over the units of some other formats.
    """
    grid = image.grid
    if summary["format_version"] > 1 or grid.shape != recorded.shape:
        return image
    in_other_units = replace(grid, spacing=recorded.spacing, origin=grid.origin * recorded.spacing / grid.spacing)
    has_other_units = np.abs(np.log10(recorded.spacing / grid.spacing)).max() > 0.99
    earlier = [*stated_grids(grid), *[in_other_units] * bool(has_other_units)]
    return replace(image, grid=recorded) if any(map(recorded.matches, earlier)) else image
