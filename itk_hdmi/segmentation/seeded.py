"""Segmentation from seeds or a rough outline."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, require_count, require_memory, require_positive
from ..features import Feature
from ..grid import Grid
from ..images.channels import MOST_CHANNELS
from ..images.image import Image
from ..images.labels import label_image
from ..images.missing import usable_pixels
from ..images.standardize import MOST_VALUES, standardize
from ..io.images import ImageSource, as_image, as_mask
from ..io.seeds import as_seeds
from ..parallel import using_threads
from ..progress import Listener, reporting
from ..similarity.names import as_features
from ..similarity.scale import patch_axes
from .cells import Cells, Pixels, described_by
from .choosing import best_partition
from .competition import Competition
from .lattice import Blocks
from .nearness import nearness

FEWEST_SEEDS = 25  # pixels of a region
COMPETING_PIXELS = 300_000  # enough for every density
MOST_REGIONS = 100


def segment(
    image: ImageSource,
    seeds: ImageSource,
    *,
    rough: bool = False,
    mask: ImageSource | None = None,
    features: Feature | str | None = None,
    smoothness: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Listener = False,
) -> Any:
    """Divide an image into the regions whose labels say most about its feature vectors.

    Parameters
    ----------
    image
        In any form that `register` takes. Pass several scans on one grid as a list.
    seeds
        An image with a label wherever it is known, and 0 elsewhere, or a picture of strokes in one colour for each
        region. Seeds keep their labels.
    rough
        Take `seeds` as a rough outline of each region, which is free to move. Then 0 is a region too. Seeds with a
        single label are always taken so.
    mask
        An image that is not zero on the part to segment.
    features
        An object of `hdmi.features`, or its name. The default is the channels and their local texture.
    smoothness
        A factor on the cost of a boundary's length.
    seed, threads, progress
        As in `register`.

    Returns
    -------
    image
        The labels, in the type that `image` was given as. They are 0 outside the mask, and where the image has no
        value.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> labels = hdmi.segment("textures.png", "seeds.png")
    >>> labels[5, 120], labels[50, 80]
    (1, 2)
    """
    require_positive("smoothness", smoothness)
    rng = np.random.default_rng(require_count("seed", seed, 0))
    features = None if features is None else as_features(features)
    with using_threads(threads), reporting(progress) as report:
        report(0, "preparing")
        image = as_image(image, "image")
        _require_size(image)
        inside = as_mask(mask, image.grid, "mask")
        usable = usable_pixels(image, inside)
        present = np.ones(image.grid.shape, bool) if usable is None else usable
        marks = as_seeds(seeds, image.grid)
        names = np.unique(marks[present & (marks != 0)])
        is_rough = rough or len(names) == 1
        names = np.unique(marks[present]) if is_rough else names
        _require_regions(names, image.grid)
        examples = _cores(marks, names, present, image.grid) if is_rough else _seeded(marks, names, present)

        raster = standardize(image, inside, "image")
        spaces = [Cells.create(own, image.grid, examples, rng) for own in described_by(features, raster)]
        blocks = Blocks.of(image.grid, COMPETING_PIXELS)
        distances = nearness(standardize(image, inside, "image", equalization=0), examples, blocks.grid)
        competition = Competition(blocks, spaces, examples, not is_rough, present, smoothness)
        labels = names[competition.regions(best_partition(competition, distances, report.part(0.4, 0.9)))]
        labels = labels if is_rough else np.where(marks != 0, marks, labels)
        report(1, "done")
    return label_image(labels * present, image).as_given()


def _require_size(image: Image) -> None:
    patch_axes(image.grid, [], 1.0)  # which refuses a line
    if image.grid.size.prod() * min(image.channels, MOST_CHANNELS) > MOST_VALUES:
        raise InputError(f"The image has over {MOST_VALUES:,} values, which is too many to segment. Crop or shrink it.")


def _require_regions(names: NDArray, grid: Grid) -> None:
    if not 2 <= len(names) <= MOST_REGIONS:
        raise InputError(
            f"The seeds mark {len(names)} of the image's regions, but 2 to {MOST_REGIONS} are needed. Pass an image "
            "with a label wherever it is known, and 0 elsewhere."
        )
    require_memory((*grid.shape, 2 * len(names) + 8), np.float32)


def _seeded(marks: NDArray, names: NDArray, present: NDArray[np.bool_]) -> list[Pixels]:
    """Each region's seed pixels. A few clicks show no density, so the pixels around them are added."""
    examples = []
    for name in names:
        own = np.flatnonzero((marks == name) & present)
        if len(own) < FEWEST_SEEDS:
            reach = round(FEWEST_SEEDS ** (1 / marks.ndim)) // 2
            steps = np.array(list(product(range(-reach, reach + 1), repeat=marks.ndim)))
            places = np.array(np.unravel_index(own, marks.shape))[..., None] + steps.T[:, None]
            around = np.unique(np.ravel_multi_index(tuple(places), marks.shape, "clip"))
            own = np.union1d(own, around[present.flat[around] & (marks.flat[around] == 0)])
        examples.append(own)
    return examples


def _cores(marks: NDArray, names: NDArray, present: NDArray[np.bool_], grid: Grid) -> list[Pixels]:
    """The half of each region that lies deepest inside it."""
    from scipy.ndimage import distance_transform_edt

    blocks, examples = Blocks.of(grid, COMPETING_PIXELS), []
    for name in names:
        own = np.flatnonzero((marks == name) & present)
        is_inside = blocks.thinned(marks) == name
        depths = distance_transform_edt(is_inside, grid.per_array_axis(blocks.grid.spacing)).flat[blocks.holding(own)]
        examples.append(own[depths >= np.median(depths)])
    return examples
