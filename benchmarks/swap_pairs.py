"""Pairs for the scripts of swap.py. Each is made by moving the fixed one of two aligned images."""

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk
from peers import grey
from problems import Trial, blur_and_edges, box, files, load, shaded, with_pixels
from scipy.spatial.transform import Rotation

from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.images.image import Image

Source = Callable[[np.random.Generator], tuple[Image, Image]]


def _shading(fixed: str, moving: str) -> Source:
    return lambda rng: (load(fixed), shaded(Image.from_sitk(grey(load(moving))), rng))


def _exposures(rng: np.random.Generator) -> tuple[Image, Image]:
    """One photograph with two tone curves, each with noise of its own."""
    photograph = box(load("photos/astronaut.png"), np.array([60, 0]), np.array([320, 320]))
    tones = photograph.pixels.mean(axis=-1) / 255
    first, second = (with_pixels(photograph, tones**power + rng.normal(0, 0.01, tones.shape)) for power in (1, 0.5))
    return first, second


_SLICES = "itk_2d/BrainT1SliceBorder20.png", "itk_2d/BrainProtonDensitySliceBorder20.png"
SOURCES: dict[str, dict[tuple[int, str], Source]] = {
    "brains": {
        (2, "easy"): files(*_SLICES),
        (2, "hard"): _shading(*_SLICES),
        (3, "easy"): files("brainweb/t1.mha", "brainweb/pd.mha"),
        (3, "hard"): _shading("brainweb/t1.mha", "brainweb/t2.mha"),
    },
    "others": {
        (2, "easy"): _exposures,
        (2, "hard"): blur_and_edges,
        (3, "easy"): files("ms_coreg/patient07_T1.nii.gz", "ms_coreg/patient07_T2.nii.gz"),
        (3, "hard"): _shading("ms_coreg/patient07_T1.nii.gz", "ms_coreg/patient07_FLAIR.nii.gz"),
    },
}


def _truth(motion: str, image: Image, rng: np.random.Generator, size: float) -> sitk.Transform:
    """At a `size` of 1, shifts are 5% of a side, turns 8°, changes of size 6%, and bends about 2% of a side."""
    dimension, side = image.grid.dimension, size * image.grid.extent.mean()
    if motion == "bent":
        spline = sitk.BSplineTransformInitializer(image.to_sitk(), [4] * dimension)
        spline.SetParameters(rng.normal(0, 0.03 * side, spline.GetNumberOfParameters()).tolist())
        return spline
    axis = rng.normal(size=3) if dimension == 3 else np.array([0, 0, rng.choice([-1, 1])])
    linear = Rotation.from_rotvec(
        axis / np.linalg.norm(axis) * 8 * size * (motion != "shift"), degrees=True
    ).as_matrix()
    linear = linear[:dimension, :dimension] * (1.06 ** rng.choice([-size, size]) if motion == "similarity" else 1)
    linear += rng.normal(0, 0.03 * size, linear.shape) * (motion == "affine")
    shift = rng.normal(size=dimension)
    shift *= 0.05 * side / np.linalg.norm(shift)
    return sitk.AffineTransform(linear.ravel().tolist(), shift.tolist(), image.grid.center.tolist())


def trial(source: Source, motion: str, seed: int, size: float = 1) -> Trial:
    """Its points are a random thousand of those that are brighter than the air, and that both images show."""
    rng = np.random.default_rng(seed)
    fixed, moving = (Image.from_sitk(grey(image)) for image in source(rng))
    truth = _truth(motion, fixed, rng, size)
    fixed = Image.from_sitk(
        sitk.Resample(fixed.to_sitk(), truth, sitk.sitkBSpline, useNearestNeighborExtrapolator=True)
    )
    places = rng.choice(np.flatnonzero(fixed.pixels > fixed.pixels.mean() / 2), 1000)
    points = fixed.grid.to_physical(fixed.grid.indices_at(places))
    targets = from_sitk(truth).map(points)
    return Trial(fixed, moving, *(own[moving.grid.contains(targets)] for own in (points, targets)))
