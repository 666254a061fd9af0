"""Follow a region through a sequence by Kullback-Leibler divergence, after Boltz, Debreuve and Barlaud.

A region is a cloud of points (colour, position within the region). The position keeps its layout, softly, so the
region may deform. In each frame, the box moves downhill in the divergence of its cloud from the first frame's.
"""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

import itk_hdmi as hdmi

RADIUS = 12
SPATIAL_WEIGHT = 0.5  # the box's half side, in spreads of colour


def cloud(frame: NDArray, centre: NDArray) -> NDArray:
    offsets = np.array(list(product(range(-RADIUS, RADIUS + 1), repeat=2)))
    return np.hstack([frame[tuple((centre + offsets).T)], SPATIAL_WEIGHT * offsets / RADIUS])


def track(frames: list[NDArray], start: NDArray) -> NDArray:
    """The centre (row, column) in each frame."""
    reference, path = cloud(frames[0], start), [start]
    for frame in frames[1:]:
        centre = path[-1]
        for step in (4, 2, 1, 1):
            candidates = centre + step * np.array(list(product((0, -1, 1), repeat=2)))
            # With `accuracy` given, the columns keep the weights chosen above.
            divergences = [hdmi.estimators.divergence(cloud(frame, c), reference, accuracy=0.01) for c in candidates]
            centre = candidates[np.argmin(divergences)]
        path.append(centre)
    return np.array(path)


def generated_sequence() -> tuple[list[NDArray], NDArray]:
    """A textured disc that crosses a cluttered background, turning as it goes, in noise."""
    rng = np.random.default_rng(0)
    background, skin = (12 * gaussian_filter(rng.normal(size=(140, 140, 3)), [3, 3, 0]) for _ in range(2))
    path = np.array([[35 + 3 * time, 70 + round(25 * np.sin(time / 5))] for time in range(24)])
    frames = []
    for time, centre in enumerate(path):
        offsets = np.moveaxis(np.indices((140, 140)), 0, -1) - centre
        turn = np.array([[np.cos(0.015 * time), -np.sin(0.015 * time)], [np.sin(0.015 * time), np.cos(0.015 * time)]])
        disc = skin[tuple(np.moveaxis(np.rint(offsets @ turn + 70).astype(int) % 140, -1, 0))]
        inside = np.linalg.norm(offsets, axis=-1, keepdims=True) < 1.3 * RADIUS
        frames.append(np.where(inside, disc, background) + rng.normal(0, 0.2, background.shape))
    return frames, path


if __name__ == "__main__":
    sequence, truth = generated_sequence()
    errors = np.linalg.norm(track(sequence, truth[0]) - truth, axis=1)
    print(f"Mean error over {len(errors)} frames: {errors.mean():.2f} px")
