"""Files are placed as ITK places them, in the unit that they state, and only space is taken for space."""

import re
import struct
import zlib
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
import tifffile
from dicoms import save_folder
from PIL import Image as Pillow
from scenes import error, oblique_grid, shifted_views, texture
from scipy.spatial.transform import Rotation

import itk_hdmi as hdmi
from itk_hdmi.grid import Grid
from itk_hdmi.io.images import as_image
from itk_hdmi.io.series import as_frames

STACK = np.random.default_rng(0).integers(1, 255, (6, 9, 8), np.uint8)
AFFINE = oblique_grid([8, 9, 6], 0).index_to_physical


def random_nifti(seed, kind=nibabel.Nifti1Image):
    rng = np.random.default_rng(seed)
    image = kind(STACK.T[..., 0] if seed % 3 == 0 else STACK.T, None)
    qform = np.eye(4)
    qform[:3] = np.c_[Rotation.random(rng=rng).as_matrix() * rng.uniform(0.5, 3, 3), rng.normal(0, 50, 3)]
    change = [np.eye(4), np.diag([1.1, 0.9, 1, 1]), np.eye(4) + 0.2 * np.eye(4, k=1), AFFINE][rng.integers(4)]
    image.header.set_qform(qform, int(rng.integers(3)))
    image.header.set_sform(qform @ change, int(rng.integers(5)))
    image.header.set_xyzt_units(["unknown", "mm", "micron", "meter"][rng.integers(4)])
    return image


@pytest.mark.parametrize("seed", range(60))
def test_any_nifti_is_placed_as_in_itk(tmp_path, seed):
    nibabel.save(image := random_nifti(seed), path := tmp_path / "a.nii")
    nibabel.save(random_nifti(seed, nibabel.Nifti2Image), tmp_path / "two.nii")
    grid = hdmi.read_image(path).grid
    assert grid.matches(hdmi.read_image(tmp_path / "two.nii").grid) and grid.matches(
        as_image(nibabel.load(path), "").grid
    )
    try:
        assert grid.matches(Grid.of(sitk.ReadImage(path)))
    except RuntimeError:  # where ITK gives up, the sform holds
        assert grid.dimension == 2 or grid.direction[2] == pytest.approx(
            image.get_sform()[2, :3] / np.linalg.norm(image.get_sform()[:3, :3], axis=0), abs=1e-5
        )


def test_a_negative_pixdim_flips_its_axis_as_in_itk(tmp_path):
    nibabel.save(nibabel.Nifti1Image(STACK.T, None), path := tmp_path / "a.nii")
    path.write_bytes(path.read_bytes()[:84] + struct.pack("<f", -2) + path.read_bytes()[88:])
    assert hdmi.read_image(path).grid.matches(Grid.of(sitk.ReadImage(path)))


def test_mgz_and_nibabel_images_equal_their_nifti_twin(tmp_path):
    nibabel.save(nibabel.Nifti1Image(STACK.T, AFFINE), tmp_path / "a.nii")
    nibabel.save(nibabel.MGHImage(STACK.T, AFFINE), tmp_path / "a.mgz")
    twin, edited = hdmi.Image.from_sitk(sitk.ReadImage(tmp_path / "a.nii")), nibabel.Nifti1Image(STACK.T, np.eye(4))
    edited.affine[:] = AFFINE
    for source in (
        tmp_path / "a.mgz",
        nibabel.load(tmp_path / "a.mgz"),
        nibabel.Nifti1Image(STACK.T[..., None], AFFINE),
        edited,
    ):
        image = as_image(source, "image")
        assert image.grid.matches(twin.grid) and np.array_equal(image.pixels, twin.pixels)
    assert len(as_frames(nibabel.Nifti1Image(np.stack([STACK.T] * 3, axis=-1), AFFINE))) == 3


def test_nibabel_images_come_back_as_such_and_their_arrays_are_not_misread():
    fixed, moving = (nibabel.Nifti1Image(view.T, np.diag([2, 2, 2, 1])) for view in shifted_views(64, (2, 1)))
    result = hdmi.register(fixed, moving, "translation", search=False)
    moved = result.resample()
    np.testing.assert_array_equal(moved.affine, fixed.affine)
    assert np.abs(moved.get_fdata() - fixed.get_fdata())[:60, :60].mean() < 0.5
    with pytest.raises(hdmi.InputError, match="transpose"):
        result.resample(moving.get_fdata())
    np.testing.assert_allclose(result.resample(moving.get_fdata().T), moved.get_fdata().T, atol=0.5)


@pytest.mark.parametrize("shape", [(64, 64, 5), (6, 64, 80), (128, 100, 31), (40, 256, 256), (400, 340, 103)])
def test_an_array_that_may_have_channels_is_refused(shape):
    with pytest.raises(hdmi.InputError, match="channel_axis"):
        as_image(np.zeros(shape, np.uint8), "image")


@pytest.mark.parametrize("shape", [(12, 14, 16), (35, 50, 35), (30, 64, 64), (100, 512, 512)])
def test_other_arrays_are_volumes(shape):
    assert as_image(np.zeros(shape, np.uint8), "image").grid.shape == shape


def nrrd(path, fields):
    path.write_bytes(
        f"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 8 9 6\nencoding: raw\n{fields}\n\n".encode() + bytes(STACK)
    )


def metaimage(path, fields, content=None):
    header = f"NDims = 3\n{fields}\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    path.write_bytes(header.encode() + (content or bytes(STACK)))


def imagej(path, metadata):
    tifffile.imwrite(path, STACK, imagej=True, resolution=(0.5, 0.25), metadata={"axes": "ZYX"} | metadata)


def ome(path, metadata):
    tifffile.imwrite(
        path, STACK, ome=True, metadata={"axes": "ZYX"} | {f"PhysicalSize{k}": v for k, v in metadata.items()}
    )


DIRECTIONS = "space: LPS\nspace directions: (2,0,0) (0,4,0) (0,0,5)\n"


@pytest.mark.parametrize(
    ("name", "write", "stated", "spacing"),
    [
        ("a.tif", imagej, {"unit": "nm", "zunit": "um", "spacing": 5}, (2e-6, 4e-6, 5e-3)),
        ("a.tif", imagej, {"unit": "\\u00B5m", "yunit": "mm"}, (2e-3, 4, 1e-3)),
        ("a.tif", imagej, {"unit": "\\u00C5", "spacing": 5}, (2e-7, 4e-7, 5e-7)),
        ("a.tif", imagej, {"unit": "inch", "spacing": 5}, (50.8, 101.6, 127)),
        ("a.tif", imagej, {"unit": "inch"}, (1, 1, 1)),
        ("a.tif", imagej, {"unit": "pixel", "spacing": 5}, (2, 4, 5)),
        ("a.tif", ome, {"X": 2, "XUnit": "Å", "Y": 4, "YUnit": "pm", "Z": 5, "ZUnit": "in"}, (2e-7, 4e-9, 127)),
        ("a.tif", ome, {"X": 2, "Y": 2}, (2e-3, 2e-3, 2e-3)),
        ("a.nrrd", nrrd, DIRECTIONS + 'space units: "microns" "um" "cm"', (2e-3, 4e-3, 50)),
        ("a.nrrd", nrrd, 'spacings: 2 4 5\nunits: "m" "m" "mm"', (2e3, 4e3, 5)),
        ("a.mha", metaimage, "DimSize = 8 9 6\nDistanceUnits = um\nElementSpacing = 2 4 5", (2e-3, 4e-3, 5e-3)),
    ],
)
def test_stated_units_are_honoured_on_every_axis(tmp_path, name, write, stated, spacing):
    write(tmp_path / name, stated)
    np.testing.assert_allclose(hdmi.read_image(tmp_path / name).grid.spacing, spacing, rtol=1e-6)


def test_images_in_different_units_get_a_message_and_a_small_tile_does_not():
    first, second = (hdmi.Image.from_array(texture((64, 64)), spacing=spacing) for spacing in (1, 0.01))
    for call in (
        lambda: hdmi.register(first, second),
        lambda: hdmi.Criterion(second, first),
        lambda: hdmi.register_group([first, first, second]),
        lambda: hdmi.register(first, first, fixed_mask=second),
    ):
        with pytest.raises(hdmi.InputError, match="100-fold.*units"):
            call()
    strip = texture((40, 4000))
    assert hdmi.Criterion(strip[:, :40], strip).value(sitk.TranslationTransform(2)) > 0


def wells(path, _):
    with tifffile.TiffWriter(path, ome=True) as file:
        for well in STACK:
            file.write(well, metadata={"axes": "YX"})


@pytest.mark.parametrize(
    ("name", "write", "stated"),
    [
        ("a.tif", wells, None),
        ("a.tif", imagej, {"axes": "TYX", "unit": "um"}),
        ("a.tif", lambda path, axes: tifffile.imwrite(path, STACK, metadata={"axes": axes}), "RYX"),
        ("a.nrrd", nrrd, "kinds: domain domain time"),
        ("a.nrrd", nrrd, 'spacings: 1 1 40\nunits: "mm" "mm" "ms"'),
    ],
)
def test_times_and_wells_are_frames_and_no_volume(tmp_path, name, write, stated):
    write(tmp_path / name, stated)
    with pytest.raises(hdmi.InputError, match="register_group"):
        hdmi.read_image(tmp_path / name)
    np.testing.assert_array_equal([frame.pixels[..., 0] for frame in as_frames(tmp_path / name)], STACK)


def test_a_list_or_a_leading_time_axis_is_not_space(tmp_path):
    nrrd(tmp_path / "a.nrrd", "kinds: domain domain list")
    assert hdmi.read_image(tmp_path / "a.nrrd").pixels.shape == (9, 8, 6)
    nrrd(tmp_path / "a.nrrd", "kinds: time domain domain")
    with pytest.raises(hdmi.InputError, match="time"):
        hdmi.read_image(tmp_path / "a.nrrd")


def taller_tiff(path, options):
    tifffile.imwrite(path, STACK[0], metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+b") as file:
        file.pages[0].tags["ImageLength"].overwrite(90)


def edited(path, change):
    """A file that is whole, under a header that promises more."""
    if path.suffix == ".vtk":
        sitk.WriteImage(sitk.GetImageFromArray(STACK), path)
    else:
        tifffile.imwrite(path, STACK, metadata={"axes": "ZYX"}, **{path.stem: True})
    content = path.read_bytes()
    for old, new in change.items():
        assert old in content
        content = content.replace(old, new)
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "write", "stated"),
    [
        ("a.tif", taller_tiff, {"compression": "zlib"}),
        ("a.tif", taller_tiff, {"tile": (16, 16)}),
        ("a.tif", taller_tiff, {}),
        ("ome.tif", edited, {b'SizeZ="6"': b'SizeZ="9"'}),
        ("imagej.tif", edited, {b"images=6": b"images=9", b"slices=6": b"slices=9"}),
        ("a.vtk", edited, {b"8 9 6": b"8 9 60"}),
        ("a.mha", lambda p, f: metaimage(p, f, zlib.compress(STACK)), "DimSize = 8 9 7\nCompressedData = True"),
    ],
)
def test_missing_data_is_never_filled_in(tmp_path, name, write, stated):
    write(tmp_path / name, stated)
    with pytest.raises(hdmi.InputError, match="truncated|missing"):
        hdmi.read_image(tmp_path / name)


def with_dpi(path, view):
    Pillow.fromarray(view).save(path, "JPEG", dpi=(300, 300), quality=98)


def with_exif(path, view):
    exif = Pillow.Exif()
    exif[0x0112] = 6
    Pillow.fromarray(np.rot90(view)).save(path, "JPEG", quality=98, exif=exif)


def calibrated(path, view):
    tifffile.imwrite(path, view, imagej=True, resolution=(2, 2), metadata={"unit": "um"})


def tilted(path, view):
    """Each slice shows other rows. Were they in order, the volume would look the same along a slanted line."""
    save_folder(path, [{"pixels": view[7 * z % 17 :][:60], "position": (0, 0.5 * z, 2 * z)} for z in range(16)])


@pytest.mark.parametrize(
    ("write", "suffix"), [(with_dpi, ".jpg"), (with_exif, ".jpg"), (calibrated, ".tif"), (tilted, "")]
)
def test_the_docs_lines_make_our_transform_apply_in_simpleitk(command, tmp_path, write, suffix):
    paths = [f"{side}{suffix}" for side in ("fixed", "moving")]
    for path, view in zip(paths, shifted_views(80, (3, 2)), strict=True):
        write(tmp_path / path, view)
    assert command("register", *paths, "-t", "translation", "--no-search", "-qo", "result")[0] == 0
    page = (Path(__file__).parents[1] / "docs/files.md").read_text("utf-8")
    block = next(block for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "to_sitk" in block)
    exec(block.replace("fixed.mha", paths[0]).replace("moving.mha", paths[1]), names := {"sitk": sitk, "hdmi": hdmi})
    difference = sitk.GetArrayFromImage(names["moved"]) - sitk.GetArrayFromImage(names["fixed"]).astype(float)
    assert np.abs(difference[..., 8:-8, 8:-8]).mean() < 1.5
    assert error(names["fixed_to_moving"], sitk.ReadTransform("result/fixed_to_moving.tfm")) < 0.3
