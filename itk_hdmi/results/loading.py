"""Reading results back from their folder, in any format that was released."""

from pathlib import Path
from typing import Any

from ..engine.history import Decision, Stage
from ..errors import InputError
from ..grid import Grid
from ..io.formats import read_image
from ..io.transform_files import read_transform
from ..quality.verdict import Verdict
from ..staging import SUMMARY
from .folder import AGREEMENT, REPORT
from .mapping import OTHER
from .result import Result
from .space import Space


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
        tuple(map(_decision, record.get("decisions", summary.get("decisions", ())))),
        inputs=(folder.absolute(),),
    )


def _decision(record: dict[str, Any]) -> Decision:
    return Decision(**{name: value for name, value in record.items() if name != "text"})
