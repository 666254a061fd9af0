"""The registration tools that we compare with. Each takes a trial, and returns a function that maps its points."""

from collections.abc import Callable

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray
from problems import Trial

from itk_hdmi.images.image import Image

Answer = Callable[[], NDArray]
"""Gives where the trial's points go. Calling it is not timed."""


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
    """Mattes from the best of a search like ours: as many poses over the same range, at the same coarse scale."""
    from itk_hdmi.geometry.from_sitk import from_sitk
    from itk_hdmi.geometry.to_sitk import sitk_of_matrix
    from itk_hdmi.objective.problem import Problem
    from itk_hdmi.presets import USUAL_RANGE
    from itk_hdmi.registration.level import Level
    from itk_hdmi.registration.plan import Plan
    from itk_hdmi.registration.search import spread

    problem = Problem.create({"fixed": trial.fixed, "moving": trial.moving}, [trial.fixed_mask, None], None, None)
    voxel = problem.voxel_sizes[0]
    level = Level.create(Plan("rigid", np.random.default_rng(0)), problem, voxel, "rigid", 500)
    coarse = []
    for image in (trial.fixed, trial.moving):
        factors = np.minimum(voxel / image.grid.spacing, image.grid.size / 8).astype(int).clip(1)
        coarse.append(sitk.BinShrink(grey(image), factors.tolist()))
    method = _mattes_method(trial, [1], 10**9, 25)
    method.SetMetricSamplingStrategy(method.NONE)

    def score(pose: sitk.Transform, climb: bool) -> float:
        method.SetInitialTransform(pose)
        try:
            if climb:
                method.Execute(*coarse)
            return method.MetricEvaluate(*coarse)
        except RuntimeError:  # no overlap
            return np.inf

    centred = _centred(grey(trial.fixed), grey(trial.moving))
    matrices = spread(level, from_sitk(centred).matrix, USUAL_RANGE)
    poses = sorted(
        (sitk_of_matrix(m, trial.fixed.grid.center, "rigid") for m in matrices), key=lambda p: score(p, False)
    )
    return mattes(trial, min([centred, *poses[:16]], key=lambda pose: score(pose, True)))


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
