"""Units of length and time. Every grid but a map's is in millimetres, if its file states a unit at all."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grid import Grid

_PREFIXES = {
    "f femto": 1e-12,
    "p pico": 1e-9,
    "n nano": 1e-6,
    "u µ μ micro": 1e-3,
    "m milli": 1.0,
    "c centi": 10.0,
    "d deci": 100.0,
    "k kilo": 1e6,
}
_MILLIMETRES = {
    **{
        prefix + metre: factor
        for names, factor in _PREFIXES.items()
        for prefix in names.split()
        for metre in ("m", "metre", "meter")
    },
    **dict.fromkeys(["m", "metre", "meter"], 1e3),
    **dict.fromkeys(["å", "a", "angstrom", "ångström"], 1e-7),
    **dict.fromkeys(["in", "inch", "inche"], 25.4),
    **{"micron": 1e-3, "thou": 0.0254, "ft": 304.8},
}
_SECONDS = {
    **dict.fromkeys(["s", "sec", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec"], 1e-3),
    **dict.fromkeys(["us", "µs", "μs"], 1e-6),
    **dict.fromkeys(["min", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hour", "hours"], 3600.0),
}
_MOST_SIZE_RATIO, _MOST_SPACING_RATIO = 80, 10


def length_of(unit: str) -> float | None:
    """In millimetres, or None if it is no unit of length."""
    return None if seconds(unit) else _MILLIMETRES.get(unit.strip().lower().removesuffix("s"))


def seconds(unit: str, count: float = 1.0) -> float | None:
    """So many of a unit of time. It is None for any other unit, and for a count of 0."""
    return float(count) * _SECONDS.get(unit.strip().lower(), 0) or None


def millimetres(units: Sequence[str]) -> NDArray[np.float64]:
    """The length of each axis' unit. Units that are no lengths, such as "pixel", leave the numbers as they are."""
    names = [re.sub(r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), unit) for unit in units]  # ImageJ escapes µ
    factors = list(map(length_of, names))
    if None not in factors:
        return np.array(factors)
    if any(factors):
        raise InputError(f"Its axes are in {', '.join(map(repr, names))}. Give all of them a unit of length.")
    return np.ones(len(units))


def in_millimetres(grid: Grid, units: Sequence[str]) -> Grid:
    """`units` are those of the first physical axes."""
    factors = np.pad(millimetres(units), (0, grid.dimension + 1 - len(units)), constant_values=1)
    return grid if (factors == 1).all() else Grid.from_matrix(grid.size, factors[:, None] * grid.index_to_physical)


def require_same_unit(first: Grid, second: Grid, names: str) -> None:
    """A small tile of a large image passes, since its pixels are of the same size."""
    small, large = sorted([first, second], key=lambda grid: _size_and_spacing(grid)[0])
    sizes, spacings = zip(_size_and_spacing(small), _size_and_spacing(large), strict=True)
    if sizes[1] >= _MOST_SIZE_RATIO * sizes[0] and spacings[1] >= _MOST_SPACING_RATIO * spacings[0]:
        raise InputError(
            f"{names} differ {sizes[1] / sizes[0]:,.0f}-fold in size, with pixels of {spacings[0]:.3g} and "
            f"{spacings[1]:.3g}. The likely cause is their units: one may be in micrometres, in metres or in plain "
            "pixels, and the other in millimetres. Give both their spacing in the same unit."
        )


def _size_and_spacing(grid: Grid) -> tuple[float, float]:
    """Along the longest axis. The thickness of a single slice is often arbitrary, and does not count."""
    axis = np.argmax(grid.extent * (grid.size > 1))
    return float(grid.extent[axis]), float(grid.spacing[axis])
