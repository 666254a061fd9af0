"""A generated head in two modalities. Run this file to rewrite the demo's pair beside it."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

# Air, scalp, skull, fluid, grey matter, white matter, lesion. The two lists rank them differently.
FIRST_MODALITY = [0, 200, 25, 45, 115, 175, 80]
SECOND_MODALITY = [0, 70, 20, 190, 120, 75, 150]


def tissues(size: int, dimension: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Labels on a cube of `size` pixels a side. No turn or mirror maps them onto themselves."""
    shape = (size,) * dimension
    position = np.moveaxis(np.indices(shape) / (size - 1) * 2 - 1, 0, -1)[..., ::-1]

    def radius(centre: list[float], axes: list[float]) -> NDArray[np.float64]:
        return np.linalg.norm((position - centre[:dimension]) / axes[:dimension], axis=-1)

    def waves(width: float) -> NDArray[np.float64]:
        field = gaussian_filter(rng.normal(size=shape), width * size)
        return field / field.std()

    depth, folds = radius([0, 0, 0], [0.68, 0.82, 0.7]) + 0.015 * waves(0.1), np.abs(waves(0.035))
    labels = np.select([depth > 1, depth > 0.92, depth > 0.85, depth > 0.81], [0, 1, 2, 3], 5)
    brain = labels == 5
    labels[brain & (folds < 0.45 + 0.4 * depth)] = 4
    labels[brain & (folds < 0.08 + 0.15 * depth)] = 3
    labels[(radius([-0.1, 0, 0.05], [0.06, 0.26, 0.1]) < 1) | (radius([0.11, 0.04, 0], [0.07, 0.2, 0.12]) < 1)] = 3
    labels[radius([0.27, -0.3, -0.05], [0.11, 0.09, 0.1]) < 1] = 6
    return labels


def pair(truth: sitk.Transform, size: int = 64, spacing: float = 2.0, seed: int = 0) -> tuple[sitk.Image, sitk.Image]:
    """Fixed and moving images centred on the origin, such that `truth` maps one to the other. The second is shaded."""
    rng, dimension = np.random.default_rng(seed), truth.GetDimension()
    labels = tissues(2 * size, dimension, rng)

    def scan(intensities: list[int], to_head: sitk.Transform, shading: float) -> sitk.Image:
        head = sitk.GetImageFromArray(gaussian_filter(np.take(intensities, labels).astype(float), 1.0))
        image = sitk.Image([size] * dimension, sitk.sitkUInt8)
        for target, step in ((head, spacing / 2), (image, spacing)):
            target.SetSpacing([step] * dimension)
            target.SetOrigin([(step - size * spacing) / 2] * dimension)
        pixels = sitk.GetArrayFromImage(sitk.Resample(head, image, to_head))
        pixels *= np.exp(shading * np.linspace(-1, 1, size))
        noisy = sitk.GetImageFromArray(
            (pixels + (pixels > 1) * rng.normal(0, 4, pixels.shape)).clip(0, 255).astype("u1")
        )
        noisy.CopyInformation(image)
        return noisy

    return scan(FIRST_MODALITY, sitk.TranslationTransform(dimension), 0), scan(SECOND_MODALITY, truth.GetInverse(), 0.7)


if __name__ == "__main__":
    folder = Path(__file__).parent
    motion = sitk.Euler3DTransform([0, 0, 0], *np.radians([12, -8, 22]), [7, -5, 4])
    for name, volume in zip(("fixed.mha", "moving.mha"), pair(motion), strict=True):
        sitk.WriteImage(volume, folder / name, useCompression=True)
    sitk.WriteTransform(motion, folder / "truth.tfm")
