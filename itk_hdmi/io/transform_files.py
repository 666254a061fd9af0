"""Transform files: ITK's own, and those of ANTs and c3d."""

import codecs
import re
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.to_sitk import composite
from ..paths import name_for_itk
from .formats import read_stored

TRANSFORM, DENSE_TRANSFORM = "fixed_to_moving.tfm", "fixed_to_moving.h5"  # in a result. A field is too large for text

_TEXT = (".tfm", ".txt")
WARP_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".mha", ".mhd")
_BARE_MATRIX = b"MatrixOffsetTransformBase"
_CLASS_NAME = re.compile(rb"_(?:double|float)_\d_\d")


def read_transform(path: Path) -> sitk.Transform:
    """A file with a list of transforms gives their composite, in which the last acts first."""
    if not path.is_file():
        raise InputError(f"The transform {path} does not exist. Check the path.")
    if path.name.lower().endswith(WARP_SUFFIXES):
        return _read_warp_image(path)
    content = path.read_bytes()
    if path.suffix in _TEXT:
        _require_whole(content, path)
    is_list = b"CompositeTransform_" not in content and len(_CLASS_NAME.findall(content)) > 1
    try:
        if path.suffix in _TEXT:
            return _read_text(content, is_list)
        if path.suffix == ".mat" and _BARE_MATRIX in content and not is_list:
            return _read_bare_matrix(path)
        with name_for_itk(path) as name:
            return _read_binary_list(name) if is_list else sitk.ReadTransform(name)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as a transform. Pass a whole .tfm, .txt, .mat or .h5 file of ITK's or ANTs', with "
            "matrices, B-splines or displacement fields, or a warp image."
        ) from error


def _require_whole(text: bytes, path: Path) -> None:
    """Refuse a file with missing parameters. ITK would take them for the identity, and allocate any size it claims."""
    for entry in re.split(rb"(?m)^[ \t]*Transform:", text)[1:]:
        name = entry.split(maxsplit=1)[0] if entry.strip() else b""
        if name.startswith(b"CompositeTransform") and not text.endswith(entry):
            continue
        lines = dict(re.findall(rb"(\w*Parameters):(.*)", entry))
        is_whole = len(lines) == 2
        if is_whole and (on_a_grid := re.match(rb"(?:BSpline|\w*DisplacementField)Transform_\w+_(\d)$", name)):
            dimension = int(on_a_grid[1])
            size = np.array(re.findall(rb"[\d.]+(?:e\+?\d+)?", lines[b"FixedParameters"])[:dimension], float)
            is_whole = len(lines[b"Parameters"].split()) == dimension * prod(size)
        if not is_whole:
            raise InputError(f"The transform {path} is truncated. Pass a whole one.")


def _read_text(text: bytes, is_list: bool) -> sitk.Transform:
    """Read ITK's text format through a rewritten copy.

    SimpleITK has no class for a bare matrix, and would keep only the first of a list of transforms.
    """
    text = text.removeprefix(codecs.BOM_UTF8).replace(_BARE_MATRIX, b"AffineTransform")
    if is_list:
        text = b"Transform: CompositeTransform" + _CLASS_NAME.findall(text)[0] + b"\n" + text
    with TemporaryDirectory() as scratch:
        (copy := Path(scratch, "transform.tfm")).write_bytes(text)
        return sitk.ReadTransform(str(copy))


def _read_bare_matrix(path: Path) -> sitk.Transform:
    from scipy.io import loadmat

    parameters, center = (values.ravel().tolist() for name, values in loadmat(path).items() if name[0] != "_")
    return sitk.AffineTransform(parameters[: -len(center)], parameters[-len(center) :], center)


def _read_binary_list(name: str) -> sitk.Transform:
    import itk

    from ..geometry.with_itk import from_itk

    transforms = itk.transformread(name)
    return composite([from_itk(transform).to_sitk() for transform in transforms])


def _read_warp_image(path: Path) -> sitk.Transform:
    """Our reader makes sure that it is whole. ITK's then knows which NIfTI files hold their vectors in RAS."""
    stored = read_stored(path)
    if stored.pixels.shape[-1] != stored.grid.dimension or stored.pixels.dtype.kind != "f":
        raise InputError(
            f"{path} is an image, but no displacement field as ITK and ANTs write one: that has a vector of real "
            "numbers at each pixel, with an entry for each axis."
        )
    try:
        with name_for_itk(path) as name:
            return sitk.DisplacementFieldTransform(sitk.ReadImage(name, sitk.sitkVectorFloat64))
    except RuntimeError as error:
        raise InputError(f"ITK cannot read {path} as a displacement field. Save it as a vector image.") from error
