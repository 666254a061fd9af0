"""What every file of points gives, and the coordinates that it may be in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ...geometry.transforms import Points
from ...grid import Grid

COORDINATES = ("lps", "ras", "pixel")


class Frame(NamedTuple):
    """What a file says of its coordinates, or what its format does."""

    stated: str | None = None
    """One of `COORDINATES`."""
    usual: str | None = "lps"
    """Those that the format is mostly in, if any."""
    units: tuple[float, ...] | None = None
    """The length of each axis' unit in millimetres, if that is another one."""
    is_from_corner: bool = False
    """Whether pixels, and lengths in a unit, count from the image's corner, as in QuPath."""

    def coordinates(self, asked: str | None) -> str:
        if asked not in (None, *COORDINATES):
            raise InputError(f"coordinates must be one of {', '.join(COORDINATES)}, not {asked!r}.")
        if (asked and self.stated and asked != self.stated) or (asked == "pixel" and self.units):
            raise InputError(
                f"The file says that its coordinates are {self.stated or 'lengths'}, not {asked}. Leave the option out."
            )
        if (coordinates := asked or self.stated or self.usual) is None:
            raise InputError("The file does not say whether it is in pixels. Pass coordinates as pixel, lps or ras.")
        return coordinates


class Grids(NamedTuple):
    """Those of the image that some points lie in. They differ for a copy of the one that was registered."""

    own: Grid | None = None
    """As its file has it, if that states any geometry."""
    placed: Grid | None = None
    """In the space of the transform."""


@dataclass(frozen=True, eq=False)
class PointFile:
    points: Points
    """As the file has them. One that it lists as missing is NaN."""
    with_points: Callable[[Points], str]
    """The file's text, with other points in their place."""
    frame: Frame = Frame()
    names: Callable[[], list[str] | None] = lambda: None
    """Gives each point's, if it has any."""
    blanks: tuple[int, ...] = ()
    """The missing points that are empty rows, and so may be meant as mere space."""

    def to_physical(self, asked: str | None, grids: Grids, side: str) -> Points:
        """Its points in the space of the transform."""
        matrix = self._matrix(asked, grids, side)
        return self.points @ matrix[:-1, :-1].T + matrix[:-1, -1]

    def with_physical(self, points: Points, asked: str | None, grids: Grids, side: str) -> str:
        """Its text, with these points in its own coordinates."""
        matrix = np.linalg.inv(self._matrix(asked, grids, side))
        return self.with_points(points @ matrix[:-1, :-1].T + matrix[:-1, -1])

    def _matrix(self, asked: str | None, grids: Grids, side: str) -> np.ndarray:
        frame, (own, placed), dimension = self.frame, grids, self.points.shape[1]
        coordinates, matrix = frame.coordinates(asked), np.diag([*(frame.units or [1.0] * dimension), 1])
        if frame.units and placed is not None and own is None:
            raise InputError(
                f"The points are in a unit of length, but the {side} image states no pixel size. Pass a copy of it "
                "that does, or points in pixels."
            )
        if placed is not None and placed.geotiff and (frame.units or (frame.usual == "pixel" and not asked)):
            raise InputError(
                f"The {side} image is a map. Pass points without a unit, and coordinates as lps for the map's own, or "
                "as pixel."
            )
        if coordinates != "pixel" and not (frame.is_from_corner and frame.units):
            matrix[:2] *= -1 if coordinates == "ras" else 1
            if own is None or placed is None or own is placed:
                return matrix
            return placed.index_to_physical @ own.physical_to_index @ matrix
        if placed is None:
            raise InputError(f"These points need the {side} image's grid. Pass that image too.")
        if frame.units and own is not None:
            matrix[:-1] /= own.spacing[:, None]
        matrix[:-1, -1] = -0.5 * frame.is_from_corner
        return placed.index_to_physical @ matrix
