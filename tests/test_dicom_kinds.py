"""Mosaics, series, doses and the other kinds of DICOM have the values and the places that their writers mean."""

import gzip
import os
import shutil
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from dicoms import AXIAL, item, save, save_enhanced, save_folder, save_scan, save_slice
from pydicom import uid
from scenes import shifted_views, texture
from scipy.spatial.transform import Rotation
from test_dicom import either_form, frames_at

import itk_hdmi as hdmi
from itk_hdmi.io.series import as_timed_frames

VOLUMES = np.random.default_rng(0).integers(1, 4000, (3, 7, 10, 12))
OBLIQUE = Rotation.from_euler("xyz", [70, -15, 25], degrees=True).as_matrix().T[:2].ravel()
either_scan = pytest.mark.parametrize("is_mosaic", [False, True])
either_way = pytest.mark.parametrize("axes", [AXIAL, OBLIQUE, (0, 1, 0, 0, 0, -1)])


@either_scan
@either_way
def test_each_voxel_of_a_series_is_where_it_was_taken(tmp_path, is_mosaic, axes):
    matrix = save_scan(tmp_path, VOLUMES, axes, is_mosaic)
    frames, timing = as_timed_frames(tmp_path)
    indices = np.indices(VOLUMES.shape[1:])[::-1].reshape(3, -1).T
    found = frames[0].grid.to_index(indices @ matrix[:3, :3].T + matrix[:3, 3])
    np.testing.assert_allclose(found, found.round(), atol=1e-3)
    x, y, z = found.round().astype(int).T
    np.testing.assert_array_equal([frame.pixels[z, y, x, 0] for frame in frames], VOLUMES.reshape(3, -1))
    assert (timing.step, timing.is_in_seconds) == (2.5, True)


@either_scan
@either_way
def test_a_series_is_written_as_the_systems_dcm2niix_converts_it(tmp_path, command, is_mosaic, axes):
    if not (program := shutil.which("dcm2niix", path=os.defpath)):
        pytest.skip("The system has no dcm2niix of its own")
    save_scan(tmp_path / "scan", VOLUMES, axes, is_mosaic)
    subprocess.run([program, "-f", "theirs", "-o", ".", "scan"], check=True, capture_output=True)
    nibabel.four_to_three(theirs := nibabel.load("theirs.nii"))[0].to_filename("grid.nii")
    sitk.WriteTransform(sitk.TranslationTransform(3), "still.tfm")
    assert command("apply", "still.tfm", "scan", "-r", "grid.nii", "--interpolation", "nearest", "-o", "a.nii")[0] == 0
    assert as_timed_frames("scan")[0][0].grid.matches(hdmi.read_image("grid.nii").grid)
    np.testing.assert_array_equal((ours := nibabel.load("a.nii")).dataobj, theirs.dataobj)
    assert ours.header.get_zooms() == theirs.header.get_zooms() and ours.header.get_xyzt_units() == ("mm", "sec")


def test_a_scanners_mosaic_is_the_volume_that_nibabel_makes_of_it(tmp_path):
    source = Path(nibabel.__file__).parent / "nicom/tests/data/siemens_dwi_0.dcm.gz"
    (path := tmp_path / "a.dcm").write_bytes(gzip.decompress(source.read_bytes()))
    from nibabel.nicom.dicomwrappers import wrapper_from_file

    image, theirs = hdmi.read_image(path), wrapper_from_file(path)
    assert image.grid.size.tolist() == [128, 128, 48]
    np.testing.assert_allclose(image.grid.center, (theirs.affine @ [63.5, 63.5, 23.5, 1])[:3], atol=0.01)


def test_a_series_that_lacks_a_slice_or_mixes_echoes_is_refused(tmp_path):
    save_scan(tmp_path, VOLUMES, AXIAL, False)
    for path in tmp_path.iterdir():
        dataset = pydicom.dcmread(path)
        dataset.update({"EchoNumbers": dataset.AcquisitionNumber, "EchoTime": 10 * dataset.AcquisitionNumber})
        dataset.save_as(path)
    with pytest.raises(hdmi.InputError, match="echoes"):
        as_timed_frames(tmp_path)
    (tmp_path / "9.dcm").unlink()
    with pytest.raises(hdmi.InputError, match="from 2 to 3 frames"):
        as_timed_frames(tmp_path)


@pytest.mark.parametrize(
    ("clock", "values", "step"),
    [
        ("AcquisitionTime", ["115958.5", "120001", "120003.5"], 2.5),
        ("TriggerTime", [0, 40, 80], 0.04),
        (None, [0] * 3, 1),
    ],
)
def test_the_time_between_frames_in_one_place(tmp_path, clock, values, step):
    for number, value in enumerate(values):
        stated = {"InstanceNumber": number, "SpacingBetweenSlices": 8} | ({clock: value} if clock else {})
        save_slice(tmp_path / f"{number}.dcm", VOLUMES[0, 0], (0, 0, 0), **stated)
    timing = as_timed_frames(tmp_path)[1]
    assert (timing.step, timing.is_in_seconds) == (pytest.approx(step), bool(clock))


def test_enhanced_frames_in_one_place_keep_their_scales(tmp_path):
    frames = [frame | {"slope": number + 1, "intercept": -1} for number, frame in enumerate(frames_at((2, 2, 2)))]
    assert [own.pixels[0, 0, 0] for own in as_timed_frames(save_enhanced(tmp_path / "a", frames))[0]] == [1, 3, 5]


@either_form
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_uneven_slices_are_put_on_an_even_grid(tmp_path, write, tilt):
    with pytest.warns(UserWarning, match="from 2 to 6 mm apart"):
        image = hdmi.read_image(write(tmp_path / "a", frames_at((0, 2, 4, 10, 14), tilt)))
    heights = np.arange(0, 15, 2)
    np.testing.assert_array_equal(image.pixels[:, 3, 3, 0], heights)
    corners = image.grid.to_physical([(0, 0, number) for number in range(8)])
    np.testing.assert_allclose(corners, [(5, 3 + tilt * z, z) for z in heights], atol=1e-6)


def test_the_commands_say_so_once_and_from_a_worker_too(tmp_path, command):
    volume = texture((12, 24, 24)) * 100 + 1000
    save_folder(tmp_path / "ct", [{"pixels": volume[z], "position": (0, 0, z)} for z in (*range(8), 9, 11)])
    sitk.WriteImage(sitk.GetImageFromArray(volume), "fixed.mha")
    quick = "-t", "translation", "--no-search", "--effort", 0.1
    for name, *options in (["register"], ["batch", "--workers", 1]):
        assert command(name, "fixed.mha", "ct", "-o", name, *quick, *options)[1].count("even grid of 12") == 1


def save_dose(path, gray):
    stated = {"Modality": "RTDOSE", "DoseGridScaling": "0.001", "SeriesInstanceUID": "1.2.9"}
    stated |= {"GridFrameOffsetVector": [3 * z for z in range(len(gray))], "FrameIncrementPointer": 0x3004000C}
    return save_slice(path, np.rint(gray * 1000), (1, 2, 3), kind=uid.RTDoseStorage, spacing=(2, 2), **stated)


def test_a_dose_is_in_gray_is_blended_and_ends_at_its_grid(tmp_path):
    path = save_dose(tmp_path / "dose.dcm", np.broadcast_to(np.array([20, 60, 20.0])[:, None, None], (3, 6, 6)))
    column = hdmi.Image.from_array(np.zeros((9, 2, 2)), spacing=1.5, origin=(4, 4, 0))
    carried = sitk.GetArrayFromImage(hdmi.load(np.eye(4)).resample(path, reference=column))
    np.testing.assert_allclose(carried[:, 0, 0], [0, 20, 20, 40, 60, 40, 20, 0, 0], rtol=1e-6)


def test_a_planning_systems_dose(data):
    assert hdmi.read_image(data / "dicom_rt/other_patient_rtdose.dcm").pixels.max() == pytest.approx(80.44, abs=0.005)


def test_a_series_is_picked_by_any_of_its_names(tmp_path, command):
    for number, (view, name) in enumerate(zip(shifted_views(48, (2, 1)), ("Plan 1/2", "Day 3"), strict=True), 1):
        stated = {"SeriesInstanceUID": f"1.2.{number}", "SeriesNumber": number, "SeriesDescription": name}
        save_slice(tmp_path / f"export/{number}.dcm", view, (0, 0, 0), Modality="CT", **stated)
    save_dose(tmp_path / "export/dose.dcm", np.ones((3, 6, 6)))
    assert hdmi.read_image("export", series="rtdose").meaning == hdmi.read_image("export:1.2.9").meaning == "dose"
    pair = "register", "export", "export", "-t", "translation", "-o", "out"
    assert "2  CT  'Day 3'  1 file  1.2.2" in command(*pair)[1]
    assert "2 of its series are called 'CT'" in command(*pair, "--series", "CT")[1]
    assert command(*pair, "--series", "plan 1/2", "--series", 2)[0] == 0
    np.testing.assert_allclose((result := hdmi.load("out")).matrix[:2, 3], [2, 1], atol=0.05)
    assert result.has_images and result.moving.pixels.shape == (1, 48, 48, 1)


def test_ultrasound_has_the_scale_of_its_region(tmp_path):
    def region(step, units=(3, 3)):
        names = "PhysicalUnitsXDirection", "PhysicalUnitsYDirection", "PhysicalDeltaX", "PhysicalDeltaY"
        return item(**dict(zip(names, (*units, step, 2 * step), strict=True)))

    def read(*regions):
        stated = {"kind": uid.UltrasoundImageStorage, "SequenceOfUltrasoundRegions": list(regions)}
        return hdmi.read_image(save(tmp_path / "a", VOLUMES[0, 0], **stated)).grid.spacing[:2]

    np.testing.assert_allclose(read(region(0.5, units=(4, 7)), region(0.02)), [0.2, 0.4])
    with pytest.warns(UserWarning, match="different scales"):
        np.testing.assert_allclose(read(region(0.01), region(0.02)), [1, 1])


def test_deep_colour_in_rle(tmp_path):
    colours = np.moveaxis(VOLUMES[:, 0], 0, -1).astype(np.uint16) * 16
    dataset = pydicom.dcmread(save(tmp_path / "a", kind=uid.SecondaryCaptureImageStorage))
    dataset.set_pixel_data(colours, "RGB", 16)
    dataset.compress(uid.RLELossless)
    dataset.save_as(tmp_path / "a")
    np.testing.assert_array_equal(hdmi.read_image(tmp_path / "a").pixels[0], colours)


def test_a_parametric_map_of_floats(tmp_path):
    values, dataset = (
        texture((3, 6, 8)).astype("<f4"),
        pydicom.dcmread(save_enhanced(tmp_path / "a", frames_at((4, 2, 0)))),
    )
    del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
    mapping = item(RealWorldValueMappingSequence=[item(RealWorldValueSlope=0.5, RealWorldValueIntercept=1.0)])
    dataset.update({"SOPClassUID": uid.ParametricMapStorage, "BitsAllocated": 32, "FloatPixelData": values.tobytes()})
    dataset.SharedFunctionalGroupsSequence = [mapping]
    dataset.save_as(tmp_path / "a")
    image = hdmi.read_image(tmp_path / "a")
    np.testing.assert_allclose(image.pixels[::-1, ..., 0], 0.5 * values + 1, atol=1e-6)
    np.testing.assert_allclose(image.grid.to_physical([2, 2, 1]), [6.5, 4, 2])


@pytest.mark.parametrize("has_table", [False, True])
@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
def test_a_modality_table_applies_and_monochrome1_is_inverted(tmp_path, photometric, has_table):
    stored, stated = (
        VOLUMES[0, 0] % 200 + 10,
        {"PhotometricInterpretation": photometric, "BitsStored": 12, "HighBit": 11},
    )
    if has_table:
        table = item(ModalityLUTType="US")
        table.add_new("LUTDescriptor", "US", [200, 10, 16])
        table.add_new("LUTData", "OW", (np.arange(200, dtype="<u2") ** 2).tobytes())
        stated["ModalityLUTSequence"] = [table]
    found = hdmi.read_image(save(tmp_path / "a", stored, uid.XRayAngiographicImageStorage, **stated)).pixels[0, ..., 0]
    expected, highest = ((stored - 10) ** 2, 65535) if has_table else (stored, 4095)
    np.testing.assert_array_equal(found, highest - expected if photometric == "MONOCHROME1" else expected)
