"""Points within JSON: Slicer's markups, and GeoJSON as QuPath writes it."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import InputError
from ...geometry.transforms import Points
from .base import PointFile

_GEOMETRIES = ("Point", "MultiPoint", "LineString", "MultiLineString", "Polygon", "MultiPolygon")


def read_document(text: str, dimension: int | None) -> PointFile:
    try:
        document = json.loads(text.removeprefix("\ufeff"))
        is_slicers = isinstance(document, dict) and "markups" in document
        positions = list(_of_markups(document["markups"]) if is_slicers else _of_geojson(document))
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
        for position, other in zip(positions, others.tolist(), strict=True):
            position[: len(other)] = other
        return json.dumps(document, ensure_ascii=False, indent=2 if is_slicers else None) + "\n"

    if is_slicers:
        return PointFile(points, with_points, _coordinates_of(document["markups"]))
    return PointFile(points, with_points, usual="pixel", pixel_centre=0.5)


def _of_markups(markups: list[dict[str, Any]]) -> Iterator[list[float]]:
    for markup in markups:
        if markup.get("type") in ("ROI", "Plane"):
            raise InputError(f"A {markup['type']} does not keep its shape under a transform. Mark its corners instead.")
        if (unit := markup.get("coordinateUnits", "mm")) != "mm" and unit[0] != "mm":
            raise InputError(f"Its coordinates are in {unit}. Save them in millimetres.")
        for point in markup.get("controlPoints", []):
            if point.get("positionStatus", "defined") == "defined":
                yield point["position"]


def _coordinates_of(markups: list[dict[str, Any]]) -> str:
    first, *others = {str(markup.get("coordinateSystem", "LPS")).lower() for markup in markups}
    if others or first not in ("lps", "ras"):
        raise InputError("Its markups are not all in LPS or all in RAS. Save each in a file of its own.")
    return first


def _of_geojson(node: Any) -> Iterator[list[float]]:
    """Each position of each shape, wherever that is nested. Bounding boxes would go stale, and are taken out."""
    if isinstance(node, dict):
        node.pop("bbox", None)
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
