"""Follow a region through a sequence, by the Kullback-Leibler divergence of its colours and their layout."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

import itk_hdmi as hdmi

RADIUS = 12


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
    corners = truth[:, ::-1] - RADIUS  # a box has x first
    frames = [hdmi.Image.from_array(frame, channel_axis=-1) for frame in sequence]
    boxes = hdmi.track(frames, (*corners[0], 2 * RADIUS + 1, 2 * RADIUS + 1))
    errors = np.linalg.norm(boxes[:, :2] - corners, axis=1)
    print(f"Mean error over {len(errors)} frames: {errors.mean():.2f} px")
