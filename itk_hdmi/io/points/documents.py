"""Points within JSON: Slicer's markups, and GeoJSON as QuPath writes it."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry.transforms import Points
from ...images.units import length_of
from .base import Frame, PointFile

_GEOMETRIES = ("Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon")


def read_document(text: str, dimension: int | None) -> PointFile:
    try:
        document = json.loads(text.removeprefix("\ufeff"))
        is_slicers = isinstance(document, dict) and "markups" in document
        marks = list(_of_markups(document["markups"])) if is_slicers else []
        defined = [number for number, mark in enumerate(marks) if mark.get("positionStatus", "defined") == "defined"]
        positions = [marks[number]["position"] for number in defined] if is_slicers else list(_of_geojson(document))
        dimension = dimension or (3 if is_slicers else 2)
        if any(len(position) < dimension for position in positions):
            raise InputError(f"Its points have fewer than the {dimension} coordinates that the transform needs.")
        points = np.array([position[:dimension] for position in positions], float).reshape(-1, dimension)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise InputError(f"It is not whole JSON of Slicer's markups or GeoJSON ({error}). Export it again.") from error
    if not len(points) or not np.isfinite(points).all():
        raise InputError(
            "It holds no markups or GeoJSON shapes with finite coordinates. Check that it is the right file."
        )

    def with_points(others: Points) -> str:
        for position, other in zip(positions, (others[defined] if is_slicers else others).tolist(), strict=True):
            position[: len(other)] = other
        return json.dumps(document, ensure_ascii=False, indent=2 if is_slicers else None) + "\n"

    if not is_slicers:
        return PointFile(points, with_points, Frame(usual="pixel", is_from_corner=True))
    listed = np.full((len(marks), dimension), np.nan)
    listed[defined] = points
    frame = _frame_of(document["markups"], dimension)
    return PointFile(listed, with_points, frame, lambda: [str(mark.get("label", "")) for mark in marks])


def _of_markups(markups: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for markup in markups:
        if markup.get("type") in ("ROI", "Plane"):
            raise InputError(f"A {markup['type']} does not keep its shape under a transform. Mark its corners instead.")
        yield from markup.get("controlPoints", [])


def _frame_of(markups: list[dict[str, Any]], dimension: int) -> Frame:
    """A unit is a name, or a coded one whose first entry is that."""
    (system, unit), *others = {
        (str(own.get("coordinateSystem", "LPS")).lower(), str(np.ravel(own.get("coordinateUnits", "mm"))[0]))
        for own in markups
    }
    if others or system not in ("lps", "ras"):
        raise InputError("Its markups are not all in LPS or all in RAS, in one unit. Save each in a file of its own.")
    if (length := length_of(unit)) is None:
        raise InputError(f"Its coordinates are in {unit}. Save them in millimetres.")
    return Frame(system, units=None if length == 1 else (length,) * dimension)


def _of_geojson(node: Any) -> Iterator[list[float]]:
    """Each position of each shape, wherever that is nested.

    Bounding boxes would go stale, and are taken out. So is the flag by which QuPath redraws an ellipse upright.
    """
    if isinstance(node, dict):
        node.pop("bbox", None)
        node.pop("isEllipse", None)
        if node.get("type") in _GEOMETRIES:
            yield from _positions(node["coordinates"])
            return
        node = [value for name, value in node.items() if name != "properties"]
    for part in node if isinstance(node, list) else ():
        yield from _of_geojson(part)


def _positions(coordinates: list) -> Iterator[list[float]]:
    if coordinates and not isinstance(coordinates[0], list):
        yield coordinates
    else:
        for part in coordinates:
            yield from _positions(part)
