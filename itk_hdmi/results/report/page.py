"""`report.html`: one file that needs nothing else, and flickers between the two images, slice by slice."""

import base64
import html
import io
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from PIL import Image

from ...parallel import map_threads
from .picture import readable
from .scene import Scene, edge_colour
from .views import Plane

GENERATOR = '<meta name="generator" content="itk-hdmi">'

_SIDE = {2: 1100, 3: 256}
_SLICES = 11


def page_of(scene: Scene, picture: bytes) -> str:
    """`picture` is the report's PNG file."""
    planes = Plane.through(scene.grid, _SIDE[scene.grid.rank], scene.place)
    body = _template("report.html").substitute(
        heading=as_text(scene.heading),
        verdict="reliable" if scene.reliable else "unreliable",
        facts="".join(f"<p>{as_text(fact)}</p>" for fact in scene.facts),
        decisions="".join(f"<li>{as_text(decision)}</li>" for decision in scene.decisions),
        still=as_text(scene.names[0]),
        moved=as_text(scene.names[1]),
        viewers="".join(_viewer(scene, plane) for plane in planes),
        picture=_embedded(picture, "png"),
    )
    return whole_page("Registration report", body)


def whole_page(title: str, body: str) -> str:
    return _template("page.html").substitute(generator=GENERATOR, title=as_text(title), body=body)


def as_text(text: object) -> str:
    return html.escape(readable(str(text)))


def _template(name: str) -> Template:
    return Template((files(__package__) / name).read_text("utf-8"))


def _viewer(scene: Scene, plane: Plane) -> str:
    slices, first, slider = [plane], 0, ""
    if scene.grid.rank == 3:
        size, own = scene.grid.size[plane.normal], plane.place[plane.normal]
        spread = np.linspace(-0.5, size - 0.5, 2 * _SLICES + 1)[1::2]
        indices = np.unique(np.rint(np.append(np.delete(spread, np.abs(spread - own).argmin()), own))).astype(int)
        slices, first = list(map(plane.at, indices)), int(np.searchsorted(indices, own))
        slider = f'<input type="range" min="0" max="{len(slices) - 1}" value="{first}" aria-label="Slice">'
    layers = map_threads(lambda own: _layers(scene, own), slices)
    names = [f"Slice {own.place[own.normal]:.0f}" if slider else "" for own in slices]
    stack = "".join(
        f'<div class="slice"{" hidden" * (number != first)}>{own}<span class="name">{name}</span></div>'
        for number, (own, name) in enumerate(zip(layers, names, strict=True))
    )
    letters = "".join(f'<b class="letter{number}">{letter}</b>' for number, letter in enumerate(plane.letters))
    share = plane.shape[1] / plane.shape[0]
    return f'<figure style="flex-grow: {share:.3f}"><div class="stack">{stack}{letters}</div>{slider}</figure>'


def _layers(scene: Scene, plane: Plane) -> str:
    still, after = scene.still(plane), scene.after(plane)
    lines = Image.fromarray(scene.edges(plane, still).view(np.uint8))
    lines.putpalette([0, 0, 0, *edge_colour(after)])
    sources = {
        "still": _encoded(Image.fromarray(still.squeeze(-1) if still.shape[-1] == 1 else still), "jpeg", quality=85),
        "moved": _encoded(Image.fromarray(after.squeeze(-1) if after.shape[-1] == 1 else after), "jpeg", quality=85),
        "edges": _encoded(lines, "png", transparency=0, bits=1, compress_level=3),
    }
    return "".join(f'<img class="{name}" alt="" src="{source}">' for name, source in sources.items())


def _encoded(picture: Image.Image, format: str, **options: Any) -> str:
    picture.save(file := io.BytesIO(), format, **options)
    return _embedded(file.getvalue(), format)


def _embedded(content: bytes, format: str) -> str:
    return f"data:image/{format};base64,{base64.b64encode(content).decode()}"
