"""Matrices in text: our own, FSL's, and FreeSurfer's, whose files nitransforms reads and writes."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.transforms import Matrix
from ..grid import Grid
from ..images.with_nibabel import by_sform, stated_grids, to_sform

MATRIX_FORMATS = ("matrix", "fsl", "freesurfer")

_HEADING = "itk-hdmi matrix: maps fixed points to moving ones, in LPS"
# FreeSurfer's matrix and its source volume are the moving image's. nitransforms writes the two volumes the other way
# round, so we hand them to it swapped, and swap those of a file that bears its name.
_THEIR_NAME = "NiTransforms"
_LPS_TO_RAS = np.diag([-1.0, -1, 1, 1])


class StoredMatrix(NamedTuple):
    matrix: Matrix
    """From fixed points to moving ones, in LPS."""
    grids: tuple[Grid | None, Grid | None] = None, None
    """The fixed and the moving one, if the file has them."""


def matrix_format(path: Path) -> str | None:
    """The format of a text file of a matrix, or None for any other file. Bare numbers could be any tool's."""
    if path.suffix.lower() == ".lta":
        return "freesurfer"
    with path.open("rb") as file:
        head = file.read(2000)
    if _HEADING.encode() in head:
        return "matrix"
    if len(head.split()) in (9, 16) and not head.translate(None, b"0123456789+-.eE \t\r\n"):
        raise InputError(
            f"{path} holds a bare matrix, whose meaning depends on the tool that wrote it. Give its format as fsl or "
            "matrix, to hdmi.load or as --from."
        )
    return None


def read_matrix(path: Path, format: str, fixed: Grid | None = None, moving: Grid | None = None) -> StoredMatrix:
    """FreeSurfer's is between the two images as their sforms place them."""
    if format == "fsl":
        to_fixed, to_moving = to_fsl(fixed, moving)
    try:
        if format == "freesurfer":
            return _read_lta(path.read_text("utf-8", "replace"))
        matrix = np.loadtxt(path, encoding="utf-8-sig", ndmin=2)
        if len(matrix) > matrix.shape[1]:
            raise ValueError("it has the rows of several matrices")
        return StoredMatrix(np.linalg.inv(matrix @ to_moving) @ to_fixed if format == "fsl" else matrix)
    except Exception as error:  # the library has errors of many kinds for a damaged file
        raise InputError(f"Cannot read {path} in the format {format} ({error}). Pass a whole file of it.") from error


def write_matrix(matrix: Matrix, path: Path, format: str, fixed: Grid | None, moving: Grid | None) -> None:
    if format == "matrix":
        np.savetxt(path, matrix, "%.17g", header=_HEADING)
    elif format == "fsl":
        to_fixed, to_moving = to_fsl(fixed, moving)
        np.savetxt(path, to_fixed @ np.linalg.inv(to_moving @ matrix), "%.10f")
    else:
        path.write_text(_as_lta(matrix, *_volumes(fixed, moving, "FreeSurfer")))


def to_fsl(fixed: Grid | None, moving: Grid | None) -> list[Matrix]:
    """For each image, the matrix from its physical points to FSL's: voxels times their size, in radiological order.

    The first axis is reversed if the header's matrix has a positive determinant. One that has no matrix counts as
    radiological, as in `left_right_order` of FSL's newimage.
    """
    matrices = []
    for grid in _volumes(fixed, moving, "FSL"):
        signs = {np.linalg.det(own.direction) > 0 for own in ([grid] if grid.nifti is None else stated_grids(grid))}
        if len(signs) > 1:
            raise InputError("An image's qform and sform disagree on left and right, which FSL refuses. Mend it.")
        scaled = np.diag([*(grid.spacing if grid.nifti is None else np.abs(grid.nifti["pixdim"][1:4])), 1])
        if any(signs):
            scaled[0] *= -1
            scaled[0, 3] = -scaled[0, 0] * (grid.size[0] - 1)
        matrices.append(scaled @ grid.physical_to_index)
    return matrices


def _volumes(fixed: Grid | None, moving: Grid | None, tool: str) -> tuple[Grid, Grid]:
    if fixed is None or moving is None:
        raise InputError(
            f"A transform of {tool}'s depends on the grids of both images. Pass the fixed and the moving one."
        )
    if fixed.dimension != 3:
        raise InputError(f"{tool} has no 2D transforms. Choose the format ants or matrix.")
    return fixed, moving


def _read_lta(text: str) -> StoredMatrix:
    from nitransforms.io import lta

    stored, *others = lta.FSLinearTransformArray.from_string(text)["xforms"]
    if others:
        raise ValueError("it has several matrices")
    fixed, moving = (_grid_of(stored[end]) for end in (["src", "dst"] if _THEIR_NAME in text else ["dst", "src"]))
    return StoredMatrix(_switched(stored.to_ras()), (fixed, moving))


def _as_lta(matrix: Matrix, fixed: Grid, moving: Grid) -> str:
    import nibabel
    from nitransforms.io import lta

    if any(grid.nifti is not None and not stated_grids(grid) for grid in (fixed, moving)):
        raise InputError("An image has neither a qform nor an sform, so FreeSurfer would guess its place. Give it one.")
    theirs = _switched(to_sform(moving) @ matrix @ np.linalg.inv(to_sform(fixed)))
    stand_ins = (
        nibabel.Nifti1Image(np.broadcast_to(np.uint8(0), grid.size), _LPS_TO_RAS @ by_sform(grid).index_to_physical)
        for grid in (fixed, moving)
    )
    return lta.FSLinearTransformArray.from_ras(theirs[None], *stand_ins).to_string().replace(_THEIR_NAME, "itk-hdmi")


def _switched(matrix: Matrix) -> Matrix:
    """From LPS to RAS, or back."""
    return _LPS_TO_RAS @ np.reshape(matrix, (4, 4)) @ _LPS_TO_RAS


def _grid_of(volume: Any) -> Grid | None:
    from nitransforms.io.lta import VolumeGeometry

    if not volume["valid"]:
        return None
    return Grid.from_matrix(np.ravel(volume["volume"]), _LPS_TO_RAS @ VolumeGeometry(volume).as_affine())
