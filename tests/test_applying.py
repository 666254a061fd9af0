"""What must turn with an image, and what must survive it: tensors, vectors, time, maps, and marks for no data."""

import json
import shutil
import subprocess
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
from scenes import oblique_grid, shifted_views, texture

import itk_hdmi as hdmi
from itk_hdmi.images.missing import no_data_of
from itk_hdmi.io.formats import write_image
from itk_hdmi.io.series import as_timed_frames

FIXED, MOVING = oblique_grid([6, 5, 4], 1), oblique_grid([50, 50, 50], 2)
TURN = sitk.Euler3DTransform(FIXED.center.tolist(), 0.3, -0.5, 0.9)
FIBRE = np.array([2, -1, 2]) / 3  # in the moving image's LPS
TURNED = np.reshape(TURN.GetMatrix(), (3, 3)).T @ FIBRE
LOWER = [0, 1, 1, 2, 2, 2], [0, 0, 1, 0, 1, 2]


def tensor(fibre):
    return 0.3 * np.eye(3) + 1.4 * np.outer(fibre, fibre)


def filled(grid, components):
    return hdmi.Image(np.tile(np.ravel(components), (*grid.shape, 1)).astype("f4"), grid)


@pytest.fixture
def apply(command):
    write_image(filled(FIXED, 0), Path("fixed.nii"))
    sitk.WriteTransform(TURN, "turn.tfm")
    hdmi.load(TURN, fixed="fixed.nii").export("turn.nii", "field")
    return lambda *arguments, link="turn.tfm": command("apply", link, *arguments, "-r", "fixed.nii", "--overwrite")


@pytest.mark.parametrize("link", ["turn.tfm", "turn.nii"])
def test_tensors_turn_with_the_image(apply, link):
    image = filled(MOVING, tensor(FIBRE @ MOVING.direction)[LOWER]).to_nibabel()
    image.header.set_intent("symmetric matrix", (3,))
    image.to_filename("tensors.nii")
    assert "taken for tensors" in apply("tensors.nii", "-o", "out.nii", link=link)[1]
    assert (moved := nibabel.load("out.nii")).header.get_intent()[0] == "symmetric matrix"
    np.testing.assert_allclose(moved.dataobj[3, 2, 2, 0], tensor(TURNED @ FIXED.direction)[LOWER], atol=1e-4)
    assert "cannot hold this image's tensors" in apply("tensors.nii", "-o", "out.mha")[1]


def test_slicers_tensors_are_in_their_measurement_frame(apply):
    sitk.WriteImage(filled(MOVING, tensor(FIBRE[[1, 2, 0]])).to_sitk(), "a.nrrd")
    stated = b"measurement frame: (0,1,0) (0,0,1) (1,0,0)\nkinds: 3D-matrix"
    Path("a.nrrd").write_bytes(Path("a.nrrd").read_bytes().replace(b"kinds: vector", stated))
    assert apply("a.nrrd", "-o", "out.nrrd")[0] == 0
    np.testing.assert_allclose(sitk.ReadImage("out.nrrd")[3, 2, 2], tensor(TURNED).ravel(), atol=1e-5)
    assert hdmi.read_image("out.nrrd").meaning == "tensors"


@pytest.mark.parametrize("name", ["a.nii", "a.nrrd", "a.mha"])
def test_vectors_are_carried_only_when_asked(apply, name):
    for vectors, given, expected in [
        ("channels", FIBRE, FIBRE),
        ("lps", FIBRE, TURNED),
        ("ras", FIBRE * [-1, -1, 1], TURNED * [-1, -1, 1]),
        ("pixel", FIBRE @ MOVING.direction, TURNED @ FIXED.direction),
    ]:
        write_image(filled(MOVING, given), Path(name))
        assert apply(name, "--vectors", vectors, "-o", "out.mha")[0] == 0
        np.testing.assert_allclose(sitk.ReadImage("out.mha")[3, 2, 2], expected, atol=1e-5)
    assert "--vectors" in apply(name, "-o", "out.mha")[1]


def test_the_channels_that_were_registered_are_no_vectors(command):
    write_image(hdmi.Image.from_array(texture((48, 48, 2)), channel_axis=-1), Path("a.mha"))
    assert (
        command("register", "a.mha", "a.mha", "-o", "out")[0] == command("apply", "out", "a.mha", "-o", "b.mha")[0] == 0
    )


FRAMES = np.stack([np.roll(texture((48, 48)), step, 0) for step in range(3)]).astype("f4")


@pytest.mark.parametrize("name", ["out.tif", "out.nrrd", "out.nii.gz"])
@pytest.mark.parametrize("axes", ["TYX", "TZYX"])
def test_a_time_axis_and_its_step_are_kept(command, name, axes):
    frames = FRAMES if axes == "TYX" else np.stack([FRAMES] * 4, axis=1)
    tifffile.imwrite("a.tif", frames, imagej=True, metadata={"axes": axes, "finterval": 0.5, "tunit": "min"})
    sitk.WriteTransform(sitk.TranslationTransform(len(axes) - 1), "still.tfm")
    sitk.WriteImage(sitk.GetImageFromArray(frames[0]), "grid.mha")
    assert command("apply", "still.tfm", "a.tif", "-r", "grid.mha", "-o", "first_" + name)[0] == 0
    assert command("apply", "still.tfm", "first_" + name, "-r", "grid.mha", "-o", name)[0] == 0
    found, timing = as_timed_frames(name)
    assert (timing.step, timing.is_in_seconds) == (30, True)
    np.testing.assert_allclose(np.squeeze([own.pixels for own in found]), frames, atol=1e-6)
    if name == "out.tif":
        assert tifffile.TiffFile(name).series[0].axes == axes


def test_serial_sections_stay_a_volume(command):
    write_image(hdmi.Image.from_array(FRAMES, spacing=(0.1, 0.1, 0.4)), Path("a.tif"))
    hdmi.correct_motion("a.tif", reference=0).save("out")
    np.testing.assert_allclose(hdmi.read_image("out/corrected.tif").grid.spacing, (0.1, 0.1, 0.4))


def test_slice_timing_is_kept_while_the_slices_are(command):
    series = nibabel.Nifti1Image(texture((10, 9, 4, 3)).astype("f4"), np.diag([2, 2, 3, 1]))
    series.header.set_dim_info(slice=2)
    series.header.set_slice_times([0, 0.5, 0.25, 0.75])
    series.header["toffset"] = 7
    series.to_filename("a.nii")
    first = nibabel.four_to_three(series)[0]
    same, other = (hdmi.load(np.eye(4), fixed=own).resample(series).header for own in (first, first.slicer[:, :, :3]))
    assert same.get_slice_times() == (0, 0.5, 0.25, 0.75) and same["toffset"] == other["toffset"] == 7
    assert other["slice_code"] == 0


def test_the_step_of_an_mgz_series(tmp_path):
    series = nibabel.MGHImage(texture((6, 6, 6, 3)).astype("f4"), np.eye(4))
    series.header["tr"] = 2500
    series.to_filename(tmp_path / "a.mgz")
    header = hdmi.load(np.eye(4), fixed=np.zeros((6, 6, 6))).resample(nibabel.load(tmp_path / "a.mgz")).header
    assert (header.get_zooms()[3], header.get_xyzt_units()[1]) == (2.5, "sec")


@pytest.mark.parametrize(
    "more", ["", 'labels: "time" "" "" ""\naxis 0 index type:=numeric\naxis 0 index values:=0 2 4\n']
)
def test_a_list_in_nrrd_is_the_frames_of_a_series(tmp_path, more):
    volumes = texture((4, 5, 6, 3)).astype("<f4")
    header = "NRRD0005\ntype: float\ndimension: 4\nspace: LPS\nsizes: 3 6 5 4\nendian: little\nencoding: raw\n"
    header += f"space directions: none (1,0,0) (0,1,0) (0,0,2)\nkinds: list domain domain domain\n{more}\n"
    (tmp_path / "a.nrrd").write_bytes(header.encode() + volumes.tobytes())
    frames, timing = as_timed_frames(tmp_path / "a.nrrd")
    np.testing.assert_array_equal(np.concatenate([own.pixels for own in frames], axis=-1), volumes)
    assert frames[0].grid.spacing.tolist() == [1, 1, 2] and timing.step == (2 if more else 1)


def write_map(name, pixels, metres=10, corner=(5e5, 9e6), system=32725, raster_type=1, tags=()):
    keys = 1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, raster_type, 3072, 0, 1, system
    place = [(33550, "d", 3, (metres, metres, 0)), (33922, "d", 6, (0, 0, 0, *corner, 0))]
    tifffile.imwrite(name, np.ascontiguousarray(pixels), extratags=[*place, (34735, "H", 16, keys), *tags])
    return name


def test_a_map_carries_its_coarser_band_and_keeps_its_tags(command):
    fixed, moving = shifted_views(96, (6, 4))
    write_map("fixed.tif", fixed), write_map("moving.tif", moving)
    write_map("coarse.tif", moving[20:].reshape(38, 2, 48, 2).mean(axis=(1, 3)), 20, (5e5, 9e6 - 200))
    PIL.Image.fromarray(fixed).save("plain.png")
    for name, shift in (("fixed.tif", (60, -40)), ("plain.png", (6, 4))):
        assert command("register", name, "moving.tif", "-o", "out", "--overwrite")[0] == 0
        centre = (result := hdmi.load("out")).fixed_grid.center
        np.testing.assert_allclose(result.points_to_moving([centre])[0] - centre, shift, rtol=0.01)
        assert command("apply", "out", "coarse.tif", "-o", f"on_{name}.tif")[0] == 0
        assert np.abs(tifffile.imread(f"on_{name}.tif") - fixed)[20:88, 4:88].mean() < 3
    assert command("register", "fixed.tif", "plain.png", "-o", "placed")[0] == 0
    for name in ("on_fixed.tif.tif", "placed/resampled.tif"):
        assert tifffile.TiffFile(name).geotiff_metadata == tifffile.TiffFile("fixed.tif").geotiff_metadata
    assert "Reproject" in command("apply", "out", write_map("other.tif", moving, system=32724), "-o", "no.tif")[1]


@pytest.mark.skipif(not shutil.which("gdalinfo"), reason="GDAL is not on the path")
@pytest.mark.parametrize("raster_type", [1, 2])
def test_gdal_places_a_map_as_we_do(command, raster_type):
    def gdal(name):
        about = json.loads(subprocess.run(["gdalinfo", "-json", name], capture_output=True, check=True).stdout)
        return about["cornerCoordinates"], about["coordinateSystem"], about["bands"][0]["noDataValue"]

    write_map("a.tif", np.ones((8, 12), "i2"), raster_type=raster_type, tags=[(42113, "s", 0, "-5")])
    write_image(image := hdmi.read_image("a.tif"), Path("b.tif"))
    corners = gdal("a.tif")[0]
    assert image.grid.corners()[[0, -1]].tolist() == [corners["upperLeft"], corners["lowerRight"]]
    assert gdal("b.tif") == gdal("a.tif")


@pytest.mark.parametrize(("dtype", "mark"), [("i2", -9999), ("f4", -3.4028235e38), ("u1", 255)])
def test_a_mark_for_no_data_is_neither_blended_nor_compared(tmp_path, dtype, mark):
    pixels, is_hole = shifted_views(48)[0].clip(max=250).astype(dtype), np.hypot(*np.indices((48, 48)) - 20) < 6
    pixels[is_hole] = mark
    source = write_map(tmp_path / "a.tif", pixels, tags=[(42113, "s", 0, "255")] * (mark == 255))
    shift, gaps = sitk.TranslationTransform(2, [5, 5]), write_map(tmp_path / "b.tif", np.where(is_hole, np.nan, pixels))
    moved, expected = (
        hdmi.load(shift, fixed=source).resample(own, fill=fill) for own, fill in ((source, None), (gaps, np.nan))
    )
    np.testing.assert_allclose(
        sitk.GetArrayFromImage(moved), np.nan_to_num(sitk.GetArrayFromImage(expected), nan=mark), atol=0.5
    )
    assert hdmi.Criterion(gaps, source).value(shift) == pytest.approx(hdmi.Criterion(gaps, gaps).value(shift), abs=1e-3)


def test_a_value_among_its_like_is_no_mark():
    assert no_data_of(hdmi.Image.from_array(np.arange(-32768, 0, dtype="i2").reshape(128, -1))) is None


@pytest.mark.parametrize("zoom", [0.5, 3])
def test_a_picture_of_another_size_is_laid_over_its_image(tmp_path, zoom):
    scene, labels = texture((40, 60)), np.pad(np.ones((20, 30), "u1"), [(4, 16), (22, 8)])
    PIL.Image.fromarray(labels).resize((int(60 * zoom), int(40 * zoom)), 0).save(path := tmp_path / "labels.png")
    still = hdmi.load(np.eye(3), fixed=scene, moving=scene)
    np.testing.assert_array_equal(sitk.GetArrayFromImage(still.resample(path, reference=scene)), labels)
    np.testing.assert_array_equal(hdmi.fuse_labels(scene, [(scene, path)], "rigid"), labels)
    for size in ((58, 39), (30, 30)):
        PIL.Image.new("L", size, 1).save(path)
        with pytest.raises(hdmi.InputError, match="no shrunk or enlarged copy"):
            hdmi.register(scene, scene, fixed_mask=path)


def test_a_result_from_thumbnails_carries_calibrated_slides(tmp_path):
    thumbnail, paths = np.zeros((24, 24)), (tmp_path / "fixed.tif", tmp_path / "moving.tif")
    for path, view, step in zip(paths, shifted_views(96, (8, 4)), (2e-3, 3e-3), strict=True):
        write_image(hdmi.Image.from_array(view, spacing=step), path)
    mapping = hdmi.load(sitk.TranslationTransform(2, [2, 1]), fixed=thumbnail, moving=thumbnail)
    for reference, spacing in ((None, 1), (paths[0], 2e-3)):
        moved = mapping.resample(paths[1], reference=reference)
        np.testing.assert_array_equal(sitk.GetArrayFromImage(moved)[:90, :86], tifffile.imread(paths[0])[:90, :86])
        assert moved.GetSpacing() == pytest.approx((spacing, spacing))
