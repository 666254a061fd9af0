"""The one call."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import presets
from ..errors import InputError, require_count
from ..features import Feature
from ..geometry.from_sitk import from_sitk
from ..geometry.transforms import Affine, Transform, flattened
from ..grid import Grid
from ..io.images import ImageSource
from ..io.transforms import as_sitk_transform
from ..measures import Measure
from ..objective.names import DEFAULT_MEASURE
from ..objective.problem import Problem
from ..parallel import using_threads
from ..paths import file_of
from ..registration.mapping import OTHER, Side, Space
from ..registration.meshes import plan_meshes
from ..registration.motions import Held
from ..registration.plan import Candidate, Plan, run
from ..registration.progress import Listener, reporting
from ..registration.result import Result
from ..registration.steps import FOR_A_PAIR
from .landmarks import as_start, landmark_pairs
from .settings import describe, linear_kind, require_settings

_MOST_ZOOM = 10_000


def register(
    fixed: ImageSource,
    moving: ImageSource,
    transform: str = "rigid",
    *,
    fixed_mask: ImageSource | None = None,
    moving_mask: ImageSource | None = None,
    initial: Any = None,
    features: Feature | str | None = None,
    measure: Measure | str | None = None,
    search: bool | None = None,
    any_rotation: bool = False,
    allow_mirror: bool = False,
    grid_spacing: ArrayLike | None = None,
    stiffness: float = 1.0,
    effort: float = 1.0,
    levels: Sequence[float] | None = None,
    hold: Collection[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | Listener = False,
) -> Result:
    """Find the transform that maps points of `fixed` to those of `moving`.

    Images are paths, SimpleITK or ITK images, arrays, or lists of these as channels. `transform` is "translation",
    "rigid", "similarity", "affine", "bspline" or "dense". Masks mark, with non-zero values, the pixels that may be
    read. Without one, padding and whatever else frames an image is left out.

    `features` and `measure` are objects of `hdmi.features` and `hdmi.measures`, or their names on the command line.

    `initial` is where to start: a transform or its file, a result or its folder, a homogeneous matrix, or the pair
    (fixed points, moving points). The result includes it. `search` looks for the start
    among all shifts and turns, and is on unless `initial` is given. Of poses that match equally well it takes the one
    nearest the headers' or the initial one. With `any_rotation` it searches closely from the outset, and not only
    when the first result is in doubt. A mirror image is returned only with `allow_mirror`.
    A B-spline has knots `grid_spacing` physical units apart. `stiffness` is a factor on how strongly it, or a dense
    field, resists bending.

    `effort` is a factor on the samples and steps, and so on the time. `levels` are the pyramid's voxel sizes as
    multiples of the images' own, such as (4, 2, 1). `hold` lists the shifts ("tx", "ty", "tz") and turns ("rx", "ry",
    "rz") that stay as they are at the start.

    One `seed` gives the same bits at any number of `threads`. `progress` is True for a bar, or a function that gets
    the share done and the name of the work in hand.
    """
    require_settings(transform, grid_spacing, stiffness, effort)
    if any_rotation and (transform == "translation" or search is False):
        raise InputError("any_rotation needs the search, and a transform that turns. Leave it out.")
    if allow_mirror and (transform == "translation" or search is False or hold):
        raise InputError("allow_mirror needs the search, and a transform that turns freely. Leave it out.")
    search = (initial is None or any_rotation or allow_mirror) if search is None else search
    rng = np.random.default_rng(require_count("seed", seed, 0))

    with using_threads(threads), reporting(progress) as report:
        report(0, "preparing")
        problem = Problem.create(
            {"fixed": fixed, "moving": moving}, [fixed_mask, moving_mask], features, measure, levels
        )
        grid, identity = problem.images[0].grid, np.eye(problem.dimension + 1)
        spaces: dict[Side, Space] = {
            side: Space(own.image.grid, own.image, file_of(source), None if mask is None else own.mask)
            for side, own, source, mask in zip(
                OTHER, problem.pyramids, (fixed, moving), (fixed_mask, moving_mask), strict=True
            )
        }
        start = None if initial is None else _as_start(as_initial(initial, transform, spaces), grid, search)
        matrix = start.matrix if isinstance(start, Affine) else None
        if hold:
            Held.require(hold, transform, grid.size)
        if transform == "bspline":
            plan_meshes(grid, problem.voxel_sizes, grid_spacing)  # so that a refusal costs no time
        plan = Plan(
            linear_kind(transform),
            rng,
            search=None if not search else presets.CLOSE_SEARCH if any_rotation else presets.QUICK_SEARCH,
            allow_mirror=allow_mirror,
            initial=matrix,
            following=[] if start is None or matrix is not None else [start],
            held=Held(hold, grid.center, identity if matrix is None else matrix) if hold else None,
            effort=effort,
            grid_spacing=grid_spacing,
            stiffness=stiffness,
            may_change_features=features is None and problem.measure == DEFAULT_MEASURE,
            has_own_features=features is not None,
            progress=report,
        )
        (found,) = run(FOR_A_PAIR[transform], plan, [Candidate(problem, identity[None], grid)])
        report(1, "done")

    settings = describe(transform, plan, found, seed)
    settings |= {"any_rotation": any_rotation, "allow_mirror": allow_mirror, "hold": sorted(hold or ())}
    is_itk = any(image.kind == "itk" for image in problem.images)
    (whole,), (verdict,), (uncertainty,) = found.transforms(plan), found.verdicts, found.uncertainties
    return Result(whole, spaces, found.history, verdict, settings, uncertainty, found.agreement, is_itk=is_itk)


def as_initial(initial: Any, transform: str, spaces: dict[Side, Space]) -> Any:
    """A pair of sets of landmarks becomes their fit. A matrix has three rows or more, and stays as it is."""
    if isinstance(initial, tuple | list) and len(initial) == 2:
        return as_start(*landmark_pairs(initial[0], initial[1], spaces, None), transform, spaces)
    return initial


def _as_start(initial: Any, grid: Grid, search: bool) -> Transform:
    start = flattened(from_sitk(as_sitk_transform(initial, grid.dimension)))  # the result must convert to one
    require_sane(start, grid, "initial transform")
    if search and not isinstance(start, Affine):
        raise InputError(
            "The search cannot start from a deformable transform. Leave out search, any_rotation and allow_mirror."
        )
    return start


def require_sane(transform: Transform, grid: Grid, name: str) -> None:
    scales = np.linalg.svd(transform.jacobians(grid.center[None])[0], compute_uv=False)
    if not 1 / _MOST_ZOOM < scales[-1] <= scales[0] < _MOST_ZOOM:
        raise InputError(f"The {name} flattens space, or scales it over {_MOST_ZOOM:,}-fold. Pass another.")
