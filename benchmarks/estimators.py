"""The estimators' bias on known values, and their speed against scikit-learn and Debian's elastix."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from measuring import best_times, header, row, run_parts, timed
from numpy.typing import NDArray
from problems import load
from scipy.ndimage import gaussian_filter

import itk_hdmi as hdmi
from itk_hdmi import estimators

COUNT = 10_000


def _normal(covariance: NDArray) -> Callable:
    return lambda rng: rng.multivariate_normal(np.zeros(len(covariance)), covariance, COUNT)


def _with_noise(width: float) -> Callable:
    return lambda rng: rng.uniform([0, -width], [1, width], (COUNT, 2)).cumsum(axis=1)


PAIR = _normal(0.75 + 0.25 * np.eye(2))
# The closed forms are those of the BMI benchmark (Czyż et al. 2023). The first half of the columns is X.
KNOWN = {
    "Normal, ρ = 0.75": (PAIR, 0.413339),
    "The same, each through exp(2x)": (lambda rng: np.exp(2 * PAIR(rng)), 0.413339),
    "Uniform plus noise of ±0.1": (_with_noise(0.1), 1.709438),
    "Uniform plus noise of ±0.75": (_with_noise(0.75), 0.333333),
    "Normal, all ρ = 0.5, 2 + 2": (_normal(0.5 + 0.5 * np.eye(4)), 0.293893),
    "Normal, all ρ = 0.5, 5 + 5": (_normal(0.5 + 0.5 * np.eye(10)), 0.592812),
    "Normal, all ρ = 0.5, 25 + 25": (_normal(0.5 + 0.5 * np.eye(50)), 1.292184),
    "Two pairs with ρ = 0.8, 5 + 5": (
        _normal(np.eye(10) + np.kron([[0, 0.8], [0.8, 0]], np.diag([1, 1, 0, 0, 0]))),
        1.021651,
    ),
    "Student t, 2 degrees, 2 + 2": (
        lambda rng: rng.normal(size=(COUNT, 4)) / np.sqrt(rng.chisquare(2, (COUNT, 1)) / 2),
        0.193147,
    ),
}


def bias() -> None:
    methods = ("ksg", "ksg2", "entropies", "histogram", "parzen")
    header("Distribution", "True MI", *methods, "ksg on ranks")
    for name, (draw, truth) in KNOWN.items():
        samples = [np.hsplit(draw(np.random.default_rng(seed)), 2) for seed in range(3)]
        means = [
            np.mean(
                [
                    estimators.mutual_information(*pair, method=method)
                    for pair in samples[: 1 if method == "parzen" else 3]
                ]
            )
            if method != "parzen" or samples[0][0].shape[1] < 3
            else np.nan
            for method in methods
        ]
        means.append(
            np.mean([estimators.mutual_information(*map(estimators.rank_transform, pair)) for pair in samples])
        )
        row(name, f"{truth:.3f}", *("" if np.isnan(mean) else f"{mean - truth:+.3f}" for mean in means))


def scikit_learn() -> None:
    from sklearn.feature_selection import mutual_info_regression

    x, y = np.random.default_rng(0).normal(size=(2, 50_000)).cumsum(axis=0)
    ours, theirs = best_times(
        [
            lambda: estimators.mutual_information(x, y, k=4),
            lambda: mutual_info_regression(x[:, None], y, n_neighbors=4),
        ],
        5,
    )
    print(f"\nKraskov MI: {1000 * ours:.0f} ms; scikit-learn {1000 * theirs:.0f} ms, {theirs / ours:.1f} times.")


def _elastix_log(fixed: NDArray, moving: NDArray, **changes: object) -> NDArray:
    """The iteration table of its α-MI on (y, x, channel) arrays: the value in column 1, and milliseconds last."""
    channels = fixed.shape[-1]
    settings = {
        "Registration": ["MultiResolutionRegistrationWithFeatures"],
        "Metric": ["KNNGraphAlphaMutualInformation"],
        "Interpolator": ["BSplineInterpolator"] * channels,
        "FixedImagePyramid": ["FixedSmoothingImagePyramid"] * channels,
        "MovingImagePyramid": ["MovingSmoothingImagePyramid"] * channels,
        "Transform": ["EulerTransform"],
        "Optimizer": ["StandardGradientDescent"],
        "ImageSampler": ["MultiInputRandomCoordinate"],
        "NumberOfSpatialSamples": [2000],
        "NewSamplesEveryIteration": ["true"],
        "BSplineInterpolationOrder": [1],
        "NumberOfResolutions": [1],
        "ImagePyramidSchedule": [0, 0],
        "MaximumNumberOfIterations": [20],
        "SP_a": [1e-9],
        "Alpha": [0.99],
        "KNearestNeighbours": [15],
        "ErrorBound": [0.0],
        "FinalGridSpacingInPhysicalUnits": [16],
        "WriteResultImage": ["false"],
        "DefaultOutputPrecision": [12],
    } | changes
    with tempfile.TemporaryDirectory() as folder:
        lines = [f"({key} {' '.join(map(repr, values))})".replace("'", '"') for key, values in settings.items()]
        Path(folder, "p.txt").write_text("\n".join(lines))
        command = ["elastix", "-out", folder, "-p", f"{folder}/p.txt"]
        for flag, array in (("f", fixed), ("m", moving)):
            for channel in range(channels):
                sitk.WriteImage(sitk.GetImageFromArray(array[..., channel]), path := f"{folder}/{flag}{channel}.mha")
                command += [f"-{flag}{channel}", path]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        table = Path(folder, "IterationInfo.0.R0.txt").read_text()
    return np.array([re.split(r"\s+", line.strip()) for line in table.splitlines()[1:]], float)


def elastix_value() -> None:
    noise = gaussian_filter(np.random.default_rng(0).normal(size=(40, 45, 6)), [1, 1, 0]).astype(np.float32)
    fixed, moving = noise[..., :3], noise[..., 3:] + np.tanh(noise[..., :3])
    table = _elastix_log(
        fixed, moving, ImageSampler=["Full"], NewSamplesEveryIteration=["false"], MaximumNumberOfIterations=[1]
    )
    measure = hdmi.measures.RenyiInformation(alpha=0.99, k=15, accuracy=0)
    ours = measure.value_and_gradient(fixed.reshape(-1, 3), moving.reshape(-1, 3))[0]
    print(f"\nα-MI: ours {ours:.9g}, elastix's {-table[0, 1]:.9g}.")


def elastix_step() -> None:
    fixed, moving = load("landsat/rgb_b321.png"), load("landsat/infrared_b754.png")
    measure = hdmi.measures.RenyiInformation(alpha=0.99, k=15)
    criterion = hdmi.Criterion(fixed, moving, features=hdmi.features.Intensity(), measure=measure, samples=2000)
    header("α-MI", "elastix's step (ms)", "value_and_gradient (ms)", "Ratio", "With fresh samples (ms)", "Ratio")
    for name, transform in [
        ("EulerTransform", sitk.Euler2DTransform(fixed.grid.center.tolist())),
        ("BSplineTransform", sitk.BSplineTransformInitializer(fixed.to_sitk(), [22, 22])),
    ]:
        theirs = float(np.median(_elastix_log(fixed.pixels, moving.pixels, Transform=[name])[1:, -1]))

        def step(fresh: bool, transform: sitk.Transform = transform) -> float:
            return timed(lambda: (fresh and criterion.resample(), criterion.value_and_gradient(transform)))[0]

        kept, fresh = (1000 * float(np.median([step(fresh) for _ in range(100)])) for fresh in (False, True))
        row(name, theirs, kept, theirs / kept, fresh, theirs / fresh)


if __name__ == "__main__":
    run_parts(__doc__, bias, scikit_learn, elastix_value, elastix_step)
