"""Small DICOM files."""

import numpy as np
from pydicom import Dataset, uid

AXIAL = (1, 0, 0, 0, 1, 0)


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def save(path, pixels=None, kind=uid.CTImageStorage, **elements):
    dataset = item(SOPClassUID=kind, SOPInstanceUID=uid.generate_uid(), SeriesInstanceUID="1.2.3.4")
    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    if pixels is not None:
        dataset.set_pixel_data(np.asarray(pixels, np.uint16), "MONOCHROME2", 16)
    dataset.update(elements)
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def decimals(values):
    return [f"{value:.8g}" for value in values]


def save_slice(path, pixels, position, axes=AXIAL, spacing=(1, 1), **elements):
    place = {"ImagePositionPatient": decimals(position), "ImageOrientationPatient": decimals(axes)}
    return save(path, pixels, PixelSpacing=decimals(spacing), **place, **elements)


def save_enhanced(path, frames):
    """Each frame is a dict of its pixels and position, and perhaps its axes, spacing, slope and intercept."""

    def groups(pixels, position, axes=AXIAL, spacing=(1, 1), slope=1, intercept=0):
        return item(
            PlanePositionSequence=[item(ImagePositionPatient=decimals(position))],
            PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(axes))],
            PixelMeasuresSequence=[item(PixelSpacing=decimals(spacing))],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=intercept)],
        )

    each = [groups(**frame) for frame in frames]
    return save(path, [f["pixels"] for f in frames], uid.EnhancedMRImageStorage, PerFrameFunctionalGroupsSequence=each)


def save_folder(path, frames):
    """The same frames, as files with no suffix."""

    def write(name, slope=1, intercept=0, **frame):
        save_slice(name, **frame, RescaleSlope=slope, RescaleIntercept=intercept)

    for number, frame in enumerate(frames):
        write(path / f"IM{number}", **frame)
    return path
