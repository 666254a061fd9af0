"""The pairs that need a deformation, and those that need none. docs/benchmarks.md describes them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import SimpleITK as sitk
from problems import FURTHER_RIGID, RIGID, Trial, data, landmarks, load, shaded, smooth_field, with_pixels

from itk_hdmi.images.image import Image


@dataclass(frozen=True)
class Labelled:
    """Two images whose labels should come to coincide."""

    fixed: Image
    moving: Image
    fixed_labels: Image
    moving_labels: Image
    fixed_mask: None = None

    @classmethod
    def read(cls, fixed: str, moving: str, suffix: str = "") -> "Labelled":
        return cls(*(load(f"{stem}{end}.nii.gz") for end in (suffix, "_labels") for stem in (fixed, moving)))

    @property
    def points(self) -> np.ndarray:
        """Some that lie inside the fixed labels."""
        grid, inside = self.fixed.grid, np.flatnonzero(self.fixed_labels.pixels)
        return grid.to_physical(grid.indices_at(np.random.default_rng(0).choice(inside, 2000)))

    def dice(self, fixed_to_moving: sitk.Transform) -> float:
        """The mean over the labels that both images have."""
        carried = sitk.Resample(
            self.moving_labels.to_sitk(), self.fixed_labels.to_sitk(), fixed_to_moving, sitk.sitkNearestNeighbor
        )
        fixed, moved = (
            np.ravel(own).astype(int) for own in (self.fixed_labels.pixels, sitk.GetArrayFromImage(carried))
        )
        count = partial(np.bincount, minlength=1 + max(fixed.max(), moved.max()))
        shared = np.setdiff1d(np.intersect1d(np.flatnonzero(count(fixed)), self.moving_labels.pixels), 0).astype(int)
        return float(np.mean(2 * count(fixed[fixed == moved])[shared] / (count(fixed) + count(moved))[shared]))


Problem = Callable[[], Trial | Labelled]


def _brains(name: str, fixed: str, moving: str) -> Callable[[], Labelled]:
    return partial(Labelled.read, f"brain_{name}/{name}{fixed}", f"brain_{name}/{name}{moving}", "_t1")


def _recontrasted() -> Labelled:
    """The moving brain gets a contrast like T2's, shading and noise."""
    pair, rng = _brains("oasis", "0455", "0456")(), np.random.default_rng(1000)
    pixels = pair.moving.pixels[..., 0]
    changed = np.interp(
        pixels / np.percentile(pixels[pixels > 0], 85), [0, 0.05, 0.3, 0.65, 1, 1.3], [0, 1, 0.95, 0.55, 0.3, 0.25]
    )
    changed *= np.exp(0.15 * smooth_field(pixels.shape, rng))
    changed += rng.normal(0, 0.1 * changed[pixels > 0].std(), pixels.shape)
    return Labelled(pair.fixed, with_pixels(pair.moving, changed * (pixels > 0)), pair.fixed_labels, pair.moving_labels)


def _liver(name: str) -> Trial:
    stem = f"liver_4dmr/{name}"
    images = load(f"{stem}_exhale.nii.gz"), load(f"{stem}_inhaleA.nii.gz")
    return Trial(*images, *landmarks(f"{stem}_inhaleA_liver_landmarks.csv"))


def _lung() -> Trial:
    fixed, moving, mask = (load(f"lung_ct/3DCT_lung_{name}.mha") for name in ("baseline", "followup", "baseline_mask"))
    return Trial(fixed, moving, *landmarks("lung_ct/landmarks.csv"), mask)


def _warped_brain(shade: bool) -> Trial:
    fixed, moving, rng = load("brainweb/t1_tps.mha"), load("brainweb/t2.mha"), np.random.default_rng(1000)
    points = fixed.grid.to_physical(fixed.grid.indices_at(rng.choice(np.flatnonzero(fixed.pixels > 40), 500)))
    field = sitk.ReadImage(data("brainweb/truth_field_t1_tps_to_t1_4mm.mha"), sitk.sitkVectorFloat64)
    truth = sitk.DisplacementFieldTransform(field)
    targets = np.array([truth.TransformPoint(point) for point in points.tolist()])
    return Trial(fixed, shaded(moving, rng) if shade else moving, points, targets)


def _sections(tissue: str, stain: str) -> Trial:
    fixed, moving, points = f"{tissue}_HE.jpg", f"{tissue}_{stain}.jpg", f"{tissue}_HE__{stain}_landmarks.csv"
    return Trial(load(f"histology/{fixed}"), load(f"histology/{moving}"), *landmarks(f"histology/{points}"))


def _aligned(pair: Callable[[np.random.Generator], tuple[Image, Image]]) -> Trial:
    """Its points are a random thousand of the fixed image's brighter three quarters, which leaves out the air."""
    fixed, moving = pair(rng := np.random.default_rng(1000))
    grey = fixed.pixels.mean(axis=-1)
    points = fixed.grid.to_physical(fixed.grid.indices_at(rng.choice(np.flatnonzero(grey > grey.mean() / 2), 1000)))
    return Trial(fixed, moving, points, points)


SCANS: dict[str, Problem] = {
    "oasis_455_456": _brains("oasis", "0455", "0456"),
    "oasis_recontrasted": _recontrasted,
    "ibsr_01_03": _brains("ibsr", "01", "03"),
    **{
        f"heart_{n}": partial(Labelled.read, f"cardiac_acdc/p{n}_es", f"cardiac_acdc/p{n}_ed")
        for n in ("001", "023", "045", "067", "089")
    },
    "abdomen_mr_ct": partial(Labelled.read, "abdomen_mr_ct/mr", "abdomen_mr_ct/ct"),
    "liver_s18": partial(_liver, "s18"),
    "liver_s19": partial(_liver, "s19"),
    "lung": _lung,
    "hippocampus_1_3": partial(Labelled.read, "hippocampus/hippocampus_001", "hippocampus/hippocampus_003"),
    # The defaults were not chosen on these.
    "oasis_455_457": _brains("oasis", "0455", "0457"),
    "oasis_456_457": _brains("oasis", "0456", "0457"),
    "ibsr_01_06": _brains("ibsr", "01", "06"),
    "ibsr_03_06": _brains("ibsr", "03", "06"),
}
ACROSS_MODALITIES = {"oasis_recontrasted", "abdomen_mr_ct"}
KNOWN_WARPS: dict[str, Problem] = {"brain": partial(_warped_brain, False), "brain_shaded": partial(_warped_brain, True)}
SLIDES: dict[str, Problem] = {
    f"{tissue}_{stain}": partial(_sections, tissue, stain)
    for tissue, stains in {
        "kidney": ["PanCytokeratin"],
        "lesion": ["proSPC"],
        "lung3": ["CD31", "Cc10", "Ki67", "proSPC"],
    }.items()
    for stain in stains
}
ALIGNED: dict[str, Problem] = {
    **{name: partial(_aligned, RIGID[name].pair) for name in ("t1_t2_shaded", "rgb_infrared", "blur_edges")},
    **{name: partial(_aligned, FURTHER_RIGID[name].pair) for name in ("t1_t2_stripped", "pet_ct_002")},
    "grey_near_infrared": partial(
        _aligned,
        lambda rng: (
            with_pixels(visible := load("landsat/rgb_b321.png"), visible.pixels.mean(axis=-1)),
            load("landsat/nir_b4.png"),
        ),
    ),
}
DEFORMABLE = SCANS | KNOWN_WARPS | SLIDES | ALIGNED
