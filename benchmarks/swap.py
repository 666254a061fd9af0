"""Scripts shaped like ITK's and SimpleITK's examples, with Mattes' metric and then with ours. Nothing else changes.

Errors are means, in pixels. Times are seconds, once ITK is loaded.
"""

import subprocess
import sys
from functools import partial

import itk
import numpy as np
import swap_scripts as scripts
from deformable_problems import SCANS
from measuring import best_times, header, row, run_parts, timed
from problems import Trial
from swap_pairs import SOURCES, trial

import itk_hdmi as hdmi
from itk_hdmi.io.transforms import as_sitk_transform, as_transform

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


def outcome(script: scripts.Script, pair: Trial, is_ours: bool) -> tuple[float, float]:
    """Its error and its time. A run that loses the overlap has an infinite error."""
    try:
        seconds, found = timed(partial(script.run, pair.fixed.to_sitk(), pair.moving.to_sitk(), is_ours))
    except RuntimeError:
        return np.inf, np.nan
    misses = as_transform(found, script.dimension).map(pair.points) - pair.targets
    return float(np.linalg.norm(misses, axis=1).mean()), seconds


def compare(sources: str, seeds: dict[int, range]) -> None:
    """Each cell has our median over the seeds, and then Mattes' in brackets. A star marks a miss of our own limits."""
    for run in (scripts.itk_shift_amoeba, scripts.sitk_shift_regular_step):  # which loads ITK
        outcome(scripts.Script(run, 2, "shift"), trial(SOURCES[sources][2, "easy"], "shift", 0), True)
    header("Script", "Easy: error", "Time", "Hard: error", "Time")
    hard = []
    for name, script in scripts.SCRIPTS.items():
        cells = []
        for difficulty in ("easy", "hard"):
            source = SOURCES[sources][script.dimension, difficulty]
            pairs = (trial(source, script.motion, seed) for seed in seeds[script.dimension])
            found = [[outcome(script, pair, is_ours) for is_ours in (True, False)] for pair in pairs]
            (error, seconds), (their_error, their_seconds) = np.nanmedian(found, axis=0)
            is_worse = error > max(1.1 * their_error, their_error + 0.02)
            is_slow = seconds > (their_seconds if script.dimension == 3 else 2 * their_seconds + 0.2)
            cells += [f"{error:.3f} ({their_error:.3f})" + " *" * bool(is_worse)]
            cells += [f"{seconds:.2f} ({their_seconds:.2f})" + " *" * bool(is_slow)]
        hard.append((error, their_error))
        row(name, *cells)
    print("\nThe median error on the hard pairs is {:.2f}, and Mattes' is {:.2f}.".format(*np.median(hard, axis=0)))


def brains() -> None:
    compare("brains", {2: range(10, 15), 3: range(10, 11)})


def others() -> None:
    compare("others", {2: range(10, 13), 3: range(10, 11)})


class Idle(hdmi.PythonImageToImageMetricv4):
    def GetValueAndDerivative(self):
        return 0.0, np.zeros(self.GetNumberOfParameters())


def floor() -> None:
    """What ITK's own pyramid and sampling take, and what a SimpleITK script spends on loading."""
    pair = trial(SOURCES["brains"][3, "easy"], "rigid", 10)
    images, stock = (pair.fixed.to_sitk(), pair.moving.to_sitk()), scripts.itk_metric

    def without_filter(is_ours, image):
        (metric := stock(is_ours, image)).SetUseMovingImageGradientFilter(False)
        metric.SetUseFixedImageGradientFilter(False)
        return metric

    def run(new_metric, is_ours=False):
        scripts.itk_metric = new_metric
        scripts.itk_rigid_regular_step(*images, is_ours)
        scripts.itk_metric = stock

    image_type = itk.Image[itk.F, 3]
    idle = partial(run, lambda *_: Idle[image_type, image_type].New())
    header("A metric that does nothing", "Ours", "Mattes", "Mattes without its gradient filter")
    row(*best_times([idle, partial(run, stock, True), partial(run, stock), partial(run, without_filter)]))
    header("The first Execute of a SimpleITK script", "Loading ITK's registration method")
    row(*(float(subprocess.check_output([sys.executable, "-c", own])) for own in (_FIRST_RUN, _WHOLE_LOAD)))


def oasis() -> None:
    """ITK's SyN between two people's brains, with 40 steps at a quarter of the size and 20 at half."""
    pair = SCANS["oasis_455_456"]()
    header("Metric", "Dice", "Time")
    for name, is_ours in (("Ours", True), ("Mattes", False)):
        run = partial(scripts.itk_syn, pair.fixed.to_sitk(), pair.moving.to_sitk(), is_ours, {4: 40, 2: 20})
        seconds, found = timed(run)
        row(name, f"{pair.dice(as_sitk_transform(found, 3)):.3f}", seconds)


if __name__ == "__main__":
    run_parts(__doc__, brains, others, floor, oasis)
