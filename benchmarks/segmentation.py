"""Segmentation from seeds, beside scikit-image's random walker."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from measuring import header, row, run_parts, timed
from numpy.typing import NDArray
from segmentation_problems import GENERATED, OF_ONE_MODALITY, SARCOMAS, TISSUES, Regions, dots, strokes
from skimage.segmentation import random_walker

import itk_hdmi as hdmi

FIRST_SEED = 100  # the defaults were mostly chosen on lower ones


def _ours(regions: Regions, seeds: NDArray) -> NDArray:
    return hdmi.segment(replace(regions.image, kind="array"), seeds)


def _walker(regions: Regions, seeds: NDArray) -> NDArray:
    """With its defaults. It gets channels of equal spread, since PET and CT have units of their own."""
    pixels, grid = regions.image.pixels, regions.image.grid
    axes = tuple(range(grid.dimension))
    with warnings.catch_warnings(action="ignore"):  # that its solver has stopped early
        scaled = (pixels - pixels.mean(axes)) / pixels.std(axes)
        return random_walker(scaled, seeds, channel_axis=-1, spacing=grid.per_array_axis(grid.spacing))


def _table(problems: dict, score: str, trials: int, seedings: Iterable = (dots, strokes)) -> None:
    header("Image", "Seeds", f"Our {score}: mean", "least", "The walker's mean", "Our time (s)", "The walker's")
    for name, make in problems.items():
        for seeding in seedings:
            scores, times = np.empty((2, 2, trials))
            for trial in range(trials):
                seeds = seeding(regions := make(rng := np.random.default_rng(FIRST_SEED + trial)), rng)
                for tool, segment in enumerate((_ours, _walker)):
                    times[tool, trial], labels = timed(lambda f=segment, r=regions, s=seeds: f(r, s))
                    scores[tool, trial] = regions.score(labels)
            row(name, seeding.__name__, scores[0].mean(), scores[0].min(), scores[1].mean(), *times.mean(axis=1))


def generated() -> None:
    _table(GENERATED, "share right", 5)


def sarcomas() -> None:
    _table(SARCOMAS, "Dice", 3)


def one_modality() -> None:
    _table(OF_ONE_MODALITY, "Dice", 1, [strokes])


def tissues() -> None:
    _table(TISSUES, "Dice", 1)


if __name__ == "__main__":
    run_parts(__doc__, generated, sarcomas, one_modality, tissues)
