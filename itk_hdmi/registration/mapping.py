"""A transform between two images' spaces, and all that it carries. Results, chains and fits are such."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..geometry.from_sitk import from_sitk
from ..geometry.transforms import Affine, Matrix, Points, Transform, as_rows, flattened
from ..grid import Grid
from ..images.image import Image
from ..images.placing import as_finer_copy, as_format_1_read_it, resized
from ..images.resampling import Resampling, for_resampling
from ..io.exports import export
from ..io.images import ImageSource, as_image, on_grid
from ..io.series import Series, as_series
from ..io.staging import Destination
from ..paths import file_of

Side = Literal["fixed", "moving"]
OTHER: dict[Side, Side] = {"fixed": "moving", "moving": "fixed"}


@dataclass(frozen=True, eq=False)
class Space:
    """What is known of one of the two images."""

    grid: Grid | None = None
    image: Image | Path | None = None
    file: Path | None = None
    """That which the image was read from."""
    mask: NDArray[np.bool_] | None = None
    is_of_format_1: bool = False

    @classmethod
    def of(cls, source: ImageSource | None, name: str) -> Space:
        return cls() if source is None else cls((image := as_image(source, name)).grid, image, file_of(source))

    def placed(self, source: ImageSource, name: str) -> tuple[Image, bool]:
        """An image of this space, and whether it was taken for a finer copy of the one that was registered."""
        if self.grid is None:
            return as_image(source, name), False
        image = source if isinstance(source, np.ndarray | list | tuple) else as_image(source, name)
        if isinstance(image, Image):
            image = as_format_1_read_it(image, self.grid) if self.is_of_format_1 else image
            if copy := as_finer_copy(image, self.grid):
                return copy, True
        return on_grid(image, self.grid, name), False


@dataclass(frozen=True, eq=False, repr=False)
class Mapping:
    """A transform between the spaces of two images. It carries images and points both ways.

    A `Result` is one, and so is what `chain`, `from_landmarks` and `load` give.

    Attributes
    ----------
    transform
        The `Transform` from fixed points to moving ones.
    spaces
        What is known of the "fixed" and the "moving" image: its grid, its pixels and its file.
    is_itk
        Whether `fixed_to_moving` and `moving_to_fixed` are ITK's transforms, and not SimpleITK's.

    Examples
    --------
    >>> import SimpleITK as sitk
    >>> import itk_hdmi as hdmi
    >>> mapping = hdmi.load(sitk.TranslationTransform(2, [3, 4]))
    >>> mapping.points_to_moving([[10, 10]])
    array([[13., 14.]])
    """

    transform: Transform
    spaces: dict[Side, Space]
    is_itk: bool = field(default=False, kw_only=True)

    def grid(self, side: Side) -> Grid:
        """Give the grid of one of the two images.

        Parameters
        ----------
        side
            "fixed" or "moving".

        Returns
        -------
        Grid
            As `Image.grid`.
        """
        if (grid := self.spaces[side].grid) is None:
            raise InputError(f"The transform does not come with the {side} image's grid. Pass that image too.")
        return grid

    def image(self, side: Side) -> Image:
        """Give one of the two images, and read it again if need be.

        Parameters
        ----------
        side
            "fixed" or "moving".

        Returns
        -------
        Image
            With the geometry that it was registered with.
        """
        return self.spaces[side].placed(self._source(side), f"{side} image")[0]

    def _source(self, side: Side) -> Image | Path:
        if (source := self.spaces[side].image) is None or (isinstance(source, Path) and not source.exists()):
            raise InputError(
                "The image is not at hand: it has moved, or was never a file. Pass it, or give it to hdmi.load."
            )
        return source

    @property
    def fixed_grid(self) -> Grid:
        """The grid of the fixed image, on which resampled images lie."""
        return self.grid("fixed")

    @property
    def moving(self) -> Image:
        """The moving image."""
        return self.image("moving")

    @property
    def matrix(self) -> Matrix:
        """The homogeneous matrix from fixed points to moving ones, in LPS. Only a linear transform has one."""
        if not isinstance(linear := flattened(self.transform), Affine):
            raise InputError("A deformation has no matrix. Use its displacement field, or export it for ANTs.")
        return linear.matrix.copy()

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
        return self._as_given(self._backward.to_sitk())

    @cached_property
    def _backward(self) -> Transform:
        return self.transform.inverse()

    def inverse(self) -> Mapping:
        """Turn it round.

        Returns
        -------
        Mapping
            With the fixed image and the moving one in each other's places.
        """
        inverse = Mapping(self._backward, {side: self.spaces[OTHER[side]] for side in OTHER}, is_itk=self.is_itk)
        inverse.__dict__["_backward"] = self.transform  # which is exact, unlike the inverse of an inverse
        return inverse

    def points_to_moving(self, points: ArrayLike) -> Points:
        """Carry points from the fixed image to the moving one.

        Parameters
        ----------
        points
            An array (n, dimension) of physical coordinates, in the order (x, y, z).

        Returns
        -------
        numpy.ndarray
            Of the same shape. A point that is not finite becomes NaN.
        """
        return _carried(points, self.transform)

    def points_to_fixed(self, points: ArrayLike) -> Points:
        """Carry points from the moving image to the fixed one.

        Parameters
        ----------
        points
            An array (n, dimension) of physical coordinates, in the order (x, y, z).

        Returns
        -------
        numpy.ndarray
            Of the same shape. A point that is not finite becomes NaN.
        """
        return _carried(points, self._backward)

    def resample(
        self,
        image: ImageSource | None = None,
        interpolation: str | None = None,
        fill: float | None = None,
        *,
        reference: ImageSource | None = None,
    ) -> Any:
        """Carry an image from the moving space onto the fixed grid.

        Parameters
        ----------
        image
            Any image or series of the moving space. The default is the moving image itself. An array or picture with no
            geometry, of the moving image's size, is taken to be on its grid. A larger picture of the same proportions
            is taken for a finer copy, and keeps its resolution.
        interpolation
            "linear", "cubic", "nearest", or "labels", which gives labels smooth outlines. The default is nearest for an
            image that looks like labels, and linear for the rest.
        fill
            The value of what lies outside the image. The default is the image's own background.
        reference
            An image of the fixed space, whose grid is used in place of the fixed image's.

        Returns
        -------
        image
            In the type that it was given as, or SimpleITK's for a file. It keeps its channels and its pixel type.
        """
        return self.carry(image, interpolation, fill, reference)[0].as_given()

    def resample_to_moving(
        self,
        image: ImageSource | None = None,
        interpolation: str | None = None,
        fill: float | None = None,
        *,
        reference: ImageSource | None = None,
    ) -> Any:
        """Carry an image from the fixed space onto the moving grid.

        Parameters
        ----------
        image
            Any image or series of the fixed space. The default is the fixed image itself.
        interpolation, fill
            As in `resample`.
        reference
            An image of the moving space, whose grid is used in place of the moving image's.

        Returns
        -------
        image
            As from `resample`.
        """
        return self.inverse().resample(image, interpolation, fill, reference=reference)

    def carry(
        self,
        source: ImageSource | None,
        interpolation: str | None,
        fill: float | None,
        reference: ImageSource | None = None,
    ) -> tuple[Image | Series, Resampling]:
        """Do as `resample` does, and also say what was chosen.

        Parameters
        ----------
        source
            The `image` of `resample`. All frames of a series are treated alike.
        interpolation, fill, reference
            As in `resample`.

        Returns
        -------
        tuple
            The image or series in the package's own form, and the interpolation and fill that were used.
        """
        given = as_series(self._source("moving") if source is None else source, self.transform.dimension)
        sources = given.frames if isinstance(given, Series) else [given]
        frames, are_copies = zip(
            *(self.spaces["moving"].placed(own, "image to resample") for own in sources), strict=True
        )
        grid, is_fine = self._target(reference, frames[0].grid if are_copies[0] else None)
        transform = for_resampling(self.transform, grid)
        resampling = Resampling.choose(frames[0], grid, transform, interpolation or "auto", fill)
        moved = (resampling.apply(frame, grid, transform) for frame in frames)
        if is_fine and self.fixed_grid.is_in_pixels:  # a picture like the one that it came from
            moved = (replace(frame, grid=Grid.create(grid.size)) for frame in moved)
        return Series.of(moved, len(frames), given.timing) if isinstance(given, Series) else next(moved), resampling

    def _target(self, reference: ImageSource | None, copy: Grid | None) -> tuple[Grid, bool]:
        """The grid to resample on, and whether it is a finer form of the fixed one."""
        if reference is not None:
            image, is_copy = self.spaces["fixed"].placed(reference, "reference")
            return image.grid, is_copy
        if copy is None:
            return self.fixed_grid, False
        factor = np.mean(copy.size / self.grid("moving").size)
        return resized(self.fixed_grid, np.rint(self.fixed_grid.size * factor).astype(int)), True

    def displacement_field(self) -> Any:
        """Tabulate how far each fixed pixel is moved.

        Returns
        -------
        image
            T(x) - x on the fixed grid, with the components (x, y, z) in physical units.
        """
        return self._as_image(self.transform.displacements_on(self.fixed_grid))

    def jacobian_determinant(self) -> Any:
        """Tabulate the local change of volume.

        Returns
        -------
        image
            On the fixed grid. It is 1 where the volume is kept, and a fold would show as 0 or less.
        """
        return self._as_image(self.transform.determinants_on(self.fixed_grid)[..., None])

    @cached_property
    def least_jacobian(self) -> float:
        """The least Jacobian determinant at any fixed pixel. It is above 0 if nothing folds, for a mirror image too."""
        determinants = self.transform.determinants_on(self.fixed_grid)
        return float(determinants.min() if determinants.sum() > 0 else -determinants.max())

    @property
    def movement(self) -> float:
        """How far the transform moves a point of the fixed image, in the root mean square and in physical units."""
        grid = self.fixed_grid
        points = grid.shrunk(np.maximum(grid.size // 12, 1)).points()
        return float(np.sqrt(np.square(self.transform.map(points) - points).sum(axis=1).mean()))

    def export(self, path: str | os.PathLike, to: str, *, overwrite: bool = False) -> None:
        """Write the transform for another tool.

        Parameters
        ----------
        path
            The file to write. For "ants" and "inverse", its suffix chooses among .mat, .tfm, .h5 and a warp image.
        to
            "ants", "fsl", "freesurfer", "matrix", "field", "inverse" or "jacobian".
        overwrite
            Whether to replace the file if it exists.
        """
        files = tuple(space.file for space in self.spaces.values() if space.file is not None)
        grids = self.spaces["fixed"].grid, self.spaces["moving"].grid
        export(self.transform, *grids, to, Destination(Path(path).parent, files, overwrite), Path(path).name)

    def _as_image(self, pixels: np.ndarray) -> Any:
        kind = image.kind if isinstance(image := self.spaces["moving"].image, Image) else "sitk"
        return Image(pixels, self.fixed_grid, kind, channel_axis=None if pixels.shape[-1] == 1 else -1).as_given()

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
        kind = "linear" if isinstance(flattened(self.transform), Affine) else "deformable"
        return f"<{type(self).__name__}: {self.transform.dimension}D, {kind}>"


def _carried(points: ArrayLike, transform: Transform) -> Points:
    """A point that is not finite stays NaN."""
    rows = as_rows(points, transform.dimension)
    is_finite = np.isfinite(rows).all(axis=1)
    carried = np.full(rows.shape, np.nan)
    if is_finite.any():
        carried[is_finite] = transform.map(rows[is_finite])
    return carried
