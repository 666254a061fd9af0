"""Kybic's Table 2.1 and Figure 2.2 against the ANN library (Debian's libann-dev). One thread each, in float64."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from measuring import FIGURES, header, row, run_parts, timed
from numpy.typing import NDArray

from itk_hdmi.estimators.formulas import log_unit_ball
from itk_hdmi.neighbors import all_nearest
from itk_hdmi.results.report.figures import new_figure

_folder = tempfile.TemporaryDirectory()


@cache
def _driver() -> str:
    program = f"{_folder.name}/ann_driver"
    subprocess.run(["c++", "-O3", Path(__file__).with_name("ann_driver.cpp"), "-lann", "-o", program], check=True)
    return program


def ann(points: NDArray, epsilon: float = 0) -> tuple[float, float]:
    """Seconds, and the mean log distance."""
    points.tofile(path := f"{_folder.name}/points")
    seconds, mean = subprocess.check_output([_driver(), path, *map(str, [*points.shape, epsilon])]).split()
    return float(seconds), float(mean)


def ours(points: NDArray, max_visits: int | None = None) -> tuple[float, float]:
    seconds, found = timed(lambda: all_nearest(points, method="tree", max_visits=max_visits, threads=1))
    return seconds, float(np.log(found.distances).mean())


def table() -> None:
    dimensions = [1, 2, 3, 4, 5, 10, 15, 20]
    header("n", "Seconds at d =", *map(str, dimensions))
    for count, columns in [(10**4, 8), (10**5, 6), (10**6, 5)]:
        clouds = (np.random.default_rng(0).random((count, dimension)) for dimension in dimensions[:columns])
        outcomes = np.array([[ours(points), ann(points)] for points in clouds])
        np.testing.assert_allclose(outcomes[:, 0, 1], outcomes[:, 1, 1], rtol=1e-6)
        for name, seconds in zip(("our tree", "ANN"), outcomes[..., 0].T.tolist(), strict=True):
            row(f"{count:,}", name, *seconds, *[""] * (8 - columns))


def figure() -> None:
    picture, count = new_figure(10, 3.2), 30_000
    for axes, dimension in zip(picture.subplots(1, 3), (3, 7, 15), strict=True):
        points = np.random.default_rng(0).normal(size=(count, dimension))
        offset = (
            log_unit_ball(dimension) + np.log(count - 1) + np.euler_gamma - dimension / 2 * np.log(2 * np.pi * np.e)
        )
        for name, search, settings in [
            ("ours, V = 1 to 4,096", ours, [1, 32, 64, 128, 256, 1024, 4096]),
            ("ANN, ε = 30 to 0.5", ann, [30, 10, 5, 3, 2, 1, 0.5]),
        ]:
            seconds, means = np.transpose([min(search(points, setting) for _ in range(2)) for setting in settings])
            axes.semilogx(seconds, np.abs(dimension * means + offset), marker="o", label=name)
        axes.set(title=f"d = {dimension}", xlabel="Time (s)", ylabel="Entropy error (nats)")
        axes.tick_params(which="minor", labelbottom=False)
    picture.legend(*picture.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    picture.savefig(FIGURES / "visits.png")


if __name__ == "__main__":
    run_parts(__doc__, table, figure)
