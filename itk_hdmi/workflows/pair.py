"""The one call."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, require_count
from ..features import Feature, Neighborhood
from ..geometry.warps import Affine, Chain, Warp, flattened
from ..geometry.with_sitk import composite, sitk_of_matrix, sitk_of_warp, warp_of_sitk
from ..grid import Grid
from ..io.images import ImageSource
from ..io.transforms import as_sitk_transform
from ..measures import Measure
from ..objective.comparison import Recipe
from ..objective.pair import Pair
from ..parallel import using_threads
from ..registration.deformable import Mesh, deform
from ..registration.linear import SIZED, LinearRegistration, Plan
from ..registration.motions import LINEAR_KINDS
from ..registration.progress import Listener, reporting
from ..registration.result import Result

TRANSFORMS = (*LINEAR_KINDS, "bspline")

# Unit contrast magnifies the noise of faint texture, as in stained tissue. A rigid transform bears that, but one with
# more freedom wanders. So where its match is weak, and the user chose no features, mean-free patches get a try.
_FOR_A_WEAK_MATCH = Neighborhood(normalize="mean")
_WEAK = 8
_MOST_ZOOM = 10_000


def register(
    fixed: ImageSource,
    moving: ImageSource,
    transform: str = "rigid",
    *,
    fixed_mask: ImageSource | None = None,
    moving_mask: ImageSource | None = None,
    initial: Any = None,
    features: Feature | None = None,
    measure: Measure | None = None,
    search: bool | None = None,
    any_rotation: bool = False,
    grid_spacing: ArrayLike | None = None,
    stiffness: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Listener = False,
) -> Result:
    """Find the transform that maps points of `fixed` to those of `moving`.

    Images are paths, SimpleITK or ITK images, arrays, or lists of these as channels. `transform` is "translation",
    "rigid", "similarity", "affine" or "bspline". Masks mark, with non-zero values, the pixels that may be read.

    `initial` is a transform or its file, from which to start; the result includes it. `search` looks for the start
    among shifts and turns of up to 45°, or all with `any_rotation`, and is on unless `initial` is given.
    A B-spline has knots `grid_spacing` physical units apart, and `stiffness` scales its bending penalty.
    One `seed` gives the same bits at any number of `threads`. `progress` is True for a bar, or a function that gets
    the share done and the name of the work in hand.
    """
    require_transform(transform, grid_spacing, stiffness)
    if any_rotation and (transform == "translation" or search is False):
        raise InputError("any_rotation needs the search, and a transform that turns. Leave it out.")
    search = (initial is None or any_rotation) if search is None else search
    rng = np.random.default_rng(require_count("seed", seed, 0))

    with using_threads(threads), reporting(progress) as report:
        report(0, "preparing")
        pair = Pair.load(fixed, moving, fixed_mask, moving_mask, features, measure)
        start = None if initial is None else flattened(warp_of_sitk(as_sitk_transform(initial, pair.dimension)))
        if start is not None:
            _require_invertible(start, pair.fixed.grid)
        if search and not isinstance(start, Affine | None):
            raise InputError("The search cannot start from a deformable transform. Leave out search and any_rotation.")
        mesh = Mesh.plan(pair.fixed.grid, pair.voxels, grid_spacing, stiffness) if transform == "bspline" else None

        kind = "affine" if mesh else transform
        plan, linear_part = (
            Plan(kind, start, search, any_rotation, settle=mesh is None),
            report.part(0, 0.25 if mesh else 1),
        )
        pose, verdict = LinearRegistration(pair, plan, rng).run(linear_part)
        if features is None and kind in SIZED and verdict.prominence < _WEAK:
            other = pair.with_features(_FOR_A_WEAK_MATCH)
            other_pose, other_verdict = LinearRegistration(other, replace(plan, settle=True), rng).run(
                linear_part, pose
            )
            if other_verdict.prominence > verdict.prominence:
                pair, pose, verdict = other, other_pose, other_verdict
        outer = [] if isinstance(start, Affine | None) else [start]
        parts = [sitk_of_warp(warp, pair.dimension) for warp in outer]
        parts.append(sitk_of_matrix(pose.matrix, pair.fixed.grid.center, kind))
        history = pose.history
        if mesh:
            following: Warp = Chain([Affine(pose.matrix), *outer])
            spline, stages = deform(
                pair, mesh.for_a_match_of(verdict.prominence), flattened(following), rng, report.part(0.25, 1)
            )
            parts.append(sitk_of_warp(spline, pair.dimension))
            history = (*history, *stages)
        report(1, "done")

    settings = describe(transform, pair.recipe, mesh, seed) | {"search": search, "any_rotation": any_rotation}
    found = parts[0] if len(parts) == 1 else composite(parts, pair.dimension)
    is_itk = "itk" in (pair.fixed.kind, pair.moving.kind)
    return Result(found, pair.fixed.grid, pair.moving, history, verdict, settings, is_itk)


def _require_invertible(start: Warp, grid: Grid) -> None:
    scales = np.linalg.svd(start.jacobians(grid.center[None])[0], compute_uv=False)
    if not 1 / _MOST_ZOOM < scales[-1] <= scales[0] < _MOST_ZOOM:
        raise InputError(f"The initial transform flattens space, or scales it over {_MOST_ZOOM:,}-fold. Pass another.")


def require_transform(transform: str, grid_spacing: ArrayLike | None, stiffness: float) -> None:
    if transform not in TRANSFORMS:
        raise InputError(f"transform must be one of {', '.join(TRANSFORMS)}, not {transform!r}.")
    if transform != "bspline" and (grid_spacing is not None or stiffness != 1):
        raise InputError(
            f'grid_spacing and stiffness belong to transform="bspline", not {transform!r}. Leave them out.'
        )


def describe(transform: str, recipe: Recipe, mesh: Mesh | None, seed: int) -> dict[str, Any]:
    """The settings that a result records."""
    settings = {
        "transform": transform,
        "features": repr(recipe.features),
        "measure": repr(recipe.measure),
        "seed": int(seed),
    }
    return settings | ({"grid_spacing": mesh.grids[-1].spacing.tolist(), "stiffness": mesh.stiffness} if mesh else {})
