"""A transform in the forms that other tools take."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..geometry.to_sitk import sitk_of_matrix, write_transform
from ..geometry.transforms import Affine, Transform, flattened
from ..grid import Grid
from ..images.image import Image
from ..staging import Destination
from .formats import write_image
from .matrix_files import MATRIX_FORMATS, write_matrix
from .warp_images import NIFTI_SUFFIXES, WARP_SUFFIXES, write_fsl_warp

EXPORTS = ("ants", *MATRIX_FORMATS, "field", "inverse", "jacobian")


def export(
    transform: Transform, fixed: Grid | None, moving: Grid | None, to: str, destination: Destination, name: str
) -> None:
    if to not in EXPORTS:
        raise InputError(f"to must be one of {', '.join(EXPORTS)}, not {to!r}.")
    destination.require_free([name])
    linear = flattened(transform)
    with destination.staged(label=name) as folder:
        if to == "fsl" and name.endswith(NIFTI_SUFFIXES):
            write_fsl_warp(transform, folder / name, fixed, moving)
        elif to in MATRIX_FORMATS:
            if not isinstance(linear, Affine):
                cure = "End the name with .nii.gz for a warp" if to == "fsl" else "Export it for ants"
                raise InputError(f"That file of the format {to} holds a matrix, and this is a deformation. {cure}.")
            write_matrix(linear.matrix, folder / name, to, fixed, moving)
        elif to == "jacobian":
            grid = _required(fixed, "fixed")
            write_image(Image(transform.determinants_on(grid)[..., None], grid), folder / name)
        elif to == "field" or name.endswith(WARP_SUFFIXES):
            grid = _required(moving, "moving") if to == "inverse" else _required(fixed, "fixed")
            displacements = (transform.inverse() if to == "inverse" else transform).displacements_on(grid)
            write_image(Image(displacements.astype(np.float32), grid), folder / name)
        else:
            _write_for_itk(linear.inverse() if to == "inverse" else linear, folder / name)


def _write_for_itk(transform: Transform, path: Path) -> None:
    """A matrix goes as an affine transform, the one class that every tool of ITK's family reads."""
    if isinstance(transform, Affine) and path.suffix in (".mat", ".tfm", ".txt", ".h5"):
        write_transform(sitk_of_matrix(transform.matrix, np.zeros(transform.dimension), "affine"), path)
    elif path.suffix == ".h5":
        write_transform(transform.to_sitk(), path)
    else:
        endings = ".mat, .tfm, .h5 or .nii.gz" if isinstance(transform, Affine) else ".h5 or .nii.gz for a deformation"
        raise InputError(f"Cannot write {path.name} in that format. End the name with {endings}.")


def _required(grid: Grid | None, side: str) -> Grid:
    if grid is None:
        raise InputError(f"The transform does not come with the {side} image's grid. Pass that image too.")
    return grid
