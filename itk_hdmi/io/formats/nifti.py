"""NIfTI 1 and 2, and FreeSurfer's MGZ, through nibabel, which keeps NaN and notices truncation."""

from math import prod
from pathlib import Path
from typing import Any

from ...errors import require_memory
from . import with_sitk
from .stored import Stored, require_bytes

SUFFIXES = (".nii", ".nii.gz", ".hdr", ".img", ".hdr.gz", ".img.gz", ".mgz", ".mgh")


def read(path: Path) -> Stored:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    shape, dtype, data = image.shape, image.get_data_dtype(), Path(image.file_map["image"].filename)
    require_memory(shape, dtype)
    require_bytes(data, prod(map(int, shape)) * dtype.itemsize, is_deflated=data.suffix.lower() in (".gz", ".mgz"))
    if isinstance(image, nibabel.MGHImage):
        return Stored.from_nibabel(image)
    if not isinstance(image, nibabel.Nifti1Pair):
        return with_sitk.read(path)  # Analyze, whose geometry each library guesses in its own way
    with image.file_map.get("header", image.file_map["image"]).get_prepare_fileobj("rb") as file:
        header = image.header_class.from_fileobj(file, check=False)  # as ITK sees it, before nibabel mends it
    return Stored.from_nibabel(image, header)
