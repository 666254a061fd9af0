"""B-spline registration against elastix, with the defaults of both. Name some problems to run only those."""

import sys

import numpy as np
import peers
import SimpleITK as sitk
from measuring import header, row, timed
from problems import DEFORMABLE, RIGID, Trial

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk


def ours(trial: Trial, seed: int) -> list[float]:
    seconds, result = timed(
        lambda: hdmi.register(trial.fixed, trial.moving, "bspline", fixed_mask=trial.fixed_mask, seed=seed)
    )
    returned = from_sitk(result.moving_to_fixed).map(from_sitk(result.fixed_to_moving).map(trial.points.copy()))
    round_trip = np.linalg.norm(returned - trial.points, axis=1).max() / trial.fixed.grid.spacing.min()
    least = sitk.GetArrayFromImage(result.jacobian_determinant()).min()
    return [trial.error(result.fixed_to_moving), seconds, float(least), float(round_trip)]


def main() -> None:
    peers.elastix(RIGID["blur_edges"].trial(0))  # loads ITK
    header("Problem", "Before", "itk-hdmi", "Time (s)", "Least Jacobian", "Round trip (voxels)", "elastix", "Time (s)")
    for name in sys.argv[1:] or DEFORMABLE:
        trial = DEFORMABLE[name](np.random.default_rng(1000))
        dimension = trial.fixed.grid.dimension
        runs = np.array(
            [ours(trial, 1000 + number) for number in range(3 if dimension == 2 else 1)]
        )  # slides vary more
        own = map(float, [*runs[:, :2].mean(axis=0), runs[:, 2].min(), runs[:, 3].max()])
        before = trial.error(sitk.TranslationTransform(dimension))
        seconds, answer = timed(lambda trial=trial: peers.elastix(trial, ("rigid", "affine", "bspline")))
        row(name, before, *own, float(np.linalg.norm(answer() - trial.targets, axis=1).mean()), seconds)


if __name__ == "__main__":
    main()
