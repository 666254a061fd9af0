"""Motion correction, beside ANTsPy's."""

from tempfile import TemporaryDirectory

import numpy as np
import peers
import SimpleITK as sitk
from measuring import header, peak_memory, row, run_parts, timed
from problems import data, load
from series_problems import Moved, moved

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk


def _ours(problem: Moved) -> tuple[float, float]:
    seconds, corrected = timed(lambda: hdmi.correct_motion(problem.series))
    return problem.error(np.array([result.matrix for result in corrected.results])), seconds


def _ants(problem: Moved) -> tuple[float, float]:
    import ants

    with TemporaryDirectory() as folder:
        sitk.WriteImage(problem.series, f"{folder}/series.mha")
        series = ants.image_read(f"{folder}/series.mha")
        seconds, found = timed(peers.silently(lambda: ants.motion_correction(series, outprefix=f"{folder}/")))
        matrices = [from_sitk(sitk.ReadTransform(names[0])).matrix for names in found["motion_parameters"]]
    return problem.error(np.array(matrices)), seconds


def heads() -> None:
    """100 frames, made from the EPI of a whole head."""
    header("Noise", "Our error (mm)", "ANTs'", "Our time (s)", "ANTs'", "Ratio")
    for seed, noise in enumerate((0.03, 0.1), 100):
        problem = moved(load("epi_t1/epi_fullhead.nii.gz"), 100, noise, seed)
        (ours, own_time), (theirs, their_time) = _ours(problem), _ants(problem)
        row(noise, ours, theirs, own_time, their_time, own_time / their_time)


def small_series(count: int) -> Moved:
    picture = peers.grey(load("itk_2d/BrainT1SliceBorder20.png"))
    still = hdmi.Image.from_array(sitk.GetArrayFromImage(sitk.BinShrink(picture, [3, 3]))[10:74, 4:68])
    return moved(still, count, 0.05, 100)


def lengths() -> None:
    """Frames of 64², each count in a process of its own. The series and its corrected copy take 32 kB a frame."""
    header("Frames", "Error (px)", "Time (s)", "For each frame (ms)", "Peak memory (MB)")
    for count in (125, 250, 1000):
        memory, printed = peak_memory(f"import series; print(*series._ours(series.small_series({count})))")
        error, seconds = map(float, printed.split())
        row(count, error, seconds, 1000 * seconds / count, memory / 1e6)


def spine() -> None:
    """Real series, whose motion is not known."""
    header("Series", "Reliable", "Largest turn (degrees)", "Largest shift (mm)", "Time (s)")
    for name in ("fmri", "dmri"):
        seconds, corrected = timed(lambda name=name: hdmi.correct_motion(data(f"spinal_series/{name}.nii.gz")))
        table = corrected.table
        turn, shift = (np.abs([table[f"{kind}_{axis}"] for axis in "xyz"]).max() for kind in ("rot", "trans"))
        row(name, f"{table['reliable'].sum()}/{len(corrected.results)}", np.degrees(turn), shift, seconds)


if __name__ == "__main__":
    run_parts(__doc__, heads, lengths, spine)
