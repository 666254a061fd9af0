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
    return Image(
        image.pixels.astype(np.float32), image.grid if image.grid.dimension == 3 else Grid.create(image.grid.size)
    )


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


def noise(shape: tuple[int, ...], rng: np.random.Generator, blur: float = 0) -> Image:
    return Image(ndimage.gaussian_filter(rng.normal(size=shape), blur)[..., None], Grid.create(shape[::-1]))


def _rescaled(fixed: str, moving: str) -> Callable[[np.random.Generator], tuple[Image, Image]]:
    """The moving image is put in the fixed one's place, at about its size, so that only content tells them apart."""

    def pair(rng: np.random.Generator) -> tuple[Image, Image]:
        first, second = load(fixed), load(moving)
        scale = np.exp(np.log(first.grid.extent / second.grid.extent).mean())
        grid = Grid.create(second.grid.size, scale * second.grid.spacing)
        return first, replace(second, grid=replace(grid, origin=first.grid.center - grid.center))

    return pair


# No pose is right for these.
UNRELATED = {
    "noise_2d": RigidProblem(lambda rng: (noise((256, 256), rng), noise((256, 256), rng))),
    "noise_3d": RigidProblem(lambda rng: (noise((64, 64, 64), rng), noise((64, 64, 64), rng))),
    "smooth_noise_2d": RigidProblem(lambda rng: (noise((256, 256), rng, 5), noise((256, 256), rng, 5))),
    "brain_noise": RigidProblem(lambda rng: (load("brainweb/t1.mha"), noise((180, 217, 181), rng))),
    "camera_baboon": RigidProblem(_rescaled("photos/camera.png", "photos/baboon.png")),
    "landsat_astronaut": RigidProblem(_rescaled("landsat/rgb_b321.png", "photos/astronaut.png")),
    "slice_camera": RigidProblem(_rescaled("itk_2d/BrainT1SliceBorder20.png", "photos/camera.png")),
    "brain_lung": RigidProblem(_rescaled("brainweb/t1.mha", "lung_ct/3DCT_lung_baseline.mha")),
    "pet_brain": RigidProblem(_rescaled("sts_pet_ct_mr/STS_018_PET.nii.gz", "brainweb/t2.mha")),
    "ultrasound_thigh": RigidProblem(_rescaled("resect_mr_us/case24_us.nii.gz", "sts_pet_ct_mr/STS_002_CT.nii.gz")),
}


def warped_brain(rng: np.random.Generator, shade: bool) -> Trial:
    fixed, moving = load("brainweb/t1_tps.mha"), load("brainweb/t2.mha")
    points = fixed.grid.to_physical(fixed.grid.indices_at(rng.choice(np.flatnonzero(fixed.pixels > 40), 500)))
    field = sitk.ReadImage(data("brainweb/truth_field_t1_tps_to_t1_4mm.mha"), sitk.sitkVectorFloat64)
    truth = sitk.DisplacementFieldTransform(field)
    targets = np.array([truth.TransformPoint(point) for point in points.tolist()])
    return Trial(fixed, shaded(moving, rng) if shade else moving, points, targets)


def lung(rng: np.random.Generator) -> Trial:
    fixed, moving, mask = (load(f"lung_ct/3DCT_lung_{name}.mha") for name in ("baseline", "followup", "baseline_mask"))
    return Trial(fixed, moving, *landmarks("lung_ct/landmarks.csv"), mask)


def histology(tissue: str, stain: str) -> Callable[[np.random.Generator], Trial]:
    fixed, moving, points = f"{tissue}_HE.jpg", f"{tissue}_{stain}.jpg", f"{tissue}_HE__{stain}_landmarks.csv"
    return lambda rng: Trial(load(f"histology/{fixed}"), load(f"histology/{moving}"), *landmarks(f"histology/{points}"))


SECTIONS = [("kidney", "PanCytokeratin"), ("lesion", "proSPC")] + [
    ("lung3", s) for s in ("CD31", "Cc10", "Ki67", "proSPC")
]
DEFORMABLE: dict[str, Callable[[np.random.Generator], Trial]] = {
    "brain": lambda rng: warped_brain(rng, shade=False),
    "brain_shaded": lambda rng: warped_brain(rng, shade=True),
    "lung": lung,
    **{f"{tissue}_{stain}": histology(tissue, stain) for tissue, stain in SECTIONS},
}
