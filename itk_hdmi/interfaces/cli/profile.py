"""The criterion along one rotation or shift."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ...errors import InputError, RegistrationError, require_count, require_positive
from ...geometry.to_sitk import composite
from ...grid import Grid
from ...io.transforms import as_sitk_transform
from ...progress import Progress
from ...results.report.figures import new_figure
from ...similarity.objective import no_overlap
from ..criterion import Criterion

_MOST_STEPS = 1000


@dataclass(frozen=True, eq=False)
class Sweep:
    """Motions of the fixed space, about its centre."""

    label: str
    amounts: NDArray[np.float64]
    transforms: list[sitk.Transform]

    @classmethod
    def create(cls, grid: Grid, motion: str, axis: str | None, reach: float | None, steps: int) -> "Sweep":
        turns = motion == "rotation"
        axis = axis or ("z" if turns else "x")
        if grid.dimension == 2 and turns != (axis == "z"):
            raise InputError("A 2D image turns about z, and shifts along x or y. Choose another axis.")
        reach = (20 if turns else 0.1 * grid.extent.max()) if reach is None else require_positive("range", reach)
        amounts = np.linspace(-reach, reach, require_count("steps", steps, 2, _MOST_STEPS))
        number, transforms = "xyz".index(axis), []
        for amount in amounts.tolist():
            transforms.append(sitk.AffineTransform(grid.dimension))
            transforms[-1].SetCenter(grid.center.tolist())
            if turns:
                transforms[-1].Rotate((number + 2) % 3, (number + 1) % 3, np.radians(amount))
            else:
                transforms[-1].SetTranslation((amount * np.eye(grid.dimension)[number]).tolist())
        return cls(f"Rotation about {axis} (degrees)" if turns else f"Shift along {axis}", amounts, transforms)

    def measure(self, criterion: Criterion, initial: Any, repeats: int, progress: Progress) -> NDArray[np.float64]:
        """(repeat, amount), each repeat on fresh samples. NaN where the images do not overlap."""
        following = [] if initial is None else [as_sitk_transform(initial, criterion.dimension)]
        values = np.full((require_count("repeats", repeats, 2, _MOST_STEPS), len(self.amounts)), np.nan)
        for number, row in enumerate(values):
            progress(number / repeats, "profiling")
            criterion.resample()
            for column, transform in enumerate(self.transforms):
                try:
                    row[column] = criterion.value(composite([*following, transform]))
                except RegistrationError:
                    continue
        if np.isnan(values).all():
            raise no_overlap()
        return values

    def draw(self, values: NDArray[np.float64], path: Path) -> None:
        figure = new_figure(7, 4)
        axes, mean, deviation = figure.add_subplot(), values.mean(axis=0), values.std(axis=0, ddof=1)
        axes.plot(self.amounts, mean, marker=".", label=f"mean of {len(values)} sample sets")
        axes.fill_between(self.amounts, mean - deviation, mean + deviation, alpha=0.3, label="± standard deviation")
        axes.set(xlabel=self.label, ylabel="Criterion (higher is better)")
        axes.legend(frameon=False)
        figure.savefig(path)
