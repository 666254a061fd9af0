"""Correlation over all shifts at once, by FFT."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..images.raster import Raster
from ..parallel import map_ranges
from .orientations import Orientations
from .turns import Turns

LEAST_OVERLAP = 0.4  # of the greatest. A smaller one counts as so large, since it could match by chance
FEWEST_PEAKS = 16  # where there are fewer turns, each gives several
SIDE_FOR_REPEATS = {2: 160, 3: 32}  # of the part of a level that is compared with itself
REPEATS, LIKENESS_OF_A_REPEAT = 2, 0.4  # how many of an image's own repeats are rivals, and their least correlation
_NODES_AT_A_TIME = 200_000  # so that the lattices stay in the cache

_TURNS_FOR_CHANCE = 12
_PEAK_RADIUS = 2  # in nodes


class Peaks(NamedTuple):
    """Poses `x -> linear @ x + shift`, in the space of the search, and how well the images correlate under each."""

    linear: NDArray[np.float64]
    shifts: NDArray[np.float64]
    heights: NDArray[np.float64]


def best_shifts(
    images: tuple[Orientations, Orientations], cells: tuple[float, float], turns: tuple[Turns, Turns], period: int
) -> Peaks:
    """Find the best shifts from the first image to the second, for every pair of their turns.

    Each image has its own size of cell, which is how a change of size is tried. The first should be the smaller.
    """
    from scipy import fft

    (small, large), dimension = images, len(images[0].centre)
    shape, axes = (period,) * dimension, tuple(range(-dimension, 0))
    lattices = large.on_lattice(turns[1], cells[1], period)
    spectra, count = fft.rfftn(lattices, axes=axes), max(1, FEWEST_PEAKS // (len(turns[0]) * len(turns[1])))

    # Chance gives a larger overlap a larger sum. That changes so slowly with the turn that one map serves for all.
    some = small.on_lattice(turns[0][:: 1 + len(turns[0]) // _TURNS_FOR_CHANCE], cells[0], period)
    energies = [fft.rfftn(np.square(own).sum(axis=1), axes=axes) for own in (some, lattices)]
    variances = fft.irfftn(energies[0].mean(axis=0).conj() * energies[1], shape, axes)
    scales = np.maximum(variances, max(LEAST_OVERLAP * variances.max(), 1e-30)) ** -0.5

    def correlate(first: int, stop: int) -> tuple[NDArray, NDArray]:
        conjugates = fft.rfftn(small.on_lattice(turns[0][first:stop], cells[0], period), axes=axes).conj()[:, None]
        products = conjugates[:, :, 0] * spectra[:, 0]
        for entry in range(1, spectra.shape[1]):
            products += conjugates[:, :, entry] * spectra[:, entry]
        sums = fft.irfftn(products, shape, axes, overwrite_x=True)
        sums *= scales
        return _highest(sums.reshape(-1, *shape), count)

    found = map_ranges(correlate, len(turns[0]), max(1, _NODES_AT_A_TIME // (len(spectra) * period**dimension)))
    shifts, heights = (np.concatenate(parts) for parts in zip(*found, strict=True))
    back = np.tile(cells[1] * turns[1].mT, (len(turns[0]), 1, 1)).repeat(count, axis=0)
    linear = back @ turns[0].repeat(len(turns[1]) * count, axis=0) / cells[0]
    return Peaks(linear, large.centre + (back @ shifts[..., None])[..., 0] - linear @ small.centre, heights)


def repeats(raster: Raster, voxel_size: float, apart: float) -> NDArray[np.float64]:
    """A few physical shifts, well beyond `apart`, after which the middle of an image looks much as before."""
    from scipy import fft

    side = SIDE_FOR_REPEATS[raster.grid.rank]
    size = np.minimum(raster.grid.size, side)
    first = np.clip(raster.grid.to_index(raster.centroid) - size // 2, 0, raster.grid.size - size).astype(int)
    grid = raster.grid.cropped(first, size)
    box = tuple(map(slice, grid.per_array_axis(first), grid.per_array_axis(first + size)))
    middle = Raster(np.ascontiguousarray(raster.pixels[box]), grid)
    details = np.nan_to_num(middle.pixels - middle.smoothed(2 * voxel_size).pixels).T
    shape, axes = [fft.next_fast_len(int(1.5 * n), True) for n in size], tuple(range(1, details.ndim))
    powers = np.square(np.abs(fft.rfftn(details, shape, axes))).sum(axis=0)
    likeness = fft.irfftn(powers, shape)
    whole = likeness.flat[0]
    steps = np.ix_(*(fft.fftfreq(n, 1 / n) * step for n, step in zip(shape, grid.spacing, strict=True)))
    is_backward = sum(along * 0.3**axis for axis, along in enumerate(steps)) < 0  # a shift stands for its opposite too
    likeness[is_backward | (sum(map(np.square, steps)) < (1.25 * apart) ** 2)] = 0
    shifts, heights = _highest(likeness[None], REPEATS)
    return shifts[heights > LIKENESS_OF_A_REPEAT * whole] @ grid.index_to_physical[:-1, :-1].T


def _highest(lattices: NDArray, count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The places and heights of the highest peaks of each map in a stack. It overwrites the maps."""
    shape, numbers = np.array(lattices.shape[1:]), np.arange(len(lattices))
    flat, places, heights = lattices.reshape(len(lattices), -1), [], []
    around = np.indices([2 * _PEAK_RADIUS + 1] * len(shape)).reshape(len(shape), -1).T - _PEAK_RADIUS
    for left in reversed(range(count)):
        best = flat.argmax(axis=1)
        places.append(np.stack(np.unravel_index(best, lattices.shape[1:]), axis=-1))
        heights.append(flat[numbers, best])
        if left:
            near = np.ravel_multi_index(tuple((places[-1][:, None] + around).T), lattices.shape[1:], "wrap")
            flat[numbers, near] = -np.inf
    shifts = (np.stack(places, axis=1).reshape(-1, len(shape)) + shape // 2) % shape - shape // 2
    return shifts.astype(float), np.stack(heights, axis=1).ravel().astype(float)
