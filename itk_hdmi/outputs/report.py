"""The pictures by which a person checks a result."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.transforms import Points, Transform
from ..grid import Grid
from ..images.image import Image
from ..registration.ascent import Stage
from ..registration.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS_ACROSS = 360
_PANEL_INCHES = 3.2
_SQUARES_ACROSS = 6


@dataclass(frozen=True, eq=False)
class Plane:
    """The points of one picture."""

    points: Points
    shape: tuple[int, int]

    @classmethod
    def through(cls, grid: Grid) -> list["Plane"]:
        """The image itself in 2D, and the three central slices in 3D, less any that is a mere strip."""
        pairs = [[0, 1]] if grid.dimension == 2 else [[0, 1], [0, 2], [1, 2]]
        squareness = [grid.extent[pair].min() / grid.extent[pair].max() * (grid.size[pair].min() > 1) for pair in pairs]
        return [
            cls._along(grid, p) for p, share in zip(pairs, squareness, strict=True) if share >= 0.15 * max(squareness)
        ]

    @classmethod
    def _along(cls, grid: Grid, axes: list[int]) -> "Plane":
        counts = np.ceil(_PIXELS_ACROSS * grid.extent[axes] / grid.extent[axes].max()).astype(int)
        across, down = (np.linspace(0, size - 1, count) for size, count in zip(grid.size[axes], counts, strict=True))
        if grid.dimension == 3 and grid.direction[2, axes[1]] > 0.7:  # the head goes at the top
            down = down[::-1]
        indices = np.tile((grid.size - 1) / 2, (len(down), len(across), 1))
        indices[..., axes[0]], indices[..., axes[1]] = across, down[:, None]
        return cls(grid.to_physical(indices.reshape(-1, grid.dimension)), (len(down), len(across)))

    def show(self, image: Image, transform: Transform | None = None) -> NDArray[np.float64]:
        """The mean of the channels, from 0 to 1. What is missing is black."""
        from scipy.ndimage import map_coordinates

        indices = image.grid.to_index(self.points if transform is None else transform.map(self.points))
        outside = ((indices < -0.5) | (indices > image.grid.size - 0.5)).any(axis=1)
        pixels = image.pixels.astype(np.float32) if image.pixels.dtype == np.float16 else image.pixels
        channels = [
            map_coordinates(channel, indices.T[::-1], float, order=1, mode="nearest")
            for channel in np.moveaxis(pixels, -1, 0)
        ]
        if image.has_alpha:
            outside |= channels.pop() == 0
        grey = np.mean([_windowed(np.where(outside, np.nan, values)) for values in channels], axis=0)
        return grey.reshape(self.shape)


def _windowed(values: NDArray[np.float64]) -> NDArray[np.float64]:
    seen = values[np.isfinite(values)]
    low, high = np.quantile(seen, [0.005, 0.995]) if len(seen) else (0, 1)
    return np.nan_to_num((values - low) / (high - low or 1)).clip(0, 1)


def overlay(fixed: NDArray, moving: NDArray) -> NDArray:
    return np.stack([fixed, moving, fixed], axis=-1)


def checkerboard(fixed: NDArray, moving: NDArray) -> NDArray:
    return np.where((np.indices(fixed.shape) * _SQUARES_ACROSS // _PIXELS_ACROSS).sum(axis=0) % 2, moving, fixed)


def draw_report(fixed: Image, result: Result, path: Path) -> None:
    transform, moving, rows = result.transform, result.moving, []
    for plane in Plane.through(fixed.grid):
        still, before, after = plane.show(fixed), plane.show(moving), plane.show(moving, transform)
        rows.append([overlay(still, before), overlay(still, after), checkerboard(still, after)])
    titles = ["Before (fixed magenta, moving green)", "After", "After, in alternate squares"]
    _draw(rows, titles, result.history, f"{result.settings['transform']}, {result.verdict}", result.reliable, path)


def draw_group_report(results: Sequence[Result], path: Path) -> None:
    """Where the images are aligned, their mean is sharp."""
    transforms, rows = [result.transform for result in results], []
    for plane in Plane.through(results[0].fixed_grid):
        before = [plane.show(result.moving) for result in results]
        after = [plane.show(result.moving, transform) for result, transform in zip(results, transforms, strict=True)]
        rows.append([np.mean(before, axis=0), np.mean(after, axis=0), overlay(after[0], after[-1])])
    trusted = sum(result.reliable for result in results)
    heading = f"{results[0].settings['transform']}, {trusted} of {len(results)} images reliable"
    titles = ["Mean before", "Mean after", "After (first magenta, last green)"]
    _draw(rows, titles, results[0].history, heading, trusted == len(results), path)


def new_figure(width: float, height: float) -> "Figure":
    """Without pyplot, so it needs no display and leaves the user's own figures alone."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def _draw(
    rows: list[list[NDArray]], titles: list[str], history: Sequence[Stage], heading: str, reliable: bool, path: Path
) -> None:
    heights = [_PANEL_INCHES * min(row[0].shape[0] / row[0].shape[1], 1.2) for row in rows] + [2.0]
    figure = new_figure(3 * _PANEL_INCHES, sum(heights) + 1.2)
    figure.suptitle(heading, wrap=True, color="black" if reliable else "firebrick")
    cells = figure.add_gridspec(len(heights), 3, height_ratios=heights)
    for number, row in enumerate(rows):
        for column, picture in enumerate(row):
            axes = figure.add_subplot(cells[number, column])
            axes.imshow(picture, cmap="gray", vmin=0, vmax=1)
            axes.set_axis_off()
            if number == 0:
                axes.set_title(titles[column], fontsize=10)
    _draw_convergence(figure.add_subplot(cells[-1, :]), history)
    figure.savefig(path, pil_kwargs={"compress_level": 3})


def _draw_convergence(axes: Any, history: Sequence[Stage]) -> None:
    first = 0
    for stage in history:
        steps = first + np.arange(len(stage.values))
        axes.plot(steps, stage.values, linewidth=1, label=f"{stage.transform}, voxel {stage.voxel:.3g}")
        first += len(steps)
    axes.set(xlabel=f"Step ({history[-1].stop_reason})", ylabel="Criterion")
    axes.set_title("Convergence. Each stage has a scale of its own, and each step fresh samples.", fontsize=10)
    axes.legend(fontsize=7, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, ncols=1 + len(history) // 11)
