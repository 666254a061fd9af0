"""What every file of points gives, and the coordinates that it may be in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.transforms import Points
from ...grid import Grid

COORDINATES = ("lps", "ras", "pixel")


@dataclass(frozen=True, eq=False)
class PointFile:
    points: Points
    """As the file has them."""
    with_points: Callable[[Points], str]
    """The file's text, with other points in their place."""
    stated: str | None = None
    """The coordinates that the file says it is in."""
    usual: str = "lps"
    """Those that its format is mostly in."""
    pixel_centre: float = 0.0
    """The coordinate of the first pixel's centre."""

    def coordinates(self, asked: str | None) -> str:
        if asked not in (None, *COORDINATES):
            raise InputError(f"coordinates must be one of {', '.join(COORDINATES)}, not {asked!r}.")
        if asked and self.stated and asked != self.stated:
            raise InputError(
                f"The file says that its coordinates are {self.stated}, not {asked}. Leave the option out."
            )
        return asked or self.stated or self.usual

    def to_physical(self, asked: str | None, grid: Callable[[], Grid]) -> Points:
        """Its points in LPS. The grid is asked for only if they are in pixels."""
        coordinates = self.coordinates(asked)
        if coordinates == "pixel":
            return grid().to_physical(self.points - self.pixel_centre)
        return _flipped(self.points) if coordinates == "ras" else self.points

    def with_physical(self, points: Points, asked: str | None, grid: Callable[[], Grid]) -> str:
        """Its text, with these points of LPS in its own coordinates."""
        coordinates = self.coordinates(asked)
        if coordinates == "pixel":
            return self.with_points(grid().to_index(points) + self.pixel_centre)
        return self.with_points(_flipped(points) if coordinates == "ras" else points)


def _flipped(points: Points) -> Points:
    return points * np.array([-1, -1, 1])[: points.shape[1]]
