"""Scripts shaped like ITK's and SimpleITK's examples, with Mattes' metric, with ours, and with ours after find_start.

Between the first two, nothing else changes. Errors are means, in pixels. Times are seconds, once ITK is loaded.
"""

import subprocess
import sys
from functools import partial
from itertools import product

import itk
import numpy as np
import swap_scripts as scripts
from deformable_problems import SCANS
from measuring import best_times, header, row, run_parts, timed
from problems import Trial
from swap_pairs import SOURCES, trial
from swap_scripts import WAYS, Way

import itk_hdmi as hdmi
from itk_hdmi.io.transforms import as_sitk_transform, as_transform

SEEDS = {2: range(10, 13), 3: range(10, 11)}
_FIRST_RUN = """
import time, numpy, SimpleITK as sitk
image, start = sitk.GetImageFromArray(numpy.random.default_rng(0).random((64, 64))), time.perf_counter()
import itk_hdmi
method = itk_hdmi.ImageRegistrationMethod()
method.SetMetricAsHDMI()
method.SetInitialTransform(sitk.Euler2DTransform())
method.SetOptimizerAsRegularStepGradientDescent(1, 0.01, 1)
method.SetOptimizerScalesFromPhysicalShift()
method.Execute(image, image)
print(time.perf_counter() - start)
"""
_WHOLE_LOAD = "import time; t = time.time(); import itk; itk.ImageRegistrationMethodv4; print(time.time() - t)"


def outcome(script: scripts.Script, pair: Trial, way: Way) -> tuple[float, float]:
    """Its error and its time. A run that loses the overlap has an infinite error."""
    try:
        seconds, found = timed(partial(script.run, pair.fixed.to_sitk(), pair.moving.to_sitk(), way))
    except RuntimeError:
        return np.inf, np.nan
    misses = as_transform(found, script.dimension).map(pair.points) - pair.targets
    return float(np.linalg.norm(misses, axis=1).mean()), seconds


def compare(sources: str) -> None:
    """Each cell has the median error over the seeds, and the median time in brackets. A star marks a loss to Mattes."""
    for run in (scripts.itk_shift_amoeba, scripts.sitk_shift_regular_step):  # which loads ITK
        outcome(scripts.Script(run, 2, "shift"), trial(SOURCES[sources][2, "easy"], "shift", 0), WAYS["Ours"])
    header("Script", *(f"{difficulty}: {name}" for difficulty in ("Easy", "Hard") for name in WAYS))
    errors = []
    for name, script in scripts.SCRIPTS.items():
        cells = []
        for difficulty in ("easy", "hard"):
            source = SOURCES[sources][script.dimension, difficulty]
            pairs = (trial(source, script.motion, seed) for seed in SEEDS[script.dimension])
            found = np.nanmedian([[outcome(script, pair, way) for way in WAYS.values()] for pair in pairs], axis=0)
            limit = max(1.1 * found[0, 0], found[0, 0] + 0.02)
            cells += [f"{error:.2f}{' *' * bool(error > limit)} ({seconds:.1f})" for error, seconds in found]
            errors.append(found[:, 0])
        row(name, *cells)
    by_script = np.reshape(errors, (len(scripts.SCRIPTS), -1))
    row("Median", *(f"{error:.2f}" for error in np.median(by_script, axis=0)))
    row("Within 1 pixel", *(by_script <= 1).sum(axis=0))


def brains() -> None:
    compare("brains")


def others() -> None:
    compare("others")


def best() -> None:
    """The scripts with a plain gradient descent, after find_start and with `returnBest`."""
    header("Script", *(f"{sources}, {difficulty}" for sources in SOURCES for difficulty in ("easy", "hard")))
    for name in ("sitk_rigid_descent_2d", "sitk_rigid_descent_3d", "sitk_affine_then_field_2d"):
        script, cells = scripts.SCRIPTS[name], []
        for sources, difficulty in product(SOURCES, ("easy", "hard")):
            source = SOURCES[sources][script.dimension, difficulty]
            pairs = (trial(source, script.motion, seed) for seed in SEEDS[script.dimension])
            cells.append(np.median([outcome(script, pair, Way(True, True, True))[0] for pair in pairs]))
        row(name, *(f"{error:.2f}" for error in cells))


class Idle(hdmi.PythonImageToImageMetricv4):
    def GetValueAndDerivative(self):
        return 0.0, np.zeros(self.GetNumberOfParameters())


def floor() -> None:
    """What ITK's own pyramid and sampling take, and what a SimpleITK script spends on loading."""
    pair = trial(SOURCES["brains"][3, "easy"], "rigid", 10)
    images, stock = (pair.fixed.to_sitk(), pair.moving.to_sitk()), scripts.itk_metric

    def without_filter(way, image):
        (metric := stock(way, image)).SetUseMovingImageGradientFilter(False)
        metric.SetUseFixedImageGradientFilter(False)
        return metric

    def run(new_metric, name="Mattes"):
        scripts.itk_metric = new_metric
        scripts.itk_rigid_regular_step(*images, WAYS[name])
        scripts.itk_metric = stock

    image_type = itk.Image[itk.F, 3]
    idle = partial(run, lambda *_: Idle[image_type, image_type].New())
    header("A metric that does nothing", "Ours", "Mattes", "Mattes without its gradient filter")
    row(*best_times([idle, partial(run, stock, "Ours"), partial(run, stock), partial(run, without_filter)]))
    header("The first Execute of a SimpleITK script", "Loading ITK's registration method")
    row(*(float(subprocess.check_output([sys.executable, "-c", own])) for own in (_FIRST_RUN, _WHOLE_LOAD)))


def oasis() -> None:
    """ITK's SyN between two people's brains, with 40 steps at a quarter of the size and 20 at half."""
    pair = SCANS["oasis_455_456"]()
    header("Metric", "Dice", "Time")
    for name in ("Ours", "Mattes"):
        run = partial(scripts.itk_syn, pair.fixed.to_sitk(), pair.moving.to_sitk(), WAYS[name], {4: 40, 2: 20})
        seconds, found = timed(run)
        row(name, f"{pair.dice(as_sitk_transform(found, 3)):.3f}", seconds)


if __name__ == "__main__":
    run_parts(__doc__, brains, others, best, floor, oasis)
