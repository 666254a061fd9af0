"""What a registration gives back."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..images.image import Image
from ..images.resampling import resample
from ..io.formats import read_image
from ..io.images import ImageSource
from .registered import Registered
from .space import Space


@dataclass(frozen=True, eq=False, repr=False)
class Result(Registered):
    """A transform, how it was found, and how far to trust it. `register` makes it.

    It has all the methods of `Mapping`, which carry images and points. It pickles, with its images.

    Attributes
    ----------
    history
        Each `Stage` that led to the transform.
    decisions
        Each `Decision` of the run: what was tried, by how much it won or lost, and what was kept. Formats 1 and 2 have
        none.
    verdict
        Whether it can be trusted, and if not, why.
    settings
        A dictionary of what was run. Its "features" are those of the last stage, and its "voxel_sizes" those of all.
    uncertainty
        The expected error of a point in the overlap, in physical units. It is None if it was stored in format 1.
    agreement
        What `agreement_map` shows, on a coarse grid of its own.
    stored
        The files of the "resampled" image and the "report", if it was loaded. They serve if its images are not at hand.
    transform, spaces, is_itk, inputs
        As in `Mapping`.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> result = hdmi.register("fixed.mha", "moving.mha")
    >>> result.reliable, result.uncertainty < 1, result.matrix.shape
    (True, True, (4, 4))
    >>> result.save("result")
    """

    def resample(
        self,
        image: ImageSource | None = None,
        interpolation: str | None = None,
        fill: float | None = None,
        *,
        reference: ImageSource | None = None,
        vectors: str | None = None,
    ) -> Any:
        is_plain = all(given is None for given in (image, interpolation, fill, reference, vectors))
        if is_plain and "resampled" in self.stored and not isinstance(self.spaces["moving"].image, Image):
            return read_image(self.stored["resampled"]).as_given()
        return super().resample(image, interpolation, fill, reference=reference, vectors=vectors)

    def agreement_map(self) -> Any:
        """Show how well the images agree around each fixed pixel, after a deformation.

        Returns
        -------
        image
            In nats, on the fixed grid. It is about 0 where they do not agree. It is NaN where nothing was compared, as
            in flat background or outside a mask.
        """
        if self.agreement is None:
            raise InputError('This result has no map of agreement. Register with transform="bspline" or "dense".')
        return self._as_image(resample(self.agreement, self.fixed_grid, None, "linear", np.nan).read(0, ()))

    def save(self, folder: str | os.PathLike, *, overwrite: bool = False) -> None:
        """Write the folder that `itk-hdmi register` does. `hdmi.load` opens it.

        Parameters
        ----------
        folder
            It is made if it does not exist.
        overwrite
            Whether to replace an earlier result there.
        """
        from .folder import save_alone

        save_alone(self, Path(folder), overwrite)

    def plot(self) -> Any:
        """Draw the report.

        Returns
        -------
        matplotlib.figure.Figure
            The fixed image's edges on the moving image, before and after.
        """
        from .report.picture import as_figure

        return as_figure(self)

    def _repr_png_(self) -> bytes | None:
        """How a notebook shows it."""
        from .report.picture import as_png

        return as_png(self) if self.has_images or "report" in self.stored else None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "spaces" not in state:  # format 1
            moving = state.pop("moving_source")
            grid, file = (moving.grid, None) if isinstance(moving, Image) else (None, moving)
            state["spaces"] = {"fixed": Space(state.pop("fixed_grid")), "moving": Space(grid, moving, file)}
        super().__setstate__({"stored": {}} | state)

    def __repr__(self) -> str:
        return f"<Result: {self.settings['transform']}, {self.stop_reason}, {self.verdict}>"
