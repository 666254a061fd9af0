"""The generated files on which the manual's examples run."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.ndimage import gaussian_filter
from scipy.stats import rankdata

from . import phantom

Named = Iterator[tuple[str, sitk.Image]]

_POINTS = np.array([[30.0, 0, 5], [0, 40, -10], [-5, 0, 35], [-30, -20, 0], [10, -35, -20]])


def write_samples(folder: Path) -> None:
    for name in ("fixed.mha", "moving.mha", "truth.tfm"):
        shutil.copyfile(Path(__file__).with_name(name), folder / name)
    fixed, truth = sitk.ReadImage(folder / "fixed.mha"), sitk.ReadTransform(folder / "truth.tfm")
    rng = np.random.default_rng(0)
    for name, image in (*_heads(fixed, truth, rng), *_subjects(rng), *_pictures(rng)):
        sitk.WriteImage(image, folder / name, useCompression=True)
    for side, points in {"fixed": _POINTS, "moving": np.array(list(map(truth.TransformPoint, _POINTS)))}.items():
        np.savetxt(folder / f"{side}_points.csv", points, "%.2f", ",", header="x,y,z", comments="")
    np.savetxt(folder / "series.bvec", np.hstack([np.zeros((3, 1)), np.eye(3)]), "%g")


def _heads(fixed: sitk.Image, truth: sitk.Transform, rng: np.random.Generator) -> Named:
    """What goes with the demo's pair."""
    tissues = sitk.GetImageFromArray(phantom.tissues(128, 3, np.random.default_rng(0)).astype(np.uint8))
    tissues.SetOrigin([-63.5] * 3)
    for side, transform in {"fixed": sitk.Transform(), "moving": truth.GetInverse()}.items():
        yield f"{side}_labels.mha", sitk.Resample(tissues, fixed, transform, sitk.sitkNearestNeighbor)
    yield "fixed_mask.mha", sitk.BinaryDilate(sitk.Resample(tissues > 0, fixed), [3] * 3)

    def moved(size: float) -> sitk.Image:
        angles, shift = rng.normal(0, size, (2, 3))
        return sitk.Resample(fixed, sitk.Euler3DTransform([0, 0, 0], *np.radians(angles), shift))

    yield "third.mha", moved(5)
    yield "series.nii.gz", sitk.JoinSeries([moved(1) for _ in range(4)], 0, 2.0)


def _subjects(rng: np.random.Generator) -> Named:
    """One slice of a head, bent in four ways."""
    tissues = phantom.tissues(128, 2, rng)
    for number in range(1, 5):
        labels = sitk.GetImageFromArray(tissues.astype(np.uint8))
        bend = sitk.BSplineTransformInitializer(labels, [3, 3])
        bend.SetParameters(rng.normal(0, 5, bend.GetNumberOfParameters()))
        labels = sitk.Resample(labels, bend, sitk.sitkNearestNeighbor)
        pixels = gaussian_filter(np.take(phantom.FIRST_MODALITY, sitk.GetArrayFromImage(labels)).astype(float), 0.7)
        yield f"subject{number}.mha", sitk.GetImageFromArray(rng.normal(pixels, 3).astype(np.float32))
        yield f"labels{number}.mha", labels


def _pictures(rng: np.random.Generator) -> Named:
    """Two textures with one histogram, their seeds, and a square that crosses one of them."""
    fine, coarse = (rankdata(gaussian_filter(rng.random((128, 128)), blur)).reshape(128, 128) // 65 for blur in (0, 2))
    is_inside = np.linalg.norm(np.indices((128, 128)) - 64, axis=0) < 40
    seeds, video = np.zeros((128, 128), np.uint8), np.tile(coarse, (8, 1, 1))
    seeds[8:15, 8:15], seeds[60:67, 60:67] = 1, 2
    for time, frame in enumerate(video):
        frame[50 + time : 74 + time, 20 + 5 * time : 44 + 5 * time] = coarse[:24, :24].T
    for name, pixels in {
        "textures.png": np.where(is_inside, coarse, fine),
        "seeds.png": seeds,
        "video.mha": video,
    }.items():
        yield name, sitk.GetImageFromArray(pixels.astype(np.uint8))
