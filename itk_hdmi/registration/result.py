"""What a registration gives back."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.from_sitk import from_sitk
from ..geometry.transforms import Transform
from ..grid import Grid
from ..images.image import Image
from ..images.resampling import resample
from ..io.images import ImageSource, as_image, on_grid
from .ascent import Stage
from .verdict import Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A transform, how it was found, and how far to trust it. It pickles, with the moving image in it."""

    transform: Transform
    """From fixed points to moving ones."""
    fixed_grid: Grid
    moving_source: Image | Path
    """A cohort's results name their files, so that they fit in memory together."""
    history: tuple[Stage, ...]
    verdict: Verdict
    settings: dict[str, Any]
    is_itk: bool = False
    uncertainty: float | None = None
    """The expected error of a point in the overlap, in physical units. Results of format 1 have none."""
    agreement: Image | None = None
    """What `agreement_map` shows, on a coarse grid of its own."""

    @property
    def moving(self) -> Image:
        return as_image(self.moving_source, "moving image")

    @property
    def reliable(self) -> bool:
        """False if the pose is in doubt. `verdict` gives the likely cause."""
        return self.verdict.reliable

    @property
    def movement(self) -> float:
        """How far the transform moves a point of the fixed image, in the root mean square and in physical units."""
        grid = self.fixed_grid
        points = grid.shrunk(np.maximum(grid.size // 12, 1)).points()
        return float(np.sqrt(np.square(self.transform.map(points) - points).sum(axis=1).mean()))

    @property
    def stop_reason(self) -> str:
        return self.history[-1].stop_reason

    @property
    def sitk_transform(self) -> sitk.Transform:
        """`fixed_to_moving` as a SimpleITK transform, whatever the inputs were."""
        return self.transform.to_sitk()

    @cached_property
    def fixed_to_moving(self) -> Any:
        """Maps fixed points to moving ones: an ITK transform for ITK inputs, and otherwise a SimpleITK one."""
        return self._as_given(self.sitk_transform)

    @cached_property
    def moving_to_fixed(self) -> Any:
        """The inverse. A deformation's is numerical, and holds a displacement field."""
        return self._as_given(self.transform.inverse().to_sitk())

    def resample(
        self, image: ImageSource | None = None, interpolation: str | None = None, fill: float | None = None
    ) -> Any:
        """The moving image, or another of its space, on the fixed grid, with every channel and its pixel type.

        `interpolation` is "linear", "cubic" or "nearest". The default is nearest for an image that looks like labels,
        and linear for the rest. What lies outside the image becomes `fill`, by default the image's own background.
        An array or picture with no geometry, of the moving image's size, is taken to be on its grid.
        """
        source = self.moving if image is None else on_grid(image, self.moving.grid, "image to resample")
        return resample(source, self.fixed_grid, self.sitk_transform, interpolation or "auto", fill).as_given()

    def displacement_field(self) -> Any:
        """T(x) - x at every fixed pixel, with components (x, y, z)."""
        grid = self.fixed_grid
        return self._as_image(grid.tabulate(lambda points: self.transform.map(points) - points, float, grid.dimension))

    def jacobian_determinant(self) -> Any:
        """The local change of volume at every fixed pixel. A fold would show as 0 or less."""
        return self._as_image(self.transform.determinants_on(self.fixed_grid)[..., None])

    @cached_property
    def least_jacobian(self) -> float:
        """The most that any fixed pixel shrinks in volume. It is above 0 if nothing folds, for a mirror image too."""
        determinants = self.transform.determinants_on(self.fixed_grid)
        return float(determinants.min() if determinants.sum() > 0 else -determinants.max())

    def agreement_map(self) -> Any:
        """How well the images agree around each fixed pixel after bending, in nats. It is 0 where they do not.

        It is NaN where nothing was compared, as in flat background or outside a mask.
        """
        if self.agreement is None:
            raise InputError('This result has no map of agreement. Register with transform="bspline" or "dense".')
        return self._as_image(resample(self.agreement, self.fixed_grid, None, "linear", np.nan).pixels)

    def _as_image(self, pixels: np.ndarray) -> Any:
        axis = None if pixels.shape[-1] == 1 else -1
        return replace(self.moving, pixels=pixels, grid=self.fixed_grid, has_alpha=False, channel_axis=axis).as_given()

    def _as_given(self, transform: sitk.Transform) -> Any:
        if not self.is_itk:
            return transform
        from ..geometry.with_itk import itk_of_sitk

        return itk_of_sitk(transform)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, and with the transform as SimpleITK's, whose form does not change with ours."""
        state = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "transform"}
        return state | {"sitk_transform": self.sitk_transform}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(transform=from_sitk(state.pop("sitk_transform")), **state)

    def __repr__(self) -> str:
        return f"<Result: {self.settings['transform']}, {self.stop_reason}, {self.verdict}>"
