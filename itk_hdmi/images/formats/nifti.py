"""NIfTI 1 and 2 through nibabel, which keeps NaN, placed in space as ITK places them."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...errors import InputError
from ...grid import Grid
from . import with_sitk
from .stored import Stored, require_memory

SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz")
_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the code of the unit: metres, microns
_SCANNER_SPACE = 1


def read(path: Path) -> Stored:
    import nibabel

    file: Any = nibabel.load(path, mmap=False)
    if not isinstance(file, nibabel.Nifti1Pair):
        return with_sitk.read(path)  # Analyze, whose geometry each library guesses in its own way
    data: Any = file.dataobj
    if len(data.shape) < 2 or np.prod(data.shape[5:]) > 1:
        raise InputError(f"It has shape {data.shape}. Pass a 2D or 3D image.")
    is_scaled = (data.slope, data.inter) != (1, 0) and not data.dtype.names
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
    return Stored(pixels, _grid(file.header, pixels.shape[-2::-1]), "A" in (dtype.names or ()))


def _grid(header: Any, size: tuple[int, ...]) -> Grid:
    volume = Grid.from_matrix((*size, 1)[:3], _index_to_physical(header))
    if len(size) < 4:
        return volume if len(size) == 3 else volume.without_last_axis()
    matrix = np.eye(5)
    matrix[:3, :3], matrix[:3, 4] = volume.direction * volume.spacing, volume.origin
    return Grid.from_matrix(size, matrix)


def _index_to_physical(header: Any) -> NDArray[np.float64]:
    """Where the two forms disagree, ITK's choice, so that its users see our transforms in the same space."""
    if header["sform_code"] == _SCANNER_SPACE or (header["sform_code"] and not header["qform_code"]):
        matrix = np.diag([-1, -1, 1, 1]) @ header.get_sform()  # RAS to LPS
    elif header["qform_code"]:
        matrix = np.diag([-1, -1, 1, 1]) @ header.get_qform()
    else:
        matrix = np.diag([*(abs(float(step)) or 1.0 for step in header["pixdim"][1:4]), 1.0])
    if not np.linalg.norm(matrix[:3, :3], axis=0).all():
        raise InputError("Its header gives an axis no length. Repair the sform or qform.")
    matrix[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    return matrix
