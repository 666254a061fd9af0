"""Images that hold a deformation: the warps of ITK and ANTs, NiftyReg's fields, and FSL's warps."""

from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.transforms import Affine, Transform
from ..geometry.warps import Warp
from ..grid import Grid
from ..images.with_nibabel import by_sform, nifti_image
from ..paths import name_for_itk
from .formats import read_stored
from .formats.stored import Stored
from .matrix_files import to_fsl

NIFTI_SUFFIXES = (".nii", ".nii.gz")
WARP_SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr", ".mha", ".mhd")

_POSITIONS, _DISPLACEMENTS = 0, 1  # NiftyReg's NREG_TRANS_TYPE, which is in intent_p1
_FNIRT_FIELD, _OF_FSL = 2006, range(2006, 2019)  # intents


def is_niftyregs(path: Path) -> bool:
    """Such a file places NIfTI images by their sforms."""
    return (header := _nifti_header(path)) is not None and header.get_intent()[2] == "NREG_TRANS"


def read_warp(path: Path) -> Warp:
    """Our reader makes sure that it is whole. ITK's then knows which NIfTI files hold their vectors in RAS."""
    stored, header = read_stored(path), _nifti_header(path)
    if header is not None and header["intent_code"] in _OF_FSL:
        raise InputError(f"{path} is a warp of FSL's, which is not read. Convert it to one of ITK's.")
    if header is not None and header["descrip"].item().endswith((b"Deformation field", b"Deformation")):
        raise InputError(f"{path} is a deformation of SPM's, which is not read. Convert it to a warp of ITK's.")
    if stored.pixels.shape[-1] != stored.grid.dimension or stored.pixels.dtype.kind != "f":
        raise InputError(
            f"{path} is an image, but no displacement field as ITK and ANTs write one: that has a vector of real "
            "numbers at each pixel, with an entry for each axis."
        )
    if not np.isfinite(stored.pixels).all():
        raise InputError(f"The warp {path} has NaN or infinite entries. Pass a finite one.")
    if is_niftyregs(path):
        return _of_niftyreg(stored, int(header["intent_p1"]), path)
    try:
        with name_for_itk(path) as name:
            return Warp(sitk.GetArrayFromImage(field := sitk.ReadImage(name, sitk.sitkVectorFloat64)), Grid.of(field))
    except RuntimeError as error:
        raise InputError(f"ITK cannot read {path} as a displacement field. Save it as a vector image.") from error


def _nifti_header(path: Path) -> Any:
    import nibabel

    if not path.name.lower().endswith(NIFTI_SUFFIXES):
        return None
    return nibabel.load(path).header


def _of_niftyreg(stored: Stored, kind: int, path: Path) -> Warp:
    """Its vectors are in RAS."""
    if kind not in (_POSITIONS, _DISPLACEMENTS):
        raise InputError(f"{path} holds control points or velocities of NiftyReg's. Convert it by reg_transform -def.")
    grid = by_sform(stored.grid)
    vectors = np.ascontiguousarray(stored.pixels * [-1.0, -1, 1][: grid.dimension])
    return Warp(vectors - grid.points().reshape(vectors.shape) if kind == _POSITIONS else vectors, grid)


def write_fsl_warp(transform: Transform, path: Path, fixed: Grid | None, moving: Grid | None) -> None:
    """As FNIRT's --fout: at each fixed voxel, the difference of the two places, each in its image's FSL coordinates."""
    to_fixed, to_moving = map(Affine, to_fsl(fixed, moving))
    assert fixed is not None
    shifts = fixed.tabulate(lambda points: to_moving.map(transform.map(points)) - to_fixed.map(points), np.float32, 3)
    image = nifti_image(np.moveaxis(shifts, -1, 0)[..., None], fixed)
    image.header["intent_code"], image.header["pixdim"][4] = _FNIRT_FIELD, 1
    image.to_filename(path)
