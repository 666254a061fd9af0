"""NRRD, MetaImage and whatever else SimpleITK reads, with what it passes over: units, time, and missing data."""

import re
import shlex
import zlib
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError, require_memory
from ...grid import Grid
from ...images.units import millimetres
from ...paths import name_for_itk
from .stored import Stored, require_bytes, truncated

_NEVER_COMPRESSED = (".vtk", ".gipl", ".mrc", ".rec", ".pic")
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_TIME_UNITS = ("s", "ms", "us", "sec", "msec", "min", "h")


def read(path: Path) -> Stored:
    with name_for_itk(path) as name:
        reader = sitk.ImageFileReader()
        reader.SetFileName(name)
        reader.ReadImageInformation()
        dtype = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
        shape = [*reader.GetSize(), reader.GetNumberOfComponents()]
        require_memory(shape, dtype)
        promised, suffix = prod(shape) * dtype.itemsize, path.suffix.lower()
        if suffix in (".nrrd", ".nhdr"):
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
    stored = Stored.from_sitk(reader.Execute())

    count = int(fields["dimension"])
    kinds, units = fields.get("kinds", "none " * count).split(), shlex.split(fields.get("units", '"" ' * count))
    axes = [("time" if unit in _TIME_UNITS else kind, unit) for kind, unit in zip(kinds, units, strict=True)]
    if len(axes) > stored.grid.dimension:  # ITK takes one for the channels: a list only if there is no other
        others = [n for n, kind in enumerate(kinds) if kind not in (*_SPATIAL_KINDS, "time")]
        del axes[min(others, key=lambda n: kinds[n] == "list")]
    if not all(kind in _SPATIAL_KINDS for kind, _ in axes[:-1]):
        raise InputError("One of its first axes is time or a list, not space. Pass one frame, or put that axis last.")
    is_time = axes[-1][0] == "time" or "time" in fields.get("space", "")
    series = "time series" if is_time else None if axes[-1][0] in _SPATIAL_KINDS else "list of images"

    spatial = stored.grid.dimension - bool(series)
    stated = shlex.split(fields.get("spaceunits", "")) or [unit for _, unit in axes]
    grid = _in_millimetres(stored.grid, stated[:spatial])
    return Stored(stored.pixels, grid, any(kind.startswith("RGBA") for kind in kinds), series)


def _read_metaimage(path: Path, reader: sitk.ImageFileReader, promised: int) -> Stored:
    fields, end = _header(path, "=", last_line=rb"ElementDataFile")
    is_local = fields["elementdatafile"].lower() == "local"
    data = path if is_local else path.parent / fields["elementdatafile"]
    is_deflated = fields.get("compresseddata", "").lower() == "true"
    if is_deflated and data.is_file() and _inflated_size(data, end if is_local else 0) < promised:
        raise truncated()  # ITK would leave the rest of the pixels as it found the memory
    stored = Stored.from_sitk(reader.Execute())
    return replace(stored, grid=_in_millimetres(stored.grid, [fields.get("distanceunits", "")] * stored.grid.dimension))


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


def _in_millimetres(grid: Grid, units: list[str]) -> Grid:
    """`units` are those of the first physical axes."""
    factors = np.pad(millimetres(units), (0, grid.dimension + 1 - len(units)), constant_values=1)
    return grid if (factors == 1).all() else Grid.from_matrix(grid.size, factors[:, None] * grid.index_to_physical)
