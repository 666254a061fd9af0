"""The user's options, checked once for pairs, groups, series and templates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import Any

from numpy.typing import ArrayLike

from ..errors import InputError, require_count, require_positive
from ..features import Feature
from ..measures import Measure
from ..similarity.names import DEFAULT_MEASURE, as_features, as_measure
from .motions import LINEAR_KINDS

TRANSFORMS = (*LINEAR_KINDS, "bspline", "dense")
EFFORTS = (0.05, 50)


@dataclass(frozen=True, eq=False)
class Settings:
    """Each is the keyword of `register` with that name."""

    transform: str
    features: Feature | None = None
    measure: Measure = DEFAULT_MEASURE
    search: bool = False
    any_rotation: bool = False
    allow_mirror: bool = False
    grid_spacing: ArrayLike | None = None
    stiffness: float = 1.0
    effort: float = 1.0
    levels: Sequence[float] | None = None
    hold: Collection[str] | None = None
    seed: int = 0
    threads: int | None = None

    @classmethod
    def among(cls, keywords: dict[str, Any]) -> "Settings":
        """Pick them from the keywords of a call, and check them."""
        given = {field.name: keywords[field.name] for field in fields(cls) if field.name in keywords}
        if given.get("search", False) is None:
            given["search"] = keywords["initial"] is None or any(map(given.get, ("any_rotation", "allow_mirror")))
        if given.get("features") is not None:
            given["features"] = as_features(given["features"])
        given["measure"] = as_measure(given.get("measure"))
        (settings := cls(**given))._check()
        return settings

    @property
    def kind(self) -> str:
        """That of the matrix, which a B-spline or a field follows."""
        return self.transform if self.transform in LINEAR_KINDS else "affine"

    @property
    def bends(self) -> bool:
        return self.transform not in LINEAR_KINDS

    @property
    def may_change_features(self) -> bool:
        """Whether the user left it open what is compared."""
        return self.features is None and self.measure == DEFAULT_MEASURE

    def _check(self) -> None:
        transform = self.transform
        if transform not in TRANSFORMS:
            raise InputError(f"transform must be one of {', '.join(TRANSFORMS)}, not {transform!r}.")
        if transform != "bspline" and self.grid_spacing is not None:
            raise InputError(f'grid_spacing belongs to transform="bspline", not {transform!r}. Leave it out.')
        if not self.bends and self.stiffness != 1:
            raise InputError(f'stiffness belongs to transform="bspline" or "dense", not {transform!r}. Leave it out.')
        require_positive("stiffness", self.stiffness)
        if not EFFORTS[0] <= require_positive("effort", self.effort) <= EFFORTS[1]:
            raise InputError(f"effort must lie between {EFFORTS[0]} and {EFFORTS[1]}, not {self.effort}.")
        if self.any_rotation and (transform == "translation" or not self.search):
            raise InputError("any_rotation needs the search, and a transform that turns. Leave it out.")
        if self.allow_mirror and (transform == "translation" or not self.search or self.hold):
            raise InputError("allow_mirror needs the search, and a transform that turns freely. Leave it out.")
        require_count("seed", self.seed, 0)


def one_each(given: Sequence[Any] | None, images: Sequence[Any], name: str) -> list[Any]:
    if given is not None and (not isinstance(given, list | tuple) or len(given) != len(images)):
        raise InputError(f"{name} must list one for each of the {len(images)} images, in their order.")
    return [None] * len(images) if given is None else list(given)
