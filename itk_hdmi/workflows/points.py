"""Carrying a file of points from one image to the other."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..grid import Grid
from ..io.points import read_points
from ..io.staging import Destination
from ..parallel import side_by_side
from ..registration.mapping import OTHER, Side, Space
from .links import as_mapping


def carry_points(
    transform: Any,
    source: str | os.PathLike,
    output: str | os.PathLike,
    *,
    to: Side,
    coordinates: str | None = None,
    columns: Sequence[str] | None = None,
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
        The number of points.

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
    destination = Destination(output.parent, (source,), overwrite)
    destination.require_free([output.name])
    mapping = as_mapping(transform)
    # A deformation's inverse takes as long as a large table, and leaves the interpreter free to read that.
    file, onwards = side_by_side(
        lambda: read_points(source, mapping.transform.dimension, columns, decimal),
        lambda: mapping.inverse() if to == "fixed" else mapping,
    )
    points = file.to_physical(coordinates, lambda: pixel_grid(mapping.spaces, OTHER[to]))
    carried = onwards.points_to_moving(points)
    text = file.with_physical(carried, coordinates, lambda: pixel_grid(mapping.spaces, to))
    with destination.staged(label=output.name) as folder:
        (folder / output.name).write_bytes(text.encode(errors="surrogateescape"))
    return len(points)


def pixel_grid(spaces: dict[Side, Space], side: Side) -> Grid:
    """The grid whose pixels are meant: that of an image that was passed, or else the recorded one."""
    space = spaces[side]
    if space.grid is None:
        raise InputError(f"Points in pixels need the {side} image's grid. Pass that image too.")
    return (
        space.grid if space.image is None or isinstance(space.image, Path) else space.placed(space.image, side)[0].grid
    )


def _family(path: Path) -> str:
    suffix = path.suffix.lower()
    return ".json" if suffix.endswith("json") else suffix if suffix in (".fcsv", ".xlsx", ".xls") else ".csv"
