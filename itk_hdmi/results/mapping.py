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

from ..errors import InputError, notify
from ..geometry.from_sitk import from_sitk
from ..geometry.transforms import Affine, Listed, Matrix, Points, Transform, as_rows, flattened, stages_of
from ..geometry.warps import is_bounded, mapped_within, with_bounds
from ..grid import Grid
from ..images.image import Image
from ..images.placing import resized
from ..images.resampling import Resampling, for_resampling
from ..images.tensors import axes_to_turn, turned
from ..io.exports import export
from ..io.images import ImageSource, as_image
from ..io.series import Series, as_series
from ..staging import Destination, with_results
from .space import Space

Side = Literal["fixed", "moving"]
OTHER: dict[Side, Side] = {"fixed": "moving", "moving": "fixed"}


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
    inputs
        The files and results that it was made from, which it never replaces.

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
    inputs: tuple[Path, ...] = field(default=(), kw_only=True)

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
        return self.spaces[side].placed(self.spaces[side].read(), f"{side} image")[0]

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
        spaces = {side: self.spaces[OTHER[side]] for side in OTHER}
        inverse = Mapping(self._backward, spaces, is_itk=self.is_itk, inputs=self.inputs)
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
            Of the same shape. A point that is not finite, or that a warp image does not cover, becomes NaN.
        """
        return mapped_within(self.transform, as_rows(points, self.transform.dimension))

    def points_to_fixed(self, points: ArrayLike) -> Points:
        """Carry points from the moving image to the fixed one.

        Parameters
        ----------
        points
            An array (n, dimension) of physical coordinates, in the order (x, y, z).

        Returns
        -------
        numpy.ndarray
            Of the same shape. A point that is not finite, or that a warp image does not cover, becomes NaN.
        """
        return mapped_within(self._backward, as_rows(points, self.transform.dimension))

    def resample(
        self,
        image: ImageSource | None = None,
        interpolation: str | None = None,
        fill: float | None = None,
        *,
        reference: ImageSource | None = None,
        vectors: str | None = None,
    ) -> Any:
        """Carry an image from the moving space onto the fixed grid.

        Parameters
        ----------
        image
            Any image or series of the moving space. The default is the moving image itself. An array or picture with no
            geometry is laid over the moving image, and must have its proportions. A larger one is taken for a finer
            copy, and keeps its resolution.
        interpolation
            "linear", "cubic", "nearest", or "labels", which gives labels smooth outlines. The default is nearest for an
            image that looks like labels, and linear for the rest.
        fill
            The value of what lies outside the image. The default is the image's own background.
        reference
            An image of the fixed space, whose grid is used in place of the fixed image's.
        vectors
            For an image with a component for each axis: "channels" to carry them as they are, or else "lps", "ras" or
            "pixel" to turn vectors that lie along those axes. Diffusion tensors are turned without it.

        Returns
        -------
        image
            In the type that it was given as, or SimpleITK's for a file. It keeps its channels and its pixel type.
        """
        return self.carry(image, interpolation, fill, reference, vectors)[0].as_given()

    def resample_to_moving(
        self,
        image: ImageSource | None = None,
        interpolation: str | None = None,
        fill: float | None = None,
        *,
        reference: ImageSource | None = None,
        vectors: str | None = None,
    ) -> Any:
        """Carry an image from the fixed space onto the moving grid.

        Parameters
        ----------
        image
            Any image or series of the fixed space. The default is the fixed image itself.
        interpolation, fill, vectors
            As in `resample`.
        reference
            An image of the moving space, whose grid is used in place of the moving image's.

        Returns
        -------
        image
            As from `resample`.
        """
        return self.inverse().resample(image, interpolation, fill, reference=reference, vectors=vectors)

    def carry(
        self,
        source: ImageSource | None,
        interpolation: str | None,
        fill: float | None,
        reference: ImageSource | None = None,
        vectors: str | None = None,
    ) -> tuple[Image | Series, Resampling]:
        """Do as `resample` does, and also say what was chosen.

        Parameters
        ----------
        source
            The `image` of `resample`. All frames of a series are treated alike.
        interpolation, fill, reference, vectors
            As in `resample`.

        Returns
        -------
        tuple
            The image or series in the package's own form, and the interpolation and fill that were used.
        """
        space = self.spaces["moving"]
        given = space.read() if source is None else as_series(source, self.transform.dimension)
        sources = given.frames if isinstance(given, Series) else [given]
        if isinstance(self.transform, Listed) and len(sources) == len(self.transform.stages):
            raise InputError("The transform's file lists two matrices, which may be one for each frame. Split it.")
        frames, are_copies = zip(*(space.placed(own, "image to resample") for own in sources), strict=True)
        are_channels = frames[0].meaning == "vectors" and not vectors and space.holds(frames[0])  # as it was registered
        axes = axes_to_turn(frames[0], "channels" if are_channels else vectors)
        fill = 0 if axes and fill is None else fill
        grid, output_grid = self._target(reference, frames[0].grid if are_copies[0] else None)
        transform, is_uncovered = for_resampling(self.transform, grid), self._uncovered(grid)
        resampling = Resampling.choose(frames[0], grid, transform, interpolation or "auto", fill)

        def carried(frame: Image) -> Image:
            moved = resampling.apply(frame, grid, transform, is_uncovered)
            return replace(turned(moved, frame.grid, self.transform, axes) if axes else moved, grid=output_grid)

        moved = map(carried, frames)
        return Series.of(moved, len(frames), given.timing) if isinstance(given, Series) else next(moved), resampling

    def _target(self, reference: ImageSource | None, copy: Grid | None) -> tuple[Grid, Grid]:
        """The grid to resample on, and the one that the output is given. They differ for a reference that is placed."""
        if reference is None and copy is None:
            return self.fixed_grid, self.fixed_grid
        if copy is not None and reference is None:
            factor = np.mean(copy.size / self.grid("moving").size)
            grid, is_copy = resized(self.fixed_grid, np.rint(self.fixed_grid.size * factor).astype(int)), True
        else:
            given = reference if isinstance(reference, np.ndarray | list | tuple) else as_image(reference, "reference")
            grid = self.spaces["fixed"].placed(given, "reference")[0].grid
            if isinstance(given, Image) and given.has_geometry and given.grid.shape == grid.shape:
                return grid, given.grid
            is_copy = self.spaces["fixed"].grid is not None and grid.shape != self.fixed_grid.shape
        return grid, Grid.create(grid.size) if is_copy and self.fixed_grid.is_in_pixels else grid

    def _uncovered(self, grid: Grid) -> NDArray[np.bool_] | None:
        """The pixels of which a warp image says nothing."""
        if not any(map(is_bounded, stages_of(self.transform))):
            return None
        is_uncovered = grid.tabulate(lambda own: np.isnan(mapped_within(self.transform, own)[:, 0]), bool)[..., 0]
        if is_uncovered.any():
            notify(f"The warp does not cover {is_uncovered.mean():.1%} of the output. That part is filled.")
        return is_uncovered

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
            For "fsl", a NIfTI file gets a warp, and any other FLIRT's matrix.
        to
            "ants", "fsl", "freesurfer", "matrix", "field", "inverse" or "jacobian".
        overwrite
            Whether to replace the file if it exists.
        """
        files = with_results([*self.inputs, *(own.file for own in self.spaces.values() if own.file is not None)])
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
        bounds = list(map(is_bounded, stages_of(self.transform)))
        return state | {"sitk_transform": self.sitk_transform} | ({"bounds": bounds} if any(bounds) else {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        transform, bounds = from_sitk(state.pop("sitk_transform")), state.pop("bounds", None)
        self.__dict__.update(transform=with_bounds(transform, bounds) if bounds else transform, **state)

    def __repr__(self) -> str:
        kind = "linear" if isinstance(flattened(self.transform), Affine) else "deformable"
        return f"<{type(self).__name__}: {self.transform.dimension}D, {kind}>"
