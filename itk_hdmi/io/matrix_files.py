"""Matrices in text: our own, FSL's and FreeSurfer's. nitransforms knows the conventions of the last two."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..geometry.transforms import Matrix
from ..grid import Grid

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
    if format == "fsl":
        images = _stand_ins(fixed, moving, "FSL")
    try:
        if format == "matrix":
            return StoredMatrix(np.loadtxt(path, encoding="utf-8-sig", ndmin=2))
        from nitransforms.io import fsl, lta

        if format == "fsl":
            return StoredMatrix(
                _switched(fsl.FSLLinearTransform.from_string(path.read_text("utf-8-sig")).to_ras(**images))
            )
        (stored,) = lta.FSLinearTransformArray.from_string(text := path.read_text("utf-8", "replace"))["xforms"]
        fixed, moving = (_grid_of(stored[end]) for end in (["src", "dst"] if _THEIR_NAME in text else ["dst", "src"]))
        return StoredMatrix(_switched(stored.to_ras()), (fixed, moving))
    except Exception as error:  # the library has errors of many kinds for a damaged file
        raise InputError(f"Cannot read {path} in the format {format} ({error}). Pass a whole file of it.") from error


def write_matrix(matrix: Matrix, path: Path, format: str, fixed: Grid | None, moving: Grid | None) -> None:
    if format == "matrix":
        np.savetxt(path, matrix, "%.17g", header=_HEADING)
        return
    from nitransforms.io import fsl, lta

    images = _stand_ins(fixed, moving, "FSL" if format == "fsl" else "FreeSurfer")
    if format == "fsl":
        stored = fsl.FSLLinearTransform.from_ras(_switched(matrix), **images)
    else:
        stored = lta.FSLinearTransformArray.from_ras(_switched(matrix)[None], images["reference"], images["moving"])
    path.write_text(stored.to_string().replace(_THEIR_NAME, "itk-hdmi"))


def _switched(matrix: Matrix) -> Matrix:
    """From LPS to RAS, or back."""
    return _LPS_TO_RAS @ np.reshape(matrix, (4, 4)) @ _LPS_TO_RAS


def _stand_ins(fixed: Grid | None, moving: Grid | None, tool: str) -> dict[str, Any]:
    """Images with the grids and no memory of their own, by the names that nitransforms has for them."""
    import nibabel

    if fixed is None or moving is None:
        raise InputError(
            f"A matrix of {tool}'s depends on the grids of both images. Pass the fixed and the moving one."
        )
    if fixed.dimension != 3:
        raise InputError(f"{tool} has no 2D transforms. Choose the format ants or matrix.")
    return {
        name: nibabel.Nifti1Image(np.broadcast_to(np.uint8(0), grid.size), _LPS_TO_RAS @ grid.index_to_physical)
        for name, grid in (("reference", fixed), ("moving", moving))
    }


def _grid_of(volume: Any) -> Grid | None:
    from nitransforms.io.lta import VolumeGeometry

    if not volume["valid"]:
        return None
    return Grid.from_matrix(np.ravel(volume["volume"]), _LPS_TO_RAS @ VolumeGeometry(volume).as_affine())
