"""The registration tools that we compare with. Each takes a trial, and returns a function that maps its points."""

import ctypes
import os
import sys
from collections.abc import Callable
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk
from measuring import timed
from numpy.typing import NDArray
from problems import Trial

from itk_hdmi.images.image import Image

Answer = Callable[[], NDArray]
"""Gives where the trial's points go. Calling it is not timed."""


def attempt(peer: Callable[[Trial], Answer], trial: Trial) -> tuple[float, float]:
    """Its mean error and its time. If it stops with an error, as on losing the overlap, they are infinite and NaN."""
    try:
        seconds, answer = timed(lambda: peer(trial))
    except RuntimeError:
        return np.inf, np.nan
    return float(np.linalg.norm(answer() - trial.targets, axis=1).mean()), seconds


def grey(image: Image, kind: str = "sitk") -> object:
    return Image(image.pixels.mean(axis=-1, keepdims=True, dtype=np.float32), image.grid, kind).as_given()


def _mattes_method(trial: Trial, shrink_factors: list[int], samples: int, steps: int) -> sitk.ImageRegistrationMethod:
    method, grid = sitk.ImageRegistrationMethod(), trial.fixed.grid
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricUseFixedImageGradientFilter(False)
    method.SetMetricUseMovingImageGradientFilter(False)
    method.SetMetricSamplingStrategy(method.RANDOM)
    shares = [min(1.0, samples / np.maximum(grid.size // factor, 1).prod()) for factor in shrink_factors]
    method.SetMetricSamplingPercentagePerLevel(shares, 1)
    method.SetShrinkFactorsPerLevel(shrink_factors)
    method.SetSmoothingSigmasPerLevel([(factor > 1) * factor * grid.spacing.min() / 2 for factor in shrink_factors])
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 1e-3, steps, 0.85, 1e-8, method.Once)
    method.SetOptimizerScalesFromPhysicalShift()
    if trial.fixed_mask is not None:
        method.SetMetricFixedMask(trial.fixed_mask.to_sitk())
    return method


def _centred(fixed: sitk.Image, moving: sitk.Image) -> sitk.Transform:
    kind = sitk.Euler2DTransform if fixed.GetDimension() == 2 else sitk.Euler3DTransform
    return kind(
        sitk.CenteredTransformInitializer(fixed, moving, kind(), sitk.CenteredTransformInitializerFilter.GEOMETRY)
    )


def mattes(trial: Trial, start: sitk.Transform | None = None) -> Answer:
    """SimpleITK's: a centred start, up to four levels, 32 bins, 10,000 samples and regular-step descent."""
    fixed, moving = grey(trial.fixed), grey(trial.moving)
    factors = [factor for factor in (8, 4, 2, 1) if factor == 1 or trial.fixed.grid.size.max() >= 12 * factor]
    method = _mattes_method(trial, factors, 10_000, 200)
    method.SetInitialTransform(start or _centred(fixed, moving))
    found = method.Execute(fixed, moving)
    return lambda: np.array([found.TransformPoint(point) for point in trial.points.tolist()])


def mattes_with_search(trial: Trial) -> Answer:
    """Mattes from the best pose of our search, which shows how much of our result is owed to that."""
    from itk_hdmi.engine.plan import Plan
    from itk_hdmi.engine.settings import Settings
    from itk_hdmi.geometry.to_sitk import sitk_of_matrix
    from itk_hdmi.similarity.problem import Problem
    from itk_hdmi.start.peaks import survey_of

    problem = Problem.create({"fixed": trial.fixed, "moving": trial.moving}, [trial.fixed_mask, None], None, None)
    plan = Plan(Settings("rigid", search=True), np.random.default_rng(0))
    best = survey_of(plan, plan.given(problem)).peaks[0]
    return mattes(trial, sitk_of_matrix(best.matrices[0], trial.fixed.grid.center, "rigid"))


def ants(trial: Trial, kind: str) -> Answer:
    """ANTsPy's "Affine" or "Rigid", with its defaults."""
    import ants as antspy

    fixed, moving = (antspy.from_sitk(grey(image)) for image in (trial.fixed, trial.moving))
    with TemporaryDirectory() as folder:
        names = antspy.registration(fixed, moving, kind.title(), outprefix=f"{folder}/")["fwdtransforms"]
        found = sitk.ReadTransform(names[0])
    return lambda: np.array([found.TransformPoint(point) for point in trial.points.tolist()])


def greedy(trial: Trial, kind: str) -> Answer:
    """By NMI from the centres, after its search of 1,500 poses within 30 degrees and a tenth of the side."""
    from picsl_greedy import Greedy2D, Greedy3D

    grid = trial.fixed.grid
    method = Greedy2D() if grid.dimension == 2 else Greedy3D()
    execute = silently(method.execute)
    execute(
        f"-V 0 -i fixed moving -a -dof {12 if kind == 'affine' else 6} -ia-image-centers -m NMI -n 100x50x10 "
        f"-search 1500 30 {grid.extent.max() / 10} -o found",
        fixed=grey(trial.fixed),
        moving=grey(trial.moving),
        found=None,
    )
    matrix = from_ras(method["found"])
    return lambda: trial.points @ matrix[:-1, :-1].T + matrix[:-1, -1]


def from_ras(matrix: NDArray) -> NDArray:
    flip = np.diag([-1, -1, 1, 1][: len(matrix)])
    return flip @ matrix @ flip


def silently(function: Callable) -> Callable:
    """greedy and ANTs print from C++, whatever their verbosity."""

    def call(*arguments: object, **keywords: object) -> object:
        sys.stdout.flush()
        kept = os.dup(1)
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        try:
            return function(*arguments, **keywords)
        finally:
            sys.stdout.flush()
            ctypes.CDLL(None).fflush(None)
            os.dup2(kept, 1)
            os.close(kept)

    return call


def elastix_maps(*names: str) -> object:
    import itk

    maps = itk.ParameterObject.New()
    for name in names:
        one = maps.GetDefaultParameterMap(name, 4, 16.0)
        one["AutomaticTransformInitialization"] = ["true" if name == names[0] else "false"]
        one["WriteResultImage"] = ["false"]
        maps.AddParameterMap(one)
    return maps


def elastix(trial: Trial, names: tuple[str, ...] = ("rigid",)) -> Answer:
    """itk-elastix's default maps, from a centred start. It does not resample, since we do not either."""
    import itk

    fixed, moving = grey(trial.fixed, "itk"), grey(trial.moving, "itk")
    method = itk.ElastixRegistrationMethod.New(
        fixed, moving, parameter_object=elastix_maps(*names), log_to_console=False
    )
    if trial.fixed_mask is not None:
        method.SetFixedMask(Image(trial.fixed_mask.pixels.astype(np.uint8), trial.fixed_mask.grid, "itk").as_given())
    method.Update()
    found = method.GetCombinationTransform()
    return lambda kept=method: np.array([list(found.TransformPoint(point)) for point in trial.points.tolist()])
