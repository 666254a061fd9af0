"""Small DICOM files."""

import struct

import numpy as np
from pydicom import Dataset, dcmread, uid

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


def save_scan(folder, volumes, axes, is_mosaic, repetition=2500):
    """A Siemens series (time, z, y, x), with voxels of 2 x 2 x 3 mm. Gives the matrix from indices to LPS."""
    across, down = np.reshape(axes, (2, 3))
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([2 * across, 2 * down, 3 * np.cross(across, down), (-20, 10, 5)])
    common = {"kind": uid.MRImageStorage, "Modality": "MR", "Manufacturer": "SIEMENS", "RepetitionTime": repetition}
    common |= {"axes": axes, "spacing": (2, 2), "SliceThickness": 3, "SpacingBetweenSlices": 3, "SeriesNumber": 7}
    for time, volume in enumerate(volumes):
        own = common | {"AcquisitionNumber": time + 1, "AcquisitionTime": f"1200{time * repetition / 1000:06.3f}"}
        if is_mosaic:
            save_mosaic(folder / f"{time}.dcm", volume, matrix, InstanceNumber=time + 1, **own)
        for z, pixels in enumerate([] if is_mosaic else volume):
            number = time * len(volume) + z + 1
            save_slice(folder / f"{number}.dcm", pixels, (matrix @ [0, 0, z, 1])[:3], InstanceNumber=number, **own)
    return matrix


def save_mosaic(path, volume, matrix, **elements):
    """Its position is that of the whole sheet, as if centred on the first slice. A private header has the rest."""
    tiles, (count, rows, columns) = int(np.ceil(np.sqrt(len(volume)))), volume.shape
    sheet = np.pad(volume, [(0, tiles**2 - count), (0, 0), (0, 0)]).reshape(tiles, tiles, rows, columns)
    corner = matrix @ [columns * (1 - tiles) / 2, rows * (1 - tiles) / 2, 0, 1]
    kinds = ["ORIGINAL", "PRIMARY", "M", "ND", "MOSAIC"]
    save_slice(path, np.block(list(map(list, sheet))), corner[:3], ImageType=kinds, **elements)

    tags = {"NumberOfImagesInMosaic": [count], "SliceNormalVector": matrix[:3, 2] / np.linalg.norm(matrix[:3, 2])}
    content = b"SV10\4\3\2\1" + struct.pack("<2I", len(tags), 77)
    for name, values in tags.items():
        content += struct.pack("<64si4s3i", name.encode(), len(values), b"DS", 3, len(values), 77)
        content += b"".join(struct.pack("<4i16s", 16, 16, 77, 16, f"{own:.8g}".encode()) for own in values)
    dataset = dcmread(path)
    dataset.private_block(0x29, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", content)
    dataset.save_as(path)
