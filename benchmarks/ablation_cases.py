"""Cases that are hard enough for a rule to matter. Each seed gives other crops, turns and noise."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from deformable_problems import DEFORMABLE, Labelled
from numpy.typing import NDArray
from problems import FURTHER_RIGID, REAL_2D, REAL_3D, RIGID, SHG_HE, Trial, cropped, load, unrelated, with_pixels
from scipy import ndimage
from series_problems import moved

import itk_hdmi as hdmi
from itk_hdmi.grid import Grid

STAGED = RIGID | FURTHER_RIGID


class Finding(NamedTuple):
    error: float
    """As a share of the case's tolerance. It is NaN if no pose is right."""
    reliable: bool
    is_certain: bool = True
    """False if the images leave the pose open, so that no result should be called reliable."""


Run = Callable[[], Finding]
"""Registers images that are already made."""


def _pair(trial: Trial, kind: str, tolerance: float, seed: int, is_certain: bool = True, **options: Any) -> Run:
    def run() -> Finding:
        result = hdmi.register(trial.fixed, trial.moving, kind, fixed_mask=trial.fixed_mask, seed=seed, **options)
        errors = np.linalg.norm(result.transform.map(trial.points) - trial.targets, axis=1)
        return Finding(errors.mean() / tolerance, result.reliable, is_certain)

    return run


def _noisy(image: hdmi.Image, level: float, rng: np.random.Generator) -> hdmi.Image:
    return with_pixels(image, image.pixels + rng.normal(0, level * image.pixels.std(), image.pixels.shape))


def _with_header_moved(trial: Trial, linear: NDArray) -> Trial:
    grid, motion = trial.moving.grid, np.eye(len(linear) + 1)
    motion[:-1] = np.column_stack([linear, grid.center - linear @ grid.center])
    moving = replace(trial.moving, grid=Grid.from_matrix(grid.size, motion @ grid.index_to_physical))
    return replace(trial, moving=moving, targets=trial.targets @ linear.T + motion[:-1, -1])


def staged(name: str, seed: int) -> Run:
    """A rigid problem with a crop that may be smaller, and with noise. A third are turned only slightly."""
    problem, rng = STAGED[name], np.random.default_rng([seed, *name.encode()])
    crop = problem.crop * (rng.uniform(0.65, 1) if problem.crop < 1 else 1)
    degrees = (0, 10) if rng.random() < 1 / 3 else problem.degrees
    trial = replace(problem, crop=crop, degrees=degrees).trial(seed)
    if "pet" not in name and trial.fixed_mask is None:
        trial = replace(trial, fixed=_noisy(trial.fixed, rng.uniform(0, 1), rng))
    return _pair(trial, "rigid", 1.5 * problem.tolerance, seed)


def real(name: str, seed: int) -> Run:
    """A real pair, of which the fixed image is cropped. Only the landmarks inside the crop count."""
    whole, rng = (REAL_2D | SHG_HE | REAL_3D)[name](), np.random.default_rng([seed, *name.encode()])
    while True:
        fixed = cropped(whole.fixed, rng.uniform(0.8 if name in REAL_3D else 0.55, 1), rng)
        if (inside := fixed.grid.contains(whole.points)).sum() >= min(4, len(inside)):
            break
    trial = Trial(fixed, whole.moving, whole.points[inside], whole.targets[inside])
    return _pair(trial, *(("rigid", 7.5) if name in REAL_3D else ("affine", whole.best_affine_error + 4)), seed)


def unsearched(name: str, seed: int) -> Run:
    """Without the search: a slight turn, another size, and perhaps a header that is far off."""
    trial, rng = replace(STAGED[name], degrees=(0, 10), crop=0.9).trial(seed), np.random.default_rng(seed)
    trial = _with_header_moved(trial, np.exp(rng.uniform(-0.25, 0.25)) * np.eye(trial.fixed.grid.dimension))
    shift, grid = seed % 2 * trial.moving.grid.extent, trial.moving.grid
    moving = replace(trial.moving, grid=replace(grid, origin=grid.origin + shift))
    return _pair(replace(trial, moving=moving, targets=trial.targets + shift), "similarity", 3, seed, search=False)


def mirrored(name: str, seed: int) -> Run:
    """A mirror image that is not allowed. It is solved if that is the doubt."""
    trial = STAGED[name].trial(seed)
    trial = _with_header_moved(trial, np.diag([-1.0, 1, 1][: trial.fixed.grid.dimension]))

    def run() -> Finding:
        result = hdmi.register(trial.fixed, trial.moving, seed=seed)
        return Finding(0.5 if result.verdict.doubt == "mirror" else 2, result.reliable, False)

    return run


def strangers(number: int, seed: int) -> Run:
    images = unrelated(seed := 16 * seed + number)
    return lambda: Finding(np.nan, hdmi.register(*images, ("rigid", "affine")[number // 8], seed=seed).reliable, False)


def drawn(name: str, seed: int) -> Run:
    """Generated scenes of 160 pixels a side. The moving one is shifted, and both are noisy."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:176, :176] - 88

    def texture(blur: float) -> NDArray:
        field = ndimage.gaussian_filter(rng.normal(size=x.shape), blur)
        return field / field.std()

    first = second = texture(2)
    if name == "stripes":
        first = second = first[0, x]
    elif name == "tiles":
        first = second = first[y % rng.integers(16, 40), x % rng.integers(16, 40)]
    elif name == "symmetric":
        first = second = first + first[::-1, ::-1]
    elif name == "label":
        second = np.where((x < -20) & (y < -20), first, texture(2))
    elif name == "cell":
        body, nucleus = np.hypot(x / 22, y / 15) + 0.12 * texture(8) < 1, np.hypot(x - 8, y - 4) < 6
        first, second = 2.0 * body + 2 * nucleus, 2.0 * body - nucleus
    elif name == "speckle":  # only the texture's strength is shared
        strength = np.exp(texture(5))
        first, second = strength * texture(1), strength * texture(1)
    shift, noise = rng.integers(1, 5, 2) * [1, name != "stripes"], rng.uniform(0.1, 0.6)
    views = first[8:168, 8:168], second[8 - shift[1] :, 8 - shift[0] :][:160, :160]
    fixed, moving = (hdmi.Image.from_array(view + rng.normal(0, noise, view.shape)) for view in views)
    points = fixed.grid.corners(0.2 if name == "cell" else 0.5)
    trial = Trial(fixed, moving, points, points + (np.nan if name == "label" else shift))
    kind, search = ("rigid", "affine")[seed % 2], seed % 3 > 0
    is_certain = name in ("cell", "speckle") or (name == "symmetric" and not search)
    return _pair(trial, kind, 2, seed, is_certain, search=search)


def series(name: str, seed: int) -> Run:
    """Noisy frames. The error is the mean over them as a share of a quarter pixel, and they are reliable if all are."""
    rng = np.random.default_rng(seed)
    if name in ("drift", "jumps"):  # of a field of 80 pixels: a drift of up to half of it, or two jumps of an eighth
        scene, shifts = load("landsat/nir_b4.png").pixels[..., 0], np.outer(np.arange(20), rng.integers(1, 3, 2))
        shifts = shifts if name == "drift" else rng.integers(5, 14, (8, 2)) * (np.arange(8) % 4 == 3)[:, None]
        frames = [scene[y + 50 :, x + 50 :][:80, :80] + rng.normal(0, scene.std() / 2, (80, 80)) for x, y in shifts]

        def follow() -> Finding:
            table = hdmi.correct_motion(frames, reference=0, seed=seed).table
            errors = np.linalg.norm(np.column_stack([table["trans_x"], table["trans_y"]]) + shifts, axis=1)
            return Finding(4 * errors.mean(), table["reliable"].all())

        return follow
    still = load("epi_t1/epi_fullhead.nii.gz") if name == "head" else cropped(load("photos/ihc.png"), 0.15, rng)
    problem = moved(with_pixels(still, still.pixels[..., 0]), 4 if name == "head" else 8, rng.uniform(0.03, 0.3), seed)

    def correct() -> Finding:
        results = hdmi.correct_motion(problem.series, seed=seed).results
        error = problem.error(np.array([result.matrix for result in results]))
        return Finding(4 * error / still.grid.spacing.min(), all(result.reliable for result in results))

    return correct


def bent(name: str, seed: int) -> Run:
    """A dense field. The error is what Dice lacks, or that of the landmarks as a share of 20 pixels or mm."""
    pair = DEFORMABLE[name]()

    def run() -> Finding:
        result = hdmi.register(pair.fixed, pair.moving, "dense", seed=seed)
        found = result.sitk_transform
        return Finding(1 - pair.dice(found) if isinstance(pair, Labelled) else pair.error(found) / 20, result.reliable)

    return run


FAMILIES: dict[Callable[[Any, int], Run], list] = {
    staged: list(STAGED),
    real: list(REAL_2D | SHG_HE | REAL_3D),
    unsearched: ["t1_pd_slice", "rgb_infrared", "recoloured", "t1_t2_stripped"],
    mirrored: ["t1_pd_slice", "rgb_infrared", "t1_pd", "flair_t1_clinical"],
    strangers: [0, 2, 3, 4, 5, 7, 9, 10, 11, 13, 14, 15],
    drawn: ["stripes", "tiles", "symmetric", "label", "cell", "speckle"],
    series: ["drift", "jumps", "picture", "head"],
    bent: ["hippocampus_1_3", "lung3_Cc10", "lung3_Ki67", "pet_ct_002"],
}
CASES: dict[str, Callable[[int], Run]] = {
    f"{family.__name__} {name}": partial(family, name) for family, names in FAMILIES.items() for name in names
}
