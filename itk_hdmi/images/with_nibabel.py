"""Between nibabel's images and ours.

A NIfTI header has two matrices, the qform and the sform, and programs differ in which they believe. A grid that is read
from one is ITK's, so that our transforms apply there. It also keeps the header's own fields, so that an image written
on it lies where the original does in every program.
"""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ..errors import InputError, require_memory
from ..grid import Grid

_RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the code of the unit: metres, microns
_GEOMETRY = [
    *("pixdim", "xyzt_units", "qform_code", "sform_code"),
    *(f"quatern_{part}" for part in "bcd"),
    *(f"{field}_{axis}" for field in ("qoffset", "srow") for axis in "xyz"),
]
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_SLICE_TIMING = ("dim_info", "slice_code", "slice_start", "slice_end", "slice_duration")
_MEANINGS: dict[int, Literal["tensors", "vectors"]] = {1005: "tensors", 1006: "vectors", 1007: "vectors"}  # by intent


def is_nibabel_image(value: object) -> bool:
    """Whether it is one of nibabel's images. This does not import nibabel."""
    return any(base.__module__ == "nibabel.spatialimages" for base in type(value).__mro__)


def unpack(image: Any, header: Any = None) -> tuple[NDArray, Grid, bool]:
    """The pixels (..., channel), their grid, and whether they have alpha. `header` overrides the image's own."""
    import nibabel

    data = image.dataobj
    if len(data.shape) < 2 or np.prod(data.shape[5:]) > 1:
        raise InputError(f"The image has shape {data.shape}. Pass a 2D or 3D image.")
    is_scaled = (getattr(data, "slope", 1), getattr(data, "inter", 0)) != (1, 0) and not data.dtype.names
    dtype = np.promote_types(data.dtype, np.float32) if is_scaled else data.dtype.newbyteorder("=")
    require_memory(data.shape, dtype)
    pixels = np.asarray(data, dtype).T

    if dtype.names:  # RGB or RGBA
        pixels = structured_to_unstructured(np.ascontiguousarray(pixels))
    elif pixels.ndim >= 5:  # the fifth axis holds vectors, and unused axes before it have length 1
        pixels = np.moveaxis(pixels.reshape(pixels.shape[-5:]), 0, -1)
        while pixels.ndim > 3 and len(pixels) == 1:
            pixels = pixels[0]
    else:
        pixels = pixels[..., None]

    size = pixels.shape[-2::-1]
    if isinstance(image, nibabel.Nifti1Pair):
        if header is None:  # as it would be saved, since the image's affine may have been changed
            header = type(image)(data, image.affine, image.header).header
        grid = _nifti_grid({name: np.nan_to_num(header[name]).tolist() for name in _GEOMETRY}, size)
    else:
        grid = _grid_of_affine(image.affine, size)
    return pixels, grid, "A" in (dtype.names or ())


def meaning_of(image: Any, pixels: NDArray) -> Literal["tensors", "vectors"] | None:
    """What a NIfTI header's intent says of the unpacked pixels."""
    meaning = _MEANINGS.get(int(image.header["intent_code"])) if hasattr(image.header, "get_intent") else None
    if meaning == "tensors" and pixels.shape[-1] != (pixels.ndim - 1) * pixels.ndim // 2:
        raise InputError("It is marked as tensors, but their entries do not lie on its fifth axis. Move them there.")
    return meaning


def seconds_of(series: Any) -> float | None:
    """The time between the frames of a series, if its header gives that a unit."""
    header = series.header
    if hasattr(header, "get_xyzt_units"):
        return abs(float(header["pixdim"][4])) * _SECONDS.get(header.get_xyzt_units()[1], 0) or None
    return float(header.get_zooms()[3]) / 1000 or None if hasattr(header, "get_vox2ras") else None  # MGZ's is in ms


def slice_timing_of(series: Any) -> dict[str, Any] | None:
    """The fields of a NIfTI header that say when its first frame and each slice were taken."""
    is_nifti = hasattr(series.header, "get_slice_times")
    return {name: series.header[name].item() for name in ("toffset", *_SLICE_TIMING)} if is_nifti else None


def nifti_image(pixels: NDArray, grid: Grid, are_tensors: bool = False) -> Any:
    """Of pixels (..., channel). Channels go on the fifth axis, where ITK keeps them."""
    import nibabel

    data = pixels[..., 0].T if pixels.shape[-1] == 1 else np.moveaxis(pixels, -1, 0).T
    image = nibabel.Nifti1Image(data, None, dtype=data.dtype)
    if pixels.shape[-1] > 1:
        image = nibabel.Nifti1Image(np.expand_dims(data, tuple(range(grid.dimension, 4))), None, dtype=data.dtype)
        image.header.set_intent(*("symmetric matrix", (grid.dimension,)) if are_tensors else ["vector"])
    if grid.nifti is None:
        affine = _RAS_TO_LPS @ _embedded(grid.index_to_physical, 3)
        image.header.set_qform(affine, "scanner")
        image.header.set_sform(affine, "scanner")
        image.header.set_xyzt_units("mm")
    else:
        _with_fields(image.header, grid.nifti)
    image._affine = image.header.get_best_affine()  # every public way to set it rewrites the header
    return image


def stated_grids(grid: Grid) -> list[Grid]:
    """Where the qform and the sform each put an image that was read from NIfTI."""
    import nibabel

    if grid.nifti is None:
        return []
    header = _with_fields(nibabel.Nifti1Header(), grid.nifti)
    forms = [header.get_qform(coded=True)[0], header.get_sform(coded=True)[0]]
    return [_grid_of_affine(_in_millimetres(form, header), tuple(grid.size)) for form in forms if form is not None]


def by_sform(grid: Grid) -> Grid:
    """The grid as FSL, FreeSurfer and NiftyReg place it: by its sform if it has one, and else by its qform."""
    return [grid, *stated_grids(grid)][-1]


def to_sform(grid: Grid) -> NDArray[np.float64]:
    """The matrix from the grid's physical points to those of `by_sform`."""
    return by_sform(grid).index_to_physical @ grid.physical_to_index


def _nifti_grid(fields: dict[str, Any], size: tuple[int, ...]) -> Grid:
    """The grid that ITK gives a header with these fields.

    We write them to a tiny NIfTI-1 file and have ITK read that, which also serves for NIfTI-2 and for images in memory.
    """
    import nibabel

    header = nibabel.Nifti1Header()
    header.set_data_shape([2] * min(len(size), 3))
    header.set_data_offset(352)
    _with_fields(header, fields)
    with TemporaryDirectory() as scratch:
        (path := Path(scratch, "header.nii")).write_bytes(header.binaryblock.ljust(512, b"\0"))
        try:
            found = Grid.of(sitk.ReadImage(str(path)))
        except RuntimeError:  # a sheared sform with no qform, which ITK refuses
            return _grid_of_affine(_in_millimetres(header.get_best_affine(), header), size).with_header(fields)
    extra = 0, len(size) - found.dimension
    direction = np.eye(len(size))
    direction[: found.dimension, : found.dimension] = found.direction
    spacing, origin = np.pad(found.spacing, extra, constant_values=1), np.pad(found.origin, extra)
    return Grid.create(size, spacing, origin, direction).with_header(fields)


def _with_fields(header: Any, fields: dict[str, Any]) -> Any:
    for name, value in fields.items():
        header[name] = value
    return header


def _in_millimetres(affine: NDArray, header: Any) -> NDArray[np.float64]:
    return np.diag([_MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)] * 3 + [1]) @ affine


def _grid_of_affine(affine: NDArray, size: tuple[int, ...]) -> Grid:
    if not np.linalg.norm(affine[:3, :3], axis=0).all():
        raise InputError("The image's header gives an axis no length. Repair its affine.")
    if len(size) == 2:
        return Grid.from_matrix((*size, 1), _RAS_TO_LPS @ affine).without_last_axis()
    return Grid.from_matrix(size, _embedded(_RAS_TO_LPS @ affine, len(size)))


def _embedded(matrix: NDArray, dimension: int) -> NDArray[np.float64]:
    """A homogeneous matrix, in a space that may have further axes."""
    result, own = np.eye(dimension + 1), len(matrix) - 1
    result[:own, :own], result[:own, -1] = matrix[:-1, :-1], matrix[:-1, -1]
    return result
