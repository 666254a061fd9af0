"""Each finished feature through each interface that has it, on a small 2D pair and a large 3D one. Times are seconds.

Python gets images that are in memory. The command also starts, reads and writes. ITK and SimpleITK run three levels of
regular-step descent, once ITK is loaded, with the time of Mattes' metric in the same script in brackets.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import peers
import SimpleITK as sitk
from measuring import best_times, header, row
from problems import data

import itk_hdmi as hdmi
from itk_hdmi.geometry.with_itk import itk_of_sitk

PAIRS = {
    "221 × 257": ("itk_2d/BrainT1SliceBorder20.png", "itk_2d/BrainProtonDensitySliceR10X13Y17.png"),
    "182 × 218 × 182": ("ms_coreg/patient26_T1.nii.gz", "ms_coreg/patient26_T2.nii.gz"),
}
SHRINK, SIGMAS, STEPS, SAMPLES = [4, 2, 1], [2, 1, 0], 30, 10_000


def start_of(kind: str, fixed: sitk.Image) -> sitk.Transform:
    dimension = fixed.GetDimension()
    if kind == "bspline":
        return sitk.BSplineTransformInitializer(fixed, [6] * dimension)
    rigid = sitk.Euler2DTransform() if dimension == 2 else sitk.Euler3DTransform()
    return sitk.CenteredTransformInitializer(
        fixed, fixed, rigid if kind == "rigid" else sitk.AffineTransform(dimension), 0
    )


def shares_of(fixed: sitk.Image) -> list[float]:
    """Of each level's pixels, for Mattes. Our metric draws its own."""
    return [min(1.0, SAMPLES * factor ** fixed.GetDimension() / fixed.GetNumberOfPixels()) for factor in SHRINK]


def in_simpleitk(images: list[hdmi.Image], kind: str, is_ours: bool) -> None:
    fixed, moving = map(peers.grey, images)
    method = hdmi.ImageRegistrationMethod()
    if is_ours:
        method.SetMetricAsHDMI()
    else:
        method.SetMetricAsMattesMutualInformation(32)
        method.SetMetricSamplingStrategy(method.RANDOM)
        method.SetMetricSamplingPercentagePerLevel(shares_of(fixed), 1)
    method.SetInitialTransform(start_of(kind, fixed))
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 1e-9, STEPS, 0.8, 1e-12, method.Once, 1.0)
    if kind != "bspline":  # for which ITK's estimate would take many times as long as either metric
        method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel(SHRINK)
    method.SetSmoothingSigmasPerLevel(SIGMAS)
    method.Execute(fixed, moving)


def in_itk(images: list[hdmi.Image], kind: str, is_ours: bool) -> None:
    import itk

    fixed, moving = (peers.grey(image, "itk") for image in images)
    metric_class = hdmi.HDMIImageToImageMetricv4 if is_ours else itk.MattesMutualInformationImageToImageMetricv4
    metric_type, grey = metric_class[type(fixed), type(moving)], peers.grey(images[0])
    metric = metric_type.New()
    scales = itk.RegistrationParameterScalesFromPhysicalShift[metric_type].New(Metric=metric)
    optimizer = itk.RegularStepGradientDescentOptimizerv4[itk.D].New(
        NumberOfIterations=STEPS,
        MinimumStepLength=1e-9,
        RelaxationFactor=0.8,
        GradientMagnitudeTolerance=1e-12,
        ScalesEstimator=None if kind == "bspline" else scales,
        MaximumStepSizeInPhysicalUnits=1.0,
    )
    method = itk.ImageRegistrationMethodv4[type(fixed), type(moving)].New(
        FixedImage=fixed, MovingImage=moving, Metric=metric, Optimizer=optimizer, NumberOfLevels=len(SHRINK)
    )
    method.SetInitialTransform(itk_of_sitk(start_of(kind, grey)))
    method.SetShrinkFactorsPerLevel(SHRINK)
    method.SetSmoothingSigmasPerLevel(SIGMAS)
    if not is_ours:
        method.SetMetricSamplingStrategy(2)
        method.SetMetricSamplingPercentagePerLevel(shares_of(grey))
    method.Update()


def seconds(call: Callable[[], object]) -> str:
    return f"{best_times([call], 2)[0]:.2g}"


def beside_mattes(script: Callable[..., None], images: list[hdmi.Image], kind: str) -> str:
    return "{:.2g} ({:.2g})".format(*best_times([partial(script, images, kind, own) for own in (True, False)], 2))


def rows_of(size: str, folder: Path) -> None:
    paths = [str(data(name)) for name in PAIRS[size]]
    images = list(map(hdmi.read_image, paths))

    def command(output: str, *arguments: str) -> str:
        def run() -> None:
            own = Path(tempfile.mkdtemp(dir=folder), output)
            done = subprocess.run([sys.executable, "-m", "itk_hdmi", *arguments, "-o", own], capture_output=True)
            assert done.returncode in (0, 3), done.stderr

        return seconds(run)

    for kind in ("rigid", "affine", "bspline"):
        scripts = [beside_mattes(script, images, kind) for script in (in_itk, in_simpleitk)]
        row(
            kind,
            size,
            seconds(partial(hdmi.register, *images, kind)),
            command("out", "register", *paths, "-t", kind),
            *scripts,
        )
    result = hdmi.register(*images, "bspline")
    result.transform.save(saved := str(folder / "bspline.tfm"))
    apply = partial(command, "out.nii.gz", "apply", saved, paths[1], "-r", paths[0])
    row("resample by a B-spline", size, seconds(result.resample), apply(), "", "")
    row("its inverse", size, seconds(lambda: result.transform.inverse().to_sitk()), apply("--inverse"), "", "")
    row("its Jacobian", size, seconds(result.jacobian_determinant), "", "", "")
    (dense := hdmi.register(*images, "dense")).save(stored := str(folder / f"dense {size}"))
    points, table = dense.fixed_grid.scatter(10**6, rng := np.random.default_rng(0)), str(folder / "points.csv")
    np.savetxt(table, rng.permutation(points), "%.4f", ",")
    for side in ("moving", "fixed"):
        in_python = seconds(lambda side=side: getattr(hdmi.load(stored), f"points_to_{side}")(points))
        by_command = command("out.csv", "points", stored, table, "--to", side)
        row(f"a million points through a dense field, to {side}", size, in_python, by_command, "", "")
    row("group of two", size, seconds(partial(hdmi.register_group, images)), command("out", "group", *paths), "", "")
    cohort = seconds(partial(hdmi.register_many, paths[0], paths))
    row("cohort of two", size, cohort, command("out", "batch", paths[0], *paths), "", "")
    series = seconds(partial(hdmi.correct_motion, images * 2))
    row("motion in four frames", size, series, command("out", "motion", *paths * 2), "", "")
    template = seconds(partial(hdmi.build_template, paths, "affine"))
    row("affine template of two", size, template, command("out", "template", *paths, "-t", "affine"), "", "")
    grey = images[0].pixels[..., 0]
    seeds = (1 + (grey > grey.mean())).astype(np.uint8) * (rng.random(grey.shape) < 0.002)
    sitk.WriteImage(images[0].grid.stamp(sitk.GetImageFromArray(seeds)), marks := str(folder / "seeds.mha"))
    regions = seconds(partial(hdmi.segment, images[0], seeds))
    row("two regions from seeds", size, regions, command("out.nii.gz", "segment", paths[0], marks), "", "")
    row("profile", size, "", command("out.png", "profile", *paths), "", "")


def brainweb(folder: Path) -> None:
    paths = [str(data(f"brainweb/{name}.mha")) for name in ("t1", "pd_rot10_tx15")]
    whole = [sys.executable, "-m", "itk_hdmi", "register", *paths, "-o", folder / "brainweb", "--overwrite"]
    in_python = partial(hdmi.register, *map(hdmi.read_image, paths))
    row(
        "rigid, BrainWeb",
        "181 × 217 × 180",
        seconds(in_python),
        seconds(partial(subprocess.run, whole, capture_output=True, check=True)),
        "",
        "",
    )


if __name__ == "__main__":
    header("Job", "Size", "Python", "Command", "ITK", "SimpleITK")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or PAIRS:
            rows_of(name, Path(scratch))
        brainweb(Path(scratch))
