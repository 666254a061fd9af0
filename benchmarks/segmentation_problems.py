"""Images with known regions, and ways to seed them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from problems import load, smooth_field
from scipy import ndimage

from itk_hdmi.images.image import Image
from itk_hdmi.images.resampling import resample


@dataclass(frozen=True)
class Regions:
    image: Image
    truth: NDArray
    """Labels from 1."""
    scored: tuple[int, ...] = ()
    """The labels whose mean Dice is the score. With none, it is the share of pixels that are right."""

    def score(self, labels: NDArray) -> float:
        pairs = [(labels == name, self.truth == name) for name in self.scored]
        return float(np.mean([2 * (a & b).sum() / (a.sum() + b.sum()) for a, b in pairs] or labels == self.truth))


def _with_equal_histograms(fillings: list[NDArray], rng: np.random.Generator) -> Regions:
    """Two regions, each of whose channels is made exactly uniform."""
    shape = fillings[0].shape[:-1]
    radii = np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) / shape - 0.5, axis=-1)
    truth = 1 + (radii + 0.04 * smooth_field(shape, rng) < 0.3 + 0.06 * (len(shape) - 2))
    pixels = np.empty(fillings[0].shape, np.float32)
    for label, filling in enumerate(fillings, 1):
        ranks = (filling[truth == label] + 1e-6 * rng.random(filling[truth == label].shape)).argsort(0).argsort(0)
        pixels[truth == label] = ranks / len(ranks)
    return Regions(Image.from_array(pixels, channel_axis=-1), truth)


def grains(first: tuple[float, ...], second: tuple[float, ...], side: int) -> Callable[..., Regions]:
    """Noise with two blurs."""

    def make(rng: np.random.Generator) -> Regions:
        noise = rng.normal(size=(2, *[side] * len(first), 1))
        blurred = [ndimage.gaussian_filter(own, (*blur, 0)) for own, blur in zip(noise, (first, second), strict=True)]
        return _with_equal_histograms(blurred, rng)

    return make


def stripes(rng: np.random.Generator) -> Regions:
    waves = np.sin(np.indices((128, 128))[..., None] * 0.9)
    return _with_equal_histograms(list(waves + rng.normal(0, 0.3, waves.shape)), rng)


def photographs(first: str, second: str) -> Callable[..., Regions]:
    def make(rng: np.random.Generator) -> Regions:
        from skimage import data

        return _with_equal_histograms([getattr(data, name)()[:256, :256, None] for name in (first, second)], rng)

    return make


def colours(correlation: float) -> Callable[..., Regions]:
    """Red and green rise together in one region, and against each other in the other."""

    def make(rng: np.random.Generator) -> Regions:
        red, green, blue = rng.normal(size=(3, 128, 128))
        greens = [sign * correlation * red + np.sqrt(1 - correlation**2) * green for sign in (1, -1)]
        return _with_equal_histograms([np.stack([red, own, blue], axis=-1) for own in greens], rng)

    return make


def tissues(subject: str) -> Callable[..., Regions]:
    """Fluid, grey matter and white matter, and what surrounds them."""
    name = f"brain_ibsr/ibsr{subject}"
    return lambda rng: Regions(
        load(f"{name}_t1.nii.gz"), 1 + load(f"{name}_labels.nii.gz").pixels[..., 0].astype(int), (2, 3, 4)
    )


def sarcoma(patient: str, modalities: tuple[str, ...]) -> Callable[..., Regions]:
    """On the CT's grid."""

    def make(rng: np.random.Generator) -> Regions:
        mask = load(f"sts_pet_ct_mr/STS_{patient}_CT_tumour_mask.nii.gz")
        scans = [resample(load(f"sts_pet_ct_mr/STS_{patient}_{own}.nii.gz"), mask.grid, None) for own in modalities]
        image = Image(np.concatenate([scan.pixels for scan in scans], axis=-1), mask.grid)
        return Regions(image, 1 + (mask.pixels[..., 0] > 0), (2,))

    return make


def dots(regions: Regions, rng: np.random.Generator) -> NDArray:
    """In each region, 5 dots in 2D or 20 in 3D. Each is 5 pixels across, and lies in one slice."""
    seeds, disc = np.zeros_like(regions.truth), np.ones((1, 3, 3)[-regions.truth.ndim :], bool)
    for label in np.unique(regions.truth):
        inner = np.flatnonzero(ndimage.binary_erosion(regions.truth == label, disc, 2))
        marks = np.zeros(seeds.shape, bool)
        marks.flat[rng.choice(inner, 5 if seeds.ndim == 2 else 20)] = True
        seeds[ndimage.binary_dilation(marks, disc, 2)] = label
    return seeds


def strokes(regions: Regions, rng: np.random.Generator) -> NDArray:
    """Two rows and two columns of the slice with the most of the rarest region, clear of all boundaries."""
    truth, marks = regions.truth, np.zeros(regions.truth.shape, bool)
    rarest = truth == 1 + np.bincount(truth.ravel())[1:].argmin()
    place = (rarest.sum(axis=(1, 2)).argmax(),) if truth.ndim == 3 else ()
    width = 3 if truth.max() > 2 else 7
    is_clear = ndimage.minimum_filter(truth[place], width) == ndimage.maximum_filter(truth[place], width)
    rows, columns = rng.choice(np.argwhere(rarest[place] & is_clear), 2).T
    marks[place][rows], marks[place][:, columns] = True, True
    return truth * (marks & is_clear)


GENERATED = {
    "fine_coarse": grains((0, 0), (1.5, 1.5), 128),
    "two_grains": grains((1, 1), (2.5, 2.5), 192),
    "two_directions": grains((0.5, 3), (3, 0.5), 128),
    "stripes": stripes,
    "brick_grass": photographs("brick", "grass"),
    "gravel_brick": photographs("gravel", "brick"),
    "fine_coarse_3d": grains((0, 0, 0), (1.5, 1.5, 1.5), 64),
    "colours": colours(0.9),
    "faint_colours": colours(0.6),
}
TISSUES = {f"ibsr_{subject}": tissues(subject) for subject in ("01", "03", "06")}
PATIENTS = ("002", "018", "024")
SARCOMAS = {f"sarcoma_{patient}": sarcoma(patient, ("PET", "CT")) for patient in PATIENTS}
OF_ONE_MODALITY = {f"{own}_{patient}": sarcoma(patient, (own,)) for own in ("PET", "CT") for patient in PATIENTS}
