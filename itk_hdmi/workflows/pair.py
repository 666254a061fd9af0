"""The one call."""

from __future__ import annotations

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
from ..paths import file_of, files_among
from ..registration.mapping import OTHER, Side
from ..registration.meshes import plan_meshes
from ..registration.motions import Held
from ..registration.plan import Candidate, Plan, run
from ..registration.progress import Listener, reporting
from ..registration.result import Result
from ..registration.space import Space
from ..registration.steps import FOR_A_PAIR
from .landmarks import as_start, landmark_pairs
from .links import between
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
    """Find the transform that maps points of `fixed` to the matching points of `moving`.

    Parameters
    ----------
    fixed, moving
        Each is the path of a file or a DICOM folder, a SimpleITK, ITK or nibabel image, an array indexed (z, y, x), an
        `Image`, or a list of these as the channels of one image.
    transform
        "translation", "rigid", "similarity", "affine", "bspline" or "dense". The last two are deformations, and follow
        an affine stage.
    fixed_mask, moving_mask
        Images that are not zero wherever pixels may be read. Without a mask, padding and the dark surround of a field
        of view are left out.
    initial
        Where to start: a transform or its file, a result or its folder, a homogeneous matrix, or the pair (fixed
        points, moving points). The result includes it.
    features
        What to compare around each point: an object of `hdmi.features`, or a name such as "haar". The default is
        patches of 3 points an axis.
    measure
        How to compare them: an object of `hdmi.measures`, or a name such as "nmi". The default is mutual information.
    search
        Whether to look for the start among all shifts and turns. It is on unless `initial` is given. Of poses that
        match equally well, it takes the one nearest the headers' or the initial one.
    any_rotation
        Search more closely from the outset, and not only when the first result is in doubt. It turns the search on.
    allow_mirror
        Return a mirror image, as an affine transform, if that matches best. It turns the search on.
    grid_spacing
        The distance between a B-spline's control points, in physical units: one number, or one for each axis.
    stiffness
        A factor on how strongly a deformation resists bending.
    effort
        A factor on the samples and steps, and so on the time. It lies between 0.05 and 50.
    levels
        The voxel sizes of the pyramid, as multiples of the images' own. (8, 4, 2) stops at half the resolution.
    hold
        The shifts ("tx", "ty", "tz") and turns ("rx", "ry", "rz") that stay as they are at the start. It needs a
        translation, rigid or similarity transform.
    seed
        For the random samples. One seed gives the same bits at any number of threads.
    threads
        How many to use. The default is one for each core.
    progress
        True for a bar, or a function that gets the share that is done and the name of the work in hand.

    Returns
    -------
    Result
        The transform, with a verdict on whether to trust it.

    Raises
    ------
    InputError
        If an image or a setting cannot be used.
    RegistrationError
        If the run cannot go on, as when the images do not overlap.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> result = hdmi.register("fixed.mha", "moving.mha", transform="rigid")
    >>> result.reliable
    True
    >>> result.resample().GetSize()
    (64, 64, 64)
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
    inputs = files_among(fixed, moving, fixed_mask, moving_mask, initial)
    return Result(
        whole, spaces, found.history, verdict, settings, uncertainty, found.agreement, is_itk=is_itk, inputs=inputs
    )


def as_initial(initial: Any, transform: str, spaces: dict[Side, Space]) -> Any:
    """A pair of sets of landmarks becomes their fit. A matrix has three rows or more, and stays as it is."""
    if isinstance(initial, tuple | list) and len(initial) == 2:
        return as_start(*landmark_pairs(initial[0], initial[1], spaces, None), transform, spaces)
    return between(initial, spaces)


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
