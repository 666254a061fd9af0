"""The one call."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..engine.plan import Plan, running
from ..engine.settings import Settings
from ..errors import InputError
from ..features import Feature
from ..geometry.from_sitk import from_sitk
from ..geometry.transforms import Affine, Transform, flattened
from ..grid import Grid
from ..io.images import ImageSource
from ..io.transforms import as_sitk_transform
from ..measures import Measure
from ..paths import file_of, files_among
from ..progress import Listener
from ..results.links import between
from ..results.mapping import OTHER, Side
from ..results.result import Result
from ..results.space import Space
from ..similarity.problem import Problem
from .answer import Answer, results_of
from .bending import deform, require_a_mesh
from .landmarks import landmark_pairs, start_from
from .matrix import exact_matrix, rough_matrix, with_second_tries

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
    with running(Settings.among(locals()), progress) as plan:
        return register_pair(plan, (fixed, moving), (fixed_mask, moving_mask), initial)


def register_pair(
    plan: Plan,
    images: Sequence[ImageSource],
    masks: Sequence[ImageSource | None],
    initial: Any = None,
    recipe: Callable[[Plan, Problem], Answer] | None = None,
) -> Result:
    """Prepare two images, and follow a recipe. The default one finds a matrix, and then any deformation."""
    settings = plan.settings
    problem = Problem.create(
        dict(zip(OTHER, images, strict=True)), masks, settings.features, settings.measure, settings.levels
    )
    spaces = {
        side: Space(pyramid.image.grid, pyramid.image, file_of(source), None if mask is None else pyramid.mask)
        for side, pyramid, source, mask in zip(OTHER, problem.pyramids, images, masks, strict=True)
    }
    grid = problem.images[0].grid
    start = None if initial is None else as_start(as_initial(initial, settings.transform, spaces), grid)
    if settings.search and not isinstance(start, Affine | None):
        raise InputError(
            "The search cannot start from a deformable transform. Leave out search, any_rotation and allow_mirror."
        )
    plan = plan.starting_at(start, grid)
    answer = (recipe or _whole)(plan, problem)
    return results_of(plan, answer, [spaces], files_among(*images, *masks, initial))[0]


def _whole(plan: Plan, problem: Problem) -> Answer:
    if not plan.settings.bends:
        return with_second_tries(exact_matrix, plan, problem)
    require_a_mesh(plan, problem)
    placing, bending = plan.parts([1, 10 if plan.settings.transform == "dense" else 4])
    return deform(bending, with_second_tries(rough_matrix, placing, problem))


def as_initial(initial: Any, transform: str, spaces: dict[Side, Space]) -> Any:
    """A pair of sets of landmarks becomes their fit. A matrix has three rows or more, and stays as it is."""
    if isinstance(initial, tuple | list) and len(initial) == 2:
        return start_from(*landmark_pairs(initial[0], initial[1], spaces, None), transform, spaces)
    return between(initial, spaces)


def as_start(initial: Any, grid: Grid) -> Transform:
    start = flattened(from_sitk(as_sitk_transform(initial, grid.dimension)))  # the result must convert to one
    require_sane(start, grid, "initial transform")
    return start


def require_sane(transform: Transform, grid: Grid, name: str) -> None:
    scales = np.linalg.svd(transform.jacobians(grid.center[None])[0], compute_uv=False)
    if not 1 / _MOST_ZOOM < scales[-1] <= scales[0] < _MOST_ZOOM:
        raise InputError(f"The {name} flattens space, or scales it over {_MOST_ZOOM:,}-fold. Pass another.")
