"""How a series moved: a table in the column names of BIDS, and its plot."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...geometry.transforms import fitted_matrix
from ..registered import Registered

SHIFTS, TURNS = ("trans_x", "trans_y", "trans_z"), ("rot_x", "rot_y", "rot_z")
DISPLACEMENT = "framewise_displacement"

Table = dict[str, NDArray]


def rigid_parts(results: Sequence[Registered]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """In 3D, the shift of the reference's centre and the turn that come nearest to each transform."""
    grid = results[0].fixed_grid
    points, dimension = np.vstack([grid.corners(share) for share in (0.25, 0.5, 0.75)]), grid.dimension
    matrices = np.array([fitted_matrix(points, result.transform.map(points)) for result in results])
    left, _, right = np.linalg.svd(matrices[:, :-1, :-1])
    shifts, turns = np.zeros((len(results), 3)), np.tile(np.eye(3), (len(results), 1, 1))
    shifts[:, :dimension] = matrices[:, :-1] @ [*grid.center, 1] - grid.center
    turns[:, :dimension, :dimension] = left @ right
    return shifts, turns


def table_of(results: Sequence[Registered], radius: float) -> Table:
    """The framewise displacement is that of Power et al. (2012), in which a turn counts as its arc at `radius`."""
    from scipy.spatial.transform import Rotation

    shifts, turns = rigid_parts(results)
    angles = np.unwrap(Rotation.from_matrix(turns).as_euler("xyz"), axis=0)
    changes = np.abs(np.diff(np.hstack([shifts, radius * angles]), axis=0, prepend=np.nan))
    return {
        **dict(zip(SHIFTS + TURNS, np.hstack([shifts, angles]).T, strict=True)),
        DISPLACEMENT: changes.sum(axis=1),
        "uncertainty": np.array([result.uncertainty for result in results], float),
        "reliable": np.array([result.reliable for result in results]),
    }


def write_table(table: Table, path: Path) -> None:
    rows = np.column_stack(list(table.values())).round(9) + 0.0
    lines = [list(table), *(["n/a" if np.isnan(value) else f"{value:.6g}" for value in row] for row in rows)]
    path.write_text("".join("\t".join(line) + "\n" for line in lines), newline="")


def draw(table: Table, unit: str, figure: Any) -> Any:
    """Frames that are not reliable are shaded."""
    panels = figure.subplots(3, sharex=True)
    contents = [
        (SHIFTS, 1, f"Shift ({unit})"),
        (TURNS, 180 / np.pi, "Turn (degrees)"),
        ([DISPLACEMENT], 1, f"From the frame before ({unit})"),
    ]
    flagged = [(number - 0.5, 1) for number in np.flatnonzero(~table["reliable"])]
    for panel, (names, factor, label) in zip(panels, contents, strict=True):
        for name in names:
            panel.plot(factor * table[name], label=name, linewidth=1)
        panel.broken_barh(flagged, (0, 1), transform=panel.get_xaxis_transform(), color="#b22222", alpha=0.2)
        panel.set_ylabel(label)
        panel.legend(ncols=3, fontsize="small")
    panels[-1].set_xlabel("Frame")
    panels[-1].locator_params("x", integer=True)
    panels[0].set_title(
        f"{len(flagged)} of {len(table['reliable'])} frames are unreliable" + ", and shaded" * any(flagged)
    )
    return figure
