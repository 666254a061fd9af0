"""A multi-frame file and a folder of the same frames are read alike."""

import os

import numpy as np
import pytest
from dicoms import save, save_enhanced, save_folder, save_slice
from pydicom import uid
from scenes import mapped, shifted_views
from scipy.spatial.transform import Rotation

import itk_hdmi as hdmi
from itk_hdmi.io.series import as_frames

either_form = pytest.mark.parametrize("write", [save_enhanced, save_folder])


def frames_at(heights, tilt=0, **last):
    """Each is filled with its own height."""
    frames = [{"pixels": np.full((6, 8), z), "position": (5, 3 + tilt * z, z), "spacing": (0.5, 0.75)} for z in heights]
    return [*frames[:-1], frames[-1] | last]


@either_form
@pytest.mark.parametrize("heights", [(0, 2, 4, 6), (6, 4, 2, 0), (0, 4, 8, 2, 6, 10)])
@pytest.mark.parametrize("tilt", [0, 0.3])
def test_every_frame_lies_where_its_header_says(tmp_path, write, heights, tilt):
    image = hdmi.read_image(write(tmp_path / "a", frames_at(heights, tilt)))
    corners = image.grid.to_physical([(7, 5, number) for number in range(len(heights))])
    np.testing.assert_allclose(corners, [(10.25, 5.5 + tilt * z, z) for z in image.pixels[:, 0, 0, 0]], atol=1e-6)


@either_form
def test_every_frame_has_its_own_scale(tmp_path, write):
    frames = [frame | {"slope": 0.5 + n, "intercept": -3 * n - 1} for n, frame in enumerate(frames_at((2, 4, 6)))]
    np.testing.assert_allclose(hdmi.read_image(write(tmp_path / "a", frames)).pixels[:, 0, 0, 0], [0, 2, 8])


@either_form
@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (frames_at((0, 2, 4) * 2), "time series|not one series"),
        (frames_at((0, 2, 4, 0, 2)), "missing or repeated"),
        (frames_at((0, 2, 4, 6), position=(5, 3, 4.1)), "nearly share a position"),
        (frames_at((0, 2, 4, 8), position=(9, 3, 8)), "one line"),
        (frames_at((0, 2, 4), axes=(0, 1, 0, 0, 0, 1)), "localizer"),
        (frames_at((0, 2, 4), spacing=(1, 1)), "spacing"),
        (frames_at((2, 2, 2)), "time series"),
    ],
)
def test_frames_that_are_no_volume(tmp_path, write, frames, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.read_image(write(tmp_path / "a", frames))


def test_frames_without_positions(tmp_path):
    pixels = np.arange(5)[:, None, None] * np.ones((6, 8))
    cine = save(tmp_path / "a", pixels, uid.UltrasoundMultiFrameImageStorage, FrameIncrementPointer="FrameTime")
    spect = {"kind": uid.NuclearMedicineImageStorage, "SpacingBetweenSlices": 4, "PixelSpacing": [2, 2]}
    gated = save(tmp_path / "b", pixels, FrameIncrementPointer=["TimeSlotVector", "SliceVector"], **spect)
    dose = {"kind": uid.RTDoseStorage, "FrameIncrementPointer": "GridFrameOffsetVector", "DoseGridScaling": 1}
    uneven = save_slice(tmp_path / "c", pixels, (0, 0, 9), GridFrameOffsetVector=[0, 3, 6, 9, 20], **dose)
    for path, message in [(cine, "time series"), (gated, "time series")]:
        with pytest.raises(hdmi.InputError, match=message):
            hdmi.read_image(path)
    with pytest.warns(UserWarning, match="even grid"):
        assert hdmi.read_image(uneven).grid.to_physical([0, 0, 7])[2] == pytest.approx(29)
    assert [frame.pixels[0, 0, 0] for frame in as_frames(cine)] == [0, 1, 2, 3, 4]
    assert hdmi.read_image(save(cine, pixels, FrameIncrementPointer="SliceVector", **spect)).grid.spacing[2] == 4
    even = save_slice(uneven, pixels, (0, 0, 9), GridFrameOffsetVector=[0, 3, 6, 9, 12], **dose)
    assert hdmi.read_image(even).grid.to_physical([0, 0, 4])[2] == pytest.approx(21)


def test_a_last_slice_cut_anywhere_is_noticed(tmp_path):
    folder = save_folder(tmp_path / "a", frames_at((0, 2, 4)))
    for size in range((folder / "IM2").stat().st_size - 1, -1, -7):
        os.truncate(folder / "IM2", size)
        with pytest.raises(hdmi.InputError, match="IM2 is truncated"):
            hdmi.read_image(folder)


def test_a_header_that_claims_more_frames_than_it_has(tmp_path):
    with pytest.raises(hdmi.InputError, match="truncated"):
        hdmi.read_image(save(tmp_path / "a.dcm", np.ones((3, 6, 8)), NumberOfFrames=9, SpacingBetweenSlices=1))


def test_a_folder_may_hold_other_things(tmp_path):
    folder = save_folder(tmp_path / "a", frames_at((0, 2, 4)))
    save(folder / "RS.dcm", kind=uid.RTStructureSetStorage, SeriesInstanceUID="1.2.3.5")
    save(folder / "IM9", kind=uid.BasicTextSRStorage)
    save(folder / "DICOMDIR", kind=uid.MediaStorageDirectoryStorage, FileSetID="")
    (folder / "sub").mkdir()
    for name, text in {"LOCKFILE": "", "README": "Our scans", "._IM0": "x", "IM0.json": "{}"}.items():
        (folder / name).write_text(text)
    assert hdmi.read_image(folder).grid.shape == (3, 6, 8)
    with pytest.raises(hdmi.InputError, match="no pixels"):
        hdmi.read_image(folder / "RS.dcm")


@pytest.mark.parametrize(
    ("turn", "kind"), [((3, 0, 0), "rigid"), ((-20, 35, 10), "similarity"), ((0, 0, 0), "translation")]
)
def test_two_slices_in_different_planes(tmp_path, turn, kind):
    (fixed, moving), axes = shifted_views(), Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
    paths = (
        save_slice(tmp_path / "a", fixed, (0, 0, 0)),
        save_slice(tmp_path / "b", moving, (1, 2, 9), axes.T[:2].ravel()),
    )
    result, points = hdmi.register(*paths, kind), np.array([[20.0, 20, 0], [70, 20, 0], [40, 75, 0]])
    np.testing.assert_allclose(
        mapped(result.fixed_to_moving, points), (points + [7, 5, 0]) @ axes.T + [1, 2, 9], atol=0.1
    )
    assert result.reliable
    for call in [lambda: hdmi.register(*paths, "translation"), lambda: hdmi.register_group(list(paths))] * any(turn):
        with pytest.raises(hdmi.InputError, match="not parallel"):
            call()
