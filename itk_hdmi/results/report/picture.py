"""The picture by which a person checks a result."""

import io
import textwrap
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ...engine.history import Stage
from ..registered import Registered
from .scene import Scene
from .views import Pixels, Plane

_SIDE = {2: 700, 3: 290}  # of a panel, in pixels
GAP, _LINE, _PLOT_HEIGHT, _NARROWEST = 8, 22, 110, 230
_INK, _WARNING, _FAINT = "#111111", "#b22222", "#666666"
_CURVES = ("#1f77b4", "#d95f02", "#1b9e77", "#7570b3")


def picture_of(scene: Scene) -> bytes:
    """A PNG file. Slices are rows, but the panels of a 2D image are large, and lie two to a row."""
    planes = Plane.through(scene.grid, _SIDE[scene.grid.rank], scene.place)
    rows = [(plane, list(scene.panels(plane).items())) for plane in planes]
    if scene.grid.rank == 2:
        ((plane, panels),) = rows
        rows = [(plane, panels[first : first + 2]) for first in range(0, len(panels), 2)]
    column = max(_NARROWEST, *(plane.shape[1] for plane in planes)) + GAP
    width = max(len(rows[0][1]) * column + GAP, 700)
    words = [(line, _INK if scene.reliable else _WARNING) for line in _wrapped(scene.heading, width)]
    words += [(line, _FAINT) for fact in scene.facts for line in _wrapped(fact, width)]
    decisions = [line for decision in scene.decisions for line in _wrapped(str(decision), width)]
    height = (len(words) + len(rows) + len(decisions) + 3) * _LINE + sum(plane.shape[0] + GAP for plane, _ in rows)
    page = Image.new("RGB", (width, height + _PLOT_HEIGHT), "white")
    pen, top = ImageDraw.Draw(page), GAP
    for line, colour in words:
        pen.text((GAP, top), line, colour, _font(15))
        top += _LINE
    for plane, panels in rows:
        for number, (title, pixels) in enumerate(panels):
            pen.text((GAP + number * column, top + 4), title, _INK, _font(13))
            page.paste(lettered(pixels, plane.letters if number == 0 else ""), (GAP + number * column, top + _LINE))
        top += _LINE + plane.shape[0] + GAP
    _draw_convergence(pen, scene.history, top, width)
    for number, line in enumerate(decisions, 1):
        pen.text((GAP, top + _PLOT_HEIGHT + number * _LINE + GAP), line, _FAINT, _font(15))
    page.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()


def as_png(result: Registered) -> bytes:
    if "report" in result.stored and not result.has_images:
        return result.stored["report"].read_bytes()
    return picture_of(Scene.of_pair(result))


def as_figure(result: Registered) -> Any:
    from matplotlib import pyplot

    pixels = np.asarray(Image.open(io.BytesIO(as_png(result))))
    figure = pyplot.figure(figsize=(pixels.shape[1] / 100, pixels.shape[0] / 100), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(pixels)
    axes.set_axis_off()
    return figure


def readable(text: str) -> str:
    """Escape what is not UTF-8, since a file's name may hold any bytes."""
    return text.encode(errors="backslashreplace").decode()


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(readable(text), int(width / 8.6))


@cache
def _font(size: int) -> Any:
    """Matplotlib's font, which covers most scripts. It is found without importing Matplotlib, which is slow."""
    spec = find_spec("matplotlib")
    assert spec is not None and spec.origin is not None
    return ImageFont.truetype(str(Path(spec.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf"), size)


def lettered(pixels: Pixels, letters: str) -> Image.Image:
    panel = Image.fromarray(pixels)
    pen, (width, height) = ImageDraw.Draw(panel), panel.size
    places = (9, height / 2), (width - 9, height / 2), (width / 2, 10), (width / 2, height - 10)
    for letter, place in zip(letters, places, strict=False):
        pen.text(place, letter, "white", _font(14), "mm", stroke_width=1, stroke_fill="black")
    return panel


def _draw_convergence(pen: ImageDraw.ImageDraw, history: Sequence[Stage], top: int, width: int) -> None:
    """The stages share a scale but no origin, since their values cannot be compared."""
    stages = [stage for stage in history if stage.values]
    span = max([1.0, *(np.ptp(np.nan_to_num(stage.values)) for stage in stages)])
    title = f"The criterion by stage and voxel size, over a range of {span:.2g}. The last {history[-1].stop_reason}."
    pen.text((GAP, top), title, _INK, _font(13))
    room = (width - GAP) / max(len(stages), 1)
    for number, stage in enumerate(stages):
        values, left = np.nan_to_num(stage.values), GAP + number * room
        across = left + np.linspace(0, room - GAP, len(values))
        down = top + _PLOT_HEIGHT - (_PLOT_HEIGHT - _LINE) * (values - values.min()) / span
        pen.line(np.column_stack([across, down]).ravel().tolist(), _CURVES[number % len(_CURVES)])
        pen.text((left, top + _PLOT_HEIGHT + 4), f"{stage.transform} {stage.voxel:.3g}", _FAINT, _font(11))
