"""B-spline registration against elastix, with the defaults of both. Name some problems to run only those."""

import sys

import numpy as np
import peers
import SimpleITK as sitk
from measuring import header, row, timed
from problems import DEFORMABLE, RIGID, Trial

import itk_hdmi as hdmi


def ours(trial: Trial, seed: int) -> list[float]:
    seconds, result = timed(
        lambda: hdmi.register(trial.fixed, trial.moving, "bspline", fixed_mask=trial.fixed_mask, seed=seed)
    )
    inverse_seconds, inverse = timed(lambda: result.moving_to_fixed)
    returned = np.array([inverse.TransformPoint(point) for point in result.transform.map(trial.points.copy()).tolist()])
    round_trip = np.linalg.norm(returned - trial.points, axis=1).max() / trial.fixed.grid.spacing.min()
    least = sitk.GetArrayFromImage(result.jacobian_determinant()).min()
    return [trial.error(result.fixed_to_moving), seconds, inverse_seconds, float(least), float(round_trip)]


def main() -> None:
    peers.elastix(RIGID["blur_edges"].trial(0))  # loads ITK
    header(
        "Problem",
        "Before",
        "itk-hdmi",
        "Time (s)",
        "Inverse (s)",
        "Least Jacobian",
        "Round trip (voxels)",
        "elastix",
        "Time (s)",
    )
    for name in sys.argv[1:] or DEFORMABLE:
        trial = DEFORMABLE[name](np.random.default_rng(1000))
        dimension = trial.fixed.grid.dimension
        runs = np.array(
            [ours(trial, 1000 + number) for number in range(3 if dimension == 2 else 1)]
        )  # slides vary more
        own = map(float, [*runs[:, :3].mean(axis=0), runs[:, 3].min(), runs[:, 4].max()])
        before = trial.error(sitk.TranslationTransform(dimension))
        seconds, answer = timed(lambda trial=trial: peers.elastix(trial, ("rigid", "affine", "bspline")))
        row(name, before, *own, float(np.linalg.norm(answer() - trial.targets, axis=1).mean()), seconds)


if __name__ == "__main__":
    main()
