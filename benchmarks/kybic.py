"""The experiments of Kybic's first chapter, and the README's picture."""

from collections.abc import Callable
from functools import partial

import numpy as np
import SimpleITK as sitk
from itk_hdmi.data import phantom
from measuring import FIGURES, run_parts
from problems import blur_and_edges, recoloured

import itk_hdmi as hdmi
from itk_hdmi import estimators
from itk_hdmi.results.report.figures import new_figure
from itk_hdmi.results.report.scene import Scene
from itk_hdmi.results.report.views import Plane

ANGLES = np.linspace(-10, 10, 41)
REPEATS = 10


def bias_and_variance() -> None:
    """Normal variables of d dimensions each, correlated in pairs by 0.75."""
    methods = {
        "KLD": {"method": "entropies", "k": 1, "accuracy": 1e-6},
        "KLBD, batches of 100": {"method": "entropies", "k": 1, "accuracy": 1e-6, "batch_size": 100},
        "histogram": {"method": "histogram"},
    }
    counts, rng, figure = [100, 300, 1000, 3000, 10_000], np.random.default_rng(0), new_figure(10, 5)
    for (above, below), dimension in zip(figure.subplots(2, 3, sharex=True).T, (1, 3, 9), strict=True):
        for name, options in methods.items():
            errors = np.empty((len(counts), 20))
            for place in np.ndindex(errors.shape):
                x, noise = rng.normal(size=(2, counts[place[0]], dimension))
                y = 0.75 * x + np.sqrt(1 - 0.75**2) * noise
                errors[place] = estimators.mutual_information(x, y, **options) - 0.413339 * dimension
            above.semilogx(counts, errors.mean(axis=1), marker="o", label=name)
            below.loglog(counts, errors.std(axis=1, ddof=1).clip(1e-3), marker="o")
        above.axhline(0, color="grey", linewidth=0.5)
        above.set(title=f"{dimension} + {dimension} dimensions", ylabel="Bias (nats)")
        below.set(xlabel="Samples", ylabel="Standard deviation")
    figure.axes[0].legend(frameon=False)
    figure.savefig(FIGURES / "bias.png")


def _profiles(fixed: hdmi.Image, moving: hdmi.Image, name: str, features: hdmi.features.Feature) -> None:
    rng, warps = (
        np.random.default_rng(0),
        [sitk.Euler2DTransform(fixed.grid.center.tolist(), a) for a in np.radians(ANGLES)],
    )
    greys = [hdmi.Image(image.pixels.mean(axis=-1, keepdims=True), image.grid).to_sitk() for image in (fixed, moving)]
    turned = [sitk.GetArrayFromImage(sitk.Resample(greys[1], warp)) for warp in warps]
    still = sitk.GetArrayFromImage(greys[0])

    def of_greys(score: Callable, places: np.ndarray) -> list[float]:
        return [score(still[tuple(places.T[::-1])], image[tuple(places.T[::-1])]) for image in turned]

    def of_features(places: np.ndarray) -> list[float]:
        measure = hdmi.measures.MutualInformation(k=1, accuracy=0.05)
        criterion = hdmi.Criterion(fixed, moving, features=features, measure=measure, samples=places, batch_size=1000)
        return [criterion.value(warp) for warp in warps]

    curves = {
        "Minus SSD": lambda places: of_greys(lambda x, y: -np.mean((x - y) ** 2), places),
        "Scalar MI (histogram)": lambda places: of_greys(
            partial(estimators.mutual_information, method="histogram"), places
        ),
        name: of_features,
    }
    figure = new_figure(10, 2.9)
    for axes, (title, curve) in zip(figure.subplots(1, 3), curves.items(), strict=True):
        values = np.array([curve(rng.integers(50, 462, (4000, 2))) for _ in range(REPEATS)])
        axes.errorbar(ANGLES, values.mean(axis=0), values.std(axis=0, ddof=1), elinewidth=0.6)
        axes.set(title=title, xlabel="Rotation (degrees)")
    figure.savefig(FIGURES / f"{name.split()[0].lower()}.png")


def colour() -> None:
    _profiles(*recoloured(np.random.default_rng(0)), "CoMI", hdmi.features.Intensity())


def neighbourhood() -> None:
    _profiles(*blur_and_edges(), "NbMI (h = 2)", hdmi.features.Neighborhood(2, 1, "none"))


def before_and_after() -> None:
    images = phantom.pair(sitk.Euler2DTransform([0, 0], 0.5, [9, -7]), 256, 0.6)
    scene = Scene.of_pair(hdmi.register(*images))
    pictures = scene.panels(*Plane.through(scene.grid, 360))
    figure = new_figure(9, 2.5)
    for axes, (title, picture) in zip(figure.subplots(1, 4), pictures.items(), strict=True):
        axes.imshow(picture, cmap="gray")
        axes.set_title(title, fontsize=9)
        axes.set_axis_off()
    figure.savefig(FIGURES / "before_after.png")


if __name__ == "__main__":
    run_parts(__doc__, bias_and_variance, colour, neighbourhood, before_and_after)
