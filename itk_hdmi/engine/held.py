"""Shifts along, and turns about, the physical axes that stay as they are at the start."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._native.affine import exponentials
from ..errors import InputError
from ..geometry.transforms import Matrix
from ..grid import Grid

HOLDABLE = ("tx", "ty", "tz", "rx", "ry", "rz")
_PLANES = {"rz": (0, 1), "rx": (1, 2), "ry": (0, 2)}  # in the order in which ITK multiplies its Euler angles


@dataclass(frozen=True, eq=False)
class Held:
    directions: NDArray[np.float64]
    """Of the free shifts."""
    planes: list[tuple[int, int]]
    """Of the free turns."""
    pivot: NDArray[np.float64]
    """The point whose shift is meant."""
    start: Matrix
    """A group has a stack."""

    @classmethod
    def create(cls, names: Collection[str], kind: str, grid: Grid, start: Matrix | None) -> "Held":
        known, dimension = HOLDABLE if grid.dimension == 3 else ("tx", "ty", "rz"), grid.dimension
        if isinstance(names, str) or not set(names) <= set(known):
            raise InputError(f"hold must be a list of some of {', '.join(known)}, not {names!r}.")
        if kind not in ("translation", "rigid", "similarity") or grid.rank < dimension:
            raise InputError("hold needs a translation, rigid or similarity transform, and no single slice in 3D.")
        free = set(known) - set(names)
        directions = np.eye(dimension)[[f"t{axis}" in free for axis in "xyz"[:dimension]]]
        planes = [plane for name, plane in _PLANES.items() if name in free and kind != "translation"]
        if not len(directions) and not planes and kind != "similarity":
            raise InputError("Every parameter is held, so nothing can move. Leave one out of hold.")
        return cls(directions, planes, grid.center, np.eye(dimension + 1) if start is None else start)

    def relative(self, matrices: Matrix) -> NDArray[np.float64]:
        """The linear parts of their motions from the start."""
        return (np.linalg.inv(self.start) @ matrices)[:, :-1, :-1]

    def outer_part(self, generators: NDArray[np.float64]) -> NDArray[np.float64]:
        """With two free turns, the part of some generators that lies in the first one's plane.

        Turns about two axes would add up to one about the third, unless the first always acts after the second.
        """
        part, (a, b) = np.zeros_like(generators), self.planes[0]
        part[:, [a, b], [b, a]] = generators[:, [a, b], [b, a]]
        return part

    def projected(self, matrices: Matrix) -> Matrix:
        """Matrices near these that keep what is held, and their size."""
        motions, dimension = np.linalg.solve(self.start, matrices), len(self.pivot)
        shifts = (motions[:, :-1] @ [*self.pivot, 1] - self.pivot) @ self.directions.T @ self.directions
        linear = motions[:, :-1, :-1]
        if len(self.planes) < 3:
            kept = np.abs(np.linalg.det(linear))[:, None, None] ** (1 / dimension) * np.eye(dimension)
            for number, (a, b) in enumerate(self.planes, 1):
                left, spin = np.linalg.solve(kept, linear), np.zeros_like(linear)
                if number < len(self.planes):  # only the next turn's axis shows this one alone
                    left[..., self.planes[number]] = 0
                spin[:, b, a] = np.arctan2(left[:, b, a] - left[:, a, b], left[:, a, a] + left[:, b, b])
                kept = kept @ exponentials(spin - spin.mT)
            linear = kept
        motions[:, :-1, :-1], motions[:, :-1, -1] = linear, self.pivot + shifts - linear @ self.pivot
        return self.start @ motions
