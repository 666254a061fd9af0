"""A cohort at a glance, worst first: one table of all verdicts, and one page."""

import csv
import os
from dataclasses import replace
from typing import Any
from urllib.parse import quote

from ..staging import Destination
from .folder import PAGE, REPORT
from .report.page import GENERATOR, as_text, whole_page
from .report.picture import readable
from .summary import read_summary

TABLE, INDEX = "verdicts.csv", "index.html"

_FIGURES = ("uncertainty", "movement", "least_jacobian")
_COLUMNS = ("subject", "status", "doubt", "prominence", *_FIGURES, "message")
_ORDER = ("failed", "unreliable", "reliable")
_OWN_MARKS = {TABLE: ",".join(_COLUMNS), INDEX: GENERATOR}


def require_room_for_index(destination: Destination) -> None:
    """Refuse to replace a user's file that has the name of the index or the table. Our own are always renewed."""
    for name, mark in _OWN_MARKS.items():
        path = destination.folder / name
        is_ours = path.is_file() and mark.encode() in path.read_bytes()[:500]
        replace(destination, overwrite=destination.overwrite or is_ours).require_free([name])


def write_index(destination: Destination, failures: dict[str, str]) -> None:
    """List every result in the folder, those of earlier runs too, and the subjects that have just failed."""
    require_room_for_index(destination)
    summaries = {path.name: read_summary(path) for path in sorted(destination.folder.glob("*/"))}
    rows = {name: _row(own) for name, own in summaries.items() if "verdict" in own and ".partial-" not in name}
    rows |= {name: {"status": "failed", "message": message} for name, message in failures.items()}
    names = sorted(rows, key=lambda name: (_ORDER.index(rows[name]["status"]), -(rows[name].get("uncertainty") or 0)))
    with replace(destination, overwrite=True).staged(label=INDEX) as folder:
        with (folder / TABLE).open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, _COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(
                {key: _cell(own) for key, own in (rows[name] | {"subject": name}).items()} for name in names
            )
        (folder / INDEX).write_text(_page({name: rows[name] for name in names}), "utf-8")


def _row(summary: dict[str, Any]) -> dict[str, Any]:
    verdict, status = summary["verdict"], "reliable" if summary["reliable"] else "unreliable"
    figures = {name: summary.get(name) for name in _FIGURES} | {"prominence": verdict["prominence"]}
    link = PAGE if PAGE in summary["files"] else REPORT
    return {"status": status, "doubt": verdict.get("doubt"), "message": verdict["text"], "link": link} | figures


def _cell(value: Any) -> Any:
    """Escape text that begins like a formula, which a spreadsheet would run."""
    if isinstance(value, str):
        return "'" * value.startswith(("=", "+", "-", "@", "\t", "\r")) + readable(value)
    return None if value is None else f"{value:.4g}"


def _page(rows: dict[str, dict[str, Any]]) -> str:
    counts = [f"{sum(row['status'] == status for row in rows.values())} {status}" for status in _ORDER[::-1]]
    lines = []
    for name, row in rows.items():
        folder, picture = quote(os.fsencode(name), safe=""), ""
        if "link" in row:
            picture = (
                f'<a href="./{folder}/{row["link"]}"><img loading="lazy" alt="Report" src="./{folder}/{REPORT}"></a>'
            )
        cells = [as_text(name), as_text(row["message"]), *(_cell(row.get(own)) or "" for own in _FIGURES[:2]), picture]
        lines.append(f'<tr class="{row["status"]}">{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>\n')
    header = "".join(f"<th>{name}</th>" for name in ("Subject", "Verdict", "Uncertainty", "Moved by", "Report"))
    table = f"<table><thead><tr>{header}</tr></thead><tbody>\n{''.join(lines)}</tbody></table>"
    return whole_page("Cohort", f"<h1>{', '.join(counts)}</h1>\n{table}")
