"""Telling label maps from intensities, and finding the value of an image's background."""

import numpy as np
from numpy.typing import NDArray

from .image import Image

_FEW_VALUES = 20  # so few are labels in any arrangement, as the layers of a retina are
_SURVEYED_PIXELS = 10_000
_BAND = 0.1  # of the range of values: what counts as dark, as bright, or as one noisy value


def label_image(labels: NDArray, of: Image) -> Image:
    """The labels of an image, on its grid and of its kind."""
    return Image(labels[..., None], of.grid, of.kind, is_picture=of.is_picture)


def looks_like_labels(image: Image) -> bool:
    """Whole numbers that are few, or most of which mark a region with abrupt edges.

    Each value has one vote, so that the padding and the air around a CT count for no more than any other value.
    """
    return all(_are_labels(image.pixels[..., channel]) for channel in range(image.channels - image.has_alpha))


def _are_labels(values: NDArray) -> bool:
    indices, background = _foreground_sample(values)
    # (pixel, direction, place): each pixel between its two neighbours, and then one more, in both ways along each axis
    steps = np.vstack([np.eye(values.ndim, dtype=int), -np.eye(values.ndim, dtype=int)])[:, None] * [
        [-1],
        [0],
        [1],
        [2],
    ]
    places = indices[:, None, None] + steps
    is_inside = (places[:, :, 2] >= 0).all(axis=-1) & (places[:, :, 2] < values.shape).all(axis=-1)
    lines = np.nan_to_num(values[tuple(np.moveaxis(places.clip(0, np.array(values.shape) - 1), -1, 0))])
    if (lines != np.rint(lines)).any():
        return False
    names = np.unique(lines)
    if len(names) <= _FEW_VALUES:
        return True

    ranks = np.searchsorted(names, lines)
    before, change, after = np.moveaxis(np.diff(ranks), -1, 0)
    is_gradual = (np.abs(change) <= 2) | (before * change > 0) | (after * change > 0)

    def count(is_so: NDArray[np.bool_]) -> NDArray:
        """For each value, over the neighbours of its pixels."""
        return np.bincount(ranks[:, 0, 1], (is_so & is_inside).sum(axis=1), len(names))

    equal, unequal = count(change == 0), count(change != 0)
    is_flat = equal >= count((change != 0) & (lines[..., 2] != background)) / 2  # unlike noise and texture
    is_abrupt = count((change != 0) & ~is_gradual) >= unequal / 5  # unlike the contours of a smooth image
    return bool((is_flat & is_abrupt)[equal + unequal > 0].mean() > 0.5)


def _foreground_sample(values: NDArray) -> tuple[NDArray[np.int64], float]:
    """The indices of some pixels that do not have the commonest value, and that value."""
    rng = np.random.default_rng(0)
    flat = np.sort(rng.choice(values.size, min(values.size, _SURVEYED_PIXELS), replace=False))
    sample = np.nan_to_num(values[np.unravel_index(flat, values.shape)])
    background, share = _commonest(sample)
    if share < 0.9:
        flat = flat[sample != background]
    else:  # small labels would slip through the sample
        flat = np.flatnonzero((values != background) & (values == values))
        flat = rng.choice(flat, min(len(flat), _SURVEYED_PIXELS), replace=False)
    return np.stack(np.unravel_index(flat, values.shape), axis=-1), background


def background_of(image: Image, is_labels: bool) -> NDArray[np.float64]:
    """For each channel, what lies around the subject, judged from the image's border. Alpha is transparent."""
    colours = image.pixels[..., : image.channels - image.has_alpha]
    long_axes = np.flatnonzero(np.array(image.grid.shape) > 1).tolist() or [0]
    faces = [np.moveaxis(colours, axis, 0)[end].reshape(-1, colours.shape[-1]) for axis in long_axes for end in (0, -1)]
    border = np.concatenate(faces).astype(float)
    grey = border.mean(axis=1)
    if np.isfinite(grey).mean() <= 0.5:
        found = np.full(colours.shape[-1], np.nan)
    else:
        border, grey = border[np.isfinite(grey)], grey[np.isfinite(grey)]
        found = _label_background(colours, border, grey) if is_labels else _intensity_background(colours, border, grey)
    return np.append(found, [0] * image.has_alpha)


def _label_background(colours: NDArray, border: NDArray, grey: NDArray) -> NDArray:
    """The background of a label image. It is 0, unless another label surrounds all the rest.

    A single label that fills the whole image is a region, and not a background.
    """
    value, share = _commonest(grey)
    colour = border[np.argmax(grey == value)]
    surrounds = value != 0 and share > (0.9 if (colours == 0).all(axis=-1).any() else 0.5) and (colours != colour).any()
    return colour if surrounds else np.zeros(len(colour))


def _intensity_background(colours: NDArray, border: NDArray, grey: NDArray) -> NDArray:
    """A flat or nearly flat border is the background. Where the subject crosses it, its dark or bright part is."""
    value, share = _commonest(grey)
    if share >= 0.25:
        return border[np.argmax(grey == value)]
    stride = int((colours[..., 0].size / _SURVEYED_PIXELS) ** (1 / (colours.ndim - 1))) + 1
    sample = colours[(slice(None, None, stride),) * (colours.ndim - 1)].reshape(-1, colours.shape[-1])
    pixels = np.concatenate([sample[np.isfinite(sample).all(axis=1)], border])
    levels = pixels.mean(axis=1)
    low, high = np.quantile(levels, [0.005, 0.995])
    width = _BAND * (high - low)
    if (np.abs(grey - np.median(grey)) <= width).mean() >= 0.95:
        return np.median(border, axis=0)
    dark, bright = grey <= low + width, grey >= high - width
    if bright.mean() > max(dark.mean(), 0.25):  # as in a bright-field slide
        return np.median(border[bright], axis=0)
    return np.median(border[dark] if dark.any() else pixels[levels <= low], axis=0)


def _commonest(values: NDArray) -> tuple[float, float]:
    """The value, and its share."""
    names, counts = np.unique(values, return_counts=True)
    return names[counts.argmax()], counts.max() / values.size
