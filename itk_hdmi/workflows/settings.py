"""Checking the settings that pairs and groups share, and recording what was run."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ..errors import InputError, require_positive
from ..registration.motions import LINEAR_KINDS
from ..registration.plan import Candidate, Plan
from ..registration.steps import FOR_A_PAIR

TRANSFORMS = tuple(FOR_A_PAIR)
EFFORTS = (0.05, 50)


def require_settings(transform: str, grid_spacing: ArrayLike | None, stiffness: float, effort: float) -> None:
    if transform not in TRANSFORMS:
        raise InputError(f"transform must be one of {', '.join(TRANSFORMS)}, not {transform!r}.")
    if transform != "bspline" and grid_spacing is not None:
        raise InputError(f'grid_spacing belongs to transform="bspline", not {transform!r}. Leave it out.')
    if transform in LINEAR_KINDS and stiffness != 1:
        raise InputError(f'stiffness belongs to transform="bspline" or "dense", not {transform!r}. Leave it out.')
    require_positive("stiffness", stiffness)
    if not EFFORTS[0] <= require_positive("effort", effort) <= EFFORTS[1]:
        raise InputError(f"effort must lie between {EFFORTS[0]} and {EFFORTS[1]}, not {effort}.")


def one_each(given: Sequence[Any] | None, images: Sequence[Any], name: str) -> list[Any]:
    if given is not None and (not isinstance(given, list | tuple) or len(given) != len(images)):
        raise InputError(f"{name} must list one for each of the {len(images)} images, in their order.")
    return [None] * len(images) if given is None else list(given)


def linear_kind(transform: str) -> str:
    """That of the matrix, which a B-spline or a field follows."""
    return transform if transform in LINEAR_KINDS else "affine"


def describe(transform: str, plan: Plan, found: Candidate, seed: int) -> dict[str, Any]:
    """The settings that a result records."""
    settings = {
        "transform": transform,
        "features": repr(found.problem.features),
        "measure": repr(found.problem.measure),
        "seed": int(seed),
        "search": plan.search is not None,
        "effort": float(plan.effort),
        "voxel_sizes": found.problem.voxel_sizes,
    }
    if found.splines:
        settings |= {"grid_spacing": found.splines[0].grid.spacing.tolist(), "stiffness": found.stiffness}
    return settings
