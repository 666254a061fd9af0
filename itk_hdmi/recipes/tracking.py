"""Following a region through a series by Kullback-Leibler divergence, after Boltz, Debreuve and Barlaud (2009).

A region is a cloud of points, each with a pixel's channels and its place in the region. The places keep the layout,
but softly, so the region may deform. In each frame, the box goes where its cloud diverges least from the first one.
"""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..filtering import smoothed
from ..images.image import Image
from ..io.images import as_mask
from ..io.series import as_frames
from ..neighbors import KDTree, all_nearest
from ..parallel import map_threads, using_threads
from ..progress import Listener, reporting
from ..similarity.pyramid import BLUR

TRACKED_POINTS = (16, 700)  # the fewest and the most in a region's cloud
TRACKING_NEIGHBOURS = 3  # the estimates from each are averaged. The first gives a sharp minimum
CLOSEST_TWIN = 0.05  # of the spacing in the cloud. A point that is repeated exactly counts as this near
TRACKING_STEPS_ACROSS = 5  # the steps of the first scan of a frame are the box's size over this
TRACKING_REACHES = (2, 7)  # in such steps. The second is for a region that the first does not find
FOUND = 0.4  # of the divergence of the boxes around. The best box of a frame without the region has more

Indices = NDArray[np.int64]
"""Along a pixel array's axes."""


def track(
    frames: Any, region: Any, *, threads: int | None = None, progress: bool | Listener = False
) -> NDArray[np.float64]:
    """Follow a region of the first frame through the others.

    Parameters
    ----------
    frames
        A list of images, or one series whose last axis is time. In an array, time is the first axis.
    region
        A box, a tuple of slices of the first frame's array, or a mask of that frame. A box is the index of its first
        pixel and then its size: (x, y, width, height), or (x, y, z, width, height, depth).
    threads, progress
        As in `register`.

    Returns
    -------
    numpy.ndarray
        A box for each frame, one a row, all of one size. The row is NaN where the region is not found, as when it is
        hidden.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.track("video.mha", (20, 50, 24, 24))[-1]
    array([55., 57., 24., 24.])
    """
    images = as_frames(frames)
    if not images or len({(image.grid.shape, image.channels) for image in images}) > 1:
        raise InputError("The frames must be one or more images of one size and one number of channels. Pass such.")
    inside, grid = _as_inside(region, images[0]), images[0].grid
    pixels = np.argwhere(inside)
    corner, size = pixels.min(axis=0), np.ptp(pixels, axis=0) + 1
    boxes = np.full((len(images), 2, grid.dimension), np.nan)
    with using_threads(threads), reporting(progress) as report:
        target = _Target(images[0], pixels - corner, corner, size)
        for number, image in enumerate(images):
            report(number / len(images), f"frame {number + 1} of {len(images)}")
            if (found := target.find(image, corner) if number else corner) is not None:
                corner, boxes[number] = found, [grid.per_array_axis(found), grid.per_array_axis(size)]
    return boxes.reshape(len(images), -1)


def _as_inside(region: Any, first: Image) -> NDArray[np.bool_]:
    grid, inside = first.grid, np.zeros(first.grid.shape, bool)
    is_listed = isinstance(region, list | tuple) or (isinstance(region, np.ndarray) and region.ndim == 1)
    if not is_listed:
        inside |= as_mask(region, grid, "region")
    elif len(region) == grid.dimension and all(isinstance(own, slice) for own in region):
        inside[tuple(region)] = True
    elif (
        (box := np.array(region)).shape == (2 * grid.dimension,) and box.dtype.kind in "iuf" and np.isfinite(box).all()
    ):
        corner, size = np.split(np.rint(box).astype(int), 2)
        if (corner < 0).any() or (size < 1).any() or (corner + size > grid.size).any():
            raise InputError(
                f"The box {box.tolist()} does not lie in a frame of size {grid.size.tolist()}. Pass x first."
            )
        inside[tuple(map(slice, grid.per_array_axis(corner), grid.per_array_axis(corner + size)))] = True
    else:
        raise InputError(f"The region {region!r} is no box. Pass its first pixel and its size, or slices, or a mask.")
    if inside.sum() < TRACKED_POINTS[0]:
        raise InputError(f"The region has {inside.sum()} pixels. Pass one of at least {TRACKED_POINTS[0]}.")
    return inside


class _Target:
    """The region's cloud in the first frame."""

    def __init__(self, first: Image, offsets: Indices, corner: Indices, size: Indices) -> None:
        self._size, self._stride = size, 1
        while (offsets % self._stride == 0).all(axis=1).sum() > TRACKED_POINTS[1]:
            self._stride += 1
        self._offsets = offsets[(offsets % self._stride == 0).all(axis=1)]
        self._places = 2 * self._offsets / size.max()  # half the box's side counts as much as a channel's spread
        around = first.read(0, tuple(map(slice, (corner - size // 2).clip(0), corner + size + size // 2)))
        spreads = np.ma.masked_invalid(around.reshape(-1, first.channels).astype(float)).std(axis=0).filled(0)
        if not spreads.any():
            raise InputError("The first frame is blank in and around the region. Check that it is the right one.")
        self._scales = 1 / np.where(spreads > 0, spreads, spreads.max())
        self._tree = KDTree(self._clouds(first, corner[None])[0])

    def find(self, image: Image, last: Indices) -> Indices | None:
        """Its box's corner, if one stands out from the others near the last one."""
        step = np.ceil(self._size / TRACKING_STEPS_ACROSS).astype(int)
        for reach in TRACKING_REACHES:
            corners = _around(last, step, reach)
            divergences = self._divergences(image, corners)
            corner, least = self._descended(image, corners[divergences.argmin()], step)
            # The more boxes are tried, the better is the best by chance. So it is held against one of a fixed rank.
            best = np.sort(divergences[np.isfinite(divergences)])[: TRACKING_STEPS_ACROSS ** len(last)]
            if len(best) and least < FOUND * np.median(best):
                return corner
        return None

    def _descended(self, image: Image, corner: Indices, step: Indices) -> tuple[Indices, float]:
        while True:
            corners = _around(corner, step := (step + 1) // 2, 1)
            divergences = self._divergences(image, corners)
            if step.max() == 1 and divergences[len(corners) // 2] == divergences.min():
                return corner, float(divergences.min())
            corner = corners[divergences.argmin()]

    def _divergences(self, image: Image, corners: Indices) -> NDArray[np.float64]:
        return np.array(map_threads(self._divergence, self._clouds(image, corners)))

    def _divergence(self, cloud: NDArray[np.float32]) -> float:
        """It is infinite for a box that lies mostly outside the frame."""
        if 2 * len(cloud) < self._tree.shape[0]:
            return np.inf
        k = TRACKING_NEIGHBOURS
        ratios = self._tree.query(cloud, k).distances / all_nearest(cloud, k).distances
        return float(
            cloud.shape[1] * np.log(ratios.clip(CLOSEST_TWIN)).mean() + np.log(self._tree.shape[0] / (len(cloud) - 1))
        )

    def _clouds(self, image: Image, corners: Indices) -> list[NDArray[np.float32]]:
        """Only the part of the frame that they cover is read. It is smoothed if the points are few for the region."""
        shape, margin = np.array(image.grid.shape), 2 * self._stride
        low = (corners.min(axis=0) - margin).clip(0, shape - 1)
        high = (corners.max(axis=0) + self._size + margin).clip(low + 1, shape)
        part = image.read(0, tuple(map(slice, low, high))) * self._scales
        part = smoothed(part, [BLUR * self._stride] * len(shape), [1] * len(shape), "keep")
        clouds = []
        for places in corners[:, None] + self._offsets - low:
            cloud = np.hstack([part[tuple(places.clip(0, high - low - 1).T)], self._places], dtype=np.float32)
            clouds.append(
                cloud[(places >= 0).all(axis=1) & (places < high - low).all(axis=1) & np.isfinite(cloud).all(axis=1)]
            )
        return clouds


def _around(corner: Indices, step: Indices, reach: int) -> Indices:
    return corner + step * np.array(list(product(range(-reach, reach + 1), repeat=len(corner))))
