"""NRRD, MetaImage and whatever else SimpleITK reads, with what it passes over: units, time, and missing data."""

import re
import zlib
from dataclasses import replace
from math import prod
from pathlib import Path

import SimpleITK as sitk

from ...errors import InputError, require_memory
from ...images.units import in_millimetres
from ...paths import name_for_itk
from . import nrrd
from .stored import Stored, require_bytes, truncated

_NEVER_COMPRESSED = (".vtk", ".gipl", ".mrc", ".rec", ".pic")
_NRRD = (".nrrd", ".nhdr")


def read(path: Path) -> Stored:
    if path.suffix.lower() in _NRRD and "symmetric-matrix" in _header(path, ":", rb"\s*$")[0].get("kinds", ""):
        raise InputError("SimpleITK cannot read its tensors. Save them as NIfTI, or as whole matrices as Slicer does.")
    with name_for_itk(path) as name:
        reader = sitk.ImageFileReader()
        reader.SetFileName(name)
        reader.ReadImageInformation()
        dtype = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
        shape = [*reader.GetSize(), reader.GetNumberOfComponents()]
        require_memory(shape, dtype)
        promised, suffix = prod(shape) * dtype.itemsize, path.suffix.lower()
        if suffix in _NRRD:
            return _read_nrrd(path, reader, promised)
        if suffix in (".mha", ".mhd"):
            return _read_metaimage(path, reader, promised)
        with path.open("rb") as file:
            if suffix in _NEVER_COMPRESSED and b"\nASCII" not in file.read(512):
                require_bytes(path, promised)
        return replace(Stored.from_sitk(reader.Execute()), is_picture=suffix == ".bmp")


def _read_nrrd(path: Path, reader: sitk.ImageFileReader, promised: int) -> Stored:
    fields, _ = _header(path, ":", last_line=rb"\s*$")
    data = path.parent / fields.get("datafile", path.name)
    if data.is_file() and fields["encoding"] in ("raw", "gzip", "gz"):
        require_bytes(data, promised, is_deflated=fields["encoding"] != "raw")
    return nrrd.as_stated(Stored.from_sitk(reader.Execute()), fields)


def _read_metaimage(path: Path, reader: sitk.ImageFileReader, promised: int) -> Stored:
    fields, end = _header(path, "=", last_line=rb"ElementDataFile")
    is_local = fields["elementdatafile"].lower() == "local"
    data = path if is_local else path.parent / fields["elementdatafile"]
    is_deflated = fields.get("compresseddata", "").lower() == "true"
    if is_deflated and data.is_file() and _inflated_size(data, end if is_local else 0) < promised:
        raise truncated()  # ITK would leave the rest of the pixels as it found the memory
    stored = Stored.from_sitk(reader.Execute())
    grid = in_millimetres(stored.grid, [fields.get("distanceunits", "")] * stored.grid.dimension)
    return replace(stored, grid=grid, meaning="vectors" if stored.pixels.shape[-1] > 1 else None)


def _header(path: Path, separator: str, last_line: bytes) -> tuple[dict[str, str], int]:
    """The fields, named in lower case without spaces, and where they end."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        for line in file:
            name, _, value = line.decode(errors="surrogateescape").partition(separator)
            fields.setdefault(name.replace(" ", "").lower(), value.strip())
            if re.match(last_line, line):
                break
        return fields, file.tell()


def _inflated_size(path: Path, start: int) -> int:
    inflater, size = zlib.decompressobj(zlib.MAX_WBITS | 32), 0  # zlib or gzip
    with path.open("rb") as file:
        file.seek(start)
        while chunk := file.read(2**16):
            size += len(inflater.decompress(chunk))
    return size
