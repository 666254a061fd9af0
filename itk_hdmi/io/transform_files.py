"""Transform files: ITK's own, and those of ANTs and c3d."""

import codecs
import re
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import SimpleITK as sitk

from ..errors import InputError
from ..geometry.from_sitk import from_sitk
from ..geometry.sitk_classes import read_with_sitk
from ..geometry.to_sitk import composite, parts_of
from ..geometry.transforms import Affine, Listed, Transform, flattened, stages_of
from ..paths import name_for_itk
from .warp_images import WARP_SUFFIXES, read_warp

TRANSFORM, DENSE_TRANSFORM = "fixed_to_moving.tfm", "fixed_to_moving.h5"  # in a result. A field is too large for text

_TEXT = (".tfm", ".txt")
_BARE_MATRIX = b"MatrixOffsetTransformBase"
_CLASS_NAME = re.compile(rb"_(?:double|float)_\d_\d")


def read_transform(path: Path) -> Transform:
    """Of a file that holds one."""
    transform, *others = read_transforms(path)
    if others:
        raise InputError(
            f"{path} has a matrix for each of {1 + len(others)} frames. Pass one of the list that hdmi.load gives."
        )
    return transform


def read_transforms(path: Path) -> list[Transform]:
    """The file's transform, or one for each frame, as motion correction stores them.

    A list of transforms is otherwise their composite, in which the last acts first. No registration has more than two
    matrices of one class as its stages.
    """
    if not path.is_file():
        raise InputError(f"The transform {path} does not exist. Check the path.")
    if path.name.lower().endswith(WARP_SUFFIXES):
        return [read_warp(path).with_pose_apart()]
    content = path.read_bytes()
    if path.suffix in _TEXT:
        _require_whole(content, path)
    is_list = b"CompositeTransform_" not in content and len(_CLASS_NAME.findall(content)) > 1
    whole = _read_with_itk(path, content, is_list)
    stages = stages_of(transform := from_finite_sitk(whole))
    if is_list and isinstance(flattened(transform), Affine) and len(set(map(type, parts_of(whole)))) == 1:
        return stages[::-1] if len(stages) > 2 else [Listed(stages)]
    return [transform]


def from_finite_sitk(transform: sitk.Transform) -> Transform:
    if not np.isfinite(transform.TransformPoint([0.0] * transform.GetDimension())).all():
        raise InputError("The transform has NaN or infinite parameters. Pass a finite one.")
    return from_sitk(transform)


def _read_with_itk(path: Path, content: bytes, is_list: bool) -> sitk.Transform:
    try:
        if path.suffix in _TEXT:
            return _read_text(content, is_list)
        if path.suffix == ".mat" and _BARE_MATRIX in content and not is_list:
            return _read_bare_matrix(path)
        with name_for_itk(path) as name:
            return _read_binary_list(name) if is_list else read_with_sitk(name)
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
        if is_whole and (on_a_grid := re.match(rb"(?:BSpline|\w*DisplacementField)Transform_[a-z]+_(\d)", name)):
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
        return read_with_sitk(str(copy))


def _read_bare_matrix(path: Path) -> sitk.Transform:
    from scipy.io import loadmat

    parameters, center = (values.ravel().tolist() for name, values in loadmat(path).items() if name[0] != "_")
    return sitk.AffineTransform(parameters[: -len(center)], parameters[-len(center) :], center)


def _read_binary_list(name: str) -> sitk.Transform:
    import itk

    from ..geometry.with_itk import from_itk

    transforms = itk.transformread(name)
    return composite([from_itk(transform).to_sitk() for transform in transforms])
