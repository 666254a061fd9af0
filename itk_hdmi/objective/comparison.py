"""The criterion at one scale: samples, then features, then the measure, and the gradient back the same way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, RegistrationError
from ..features import Feature, Neighborhood
from ..features.base import View
from ..features.reading import Reading
from ..geometry.warps import Points, Warp
from ..grid import Grid
from ..images.raster import Raster
from ..io.images import as_labels
from ..measures import Measure, MutualInformation, RegionalMutualInformation
from ..measures.agreement import agreement
from ..parallel import map_ranges, map_threads
from .sampling import draw_centres

DEFAULT_FEATURES = Neighborhood()
DEFAULT_MEASURE = MutualInformation(k=6, accuracy=0.15)
_PATCH_WIDTH = 4  # voxels, with the blur
MOST_SAMPLES = 10_000_000
_MOST_VALUES = 500_000_000  # read for all samples of one image


def require_choices(features: Feature | None, measure: Measure | None) -> None:
    if not isinstance(features, Feature | None):
        raise InputError(f"features must be one of hdmi.features, such as Neighborhood(), not {features!r}.")
    if not isinstance(measure, Measure | None):
        raise InputError(f"measure must be one of hdmi.measures, such as MutualInformation(), not {measure!r}.")


@dataclass(frozen=True)
class Recipe:
    """What to compare, at any scale."""

    features: Feature
    measure: Measure
    labels: Raster | None

    @classmethod
    def create(cls, features: Feature | None, measure: Measure | None, fixed: Grid) -> "Recipe":
        """Checks a user's choices, and fills in the defaults."""
        require_choices(features, measure)
        labels = as_labels(measure.labels, fixed) if isinstance(measure, RegionalMutualInformation) else None
        return cls(features or DEFAULT_FEATURES, measure or DEFAULT_MEASURE, labels)


@dataclass(frozen=True, eq=False)
class Samples:
    """Points in random order, with the variables that do not move: any labels, then the fixed feature vectors."""

    centres: Points
    variables: list[NDArray[np.float64]]

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: slice | NDArray) -> "Samples":
        return Samples(self.centres[rows], [variable[rows] for variable in self.variables])

    def split(self, batch_size: int | None) -> list["Samples"]:
        """Into batches of about that size."""
        bounds = np.linspace(0, len(self), 1 + max(1, round(len(self) / (batch_size or np.inf)))).astype(int)
        return [self[first:stop] for first, stop in zip(bounds, bounds[1:], strict=False)]

    def choose(self, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
        """Rows for a fresh batch."""
        return rng.choice(len(self), min(count, len(self)), replace=False)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The measure over the `used` samples, which fell in both images. With none used, it has no gradient."""

    value: float
    gradient: NDArray[np.float64] | None
    used: int

    @classmethod
    def mean(cls, parts: Sequence["Evaluation"]) -> "Evaluation":
        """Kybic's KLBD: the mean over batches, each weighted by its size."""
        used = sum(part.used for part in parts)
        return cls.weighted(parts, [part.used / max(used, 1) for part in parts], used)

    @classmethod
    def weighted(cls, parts: Sequence["Evaluation"], weights: Sequence[float], used: int) -> "Evaluation":
        pairs = list(zip(parts, weights, strict=True))
        gradients = [part.gradient * weight for part, weight in pairs if part.gradient is not None]
        value = sum(part.value * weight for part, weight in pairs)
        return cls(value, sum(gradients[1:], gradients[0]) if gradients else None, used)


class Comparison:
    """Two views and a recipe. `fixed_warp` maps the samples' space to the fixed image, if the two differ."""

    def __init__(self, fixed: View, moving: View, recipe: Recipe, fixed_warp: Warp | None = None) -> None:
        self.fixed, self.moving, self.recipe, self._fixed_warp = fixed, moving, recipe, fixed_warp
        self._fixed_probes = recipe.features.probes(fixed)
        self._moving_probes = recipe.features.probes(moving)

    def draw(self, count: int, rng: np.random.Generator, warp: Warp | None = None) -> Samples:
        """Up to `count` samples of the fixed image. With a warp, only from where it overlaps the moving one."""
        self.require_room(count)
        admits = None if warp is None else lambda points: self.lands(points, warp)
        return self.samples_at(draw_centres(self.fixed, count + count // 4, rng, admits))[:count]

    def samples_at(self, centres: Points) -> Samples:
        """Those of the points at which the fixed image has every feature."""

        def read(first: int, stop: int) -> Samples:
            reading = Reading(self._fixed_probes, centres[first:stop], self._fixed_warp)
            return Samples(centres[first:stop][reading.complete], [reading.encode(reading.complete)[0]])

        parts = map_ranges(read, max(len(centres), 1), 1024)
        kept = np.concatenate([part.centres for part in parts])
        variables = [np.concatenate([part.variables[0] for part in parts])]
        if self.recipe.labels is not None:
            labels = self.recipe.labels.read(kept if self._fixed_warp is None else self._fixed_warp.map(kept))
            variables.insert(0, np.nan_to_num(labels))
        return Samples(kept, variables)

    def require_room(self, count: int) -> None:
        """Call it before drawing so many samples."""
        sides = self._fixed_probes, self._moving_probes
        each = max(sum(len(probe.offsets) * probe.raster.channels for probe in probes) for probes in sides)
        if count * each > _MOST_VALUES:
            raise InputError(
                f"{count:,} samples of {each:,} values each are over the limit of {_MOST_VALUES:,} values. Pass fewer "
                "samples or channels, or smaller features."
            )

    def require_samples(self, samples: Samples) -> None:
        if len(samples) < self.recipe.measure.fewest_samples:
            raise InputError(
                f"Only {len(samples)} samples have all their features inside the fixed image and its mask. Pass a "
                "larger mask, or features that reach less far."
            )

    def lands(self, points: Points, warp: Warp) -> NDArray[np.bool_]:
        """Which points the warp takes into the moving image."""
        return np.isfinite(self.moving.raster.read(warp.map(points))[:, 0])

    def agreement(self, batch: Samples, warp: Warp) -> float:
        """`measures.agreement.agreement` of the samples that fall in both images."""
        reading = Reading(self._moving_probes, batch.centres, warp)
        kept = reading.complete
        apart = _PATCH_WIDTH * self.fixed.voxel
        return agreement(batch.variables[-1][kept], reading.encode(kept)[0], batch.centres[kept], apart)

    def evaluate(self, batches: Sequence[Samples], warp: Warp, with_gradient: bool = True) -> Evaluation:
        return Evaluation.mean(map_threads(lambda batch: self.evaluate_batch(batch, warp, with_gradient), batches))

    def evaluate_batch(self, batch: Samples, warp: Warp, with_gradient: bool = True) -> Evaluation:
        reading = Reading(self._moving_probes, batch.centres, warp, with_gradient)
        used = int(np.count_nonzero(reading.complete))
        if used < self.recipe.measure.fewest_samples:
            return Evaluation(0.0, None, 0)
        vectors, backward = reading.encode(reading.complete)
        variables = [*(batch if used == len(batch) else batch[reading.complete]).variables, vectors]
        value, gradients = self.recipe.measure.evaluate(variables, [len(variables) - 1] if with_gradient else [])
        return Evaluation(value, backward(gradients[0]) if with_gradient else None, used)


def no_overlap() -> RegistrationError:
    return RegistrationError(
        "The images do not overlap under this transform: too few samples land in the moving image and its mask. "
        "Check that it maps fixed points to moving ones, or start from one that aligns the images' centres."
    )
