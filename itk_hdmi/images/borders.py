"""An image's border: padding, a round or fan-shaped field of view, a scan cone.

A border's edge is the strongest in the image and stays with the camera, so it would match itself wherever the content
lies. An object's outline, on the other hand, is evidence. The two are told apart by shape, since a machine cuts along
straight lines and circles.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..filtering import smoothed
from .channels import MOST_CHANNELS
from .image import Image

CUT_SHARE = 0.4  # of a side: content that meets padding along so much was cut there, and does not merely touch it
SOFT_BORDER = 0.08  # of the range: how far a border that is not of one value may vary
BORDER_MARGIN, WIDEST_BORDER_EDGE = 2, 14  # in pixels of a survey that has at most 256 a side, or 96 in 3D
STILL_RISING = 1.08  # from one such pixel to the next. An edge that rises less has ended
BORDER_REGULARITY = {2: 0.65, 3: 0.55}  # the share of an outline that is straight or round. Heads stay below it
ONE_SIDED_REGULARITY = 0.8  # the same, where the border does not go all the way round. A part of an outline says less
STRETCHED_REGULARITY = 0.95  # the same, for an ellipse
BULGE = 4  # straightness is judged over a length in which a ball of the content's size would bulge by so many pixels
ROUNDNESS = 0.015  # of the radius
LEAST_BORDER_RADIUS = {2: 0.3, 3: 0.45}  # of the shortest side. What is smaller is an object, such as a cell
CONTENT_OVER_NOISE = 2  # a shape that varies no more inside than outside has only its outline to go by

Mask = NDArray[np.bool_]

_SURVEYED_SIDE = {2: 256, 3: 96}
_SMALLEST_SIDE = 12  # of what may be left
_CURVES_TRIED = 100
_FAR = 1000


def inside_of_border(image: Image, may_be_blurred: bool = False) -> Mask | None:
    """The pixels that are clear of the border, or None if there is none.

    A photograph's border is noisy and its edge is soft. A scanner fills its own with one value, which tells it from the
    air around a body, unless the image has been blurred since.
    """
    shape = [size for size in image.grid.shape if size > 1]
    spacing = np.compress(np.greater(image.grid.shape, 1), image.grid.per_array_axis(image.grid.spacing))
    if len(shape) < 2 or (image.has_alpha and not image.pixels[..., -1].all()):  # transparency is a mask
        return None
    pixels = image.pixels.reshape(*shape, -1)[..., : min(image.channels - image.has_alpha, MOST_CHANNELS)]
    box = _without_padding(pixels)
    window = _window(pixels[box], spacing, may_be_blurred or len(shape) == 2)
    if window is None and pixels[box].shape == pixels.shape:
        return None
    inside = np.zeros(shape, bool)
    inside[box] = True if window is None else window
    return inside.reshape(image.grid.shape)


def _without_padding(pixels: NDArray) -> tuple[slice, ...]:
    """The box that is left when padding is cut off. That is any layers of one value which end at a straight cut."""
    dimension = pixels.ndim - 1
    layers = [[_constant_layers(np.moveaxis(pixels, axis, 0)[::way]) for way in (1, -1)] for axis in range(dimension)]
    content = tuple(slice(first, size - last) for (first, last), size in zip(layers, pixels.shape, strict=False))
    if not np.any(layers) or not pixels[content].size or _is_plain(_thinned(pixels[content])[0]):
        return (slice(None),) * dimension
    for axis, side in product(range(dimension), (0, -1)):
        face = np.moveaxis(pixels[content], axis, 0)[side]
        fill = np.moveaxis(pixels, axis, 0)[side][(0,) * (dimension - 1)]
        if (face != fill).any(axis=-1).mean() < CUT_SHARE ** (dimension - 1):  # an object only touches it
            layers[axis][side] = 0
        elif layers[axis][side] and face.size and pixels[content].shape[axis] > _SMALLEST_SIDE:
            layers[axis][side] += 1  # interpolation may have blended this one with the padding
    return tuple(slice(first, size - last) for (first, last), size in zip(layers, pixels.shape, strict=False))


def _constant_layers(pixels: NDArray) -> int:
    fill = pixels[(0,) * (pixels.ndim - 1)]
    return next((count for count, layer in enumerate(pixels) if (layer != fill).any()), len(pixels))


def _is_plain(pixels: NDArray) -> bool:
    """Whether a box holds one value, or a shape of one value, which has nothing but its outline to go by."""
    core = pixels[tuple(slice(size // 8, size - size // 8) for size in pixels.shape[:-1])]
    return bool((core == core[(0,) * (core.ndim - 1)]).all())


def _window(pixels: NDArray, spacing: NDArray[np.float64], may_be_soft: bool) -> Mask | None:
    """The part inside a straight or round edge, outside which the image is flat."""
    survey, steps = _thinned(pixels)
    dimension = len(steps)
    at_corners = np.ix_(*[[0, -1]] * dimension)
    corners = survey[at_corners].reshape(-1, survey.shape[-1])
    values, counts = np.unique(corners, axis=0, return_counts=True)
    fill = values[counts.argmax()] if counts.max() > 1 else np.sort(corners, axis=0)[len(corners) // 2]
    if not np.isfinite(fill).all():  # what is missing is left out already
        return None
    distances = np.abs(np.subtract(survey, fill, dtype=float)).max(axis=-1)
    is_missing = ~np.isfinite(distances)
    distances[is_missing] = 0
    for flat in [*([SOFT_BORDER * np.quantile(distances, 0.99)] if may_be_soft else []), 0]:
        is_content = is_missing | (distances > flat)
        if is_content.mean() > 0.99:
            continue
        # Smoothing passes over lettering on the border, and over dark specks in the content.
        is_content = smoothed(is_content[..., None], [1.5] * dimension, [1] * dimension)[..., 0] > 0.5
        least = max(BORDER_REGULARITY.values()) if flat else BORDER_REGULARITY[dimension]
        least = least if is_content[at_corners].mean() <= 0.25 else ONE_SIDED_REGULARITY
        if _regular_share(is_content, spacing * steps) < least:
            continue
        depths = _depths(is_content)
        margin = _width_of_edge(depths, distances, flat) if flat else BORDER_MARGIN
        if margin is None or (inside := depths >= margin).sum() < _SMALLEST_SIDE**dimension:
            continue
        outside = distances[depths < -margin]
        noise = outside.std() if flat and len(outside) else 0
        if distances[inside].std() > CONTENT_OVER_NOISE * noise + 1e-6 * distances.max():
            for axis, step in enumerate(steps):
                inside = inside.take((np.arange(pixels.shape[axis]) + step // 2) // step, axis, mode="clip")
            return inside
    return None


def _width_of_edge(depths: NDArray[np.int16], distances: NDArray[np.float64], flat: float) -> int | None:
    """How many pixels a soft edge takes to rise to the content. It is None for a slow fade, such as a sky's."""
    is_near = (depths >= 0) & (depths <= WIDEST_BORDER_EDGE)
    heights = np.bincount(depths[is_near], distances[is_near]) / np.bincount(depths[is_near]).clip(1)
    (level,) = np.nonzero((heights[1:] < STILL_RISING * heights[:-1]) & (heights[:-1] > 2 * flat))
    return int(level[0]) + BORDER_MARGIN if len(level) else None


def _thinned(pixels: NDArray) -> tuple[NDArray, list[int]]:
    steps = [-(-size // _SURVEYED_SIDE[pixels.ndim - 1]) for size in pixels.shape[:-1]]
    return pixels[tuple(slice(None, None, step) for step in steps)], steps


def _rays(mask: NDArray) -> Iterator[NDArray]:
    """Views of an array whose last axis runs inwards from each of its sides in turn."""
    return (np.moveaxis(mask, axis, -1)[..., ::way] for axis, way in product(range(mask.ndim), (1, -1)))


def _depths(is_content: Mask) -> NDArray[np.int16]:
    """How far past the content's outline each pixel lies, along the ray from a side that gives the least."""
    depths = np.full(is_content.shape, _FAR, np.int16)
    for rays, least in zip(_rays(is_content), _rays(depths), strict=True):
        first = rays.argmax(axis=-1)
        first = np.where(first > 0, first, np.where(rays[..., 0], -_FAR, _FAR)).astype(np.int16)
        np.minimum(least, np.arange(rays.shape[-1], dtype=np.int16) - first[..., None], out=least)
    return depths


def _regular_share(is_content: Mask, spacing: NDArray[np.float64]) -> float:
    """How much of the content's outline is straight along some direction, or lies on one large circle or sphere."""
    places, straight = [], []
    radius = is_content.sum() ** (1 / is_content.ndim) / 2
    lag = max(3, round(np.sqrt(BULGE * radius)))
    numbers = np.arange(is_content.size).reshape(is_content.shape)
    for rays, numbered in zip(_rays(is_content), _rays(numbers), strict=True):
        first = rays.argmax(axis=-1)
        depths = np.pad(np.where(first > 0, first, np.nan), lag, constant_values=np.nan)
        middle = (slice(lag, -lag),) * first.ndim
        bulges, rises = [], []
        for axis in range(first.ndim):
            before, after = (np.roll(depths, shift, axis)[middle] for shift in (lag, -lag))
            bulges.append(np.abs(before + after - 2 * first))
            rises.append(np.abs(before - after))
        faces = (first > 0) & (np.fmax.reduce(rises) <= 2.5 * lag)  # what slopes away is seen from another side
        places.append(np.take_along_axis(numbered, first[..., None], -1)[..., 0][faces])
        straight.append(np.fmin.reduce(bulges)[faces] <= 1)
    is_straight = np.concatenate(straight)
    if len(is_straight) < lag ** (is_content.ndim - 1):
        return 0.0
    points = np.stack(np.unravel_index(np.concatenate(places), is_content.shape), axis=-1) * spacing
    chosen = slice(None, None, 1 + len(points) // 500)
    is_straight, points = is_straight[chosen], points[chosen] / np.min(is_content.shape * spacing)
    pixel = spacing.min() / np.min(is_content.shape * spacing)
    share = (is_straight | _on_ellipses(points, pixel, is_stretched=False)).mean(axis=-1).max()
    # A round photograph may have been stretched. A head is nearly an ellipse too, so this must explain more.
    stretched = (is_straight | _on_ellipses(points, pixel, is_stretched=True)).mean(axis=-1).max()
    return float(max(share, stretched * (is_content.ndim == 2 and stretched > STRETCHED_REGULARITY)))


def _on_ellipses(points: NDArray[np.float64], pixel: float, is_stretched: bool) -> Mask:
    """(curve, point): which lie on each of many circles, or ellipses along the axes, each through a few of the points.

    Lengths are in sides of the image.
    """
    squares = np.square(points) if is_stretched else np.square(points).sum(axis=1, keepdims=True)
    rows = np.column_stack([squares, points, np.ones(len(points))])
    through = np.random.default_rng(0).integers(len(points), size=(_CURVES_TRIED, rows.shape[1] - 1))
    fitted = np.linalg.svd(rows[through])[2][:, -1]
    bends, slopes = np.split(fitted[:, None, :-1], [squares.shape[1]], axis=-1)
    steepness = np.linalg.norm(2 * bends * points + slopes, axis=-1).clip(1e-12)
    radii = steepness / (2 * np.abs(bends).mean(axis=-1).clip(1e-12))
    is_large = (bends * bends[..., :1] > 0).all(axis=-1) & (radii > LEAST_BORDER_RADIUS[points.shape[1]]) & (radii < 2)
    slack = np.maximum(0.7 * pixel, ROUNDNESS * np.minimum(radii, 0.5))
    return is_large & (np.abs(fitted @ rows.T) <= slack * steepness)
