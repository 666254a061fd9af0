"""NRRD, MetaImage, DICOM and whatever else SimpleITK reads."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ...errors import InputError
from ...grid import Grid
from .stored import Stored, require_memory

_SLICE_TOLERANCE = 0.1  # of the gap; headers round positions


def read(path: Path, copies: int = 1) -> Stored:
    """`copies` is how many such files have to fit in memory together."""
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    dtype = sitk.GetArrayViewFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    require_memory([copies, *reader.GetSize(), reader.GetNumberOfComponents()], dtype)
    with path.open("rb") as file:
        has_alpha = reader.GetNumberOfComponents() == 4 and b"\nkinds: RGBA" in file.read(4096)  # in NRRD
    return Stored.from_sitk(reader.Execute(), has_alpha)


def read_dicom_series(folder: Path, series: str | None) -> Stored:
    """Slice by slice, since ITK's series reader casts all to the first one's type and evens out their gaps."""
    found = sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(folder))
    if not found:
        raise InputError("It is a folder with no DICOM files. Pass an image file, or the folder of one series.")
    if series not in found if series else len(found) > 1:
        raise InputError(
            f"It holds the series {', '.join(found)}. Pass a folder with one of them, or hdmi.read_image(folder, "
            "series=UID)."
        )
    names = sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), series or found[0])
    _require_no_broken_file(folder, found)
    slices = [read(Path(name), len(names)) for name in names]
    first, last = slices[0].grid, slices[-1].grid
    if len(slices) == 1:
        return slices[0]
    if any(
        part.grid.shape != (1, *first.shape[1:]) or abs(part.grid.direction - first.direction).max() > 1e-3
        for part in slices
    ):
        raise InputError("Its slices differ in size or direction. Pass a folder with one volume and no localizer.")

    step = (last.origin - first.origin) / (len(slices) - 1)
    misplaced = np.array([part.grid.origin for part in slices]) - first.origin - np.outer(range(len(slices)), step)
    if np.linalg.norm(misplaced, axis=1).max() >= _SLICE_TOLERANCE * np.linalg.norm(step):
        raise InputError(
            "Its slices are not evenly spaced: some are missing, or share a position, as echoes and times do. Pass a "
            "folder with one whole volume."
        )
    matrix, normal = first.index_to_physical.copy(), first.direction[:, 2]
    is_tilted = np.linalg.norm(np.cross(step, normal)) > 1e-3 * np.linalg.norm(step)
    matrix[:3, 2] = step if is_tilted else normal * (step @ normal)
    return Stored(
        np.concatenate([part.pixels for part in slices]), Grid.from_matrix([*first.size[:2], len(slices)], matrix)
    )


def _require_no_broken_file(folder: Path, found: tuple[str, ...]) -> None:
    """GDCM passes over a file that it cannot parse, which at the end of a series would leave no gap to notice."""
    listed = {
        Path(name).name for uid in found for name in sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder), uid)
    }
    for path in sorted(folder.iterdir()):
        if path.name not in listed and path.suffix.lower() == ".dcm" and not path.name.startswith("."):
            raise InputError(f"Its file {path.name} is truncated or holds no image. Replace it, or move it away.")
