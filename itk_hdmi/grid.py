"""The one class that knows axis order, spacing and direction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike, NDArray

from ._native import affine
from .parallel import map_ranges

_RECORDED = ("size", "spacing", "origin", "direction")


@dataclass(frozen=True, eq=False)
class Grid:
    """Where an image's pixels lie, in ITK's conventions.

    Points and indices are rows in the order (x, y, z), and so are `size`, `spacing` and `origin`. Pixel arrays run
    the other way, (z, y, x); `shape` is theirs. An index names a pixel's centre. Column j of `direction` is the
    physical direction of index axis j.

    Attributes
    ----------
    size, spacing, origin, direction
        As in ITK.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.read_image("fixed.mha").grid.size
    array([64, 64, 64])
    """

    size: NDArray[np.int64]
    spacing: NDArray[np.float64]
    origin: NDArray[np.float64]
    direction: NDArray[np.float64]
    nifti: dict[str, Any] | None = field(default=None, init=False, repr=False)
    """The fields of the NIfTI header that it was read from. A grid that is derived from this one has none."""
    geotiff: dict[str, Any] | None = field(default=None, init=False, repr=False)
    """Likewise a GeoTIFF's "tags", the code of its coordinate "system", and any "matrix" from its indices to that."""

    @classmethod
    def create(
        cls, size: ArrayLike, spacing: ArrayLike = 1.0, origin: ArrayLike = 0.0, direction: ArrayLike | None = None
    ) -> "Grid":
        """A grid from any sequences. `direction` may be flat, row by row."""
        size = np.array(size, np.int64)
        axes = np.eye(len(size)) if direction is None else np.array(direction, float).reshape(len(size), len(size))
        return cls(size, np.full(len(size), spacing, float), np.full(len(size), origin, float), axes)

    @classmethod
    def of(cls, header: Any) -> "Grid":
        """The grid of a SimpleITK image or file reader."""
        return cls.create(header.GetSize(), header.GetSpacing(), header.GetOrigin(), header.GetDirection())

    @classmethod
    def from_matrix(cls, size: ArrayLike, index_to_physical: NDArray) -> "Grid":
        """The grid with a given homogeneous matrix."""
        spacing = np.linalg.norm(index_to_physical[:-1, :-1], axis=0)
        return cls.create(size, spacing, index_to_physical[:-1, -1], index_to_physical[:-1, :-1] / spacing)

    @classmethod
    def from_parameters(cls, parameters: Sequence[float] | NDArray, dimension: int) -> "Grid":
        """The grid in the fixed parameters of ITK's B-spline and displacement field transforms."""
        size, origin, spacing, direction = np.split(np.array(parameters), dimension * np.arange(1, 4))
        return cls.create(size.round(), spacing, origin, direction)

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Grid":
        """The inverse of `record`."""
        return cls.create(*(record[name] for name in _RECORDED)).with_header(record.get("nifti"), record.get("geotiff"))

    def record(self) -> dict[str, Any]:
        """In plain lists and numbers, for a summary."""
        header = {name: own for name in ("nifti", "geotiff") if (own := getattr(self, name)) is not None}
        return {name: getattr(self, name).tolist() for name in _RECORDED} | header

    def with_header(self, nifti: dict[str, Any] | None = None, geotiff: dict[str, Any] | None = None) -> "Grid":
        grid = replace(self)
        grid.__dict__.update(nifti=nifti, geotiff=geotiff)
        return grid

    def parameters(self) -> list[float]:
        """The inverse of `from_parameters`."""
        return np.concatenate([self.size, self.origin, self.spacing, self.direction.ravel()]).tolist()

    def stamp(self, image: sitk.Image) -> sitk.Image:
        """Give a SimpleITK image of this size this geometry, and return it."""
        image.SetSpacing(self.spacing.tolist())
        image.SetOrigin(self.origin.tolist())
        image.SetDirection(self.direction.ravel().tolist())
        return image

    def stamp_itk(self, image: Any) -> Any:
        """The same for an ITK image."""
        import itk

        image.SetSpacing(self.spacing.tolist())
        image.SetOrigin(self.origin.tolist())
        image.SetDirection(itk.matrix_from_array(np.ascontiguousarray(self.direction)))
        return image

    @property
    def dimension(self) -> int:
        return len(self.size)

    @property
    def rank(self) -> int:
        """How many axes have more than one pixel: 2 for a single slice that is placed in 3D."""
        return int(np.count_nonzero(self.size > 1))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.size[::-1].tolist())

    @property
    def extent(self) -> NDArray[np.float64]:
        """The physical length of each index axis."""
        return self.size * self.spacing

    @property
    def center(self) -> NDArray[np.float64]:
        return self.to_physical((self.size - 1) / 2)

    @property
    def is_in_pixels(self) -> bool:
        """Whether it has spacing 1, origin 0 and no turn, as a bare array has."""
        return self.matches(Grid.create(self.size))

    @cached_property
    def index_to_physical(self) -> NDArray[np.float64]:
        """A homogeneous matrix."""
        matrix = np.eye(self.dimension + 1)
        matrix[:-1, :-1], matrix[:-1, -1] = self.direction * self.spacing, self.origin
        return matrix

    @cached_property
    def physical_to_index(self) -> NDArray[np.float64]:
        """A homogeneous matrix."""
        return np.ascontiguousarray(np.linalg.inv(self.index_to_physical))

    def to_physical(self, indices: ArrayLike) -> NDArray[np.float64]:
        indices = np.asarray(indices, float)
        rows = np.ascontiguousarray(indices.reshape(-1, self.dimension))
        return affine.map_points(self.index_to_physical[None], rows).reshape(indices.shape)

    def to_index(self, points: ArrayLike) -> NDArray[np.float64]:
        """Continuous indices."""
        return np.einsum("ij,...j", self.physical_to_index[:-1, :-1], np.asarray(points) - self.origin, order="C")

    def indices_at(self, flat: ArrayLike) -> NDArray[np.int64]:
        """The indices of positions in the flattened pixel array."""
        return np.stack(np.unravel_index(np.asarray(flat), self.shape)[::-1], axis=-1)

    def nearest_pixels(self, points: ArrayLike) -> NDArray[np.int64]:
        """The position of each point's nearest pixel in the flattened pixel array."""
        return np.ravel_multi_index(tuple(np.rint(self.to_index(points)).astype(int).T[::-1]), self.shape, "clip")

    def per_array_axis(self, values: ArrayLike) -> list[Any]:
        """Values that are given along x, y and z, in the order of a pixel array's axes."""
        return np.broadcast_to(values, self.dimension)[::-1].tolist()

    def scatter(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """Random points that fill the grid evenly. They come slice by slice, which keeps the pixels in the cache."""
        shares = rng.random((count, self.dimension))
        shares[:, -1] += np.arange(count)
        box = np.diag([*np.where(self.size > 1, self.size, 0), 1.0])
        box[:-1, -1], box[-2, -2] = -0.5 * (self.size > 1), box[-2, -2] / max(count, 1)
        return affine.map_points((self.index_to_physical @ box)[None], shares)

    def contains(self, points: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray((np.abs(self.to_index(points) - (self.size - 1) / 2) <= self.size / 2).all(axis=-1))

    def points(self) -> NDArray[np.float64]:
        """Every pixel's centre, in the order of the flattened pixel array."""
        return self.to_physical(self.indices_at(np.arange(self.size.prod())))

    def tabulate(self, function: Callable[[NDArray[np.float64]], NDArray], dtype: type, channels: int = 1) -> NDArray:
        """Pixels (..., channel) from a function of many points, which gets a part of them at a time."""
        values: NDArray = np.empty((self.size.prod(), channels), dtype)

        def fill(first: int, stop: int) -> None:
            values[first:stop] = function(self.to_physical(self.indices_at(np.arange(first, stop)))).reshape(
                -1, channels
            )

        map_ranges(fill, len(values), 2**16)
        return values.reshape(*self.shape, channels)

    def corners(self, share: float = 1.0) -> NDArray[np.float64]:
        """The corners of the central box that has this share of each side."""
        signs = np.array(list(product((-1, 1), repeat=self.dimension)))
        return self.to_physical((self.size - 1) / 2 + signs * share * self.size / 2)

    def shrunk(self, factors: ArrayLike) -> "Grid":
        """The grid whose pixels are whole blocks of these."""
        factors = np.full(self.dimension, factors, np.int64)
        origin = self.to_physical((factors - 1) / 2)
        return replace(self, size=self.size // factors, spacing=self.spacing * factors, origin=origin)

    def cropped(self, first: ArrayLike, size: ArrayLike) -> "Grid":
        return replace(self, size=np.array(size, np.int64), origin=self.to_physical(first))

    def with_last_axis(self, count: int, step: float = 1.0) -> "Grid":
        """The grid of a series of so many frames."""
        direction = np.eye(self.dimension + 1)
        direction[:-1, :-1] = self.direction
        whole = Grid.create([*self.size, count], [*self.spacing, step], [*self.origin, 0], direction)
        return whole.with_header(self.nifti, self.geotiff)

    def without_last_axis(self) -> "Grid":
        """The grid of one frame. If it does not lie in the first physical axes, it is laid flat into them."""
        axes = self.direction[:-1, :-1]
        flat = Grid.create(self.size[:-1], self.spacing[:-1], self.origin[:-1])
        lies_there = np.allclose(np.linalg.norm(axes, axis=0), 1, atol=1e-4)
        return replace(flat, direction=axes.copy()).with_header(self.nifti, self.geotiff) if lies_there else flat

    def matches(self, other: "Grid") -> bool:
        """Whether both have the same pixels in the same places, to a thousandth of a pixel."""
        return self.shape == other.shape and bool(
            np.abs(self.to_index(other.corners()) - self.to_index(self.corners())).max() < 1e-3
        )
