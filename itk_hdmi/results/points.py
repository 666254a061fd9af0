"""Carrying a file of points from one image to the other."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..geometry.transforms import Points
from ..images.image import Image
from ..io.points import Grids, read_points
from ..parallel import side_by_side
from ..paths import paths_among
from ..staging import Destination, with_results
from .links import as_mapping
from .mapping import OTHER, Mapping, Side
from .space import Space


def carry_points(
    transform: Any,
    source: str | os.PathLike,
    output: str | os.PathLike,
    *,
    to: Side,
    coordinates: str | None = None,
    columns: Sequence[str | int] | None = None,
    decimal: str | None = None,
    overwrite: bool = False,
) -> int:
    """Write a file of points again, with the points carried to the other image.

    Parameters
    ----------
    transform
        A result, a chain, or anything that `load` opens.
    source
        A table, a file of Slicer's markups, or GeoJSON.
    output
        The file to write. It has the format of `source`, and keeps all else that it holds.
    to
        The image to carry them to: "fixed" or "moving".
    coordinates
        "lps", "ras" or "pixel", for a file that does not say. The default is "lps", but "pixel" for GeoJSON.
    columns
        A table's columns of coordinates, by name or by number from 1. By default they are found by their names.
    decimal
        "." or ",", for a table whose numbers leave that open.
    overwrite
        Whether to replace `output` if it exists.

    Returns
    -------
    int
        The number of points, without those that the file lists as missing.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.carry_points("truth.tfm", "fixed_points.csv", "carried.csv", to="moving")
    5
    """
    if to not in OTHER:
        raise InputError(f'to must be "fixed" or "moving", not {to!r}.')
    source, output = Path(source), Path(output)
    if _family(source) != _family(output):
        raise InputError(f"The points are written in the format of {source.name}. End the name with {source.suffix}.")
    mapping = as_mapping(transform)
    inputs = with_results([source, *mapping.inputs, *paths_among(*(own.file for own in mapping.spaces.values()))])
    (destination := Destination(output.parent, inputs, overwrite)).require_free([output.name])
    # A deformation's inverse takes as long as a large table, and leaves the interpreter free to read that.
    file, onwards = side_by_side(
        lambda: read_points(source, mapping.transform.dimension, columns, decimal),
        lambda: mapping.inverse() if to == "fixed" else mapping,
    )
    points = file.to_physical(coordinates, grids_of(mapping.spaces[OTHER[to]]), OTHER[to])
    text = file.with_physical(all_carried(onwards, points), coordinates, grids_of(mapping.spaces[to]), to)
    with destination.staged(label=output.name) as folder:
        (folder / output.name).write_bytes(text.encode(errors="surrogateescape"))
    return int(np.isfinite(points[:, 0]).sum())


def all_carried(mapping: Mapping, points: Points) -> Points:
    """To the moving image. Those that are missing stay so, but no other may be lost."""
    carried = mapping.points_to_moving(points)
    if len(lost := np.flatnonzero(np.isnan(carried[:, 0]) & np.isfinite(points[:, 0]))):
        raise InputError(
            f"The warp does not cover {len(lost):,} of the points, of which the first is number {lost[0] + 1}. Check "
            "their coordinates, or leave them out."
        )
    return carried


def grids_of(space: Space) -> Grids:
    """Those of an image that was passed, or else the recorded one."""
    if space.grid is None:
        return Grids()
    if not isinstance(space.image, Image):
        return Grids(None if space.grid.is_in_pixels and space.grid.dimension == 2 else space.grid, space.grid)
    own, placed = space.image.grid, space.placed(space.image, "image")[0].grid
    if space.image.has_geometry and not own.matches(placed):
        return Grids(own, placed)
    return Grids(None if space.grid.is_in_pixels and not space.image.has_geometry else placed, placed)


def _family(path: Path) -> str:
    suffix = path.suffix.lower()
    return ".json" if suffix.endswith("json") else suffix if suffix in (".fcsv", ".xlsx", ".xls") else ".csv"
