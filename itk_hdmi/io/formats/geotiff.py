"""The tags that place a TIFF on a map, as in OGC's GeoTIFF 1.1. Such a grid is in the map's own units."""

from typing import Any

import numpy as np

from ...grid import Grid

_SCALE, _TIE_POINTS, _MATRIX, _KEYS, _NO_DATA = "33550", "33922", "34264", "34735", 42113
_TYPES = {_SCALE: "d", _TIE_POINTS: "d", _MATRIX: "d", _KEYS: "H", "34736": "d", "34737": "s"}
_RASTER_TYPE, _PIXEL_IS_POINT, _SYSTEMS = 1025, 2, (3072, 2048)  # the last are keys: projected, or else geographic


def placed(grid: Grid, page: Any) -> Grid:
    """A 2D grid where the page's tags put it. Control points alone give no grid, so it stays, and only keeps them."""
    values = {code: page.tags.valueof(int(code)) for code in _TYPES if int(code) in page.tags}
    tags: dict[str, Any] = {
        code: own if isinstance(own, str) else np.ravel(own).tolist() for code, own in values.items()
    }
    if grid.dimension != 2 or not tags.keys() & {_TIE_POINTS, _MATRIX}:
        return grid
    keys = {key: value for key, _, _, value in np.reshape(tags.get(_KEYS, []), (-1, 4))[1:].tolist()}
    header = {"tags": tags, "system": next((keys[key] for key in _SYSTEMS if key in keys), None)}
    if _MATRIX not in tags and _SCALE not in tags:
        return grid.with_header(geotiff=header)
    matrix = _raster_to_map(tags)
    matrix[:, 2] = matrix @ ([0, 0, 1] if keys.get(_RASTER_TYPE) == _PIXEL_IS_POINT else [0.5, 0.5, 1])
    return Grid.from_matrix(grid.size, matrix).with_header(geotiff=header | {"matrix": matrix.tolist()})


def _raster_to_map(tags: dict[str, Any]) -> np.ndarray:
    if _MATRIX in tags:
        return np.reshape(tags[_MATRIX], (4, 4))[np.ix_([0, 1, 3], [0, 1, 3])].astype(float)
    (across, down, _), (column, row, _, east, north, _) = tags[_SCALE], tags[_TIE_POINTS][:6]
    return np.array([[across, 0, east - column * across], [0, -down, north + row * down], [0, 0, 1]], float)


def no_data_of(page: Any) -> float | None:
    """The value that GDAL's tag marks as missing, if the pixels can hold it."""
    mark = float(page.tags.valueof(_NO_DATA)) if _NO_DATA in page.tags else None
    if mark is None or page.dtype.kind not in "iu":
        return mark
    return mark if np.iinfo(page.dtype).min <= mark <= np.iinfo(page.dtype).max else None


def extra_tags(grid: Grid, no_data: float | None) -> list[tuple]:
    """In the form that tifffile writes."""
    tags = grid.geotiff["tags"] if grid.geotiff else {}
    own = [
        (int(code), _TYPES[code], len(value), value.encode() if isinstance(value, str) else value, True)
        for code, value in tags.items()
    ]
    return own + ([] if no_data is None else [(_NO_DATA, "s", 0, f"{no_data:.17g}", True)])
