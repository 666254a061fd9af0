"""The benchmark problems, built from the image data that ITK_HDMI_DATA points to. docs/benchmarks.md describes them."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.grid import Grid
from itk_hdmi.images.image import Image


def data(name: str) -> Path:
    if "ITK_HDMI_DATA" not in os.environ:
        raise SystemExit("Set ITK_HDMI_DATA to the folder of benchmark images.")
    return Path(os.environ["ITK_HDMI_DATA"]) / name


@cache
def load(name: str) -> Image:
    """In floats. 2D images get spacing 1."""
    image = Image.from_sitk(sitk.ReadImage(data(name)))
    return Image(
        image.pixels.astype(np.float32), image.grid if image.grid.dimension == 3 else Grid.create(image.grid.size)
    )


def landmarks(name: str) -> list[NDArray]:
    """Fixed points and moving points."""
    return np.hsplit(np.loadtxt(data(name), delimiter=",", skiprows=1), 2)


def with_pixels(image: Image, pixels: NDArray) -> Image:
    return replace(image, pixels=pixels.astype(np.float32).reshape(*image.grid.shape, -1))


def smooth_field(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray:
    """With a mean of 0 and a standard deviation of 1."""
    field = rng.normal(size=[4] * len(shape))
    for axis, size in enumerate(shape):
        field = ndimage.zoom(field, np.where(np.arange(field.ndim) == axis, size / 4, 1), order=3)
    return (field - field.mean()) / field.std()


def shaded(image: Image, rng: np.random.Generator) -> Image:
    """Times the exponential of a smooth field, plus noise."""
    pixels = image.pixels[..., 0] * np.exp(0.5 * smooth_field(image.grid.shape, rng))
    return with_pixels(image, pixels + rng.normal(0, 0.15 * pixels.std(), pixels.shape))


def blur_and_edges(rng: np.random.Generator | None = None) -> tuple[Image, Image]:
    camera = load("photos/camera.png")
    grey = camera.pixels[..., 0]
    edges = np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))
    return with_pixels(camera, ndimage.gaussian_filter(grey, 2)), with_pixels(camera, ndimage.gaussian_filter(edges, 2))


def recoloured(rng: np.random.Generator) -> tuple[Image, Image]:
    baboon = load("photos/baboon.png")
    colours = baboon.pixels[..., :3] / 255
    differences = np.clip(0.5 + 2 * (colours - np.roll(colours, 1, axis=-1)), 0, 1)
    return with_pixels(baboon, colours), with_pixels(baboon, differences + rng.normal(0, 0.15, colours.shape))


def box(image: Image, first: NDArray, size: NDArray) -> Image:
    spans = tuple(slice(start, start + length) for start, length in zip(first[::-1], size[::-1], strict=True))
    return Image(image.pixels[spans].copy(), image.grid.cropped(first, size))


def cropped(image: Image, share: float, rng: np.random.Generator) -> Image:
    """A random box with this share of each side."""
    size = np.round(share * image.grid.size).astype(int)
    return box(image, rng.integers(image.grid.size - size + 1), size)


def _overlapping(fixed: str, moving: str) -> Callable[[np.random.Generator], tuple[Image, Image]]:
    """Opposite ends of the two images, which share 55% of each."""

    def pair(rng: np.random.Generator) -> tuple[Image, Image]:
        whole = load(fixed).grid.size
        size = np.where(np.arange(len(whole)) == rng.integers(len(whole)), 0.69 * whole, whole).astype(int)
        return box(load(fixed), 0 * size, size), box(load(moving), whole - size, size)

    return pair


def files(fixed: str, moving: str) -> Callable[[np.random.Generator], tuple[Image, Image]]:
    return lambda rng: (load(fixed), load(moving))


@dataclass(frozen=True)
class Trial:
    """`points` in the fixed image should map to `targets` in the moving one."""

    fixed: Image
    moving: Image
    points: NDArray
    targets: NDArray
    fixed_mask: Image | None = None

    @property
    def best_affine_error(self) -> float:
        rows = np.column_stack([self.points, np.ones(len(self.points))])
        return float(np.linalg.norm(rows @ np.linalg.lstsq(rows, self.targets)[0] - self.targets, axis=1).mean())

    def error(self, fixed_to_moving: sitk.Transform) -> float:
        mapped = [fixed_to_moving.TransformPoint(point) for point in self.points.tolist()]
        return float(np.linalg.norm(mapped - self.targets, axis=1).mean())


@dataclass(frozen=True)
class RigidProblem:
    """An aligned pair, from which trials are made by cropping one image and moving the other's header."""

    pair: Callable[[np.random.Generator], tuple[Image, Image]]
    tolerance: float = 2.0
    crop: float = 0.65
    degrees: tuple[float, float] = (12, 180)
    landmark_file: str | None = None

    def trial(self, seed: int, aligned: bool = False) -> Trial:
        rng = np.random.default_rng(seed)
        fixed, moving = self.pair(rng)
        fixed = cropped(fixed, self.crop, rng)

        dimension = moving.grid.dimension
        axis = rng.normal(size=3) if dimension == 3 else np.array([0, 0, rng.choice([-1, 1])])
        turn = Rotation.from_rotvec(axis / np.linalg.norm(axis) * rng.uniform(*self.degrees), degrees=True)
        motion = np.eye(dimension + 1)
        if not aligned:
            motion[:-1, :-1] = turn.as_matrix()[:dimension, :dimension]
            shift = rng.uniform(-0.08, 0.08, dimension) * moving.grid.extent
            motion[:-1, -1] = moving.grid.center + shift - motion[:-1, :-1] @ moving.grid.center
        moving = replace(moving, grid=Grid.from_matrix(moving.grid.size, motion @ moving.grid.index_to_physical))

        points, targets = landmarks(self.landmark_file) if self.landmark_file else [fixed.grid.corners(0.5)] * 2
        mask = Image((fixed.pixels > 0).astype(np.uint8), fixed.grid) if self.landmark_file else None
        return Trial(fixed, moving, points, targets @ motion[:-1, :-1].T + motion[:-1, -1], mask)


RIGID = {
    "t1_pd": RigidProblem(files("brainweb/t1.mha", "brainweb/pd.mha")),
    "t1_t2_shaded": RigidProblem(lambda rng: (load("brainweb/t1.mha"), shaded(load("brainweb/t2.mha"), rng))),
    "flair_t1_clinical": RigidProblem(files("ms_raw/study1_FLAIR.nii.gz", "ms_raw/study1_T1W.nii.gz")),
    "pet_ct": RigidProblem(files("sts_pet_ct_mr/STS_018_PET.nii.gz", "sts_pet_ct_mr/STS_018_CT.nii.gz"), 5.0, 0.85),
    "us_flair": RigidProblem(
        files("resect_mr_us/case24_us.nii.gz", "resect_mr_us/case24_flair.nii.gz"),
        tolerance=2.5,
        crop=1.0,
        degrees=(5, 15),
        landmark_file="resect_mr_us/case24_landmarks.csv",
    ),
    "rgb_infrared": RigidProblem(files("landsat/rgb_b321.png", "landsat/infrared_b754.png")),
    "blur_edges": RigidProblem(blur_and_edges),
    "recoloured": RigidProblem(recoloured),
}

# Not used for the headline figures: a check that the defaults are not fitted to the eight above.
FURTHER_RIGID = {
    "pet_ct_002": RigidProblem(files("sts_pet_ct_mr/STS_002_PET.nii.gz", "sts_pet_ct_mr/STS_002_CT.nii.gz"), 5.0, 0.85),
    "ct_pet_024": RigidProblem(files("sts_pet_ct_mr/STS_024_CT.nii.gz", "sts_pet_ct_mr/STS_024_PET.nii.gz"), 6.0, 0.85),
    "us_t1": replace(RIGID["us_flair"], pair=files("resect_mr_us/case24_us.nii.gz", "resect_mr_us/case24_t1.nii.gz")),
    "t2_flair_clinical": RigidProblem(files("ms_raw/study1_T2W.nii.gz", "ms_raw/study1_FLAIR.nii.gz")),
    "t1_t2_stripped": RigidProblem(files("ms_coreg/patient26_T1.nii.gz", "ms_coreg/patient26_T2.nii.gz")),
    "t1_pd_slice": RigidProblem(files("itk_2d/BrainT1SliceBorder20.png", "itk_2d/BrainProtonDensitySliceBorder20.png")),
    "brain_half_overlap": RigidProblem(_overlapping("brainweb/t1.mha", "brainweb/t2.mha"), crop=1.0),
    "landsat_half_overlap": RigidProblem(_overlapping("landsat/rgb_b321.png", "landsat/infrared_b754.png"), crop=1.0),
    "brain_small_moving": RigidProblem(
        lambda rng: (load("brainweb/t1.mha"), cropped(load("brainweb/pd.mha"), 0.45, rng)), crop=1.0
    ),
    "rgb_near_infrared": RigidProblem(files("landsat/rgb_b321.png", "landsat/nir_b4.png")),
}


# Those whose two images come from one phantom or one photograph, so that the truth is exact.
EXACT = {"t1_pd", "t1_t2_shaded", "blur_edges", "recoloured", "t1_pd_slice", "brain_half_overlap", "brain_small_moving"}

# Images of a kind may match, so an unrelated pair takes two kinds. Each eye is a kind of its own.
_KINDS = {
    2: [
        *(f"photos/{name}.png" for name in ("camera", "baboon", "astronaut", "ihc")),
        *(f"retina/retina_{name}.jpg" for name in ("27_fixed", "43_moving", "86_fixed", "101_moving")),
        *(f"sar_optical/{name}.jpg" for name in ("io3_fixed", "so1_moving", "so6_fixed")),
        *(f"rgb_thermal/{name}.jpg" for name in ("vis_ir_2_fixed", "vis_ir_7_moving", "visionvi0_moving")),
        "landsat/rgb_b321.png",
        "itk_2d/BrainT1SliceBorder20.png",
        "histology/lesion_HE.jpg",
        "shg_he/1b_j3_shg.png",
    ],
    3: [
        "brainweb/t2.mha",
        "lung_ct/3DCT_lung_baseline.mha",
        "sts_pet_ct_mr/STS_018_PET.nii.gz",
        "sts_pet_ct_mr/STS_002_CT.nii.gz",
        "resect_mr_us/case24_us.nii.gz",
        "liver_4dmr/s19_exhale.nii.gz",
    ],
}
FRAMES = {  # of positions from -1 to 1, the last of which is the depth
    "padding": lambda x: np.abs(x).max(axis=0) < 0.85,
    "circle": lambda x: np.hypot(x[0], x[1]) < 0.95,
    "fan": lambda x: (
        (np.linalg.norm(x[:-1], axis=0) < 0.5 * (x[-1] + 1.2))
        & (np.hypot(np.linalg.norm(x[:-1], axis=0), x[-1] + 1.2) < 2.1)
    ),
}


def unrelated(seed: int) -> tuple[Image, Image]:
    """Two images on one grid, for which no pose is right. Odd seeds give both the same frame. A quarter are 3D."""
    rng, dimension = np.random.default_rng(seed), 3 if seed % 8 < 2 else 2
    shape, images = (320, 320) if dimension == 2 else (72, 72, 72), []
    frame = list(FRAMES.values())[rng.integers(len(FRAMES))](np.mgrid[[slice(-1, 1, n * 1j) for n in shape]][::-1])
    for kind in rng.choice(len(_KINDS[dimension]) + 2, 2, replace=False):
        if kind < 2:  # white noise, or smooth
            pixels = ndimage.gaussian_filter(rng.normal(size=shape), 4 * kind)[..., None]
        else:
            pixels = cropped(load(_KINDS[dimension][kind - 2]), rng.uniform(0.7, 1), rng).pixels
            pixels = ndimage.zoom(pixels, [*np.divide(shape, pixels.shape[:-1]), 1], order=1)
        pixels = (pixels - pixels.min() + 0.05 * np.ptp(pixels)) * frame[..., None] if seed % 2 else pixels
        images.append(Image(pixels.astype(np.float32), Grid.create(shape[::-1])))
    return images[0], images[1]


def _pictures(folder: str, name: str, fixed: str = "fixed.jpg", moving: str = "moving.jpg") -> Callable[[], Trial]:
    stem = f"{folder}/{name}_"
    return lambda: Trial(load(stem + fixed), load(stem + moving), *landmarks(stem + "landmarks.csv"))


def _scans(fixed: str, moving: str, truth: str | None = None) -> Callable[[], Trial]:
    """The truth is a file of landmarks or of a transform, or else the headers."""

    def trial() -> Trial:
        images = load(fixed), load(moving)
        if truth is not None and truth.endswith(".csv"):
            return Trial(*images, *landmarks(truth))
        points = images[0].grid.corners(0.5)
        return Trial(*images, points, from_sitk(sitk.ReadTransform(data(truth))).map(points) if truth else points)

    return trial


# Pairs as they were taken, with no motion added.
REAL_2D = {
    **{f"retina_{n}": _pictures("retina", f"retina_{n}") for n in (24, 27, 32, 38, 43, 84, 86, 101)},
    **{name: _pictures("rgb_thermal", name) for name in ("vis_ir_2", "vis_ir_6", "vis_ir_7", "visionvi0")},
    **{name: _pictures("sar_optical", name) for name in ("io1", "io3", "so1", "so3", "so6")},
}
SHG_HE = {name: _pictures("shg_he", name, "shg.png", "he.jpg") for name in ("1b_g2", "1b_j3", "panc29")}
REAL_3D = {
    "epi_fullhead": _scans("epi_t1/epi_fullhead.nii.gz", "epi_t1/t1.nii.gz", "epi_t1/epi_fullhead_landmarks.csv"),
    "epi_slab": _scans("epi_t1/epi_retinotopy.nii.gz", "epi_t1/t1.nii.gz", "epi_t1/epi_retinotopy_landmarks.csv"),
    "head_cmtk": _scans(
        "head_cmtk/pat002_mr_T2.nii.gz", "head_cmtk/pat002_ct.nii.gz", "head_cmtk/reference_pat002_mr_T2_to_ct.tfm"
    ),
    "resect_case2": _scans(*(f"resect_case2/case2_{name}" for name in ("us.nii.gz", "t1.nii.gz", "landmarks.csv"))),
    **{
        f"pet_ct_{n}": _scans(f"sts_pet_ct_mr/STS_{n}_PET.nii.gz", f"sts_pet_ct_mr/STS_{n}_CT.nii.gz")
        for n in ("002", "018", "024")
    },
}
