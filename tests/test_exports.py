"""Transforms to and from other tools, on oblique and flipped grids. ANTs runs from the folder in ITK_HDMI_ANTS."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scenes import oblique_grid, rigid, texture

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.recipes.pair import as_initial


def mapping_of(dimension, is_bent=False, flips=(-1, 1)):
    """Writes fixed.nii.gz and moving.nii.gz. The moving image covers all of the fixed one."""
    rng = np.random.default_rng(0)
    for name, size, seed, flip in zip(("fixed", "moving"), ([14, 12, 10], [60, 56, 58]), (1, 2), flips, strict=True):
        grid = oblique_grid(size[:dimension], seed)
        turned = replace(grid, direction=grid.direction * [1, flip, 1][:dimension], spacing=grid.spacing * seed / 2)
        grid = replace(turned, origin=turned.origin + grid.center - turned.center)
        sitk.WriteImage(grid.stamp(sitk.GetImageFromArray(texture(grid.shape, seed).astype("f4"))), f"{name}.nii.gz")
    linear = np.eye(dimension) + rng.normal(0, 0.08, (dimension, dimension))
    transform = sitk.AffineTransform(linear.ravel().tolist(), [2, -1, 3][:dimension], grid.center.tolist())
    if is_bent:
        spline = sitk.BSplineTransformInitializer(sitk.ReadImage("moving.nii.gz"), [3] * dimension)
        spline.SetParameters(rng.normal(0, 2, spline.GetNumberOfParameters()).tolist())
        transform = sitk.CompositeTransform([transform, spline])
    sitk.WriteTransform(transform, "ours.h5")
    return hdmi.load("ours.h5", fixed="fixed.nii.gz", moving="moving.nii.gz")


IMAGES = "--fixed", "fixed.nii.gz", "--moving", "moving.nii.gz"


def assert_same(image, other, tolerance=2e-3):
    first, second = (sitk.ReadImage(own) if isinstance(own, str) else own for own in (image, other))
    np.testing.assert_allclose(sitk.GetArrayFromImage(first), sitk.GetArrayFromImage(second), atol=tolerance)


@pytest.fixture
def ants():
    """In a process of its own, since it brings its own NumPy and ITK."""
    if not os.path.isdir(folder := os.environ.get("ITK_HDMI_ANTS", "")):
        pytest.skip("ITK_HDMI_ANTS does not name a folder with ANTsPy")
    start = "import ants\nfixed, moving = map(ants.image_read, ['fixed.nii.gz', 'moving.nii.gz'])\n"
    return lambda script: subprocess.run(
        [sys.executable, "-c", start + script], env=os.environ | {"PYTHONPATH": folder}, check=True
    )


@pytest.mark.parametrize("dimension", [2, 3])
@pytest.mark.parametrize("is_bent", [False, True])
def test_ants_applies_our_files(dimension, is_bent, command, ants):
    mapping, names = mapping_of(dimension, is_bent), ["out.h5", "out.nii.gz"] + ["out.mat"] * (not is_bent)
    for name, to in [*((name, "ants") for name in names), ("back.nii.gz", "inverse")]:
        assert command("export", "ours.h5", *IMAGES, "--to", to, "-o", name)[0] == 0
    ants(
        f"for name in {names}: "
        "ants.apply_transforms(fixed, moving, [name], whichtoinvert=[False]).to_file(name + '.mha')\n"
        "ants.apply_transforms(moving, fixed, ['back.nii.gz']).to_file('back.mha')"
    )
    for name in names:
        assert_same(f"{name}.mha", mapping.resample())
    assert_same("back.mha", sitk.Resample(*map(sitk.ReadImage, IMAGES[1::2]), mapping.moving_to_fixed))


def test_we_apply_the_files_of_ants(command, ants):
    sitk.WriteImage(mapping_of(3, True).resample(reference="moving.nii.gz", fill=0), "fixed.nii.gz")
    ants(
        "found = ants.registration(fixed, moving, 'SyN', outprefix='./a', "
        "reg_iterations=(8, 0), aff_iterations=(20, 0, 0, 0))\n"
        "ants.apply_transforms(fixed, moving, found['fwdtransforms']).to_file('there.mha')\n"
        "ants.apply_transforms(moving, fixed, found['invtransforms'], whichtoinvert=[True, False]).to_file('back.mha')"
    )
    whole = hdmi.load(hdmi.chain("a1Warp.nii.gz", "a0GenericAffine.mat"), fixed="fixed.nii.gz")
    assert_same("there.mha", whole.resample("moving.nii.gz", fill=0))
    links = "inverse:a0GenericAffine.mat", "fixed.nii.gz", "--then", "a1InverseWarp.nii.gz"
    assert command("apply", *links, "-r", "moving.nii.gz", "--fill", 0, "-o", "ours.mha")[0] == 0
    assert_same("back.mha", "ours.mha")


@pytest.mark.parametrize("flips", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
@pytest.mark.parametrize(("to", "name", "theirs"), [("fsl", "out.mat", "fsl"), ("freesurfer", "out.lta", "fs")])
def test_nitransforms_applies_our_files_and_we_read_them_back(to, name, theirs, flips, command):
    from nitransforms import linear
    from nitransforms.resampling import apply

    mapping = mapping_of(3, flips=flips)
    assert command("export", "ours.h5", *IMAGES, "--to", to, "-o", name)[0] == 0
    fixed, moving = nibabel.load("fixed.nii.gz"), nibabel.load("moving.nii.gz")
    moved = apply(linear.load(name, theirs, reference=fixed, moving=moving), moving, fixed, order=1)
    np.testing.assert_allclose(moved.get_fdata().T, sitk.GetArrayFromImage(mapping.resample()), atol=2e-3)
    options = ["--from", "fsl", "-r", "fixed.nii.gz"] * (to == "fsl")
    assert command("apply", name, "moving.nii.gz", *options, "-o", "in.nii.gz")[0] == 0
    assert_same("in.nii.gz", mapping.resample())


@pytest.mark.parametrize("flips", [(1, -1), (-1, 1)])
def test_fsls_matrix_follows_its_definition(flips, command):
    """It takes moving voxels to fixed ones, in millimetres, with x reversed where the determinant is positive."""
    (mapping := mapping_of(3, flips=flips)).export("out.mat", "fsl")

    def in_fsl(point, name):
        image = sitk.ReadImage(name)
        index = np.array(image.TransformPhysicalPointToContinuousIndex(point))
        index[0] = image.GetWidth() - 1 - index[0] if np.linalg.det(nibabel.load(name).affine) > 0 else index[0]
        return [*index * image.GetSpacing(), 1]

    point = [98.0, -57, 33]
    moved = np.loadtxt("out.mat") @ in_fsl(mapping.fixed_to_moving.TransformPoint(point), "moving.nii.gz")
    np.testing.assert_allclose(moved, in_fsl(point, "fixed.nii.gz"), atol=1e-3)


def test_freesurfers_source_is_the_moving_image_whoever_wrote_the_file(command):
    from nitransforms import linear

    (mapping := mapping_of(3)).export("ours.lta", "freesurfer")
    assert "volume = 60 56 58" in Path("ours.lta").read_text().partition("dst volume")[0]
    theirs = linear.load("ours.lta", "fs", reference="fixed.nii.gz")
    theirs.to_filename("theirs.lta", "fs", nibabel.load("moving.nii.gz"))
    assert_same(hdmi.load("theirs.lta").resample("moving.nii.gz"), mapping.resample())


def test_a_matrix_a_field_and_a_jacobian(command):
    (mapping := mapping_of(3)).export("m.txt", "matrix")
    np.testing.assert_array_equal(hdmi.load("m.txt").matrix, mapping.matrix)
    np.savetxt("bare.txt", np.loadtxt("m.txt"))
    np.testing.assert_array_equal(hdmi.load("bare.txt", format="matrix").matrix, mapping.matrix)
    mapping.export("j.nii.gz", "jacobian")
    np.testing.assert_allclose(nibabel.load("j.nii.gz").get_fdata(), np.linalg.det(mapping.matrix), rtol=1e-6)
    (bent := mapping_of(3, True)).export("f.nii.gz", "field")
    assert_same(hdmi.load("f.nii.gz", fixed="fixed.nii.gz").resample("moving.nii.gz"), bent.resample())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ours.h5", *IMAGES, "--to", "fsl", "-o", "o.mat"], "deformation. End the name with .nii.gz"),
        (["ours.h5", *IMAGES, "--to", "ants", "-o", "o.mat"], ".h5 or .nii.gz"),
        (["ours.h5", "--to", "field", "-o", "o.nii.gz"], "fixed image's grid"),
        (["bare.mat", "--to", "ants", "-o", "o.mat"], "bare matrix"),
        (["bare.mat", "--from", "fsl", "--to", "ants", "-o", "o.mat"], "grids of both"),
        (["cut.lta", "--to", "ants", "-o", "o.mat"], "whole file"),
        (["inverse:ours.h5", "--to", "ants", "-o", "ours.h5", "--overwrite"], "is an input"),
    ],
)
def test_refusals(arguments, message, command):
    mapping_of(3, True)
    np.savetxt("bare.mat", np.eye(4))
    Path("cut.lta").write_text("type = 1\nnxforms = 1\n")
    status, printed = command("export", *arguments)
    assert status == 1 and message in printed and not list(Path().glob("o.*"))


def move_the_sform(name, seed):
    """As a tool does that updates only the sform. ITK goes on by the qform."""
    image, change = nibabel.load(name, mmap=False), from_sitk(rigid(3, seed)).matrix
    moved = nibabel.Nifti1Image(image.get_fdata(dtype="f4"), None, image.header)
    moved.set_sform(change @ image.affine, "aligned")
    moved.to_filename(name)
    assert not np.allclose(np.abs(hdmi.read_image(name).grid.origin), np.abs(moved.affine[:3, 3]), atol=0.1)


def in_voxels(mapping, points):
    """Where a mapping takes voxels of the fixed image, in voxels of the moving one."""
    fixed, moving = (hdmi.read_image(name).grid for name in IMAGES[1::2])
    return moving.to_index(mapping.points_to_moving(fixed.to_physical(points)))


VOXELS = np.random.default_rng(0).integers(10, size=(30, 3))


def test_freesurfer_places_an_image_by_its_sform(command):
    from nitransforms import linear

    mapping_of(3)
    move_the_sform("fixed.nii.gz", 1), move_the_sform("moving.nii.gz", -2)
    (mapping := hdmi.load("ours.h5", fixed="fixed.nii.gz", moving="moving.nii.gz")).export("a.lta", "freesurfer")
    fixed, moving = (nibabel.load(name).affine for name in IMAGES[1::2])
    theirs = np.linalg.inv(moving) @ linear.load("a.lta", "fs").matrix @ fixed
    np.testing.assert_allclose(nibabel.affines.apply_affine(theirs, VOXELS), in_voxels(mapping, VOXELS), atol=1e-3)

    still = hdmi.load(np.eye(4), fixed="fixed.nii.gz", moving="fixed.nii.gz")
    for read in (
        hdmi.load("a.lta", fixed="fixed.nii.gz", moving="moving.nii.gz"),
        hdmi.load(hdmi.chain(still, "a.lta"), moving="moving.nii.gz"),
    ):
        np.testing.assert_allclose(read.matrix, mapping.matrix, atol=1e-3)
    assert command("apply", "a.lta", "moving.nii.gz", "-r", "fixed.nii.gz", "-o", "a.nii.gz")[0] == 0
    assert_same("a.nii.gz", mapping.resample())
    assert hdmi.read_image("a.nii.gz").grid.matches(mapping.fixed_grid)
    np.testing.assert_allclose(
        from_sitk(as_initial("a.lta", "affine", mapping.spaces)).map(VOXELS),
        mapping.points_to_moving(VOXELS),
        atol=1e-2,
    )


def test_a_file_with_no_orientation_is_radiological_to_fsl_and_refused_for_freesurfer(command):
    image = nibabel.Nifti1Image(np.zeros((9, 9, 9), "f4"), None)
    image.header.set_zooms((2, 2, 2))
    image.to_filename("plain.nii")
    (mapping := hdmi.load(sitk.TranslationTransform(3, [6, 4, 2]), fixed="plain.nii", moving="plain.nii")).export(
        "a.mat", "fsl"
    )
    np.testing.assert_allclose(np.loadtxt("a.mat")[:3, 3], -np.array([6, 4, 2]) @ mapping.fixed_grid.direction)
    with pytest.raises(hdmi.InputError, match="neither a qform nor an sform"):
        mapping.export("a.lta", "freesurfer")


@pytest.mark.parametrize("flips", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_fsls_own_library_applies_our_warp(flips, command):
    from fsl.data.image import Image
    from fsl.transform import fnirt

    mapping = mapping_of(3, True, flips)
    assert command("export", "ours.h5", *IMAGES, "--to", "fsl", "-o", "warp.nii.gz")[0] == 0
    field = fnirt.readFnirt("warp.nii.gz", Image("moving.nii.gz"), Image("fixed.nii.gz"))
    np.testing.assert_allclose(field.transform(VOXELS, "voxel", "voxel"), in_voxels(mapping, VOXELS), atol=1e-3)
    with pytest.raises(hdmi.InputError, match="FSL's"):
        hdmi.load("warp.nii.gz")


@pytest.mark.parametrize("kind", [0, 1])
def test_niftyregs_fields_hold_ras_between_the_sforms(kind, command):
    mapping_of(3)
    move_the_sform("fixed.nii.gz", 1), move_the_sform("moving.nii.gz", -2)
    (mapping := hdmi.load("ours.h5", fixed="fixed.nii.gz", moving="moving.nii.gz"))
    fixed, moving = map(nibabel.load, IMAGES[1::2])
    voxels, place = np.indices(fixed.shape).reshape(3, -1).T, nibabel.affines.apply_affine
    vectors = place(moving.affine, in_voxels(mapping, voxels)) - kind * place(fixed.affine, voxels)
    field = nibabel.Nifti1Image(vectors.reshape(*fixed.shape, 1, 3).astype("f4"), None, fixed.header)
    field.header.set_intent("vector", name="NREG_TRANS")
    for field.header["intent_p1"], name in ((kind, "field.nii"), (3, "velocity.nii")):
        field.to_filename(name)
    assert command("apply", "field.nii", "moving.nii.gz", "-r", "fixed.nii.gz", "-o", "a.nii.gz")[0] == 0
    assert_same("a.nii.gz", mapping.resample())
    assert "reg_transform -def" in command("export", "velocity.nii", "--to", "ants", "-o", "a.h5")[1]


@pytest.mark.skipif(not shutil.which("reg_f3d"), reason="NiftyReg is not on the path")
@pytest.mark.parametrize("dimension", [2, 3])
def test_we_apply_the_files_of_niftyreg(dimension, command):
    def run(line):
        subprocess.run([*line.split(), "-ref", "fixed.nii.gz"], check=True, capture_output=True)

    sitk.WriteImage(mapping_of(dimension, True).resample(), "fixed.nii.gz")
    run("reg_f3d -flo moving.nii.gz -cpp grid.nii -ln 1 -maxit 8 -sx -3")
    run("reg_transform -def grid.nii positions.nii"), run("reg_transform -disp grid.nii displacements.nii")
    run("reg_resample -flo moving.nii.gz -trans grid.nii -inter 1 -res theirs.nii")
    for name in ("positions.nii", "displacements.nii"):
        ours = hdmi.load(name, fixed="fixed.nii.gz", moving="moving.nii.gz")
        assert ours.movement > 0.1
        assert_same("theirs.nii", ours.resample())
