"""Carrying a whole image through a transform, by SimpleITK."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import NDArray

from ..errors import InputError, require_memory
from ..geometry.splines import Field
from ..geometry.transforms import Affine, Transform, flattened
from ..grid import Grid
from ..parallel import thread_count
from .image import Image
from .labels import background_of, looks_like_labels
from .missing import no_data_of
from .raster import Raster

INTERPOLATORS = {
    "linear": sitk.sitkLinear,
    "nearest": sitk.sitkNearestNeighbor,
    "cubic": sitk.sitkBSpline,
    "labels": sitk.sitkLabelLinear,
}
_OF_LABELS = ("nearest", "labels")
_ALIASING_SHRINK = 1.9  # just under 2, so that a halving counts whatever the transform adds to it
_MOST_TABULATED = 2**24  # pixels, at 48 bytes each
_BLUR = 0.5  # of an output pixel


@dataclass(frozen=True)
class Resampling:
    """How an image is resampled, once every default is settled.

    Attributes
    ----------
    interpolation
        Its name.
    fill
        For each channel, the value outside the image.
    taken_for
        "labels", "intensities", "dose" or "tensors", if the interpolation was chosen from the image.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.load("truth.tfm", fixed="fixed.mha").carry("moving.mha", None, None)[1].taken_for
    'intensities'
    """

    interpolation: str
    fill: tuple[float, ...]
    taken_for: str | None = None

    @classmethod
    def choose(
        cls,
        image: Image,
        grid: Grid,
        grid_to_image: sitk.Transform | None,
        interpolation: str = "auto",
        fill: float | None = None,
    ) -> "Resampling":
        """The interpolation "auto" is nearest for labels and linear for the rest. No `fill` means the background."""
        require_resampling(interpolation, fill, image.pixels.dtype)
        if image.grid.dimension != grid.dimension:
            raise InputError(f"The image is {image.grid.dimension}D, but the transform is {grid.dimension}D.")
        is_measured = image.meaning in ("dose", "tensors")  # which is 0 wherever it was not calculated
        if fill is None:
            fill = 0 if is_measured else no_data_of(image)
        is_labels = (interpolation == "auto" or fill is None) and not is_measured and looks_like_labels(image)
        taken_for = None
        if interpolation == "auto":
            is_labels = is_labels and not _is_halftone(image, _shrink(image.grid, grid, grid_to_image))
            interpolation, taken_for = ("nearest", "labels") if is_labels else ("linear", "intensities")
            taken_for = image.meaning if is_measured else taken_for
        values = background_of(image, is_labels) if fill is None else np.full(image.channels, float(fill))
        return cls(
            interpolation, tuple((values if image.pixels.dtype.kind == "f" else values.round()).tolist()), taken_for
        )

    def record(self) -> dict[str, Any]:
        """For a summary. JSON has no NaN, so that is null."""
        fill = [value if np.isfinite(value) else None for value in self.fill]
        return {"interpolation": self.interpolation, "fill": fill, "taken_for": self.taken_for, "text": str(self)}

    def __str__(self) -> str:
        guess = f"taken for {self.taken_for}, " if self.taken_for else ""
        shown = self.fill[:1] if len(set(map(str, self.fill))) == 1 else self.fill
        fill = ", ".join(f"{value:g}" for value in shown) if len(shown) <= 4 else "each channel's background"
        return f"{guess}resampled with {self.interpolation} interpolation, and filled with {fill}"

    def apply(
        self, image: Image, grid: Grid, grid_to_image: sitk.Transform | None, filled: NDArray[np.bool_] | None = None
    ) -> Image:
        """`image` on `grid`, with its channels and pixel type. Any `filled` pixels count as outside it."""
        dtype = image.pixels.dtype.newbyteorder("=")
        require_memory([*grid.shape, image.channels], dtype)
        if self.interpolation not in _OF_LABELS and (mark := no_data_of(image)) is not None:  # it must not be blended
            floats = np.where(image.pixels == mark, np.float32(np.nan), image.pixels)
            moved = self.apply(replace(image, pixels=floats, no_data=None), grid, grid_to_image, filled).pixels
            moved = moved if dtype.kind == "f" else np.rint(moved).clip(*_limits(dtype))
            return replace(image, pixels=np.where(np.isnan(moved), mark, moved).astype(dtype), grid=grid)
        shrink = _shrink(image.grid, grid, grid_to_image) if self.interpolation not in _OF_LABELS else np.ones(1)
        blur = _BLUR * np.sqrt(shrink**2 - 1) * image.grid.spacing
        resampler = _resampler(grid, grid_to_image)

        # ITK truncates towards zero when it stores integers, which would darken the image by half a level.
        needs_rounding = dtype.kind != "f" and self.interpolation not in _OF_LABELS
        if needs_rounding:
            resampler.SetOutputPixelType(sitk.sitkFloat32 if dtype.itemsize <= 2 else sitk.sitkFloat64)

        def carry(values: NDArray, interpolation: str, target: NDArray) -> None:
            resampler.SetInterpolator(INTERPOLATORS[interpolation])
            moved = resampler.Execute(Image(values[..., None], image.grid).to_sitk())
            for row, found in zip(target, sitk.GetArrayViewFromImage(moved), strict=True):
                row[...] = np.rint(found).clip(*_limits(dtype)) if needs_rounding else found

        pixels = np.empty((*grid.shape, image.channels), dtype)
        for channel, fill in enumerate(self.fill):
            values, target = image.pixels[..., channel], pixels[..., channel]
            resampler.SetDefaultPixelValue(fill)
            if blur.any():
                values = Raster(values[..., None].astype(np.float32), image.grid).smoothed(blur).pixels[..., 0]
            if self.interpolation == "cubic" and not np.isfinite(values).all():  # its filter would spread one NaN
                gaps = np.empty_like(target)
                carry(values, "linear", gaps)
                carry(np.where(np.isfinite(values), values, 0), "cubic", target)
                np.copyto(target, gaps, where=~np.isfinite(gaps))
            else:
                carry(values, self.interpolation, target)
        if filled is not None:
            pixels[filled] = self.fill
        return replace(image, pixels=pixels, grid=grid)


def resample(
    image: Image,
    grid: Grid,
    grid_to_image: sitk.Transform | None,
    interpolation: str = "auto",
    fill: float | None = None,
) -> Image:
    """`Resampling.choose`, and then `apply`."""
    return Resampling.choose(image, grid, grid_to_image, interpolation, fill).apply(image, grid, grid_to_image)


def for_resampling(transform: Transform, grid: Grid) -> sitk.Transform:
    """Tabulate a deformation at each output pixel. Our kernels do that many times faster than ITK's would."""
    if (
        isinstance(linear := flattened(transform), Affine)
        or grid.size.prod() > _MOST_TABULATED
        or grid.rank < grid.dimension
    ):
        return linear.to_sitk()
    return Field(transform.displacements_on(grid), grid).to_sitk()


def require_resampling(interpolation: str, fill: float | None, dtype: np.dtype | None = None) -> None:
    """Call it before a registration too, so that a refusal costs no time."""
    if interpolation not in ("auto", *INTERPOLATORS):
        raise InputError(f"interpolation must be auto or one of {', '.join(INTERPOLATORS)}, not {interpolation!r}.")
    if fill is None:
        return
    if not isinstance(fill, Real):
        raise InputError(f"fill must be a number, not {fill!r}.")
    if dtype is not None and dtype.kind != "f" and not _limits(dtype)[0] <= fill <= _limits(dtype)[1]:
        raise InputError(
            "Pixels of type {} cannot hold fill={}. Pass one from {} to {}.".format(dtype, fill, *_limits(dtype))
        )


def _limits(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _shrink(image: Grid, grid: Grid, grid_to_image: sitk.Transform | None) -> NDArray[np.float64]:
    """Along each of the image's axes, how many of its pixels one output pixel spans, or 1 if too few to alias."""
    steps = np.vstack([np.zeros(grid.dimension), (grid.direction * grid.spacing).T[grid.size > 1]])
    points = np.vstack([grid.center, grid.corners(0.5)])[:, None] + steps
    if grid_to_image is not None:
        points = np.array([list(map(grid_to_image.TransformPoint, around)) for around in points.tolist()])
    indices = image.to_index(points)
    spans = np.minimum(np.median(np.linalg.norm(indices[:, 1:] - indices[:, :1], axis=1), axis=0), image.size)
    return np.where(spans >= _ALIASING_SHRINK, spans, 1)


def _is_halftone(image: Image, shrink: NDArray[np.float64]) -> bool:
    """Whether two values mix within most output pixels. Such an image is a pattern to average, and not a mask."""
    if (shrink == 1).all():
        return False
    shape, rng = np.array(image.grid.shape), np.random.default_rng(0)
    span = np.ceil(image.grid.per_array_axis(shrink)).astype(int).clip(max=shape)
    places = rng.integers(shape - span + 1, size=(500, 1, len(shape))) + rng.integers(span, size=(500, 32, len(shape)))
    values = image.pixels[(*np.moveaxis(places, -1, 0), 0)]
    return len(np.unique(values)) == 2 and bool((values != values[:, :1]).any(axis=1).mean() > 0.5)


def _resampler(grid: Grid, grid_to_image: sitk.Transform | None) -> sitk.ResampleImageFilter:
    resampler = sitk.ResampleImageFilter()
    resampler.SetNumberOfThreads(thread_count())
    resampler.SetNumberOfWorkUnits(thread_count())
    resampler.SetSize(grid.size.tolist())
    resampler.SetOutputSpacing(grid.spacing.tolist())
    resampler.SetOutputOrigin(grid.origin.tolist())
    resampler.SetOutputDirection(grid.direction.ravel().tolist())
    if grid_to_image is not None:
        resampler.SetTransform(grid_to_image)
    return resampler
