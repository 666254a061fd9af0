import gzip
import shutil
import struct
import zlib

import imagecodecs
import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from PIL import Image as Pillow
from scenes import oblique_grid, texture

import itk_hdmi as hdmi
from itk_hdmi.grid import Grid
from itk_hdmi.images.labels import looks_like_labels
from itk_hdmi.images.resampling import resample
from itk_hdmi.io.formats import suffix_for, write_image
from itk_hdmi.io.series import as_frames

GREY = (texture((40, 52)) * 30 + 128).clip(0, 255).astype(np.uint8)
VOLUME = hdmi.Image((texture((12, 14, 16, 1)) * 999).astype(np.int16), oblique_grid([16, 14, 12], 0))


def assert_same(image, other):
    np.testing.assert_array_equal(image.pixels, other.pixels)
    assert image.grid.matches(other.grid)


@pytest.mark.parametrize("name", ["a.nii", "a b é.nii.gz", "a.nrrd", "a.mha", "a.mhd", "a.hdr"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("dimension", [2, 3])
def test_what_simpleitk_writes_is_read_as_it_reads_it(tmp_path, name, channels, dimension):
    grid = oblique_grid([16, 14, 12][:dimension], 0)
    image = hdmi.Image(texture((*grid.shape, channels)).astype(np.float32), grid)
    sitk.WriteImage(image.to_sitk(), tmp_path / name)
    assert_same(hdmi.read_image(tmp_path / name), image)


@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 4)])
@pytest.mark.parametrize("unit", ["mm", "micron"])
def test_nifti_forms_are_chosen_as_in_itk(tmp_path, codes, unit):
    file = nibabel.Nifti1Image(VOLUME.pixels[..., 0].T, None)
    file.header.set_xyzt_units(unit)
    file.set_qform(VOLUME.grid.index_to_physical, codes[0])
    file.set_sform(VOLUME.grid.cropped([3, 2, 1], VOLUME.grid.size).index_to_physical, codes[1])
    nibabel.save(file, tmp_path / "a.nii")
    assert_same(hdmi.read_image(tmp_path / "a.nii"), hdmi.Image.from_sitk(sitk.ReadImage(tmp_path / "a.nii")))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "LA"])
def test_grey_in_any_guise_gives_the_same_value(tmp_path, mode, suffix):
    Pillow.fromarray(GREY).convert(mode).save(tmp_path / f"a{suffix}", dpi=(300, 300))
    shift = sitk.TranslationTransform(2, [0.3, 1])
    assert hdmi.Criterion(tmp_path / f"a{suffix}", GREY).value(shift) == pytest.approx(
        hdmi.Criterion(GREY, GREY).value(shift), abs=1e-5
    )


def test_transparent_and_nan_pixels_are_outside_the_mask(tmp_path):
    inside, shift = np.indices(GREY.shape)[1] < 35, sitk.TranslationTransform(2, [0.3, 1])
    Pillow.fromarray(np.dstack([GREY * inside, 255 * inside]).astype(np.uint8)).save(tmp_path / "a.png")
    nibabel.save(nibabel.Nifti2Image(np.where(inside, GREY, np.nan).T, np.diag([-1, -1, 1, 1])), tmp_path / "a.nii")
    expected = hdmi.Criterion(GREY, GREY, moving_mask=inside, voxel_size=2).value(shift)
    for name in ("a.png", "a.nii"):
        assert hdmi.Criterion(GREY, tmp_path / name, voxel_size=2).value(shift) == pytest.approx(expected)


def test_photographs_are_in_pixels_and_upright(tmp_path):
    exif = Pillow.Exif()
    exif[0x0112] = 6  # turn clockwise to view
    Pillow.fromarray(GREY).save(tmp_path / "a.jpg", dpi=(72, 72), quality=98)
    Pillow.fromarray(np.rot90(GREY)).save(tmp_path / "b.png", "JPEG", dpi=(300, 300), quality=98, exif=exif)
    first, second = hdmi.read_image(tmp_path / "a.jpg"), hdmi.read_image(tmp_path / "b.png")
    assert first.grid.matches(second.grid) and np.abs(first.pixels.astype(int) - second.pixels).max() < 6


def test_measured_spacing_and_deep_colour_are_kept(tmp_path):
    image = hdmi.Image.from_array(GREY, spacing=[0.5, 0.25])
    for name in ("itk.png", "itk.tif"):
        sitk.WriteImage(image.to_sitk(), tmp_path / name)
        assert_same(hdmi.read_image(tmp_path / name), image)
    stack = np.random.default_rng(0).integers(0, 60000, (5, 2, 8, 9), np.uint16)
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 3.0}
    tifffile.imwrite(tmp_path / "fiji.tif", stack, imagej=True, resolution=(2, 2), metadata=metadata)
    assert_same(
        hdmi.read_image(tmp_path / "fiji.tif"), hdmi.Image.from_array(stack, channel_axis=1, spacing=[5e-4, 5e-4, 3e-3])
    )
    deep = np.ascontiguousarray(stack[:3, 0].T)
    (tmp_path / "deep.png").write_bytes(imagecodecs.png_encode(deep))
    tifffile.imwrite(tmp_path / "lzw.tif", deep, compression="lzw")
    for name in ("deep.png", "lzw.tif"):
        np.testing.assert_array_equal(hdmi.read_image(tmp_path / name).pixels, deep)


@pytest.mark.parametrize("kept", [0, 0.1, 0.6, 0.95])
@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz", "a.nrrd", "z.nrrd", "a.mha", "z.mha", "a.tif", "a.png", "a.jpg"])
def test_truncated_files_are_refused(tmp_path, name, kept):
    path = tmp_path / name
    sitk.WriteImage(
        sitk.GetImageFromArray(GREY) if path.suffix in (".png", ".jpg") else VOLUME.to_sitk(), path, name[0] == "z"
    )
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(hdmi.InputError, match=name):
        hdmi.read_image(path)


def test_a_header_that_promises_too_much_is_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape([30000] * 3)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    (tmp_path / "a.mha").write_text(
        "NDims = 3\nDimSize = 30000 30000 30000\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    )
    (tmp_path / "a.nrrd").write_text("NRRD0004\ntype: uchar\ndimension: 2\nsizes: 3000000 3000000\nencoding: raw\n\n")
    png = imagecodecs.png_encode(GREY)
    chunk = b"IHDR" + struct.pack(">II", 900_000, 900_000) + png[24:29]
    (tmp_path / "a.png").write_bytes(png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:])
    for path in tmp_path.iterdir():
        with pytest.raises(hdmi.InputError, match="header promises"):
            hdmi.read_image(path)


@pytest.mark.parametrize("like", ["x.png", "x.JPG", "x.tif", "x.nii.gz", "x.nhdr", "dicom"])
@pytest.mark.parametrize(
    ("shape", "dtype", "has_alpha"),
    [
        ((9, 8, 1), "u2", False),
        ((9, 8, 2), "u1", True),
        ((9, 8, 3), "u1", False),
        ((9, 8, 4), "u1", True),
        ((9, 8, 6), "f4", False),
        ((5, 9, 8, 1), "i8", False),
        ((5, 9, 8, 2), "f8", False),
    ],
)
@pytest.mark.parametrize("oblique", [False, True])
def test_writing_loses_nothing(tmp_path, like, shape, dtype, has_alpha, oblique):
    size = shape[-2::-1]
    grid = oblique_grid(size, 1) if oblique else Grid.create(size, 0.5)
    image = hdmi.Image((np.random.default_rng(0).random(shape) * 250).astype(dtype), grid, has_alpha=has_alpha)
    path = tmp_path / f"out{suffix_for(image, like)}"
    write_image(image, path)
    assert_same(hdmi.read_image(path), image)
    assert hdmi.read_image(path).pixels.dtype == dtype


def test_labels_are_told_from_intensities():
    labels = (texture((60, 60), blur=9) * 3).astype(int) + 100 * np.indices((60, 60)).sum(axis=0) // 999
    parcels = np.kron(np.arange(400).reshape(20, 20), np.ones((4, 4)))
    assert all(looks_like_labels(hdmi.Image.from_array(array)) for array in (labels, parcels, GREY > 128))
    assert not any(looks_like_labels(hdmi.Image.from_array(array)) for array in (GREY, np.pad(GREY, 99), parcels + 0.5))


def test_cubic_resampling_keeps_nan_local():
    image = hdmi.Image.from_array(np.where(np.indices(GREY.shape)[0] == 3, np.nan, GREY))
    moved = resample(image, image.grid, sitk.TranslationTransform(2, [0.5, 0.5]), "cubic").pixels[..., 0]
    assert np.flatnonzero(np.isnan(moved).any(axis=1)).tolist() == [2, 3]


SERIES = {"int16_slope_intercept_4d.nii": 20, "nifti2.nii.gz": 2, "oblique_4d.nii.gz": 2}
MISREAD_BY_ITK = ("nan_background", "six_band", "grey_alpha", "nifti2")


def test_every_awkward_file(data):
    for path in sorted((data / "awkward").iterdir()):
        if path.name in SERIES:
            with pytest.raises(hdmi.InputError, match=r"4 axes.*register_group"):
                hdmi.read_image(path)
            assert len(as_frames(path)) == SERIES[path.name]
        elif path.suffix != ".zraw" and not any(part in path.name for part in MISREAD_BY_ITK):
            image, reference = hdmi.read_image(path), hdmi.Image.from_sitk(sitk.ReadImage(path))
            np.testing.assert_allclose(image.pixels, reference.pixels, rtol=1e-6, err_msg=path.name)
            assert path.suffix == ".tif" or image.grid.matches(reference.grid), path.name


def test_files_that_itk_misreads(data):
    def read(name):
        return hdmi.read_image(data / "awkward" / name)

    assert np.isnan(read("nan_background_spm.nii").pixels).sum() == 153
    assert_same(read("made_nan_background.nii.gz"), read("made_nan_background.mha"))
    np.testing.assert_array_equal(
        read("six_band_geotiff.tif").pixels, hdmi.read_image(data / "landsat/six_band.mha").pixels
    )
    assert all(read(name).has_alpha for name in ("made_grey_alpha.png", "made_rgba.png", "rgba.nrrd"))


def test_dicom_series_equal_their_nifti_twins(data):
    for name in ("STS_002_MR_T1", "STS_002_PET"):
        series, twin = hdmi.read_image(data / "dicom" / name), hdmi.read_image(data / f"sts_pet_ct_mr/{name}.nii.gz")
        np.testing.assert_allclose(series.pixels, twin.pixels, rtol=1e-5, atol=1e-3)
        assert series.grid.matches(twin.grid)
    folder = str(data / "dicom/itk_oblique_mr")
    reference = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(folder))
    assert_same(hdmi.read_image(folder), hdmi.Image.from_sitk(reference))


def test_dicom_folders_that_are_no_single_whole_series(data, tmp_path):
    names = [
        sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(data / "dicom" / name))
        for name in ("STS_002_MR_T1", "STS_002_PET")
    ]

    def folder_of(label, files):
        (tmp_path / label).mkdir()
        for number, file in enumerate(files):
            shutil.copyfile(file, tmp_path / label / f"{number:03}.dcm")
        return tmp_path / label

    cut = folder_of("cut", names[0])
    (cut / "000.dcm").write_bytes((cut / "000.dcm").read_bytes()[:-3000])
    for folder, message in [
        (folder_of("two", names[0] + names[1]), r"--series NAME(.|\n)*  MR  (.|\n)*  PT  "),
        (folder_of("gap", names[0][:9] + names[0][10:]), "some are missing"),
        (folder_of("none", []), "no DICOM files"),
        (cut, "truncated"),
    ]:
        with pytest.raises(hdmi.InputError, match=message):
            hdmi.read_image(folder)
    uid = sitk.ImageSeriesReader.GetGDCMSeriesIDs(str(data / "dicom/STS_002_PET"))[0]
    assert hdmi.read_image(tmp_path / "two", series=uid).grid.size.tolist() == [30, 27, 48]


def test_a_truncated_transform_is_refused(tmp_path):
    sitk.WriteTransform(sitk.Euler2DTransform([3, 4], 0.2, [5, 6]), path := tmp_path / "a.tfm")
    path.write_text(path.read_text().partition("FixedParameters")[0])
    with pytest.raises(hdmi.InputError, match="truncated"):
        hdmi.register(GREY, GREY, initial=path)
