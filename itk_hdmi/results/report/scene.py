"""What a report shows of a pair or of a group: its words, and its panels on any slice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...engine.history import Decision, Stage
from ...geometry.transforms import Affine, Transform, flattened
from ...grid import Grid
from ..registered import Registered
from .views import Pixels, Plane, Shown, edges, in_colour, marked, outline

EDGES_ON_GREY, EDGES_ON_COLOUR, MASK = (255, 80, 0), (0, 120, 0), (0, 200, 255)
_SQUARES_ACROSS, _GRID_LINES = 6, 24
_JACOBIAN_RANGE = 3  # the factor at which its colours are full

View = Callable[[Plane], Pixels]


@dataclass(frozen=True, eq=False)
class Scene:
    heading: str
    facts: list[str]
    reliable: bool
    history: Sequence[Stage]
    decisions: Sequence[Decision]
    grid: Grid
    place: NDArray[np.float64]
    """The index at which the first slices cross."""
    names: tuple[str, str]
    """What `still` and `after` show."""
    still: View
    before: View
    after: View
    masks: tuple[View | None, View | None] = None, None
    deformation: Transform | None = None

    @classmethod
    def of_pair(cls, result: Registered) -> "Scene":
        if "group_size" in result.settings:  # a member by itself has no fixed image
            return cls.of_group([result], ["this one"])
        transform, grid = result.transform, result.fixed_grid
        fixed, moving = Shown.of(result.image("fixed")), Shown.of(result.moving)
        first, second = (
            None if own.mask is None or own.grid is None else Shown.of_mask(own.mask, own.grid)
            for own in (result.spaces["fixed"], result.spaces["moving"])
        )
        facts = [
            f"{side.capitalize()}: {Path(*own.file.parts[-2:])}"
            for side, own in result.spaces.items()
            if own.file is not None
        ]
        # The slices cross where both images have something to show.
        centre = (first or fixed).centre if _lands(result, (first or fixed).centre) else _middle_of_overlap(result)
        return cls(
            f"{_kind_of(result)}, {result.verdict}.",
            [*facts, movement_of(result).capitalize() + "."],
            result.reliable,
            result.history,
            result.decisions,
            grid,
            np.rint(grid.to_index(centre)).clip(0, grid.size - 1),
            ("Fixed", "Moved"),
            fixed.on,
            moving.on,
            partial(moving.on, transform=transform),
            (first.on if first else None, partial(second.on, transform=transform) if second else None),
            None if isinstance(flattened(transform), Affine) else transform,
        )

    @classmethod
    def of_group(cls, results: Sequence[Registered], names: Sequence[str]) -> "Scene":
        """Where the images are aligned, their mean is sharp. The least sure of them is laid against that."""
        grid = results[0].fixed_grid
        worst = min(range(len(results)), key=lambda number: badness(results[number]))
        trusted = sum(result.reliable for result in results)
        mean = Shown.of_mean(((Shown.of(result.moving), result.transform) for result in results), grid)
        shown = Shown.of(results[worst].moving)
        return cls(
            f"{_kind_of(results[0])}, {trusted} of {len(results)} images reliable.",
            [f"The least sure is {names[worst]}, which is {results[worst].verdict}."],
            trusted == len(results),
            results[0].history,
            results[worst].decisions,
            grid,
            np.floor((grid.size - 1) / 2),
            ("The mean after", "The least sure image"),
            mean.on,
            shown.on,
            partial(shown.on, transform=results[worst].transform),
        )

    def edges(self, plane: Plane, still: Pixels) -> NDArray[np.bool_]:
        """The fixed image's edges.

        They are blurred more if its pixels are larger than the picture's, or those would show.
        """
        return edges(still, max(0.5 * plane.side / self.grid.size[list(plane.axes)].max(), plane.side / 290, 1))

    def panels(self, plane: Plane) -> dict[str, Pixels]:
        """The pictures of one slice, by their titles."""
        still, before, after = self.still(plane), self.before(plane), self.after(plane)
        lines, colour = self.edges(plane, still), edge_colour(after)
        squares = (np.indices(plane.shape) * _SQUARES_ACROSS // plane.side).sum(axis=0)[..., None] % 2
        panels = {
            self.names[0]: _with_mask(still, self.masks[0], plane),
            "Before, with the left one's edges": marked(before, lines, colour),
            "After, with the same edges": _with_mask(marked(after, lines, colour), self.masks[1], plane),
            "After, in alternate squares": np.where(squares, in_colour(after), in_colour(still)),
        }
        if self.deformation is not None:
            panels["A grid of the moving image"] = marked(after, _grid_lines(plane, self.deformation), colour)
            panels["Volume: blue less, red more"] = _jacobian(plane, self.deformation, still)
        return panels


def badness(result: Registered) -> tuple[bool, float]:
    """A key that sorts the worst first."""
    return result.reliable, -(result.uncertainty or 0)


def unit_of(grid: Grid) -> str:
    return "pixels" if grid.is_in_pixels and grid.dimension == 2 else "map units" if grid.geotiff else "mm"


def movement_of(result: Registered) -> str:
    unit = unit_of(result.fixed_grid)
    moved = f"the image moved by {float(f'{result.movement:.3g}'):g} {unit}"
    return moved if result.uncertainty is None else f"{moved}, with an uncertainty of {result.uncertainty:.2g} {unit}"


def edge_colour(under: Pixels) -> tuple[int, int, int]:
    """Orange would not show on a bright slide."""
    return EDGES_ON_COLOUR if under.shape[-1] == 3 and np.median(under[::8, ::8]) > 150 else EDGES_ON_GREY


def _kind_of(result: Registered) -> str:
    return result.settings["transform"].replace("bspline", "B-spline").capitalize()


def _lands(result: Registered, point: NDArray[np.float64]) -> bool:
    return bool(result.moving.grid.contains(result.transform.map(point[None]))[0])


def _middle_of_overlap(result: Registered) -> NDArray[np.float64]:
    points = result.fixed_grid.scatter(4000, np.random.default_rng(0))
    lands = result.moving.grid.contains(result.transform.map(points))
    return points[lands].mean(axis=0) if lands.any() else result.fixed_grid.center


def _with_mask(picture: Pixels, mask: View | None, plane: Plane) -> Pixels:
    return in_colour(picture) if mask is None else marked(picture, outline(mask(plane)[..., 0] // 128), MASK)


def _grid_lines(plane: Plane, transform: Transform) -> NDArray[np.bool_]:
    """Lines that are straight in the moving image, and run along the picture's sides at its middle."""
    mapped = transform.map(plane.points).reshape(*plane.shape, -1)
    middle = np.array(plane.shape) // 2
    sides = np.stack([mapped[-1, middle[1]] - mapped[0, middle[1]], mapped[middle[0], -1] - mapped[middle[0], 0]])
    places = (mapped - mapped[tuple(middle)]) @ np.linalg.pinv(sides) * plane.shape
    down, across = np.moveaxis(np.floor(places * _GRID_LINES / plane.side), -1, 0)
    return outline(down) | outline(across)


def _jacobian(plane: Plane, transform: Transform, still: Pixels) -> Pixels:
    """The Jacobian determinant relative to its usual value, over a faint copy of the fixed image. A fold is black."""
    determinants = transform.determinants(plane.points).reshape(*plane.shape, 1)
    ratios = determinants / (np.median(determinants) or 1)
    way = np.clip(np.log(ratios.clip(1e-9)) / np.log(_JACOBIAN_RANGE), -1, 1)
    colours = 255 - np.abs(way) * np.where(way > 0, [60, 235, 235], [235, 175, 60])
    return (colours * (0.75 + 0.25 * still.mean(axis=-1, keepdims=True) / 255) * (ratios > 0)).astype(np.uint8)
