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
    return Image(image.pixels.astype(np.float32), image.grid if image.grid.dimension == 3 else Grid.create(image.grid.size))


def landmarks(name: str) -> list[NDArray]:
    """Fixed points and moving points."""
    return np.hsplit(np.loadtxt(data(name), delimiter=",", skiprows=1), 2)


def with_pixels(image: Image, pixels: NDArray) -> Image:
    return replace(image, pixels=pixels.astype(np.float32).reshape(*image.grid.shape, -1))


def shaded(image: Image, rng: np.random.Generator) -> Image:
    """Times the exponential of a smooth field, plus noise."""
    field = rng.normal(size=[4] * image.grid.dimension)
    for axis, size in enumerate(image.grid.shape):
        field = ndimage.zoom(field, np.where(np.arange(field.ndim) == axis, size / 4, 1), order=3)
    pixels = image.pixels[..., 0] * np.exp(0.5 * (field - field.mean()) / field.std())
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

    def error(self, fixed_to_moving: sitk.Transform) -> float:
        mapped = [fixed_to_moving.TransformPoint(point) for point in self.points.tolist()]
        return float(np.linalg.norm(mapped - self.targets, axis=1).mean())


@dataclass(frozen=True)
class RigidProblem:
    """An aligned pair, from which trials are made by cropping one image and moving the other's header."""

    pair: Callable[[np.random.Generator], tuple[Image, Image]]
    tolerance: float = 2.0
    crop: float = 0.65
    degrees: tuple[float, float] = (12, 40)
    landmark_file: str | None = None

    def trial(self, seed: int, aligned: bool = False) -> Trial:
        rng = np.random.default_rng(seed)
        fixed, moving = self.pair(rng)
        size = np.round(self.crop * fixed.grid.size).astype(int)
        first = rng.integers(fixed.grid.size - size + 1)
        box = tuple(slice(start, start + length) for start, length in zip(first[::-1], size[::-1], strict=True))
        fixed = Image(fixed.pixels[box].copy(), fixed.grid.cropped(first, size))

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
    "rgb_near_infrared": RigidProblem(files("landsat/rgb_b321.png", "landsat/nir_b4.png")),
}
