"""Units of length. Every grid is in millimetres, if its file states a unit at all."""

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
_MOST_SIZE_RATIO, _MOST_SPACING_RATIO = 80, 10


def millimetres(units: Sequence[str]) -> NDArray[np.float64]:
    """The length of each axis' unit. Units that are no lengths, such as "pixel", leave the numbers as they are."""
    names = [re.sub(r"\\u(\w{4})", lambda code: chr(int(code[1], 16)), unit) for unit in units]  # ImageJ escapes µ
    factors = [_MILLIMETRES.get(name.strip().lower().removesuffix("s")) for name in names]
    if None not in factors:
        return np.array(factors)
    if any(factors):
        raise InputError(f"Its axes are in {', '.join(map(repr, names))}. Give all of them a unit of length.")
    return np.ones(len(units))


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
