"""Slices of images as a person sees them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...filtering import smoothed
from ...geometry.transforms import Points, Transform
from ...grid import Grid
from ...images.image import Image
from ...images.raster import Raster

Pixels = NDArray[np.uint8]
"""(row, column, channel), with one channel or three."""

_MOST_ACROSS = {2: 2000, 3: 400}  # pixels of an image that is shown. A larger one is thinned
_SURVEYED = 20_000
_EDGE_BLUR, _EDGE_SHARE = 1.4, 0.3  # the width in pixels, and the share of the gradient's ridges that is drawn
_TOWARDS = ("LR", "PA", "SI")  # along the axes of LPS, and against them


@dataclass(frozen=True, eq=False)
class Plane:
    """One picture's pixels, in the space of a grid."""

    grid: Grid
    axes: tuple[int, int]
    """The grid's axes that run across the picture and down it."""
    signs: tuple[int, int]
    place: NDArray[np.float64]
    """The index of a point in it."""
    side: int
    """In pixels, of the picture's longer side."""

    @classmethod
    def through(cls, grid: Grid, side: int, place: NDArray[np.float64] | None = None) -> list["Plane"]:
        """The image itself in 2D. In 3D, three slices as radiologists view them, less any that is a mere strip."""
        place = (grid.size - 1) / 2 if place is None else place
        if grid.dimension == 2:
            return [cls(grid, (0, 1), (1, 1), place, side)]
        nearest = _nearest_axes(grid)
        planes = []
        for across, down in ((0, 1), (0, 2), (1, 2)):
            axes = nearest[across], nearest[down]
            signs = np.sign(grid.direction[[across, down], axes] + 1e-9) * [1, -1 if down == 2 else 1]
            planes.append(cls(grid, axes, (int(signs[0]), int(signs[1])), place, side))
        squareness = [min(own.shape) / max(own.shape) * (grid.size[list(own.axes)].min() > 1) for own in planes]
        return [own for own, share in zip(planes, squareness, strict=True) if share >= 0.15 * max(squareness)]

    @property
    def shape(self) -> tuple[int, int]:
        extent = self.grid.extent[list(self.axes)]
        width, height = np.ceil(self.side * extent / extent.max()).astype(int).tolist()
        return height, width

    @property
    def normal(self) -> int:
        """The grid's remaining axis, in 3D."""
        return 3 - sum(self.axes)

    @property
    def letters(self) -> str:
        """What lies to the left, to the right, above and below. It is empty for an image that is no volume."""
        if self.grid.dimension == 2:
            return ""
        ways = [sign * self.grid.direction[:, axis] for axis, sign in zip(self.axes, self.signs, strict=True)]
        pairs = [_TOWARDS[np.abs(way).argmax()][:: -1 if way[np.abs(way).argmax()] > 0 else 1] for way in ways]
        return "".join(pairs)

    def at(self, index: float) -> "Plane":
        """The parallel slice at an index along the normal."""
        return replace(self, place=np.where(np.arange(3) == self.normal, index, self.place))

    @cached_property
    def points(self) -> Points:
        indices = np.tile(self.place.astype(float), (*self.shape, 1))
        across, down = (
            ((np.arange(count) + 0.5) * self.grid.size[axis] / count - 0.5)[::sign]
            for axis, sign, count in zip(self.axes, self.signs, self.shape[::-1], strict=True)
        )
        indices[..., self.axes[0]], indices[..., self.axes[1]] = across, down[:, None]
        return self.grid.to_physical(indices.reshape(-1, self.grid.dimension))


def _nearest_axes(grid: Grid) -> list[int]:
    """For each physical axis, the grid's axis that runs most nearly along it."""
    closeness, nearest = np.abs(grid.direction), [0, 0, 0]
    for _ in range(3):
        physical, own = np.unravel_index(closeness.argmax(), closeness.shape)
        nearest[physical], closeness[physical], closeness[:, own] = int(own), -1, -1
    return nearest


@dataclass(frozen=True, eq=False)
class Shown:
    """An image with one window for all its slices. A picture in colour keeps its colours, and any other is grey."""

    raster: Raster
    knots: NDArray[np.float64]
    tones: NDArray[np.float64]
    """The brightness, from 0 to 255, at those values."""

    @classmethod
    def of(cls, image: Image) -> "Shown":
        pixels, grid = _thinned(image)
        if image.has_alpha:
            pixels = np.where(pixels[..., -1:] > 0, pixels[..., :-1], np.float32(np.nan))
        is_colour = pixels.shape[-1] == 3 and image.dtype == np.uint8
        if pixels.shape[-1] > 1 and not is_colour:
            spreads = np.array([np.nanstd(_survey(own)) for own in np.moveaxis(pixels, -1, 0)], np.float32)
            pixels = (pixels / np.where(spreads > 0, spreads, 1)).mean(axis=-1, keepdims=True)
        if is_colour:
            return cls(Raster(pixels, grid), np.array([0, 255.0]), np.array([0, 255.0]))
        # Part of the way to an equalised histogram, so that soft tissue shows beside bone, or beside a hot spot.
        knots = np.unique(np.quantile(_survey(pixels), np.linspace(0.002, 0.998, 17)))
        tones = np.cumulative_sum(np.sqrt(np.diff(knots)), include_initial=True)
        return cls(Raster(pixels, grid), knots, 255 * tones / (tones[-1] or 1))

    @classmethod
    def of_mask(cls, mask: NDArray[np.bool_], grid: Grid) -> "Shown":
        return cls(Raster(*_thinned(Image(mask[..., None], grid))), np.array([0, 1.0]), np.array([0, 255.0]))

    @classmethod
    def of_mean(cls, members: Iterable[tuple["Shown", Transform]], grid: Grid) -> "Shown":
        """The mean brightness of images through their transforms. They may be made one by one, and are not kept."""
        grid, count = grid.shrunk(-(-grid.size // _MOST_ACROSS[grid.dimension])), 0
        total: NDArray = np.zeros(1, np.float32)
        for shown, transform in members:
            total, count = total + shown._tones_on(grid, transform), count + 1
        return cls(Raster(total / count, grid), np.array([0, 255.0]), np.array([0, 255.0]))

    def _tones_on(self, grid: Grid, transform: Transform) -> NDArray[np.float32]:
        return grid.tabulate(lambda points: self._tones(transform.map(points)), np.float32, self.raster.channels)

    @property
    def centre(self) -> NDArray[np.float64]:
        """The physical centre of its brightness."""
        grid = self.raster.grid
        points = grid.scatter(4000, np.random.default_rng(0))
        weights = self._tones(points).mean(axis=1)
        return np.average(points, axis=0, weights=weights) if weights.any() else grid.center

    def on(self, plane: Plane, transform: Transform | None = None) -> Pixels:
        """The image on a slice, through a transform if one is given. What is missing is black."""
        points = plane.points if transform is None else transform.map(plane.points)
        return self._tones(points).astype(np.uint8).reshape(*plane.shape, -1)

    def _tones(self, points: Points) -> NDArray[np.float64]:
        return np.nan_to_num(np.interp(self.raster.read(points), self.knots, self.tones), copy=False)


def _thinned(image: Image) -> tuple[NDArray[np.float32], Grid]:
    grid = image.grid
    steps = -(-grid.size // _MOST_ACROSS[grid.dimension])
    pixels = image.read(0, tuple(slice(None, None, step) for step in grid.per_array_axis(steps)))
    thinned = Grid.create(pixels.shape[-2::-1], grid.spacing * steps, grid.origin, grid.direction)
    return np.ascontiguousarray(pixels, np.float32), thinned


def _survey(pixels: NDArray) -> NDArray[np.float64]:
    values = pixels[np.unravel_index(np.random.default_rng(0).integers(pixels.size, size=_SURVEYED), pixels.shape)]
    values = values[np.isfinite(values)].astype(float)
    return values if len(values) and np.ptp(np.quantile(values, [0.002, 0.998])) else np.append(values, values + 1)


def edges(picture: Pixels, coarseness: float = 1.0) -> NDArray[np.bool_]:
    """The stronger ridges of the gradient, as in Canny's detector. `coarseness` is a factor on the blur."""
    if min(picture.shape[:2]) < 3:
        return np.zeros(picture.shape[:2], bool)
    grey = smoothed(picture.mean(axis=-1, keepdims=True, dtype=np.float32), [_EDGE_BLUR * coarseness] * 2, [1, 1])
    down, across = np.array(np.gradient(grey[..., 0]))
    strength = down * down + across * across
    padded = np.pad(strength, 1, constant_values=np.inf)
    is_ridge = np.where(
        np.abs(across) > np.abs(down),
        (strength >= padded[1:-1, 2:]) & (strength > padded[1:-1, :-2]),
        (strength >= padded[2:, 1:-1]) & (strength > padded[:-2, 1:-1]),
    )
    is_ridge &= strength > 0.01 * strength.max()
    return is_ridge & (strength >= np.quantile(strength[is_ridge], 1 - _EDGE_SHARE)) if is_ridge.any() else is_ridge


def outline(regions: NDArray) -> NDArray[np.bool_]:
    """Where a pixel differs from the one after it."""
    return (np.diff(regions, axis=0, append=regions[-1:]) != 0) | (
        np.diff(regions, axis=1, append=regions[:, -1:]) != 0
    )


def in_colour(picture: Pixels) -> Pixels:
    return np.repeat(picture, 3 // picture.shape[-1], axis=-1)


def marked(picture: Pixels, lines: NDArray[np.bool_], colour: tuple[int, int, int]) -> Pixels:
    (copy := in_colour(picture))[lines] = colour
    return copy
