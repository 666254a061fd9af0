"""Other programs' transforms load, and ours are saved as they were found."""

import pickle

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import error, mapped, oblique_grid, texture
from scipy.io import savemat
from scipy.spatial.transform import Rotation

import itk_hdmi as hdmi
from itk_hdmi.geometry.from_sitk import from_sitk
from itk_hdmi.geometry.to_sitk import sitk_of_matrix
from itk_hdmi.geometry.transforms import stages_of
from itk_hdmi.io.transform_files import read_transform

AFFINE = sitk.AffineTransform([1.1, 0.2, 0, -0.1, 0.9, 0.1, 0, 0.3, 1], [4, 5, 6], [7, -8, 9])
TURN = sitk.Euler3DTransform([1, 2, 3], 0.3, 0.2, 0.1, [3, 2, 1])


def opened(path):
    return hdmi.load(path).fixed_to_moving


def text_of(*transforms, name=None):
    lines = ["#Insight Transform File V1.0"]
    for number, transform in enumerate(transforms):
        lines += [
            f"#Transform {number}",
            f"Transform: {name or transform.GetName()}_double_3_3",
            "Parameters: " + " ".join(map(str, transform.GetParameters())),
            "FixedParameters: " + " ".join(map(str, transform.GetFixedParameters())),
        ]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_bare_matrices_and_lists_as_text(tmp_path, encoding, newline):
    for text, expected in [
        (text_of(AFFINE, name="MatrixOffsetTransformBase"), AFFINE),
        (text_of(AFFINE, TURN), sitk.CompositeTransform([AFFINE, TURN])),
        (text_of(AFFINE, AFFINE, name="MatrixOffsetTransformBase"), sitk.CompositeTransform([AFFINE, AFFINE])),
    ]:
        (tmp_path / "a.txt").write_text(text, encoding, newline=newline)
        assert error(opened(tmp_path / "a.txt"), expected) < 1e-9


@pytest.mark.parametrize("name", ["MatrixOffsetTransformBase_double_3_3", "AffineTransform_float_3_3"])
def test_the_mat_files_of_ants(tmp_path, name):
    variables = {name: AFFINE.GetParameters(), "fixed": AFFINE.GetFixedParameters()}
    savemat(tmp_path / "a.mat", variables, format="4", oned_as="column")
    assert error(opened(tmp_path / "a.mat"), AFFINE) < 1e-5


def test_a_list_in_a_binary_file(tmp_path):
    import itk

    from itk_hdmi.geometry.with_itk import itk_of_sitk

    for name in ("a.h5", "a.mat"):
        itk.transformwrite([itk_of_sitk(AFFINE), itk_of_sitk(TURN)], str(tmp_path / name))
        assert error(opened(tmp_path / name), sitk.CompositeTransform([AFFINE, TURN])) < 1e-9


@pytest.mark.parametrize("name", ["1Warp.nii.gz", "warp.nrrd", "warp.mha"])
def test_a_warp_image(tmp_path, name):
    grid = oblique_grid([8, 9, 10], 0)
    field = hdmi.Image(texture((*grid.shape, 3), blur=0.5).astype(np.float32), grid)
    sitk.WriteImage(field.to_sitk(), tmp_path / name)
    expected = grid.points() + field.pixels.reshape(-1, 3)
    np.testing.assert_allclose(mapped(opened(tmp_path / name), grid.points()), expected, atol=1e-3)


def test_files_that_hold_no_whole_transform(tmp_path):
    nibabel.save(nibabel.Nifti1Image(np.ones((5, 5, 5, 3)), np.eye(4)), tmp_path / "fsl.nii")
    spline = text_of(sitk.BSplineTransform(3))
    (tmp_path / "huge.tfm").write_text(spline.replace("4.0 4.0 4.0", "900 900 900"))
    (tmp_path / "cut.tfm").write_text(text_of(AFFINE).replace("FixedParameters", "#") + text_of(TURN))
    for name, message in [("fsl.nii", "no displacement field"), ("huge.tfm", "truncated"), ("cut.tfm", "truncated")]:
        with pytest.raises(hdmi.InputError, match=message):
            read_transform(tmp_path / name)


ANGLES = st.builds(
    lambda quarters, nudge: quarters * np.pi / 2 + nudge,
    st.integers(-2, 2),
    st.sampled_from([0, 1e-9, -1e-7, 3e-5, -1e-4, 0.35, -0.6]),
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.tuples(ANGLES, ANGLES, ANGLES), st.sampled_from([2, 3]), st.sampled_from([1, 1.3]))
def test_any_turn_survives_as_parameters(angles, dimension, scale):
    turn = Rotation.from_euler("ZXY", np.array(angles) * [1, dimension == 3, dimension == 3]).as_matrix()
    matrix = np.eye(dimension + 1)
    matrix[:-1] = np.c_[scale * turn[:dimension, :dimension], [5, -3, 2][:dimension]]
    found = sitk_of_matrix(matrix, np.array([9.0, 8, 7])[:dimension], "rigid")
    found.SetParameters(found.GetParameters())  # as reading it from a file does
    points = 100 * np.eye(dimension + 1, dimension)
    tolerance = 1e-6 if scale == 1 else 0.01  # ITK's versor cannot come nearer than 3e-5 radians to a half-turn
    np.testing.assert_allclose(mapped(found, points), points @ matrix[:-1, :-1].T + matrix[:-1, -1], atol=tolerance)
    back = from_sitk(found).inverse().to_sitk()
    back.SetParameters(back.GetParameters())
    np.testing.assert_allclose(mapped(back, mapped(found, points)), points, atol=1e-6)


CLASSES = [own for own in vars(sitk).values() if isinstance(own, type) and issubclass(own, sitk.Transform)]


def example_of(kind):
    """With parameters that are all in use."""
    if kind is sitk.DisplacementFieldTransform:
        return kind(sitk.GetImageFromArray(texture((4, 5, 6, 3)), isVector=True))
    if kind is sitk.CompositeTransform:
        return kind([example_of(sitk.ComposeScaleSkewVersor3DTransform), example_of(sitk.BSplineTransform)])
    takes_dimension = kind in (sitk.AffineTransform, sitk.ScaleTransform, sitk.TranslationTransform)
    arguments = {sitk.BSplineTransform: (3, 2), sitk.Transform: (3, sitk.sitkScaleLogarithmic)}
    transform = kind(*arguments.get(kind, [3] * takes_dimension))
    transform.SetParameters(
        (transform.GetParameters() + np.linspace(0.02, 0.1, transform.GetNumberOfParameters())).tolist()
    )
    return transform


@pytest.mark.parametrize("kind", CLASSES)
def test_every_class_of_simpleitks_loads_saves_and_pickles(kind, tmp_path):
    transform = example_of(kind)
    points = np.random.default_rng(0).random((5, transform.GetDimension()))
    sitk.WriteTransform(transform, tmp_path / "theirs.tfm")
    (mapping := hdmi.load(transform)).transform.save(tmp_path / "ours.h5")
    for found in (mapping, hdmi.load(tmp_path / "theirs.tfm"), pickle.loads(pickle.dumps(mapping))):
        np.testing.assert_allclose(found.points_to_moving(points), mapped(transform, points), atol=1e-9)
    np.testing.assert_allclose(mapped(sitk.ReadTransform(tmp_path / "ours.h5"), points), mapped(transform, points))


def warp_of(transform, size, path):
    grid = oblique_grid(size, 0)
    hdmi.load(transform, fixed=hdmi.Image(np.zeros((*grid.shape, 1)), grid)).export(path, "field", overwrite=True)
    return hdmi.load(path), grid


@pytest.mark.parametrize("size", [[30, 26], [14, 12, 10]])
def test_a_warps_inverse_is_right_and_small_for_any_pose(size, tmp_path):
    @settings(max_examples=15, derandomize=True, deadline=None, database=None)
    @given(st.floats(-np.pi, np.pi), st.floats(0, 2000), st.sampled_from([1, -1, 2.5]))
    def check(angle, shift, scale):
        matrix, dimension = np.eye(len(size) + 1), len(size)
        matrix[:2, :2], matrix[:-1, -1] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]], shift
        matrix[:, 0] *= scale
        grid = oblique_grid(size, 0)
        bend = sitk.BSplineTransformInitializer(grid.stamp(sitk.Image(size, sitk.sitkUInt8)), [2] * dimension)
        bend.SetParameters(np.random.default_rng(0).normal(0, 1, bend.GetNumberOfParameters()).tolist())
        warp, _ = warp_of(hdmi.chain(bend, matrix), size, tmp_path / "warp.nii.gz")
        points = grid.scatter(200, np.random.default_rng(1))
        np.testing.assert_allclose(warp.points_to_fixed(warp.points_to_moving(points)), points, atol=0.05)
        assert stages_of(warp.inverse().transform)[-1].grid.size.prod() < 30 * grid.size.prod()

    check()


def test_a_warp_covers_only_its_own_grid(tmp_path, command):
    warp, grid = warp_of(sitk.TranslationTransform(2, [3, 2]), [10, 8], "warp.mha")
    wide = hdmi.Image(np.full((24, 30, 1), 5.0), grid.cropped([-10, -8], [30, 24]))
    with pytest.warns(UserWarning, match="does not cover 88.9%"):
        moved = hdmi.Image.from_sitk(warp.resample(wide, fill=0, reference=wide)).pixels[..., 0]
    np.testing.assert_array_equal(moved, np.pad(np.full((8, 10), 5), [(8, 8), (10, 10)]))
    points = grid.to_physical([[9, 7], [11, 7]])
    for own in (warp, pickle.loads(pickle.dumps(warp)), hdmi.chain(np.eye(3), warp)):
        np.testing.assert_allclose(own.points_to_moving(points) - points, [[3, 2], [np.nan] * 2])
        np.testing.assert_allclose(own.points_to_fixed(points + [3, 2]), [points[0], [np.nan] * 2])
    np.savetxt("in.txt", points)
    assert (
        "does not cover 1 of the points" in command("points", "warp.mha", "in.txt", "--to", "moving", "-o", "o.txt")[1]
    )


def test_a_matrix_for_each_frame_is_never_composed(tmp_path, command):
    shifts = [sitk.AffineTransform(np.eye(3).ravel().tolist(), [step, 0, 0]) for step in (0, 1, 2)]
    frames = np.stack([np.roll(texture((6, 7, 12)), step, 2) for step in (0, 1, 2)])
    for count in (2, 3):
        (tmp_path / f"{count}.txt").write_text(text_of(*shifts[:count]))
        sitk.WriteImage(sitk.GetImageFromArray(frames[:count], isVector=False), f"{count}.mha")
    sitk.WriteImage(sitk.GetImageFromArray(frames[0]), "one.mha")
    assert [own.matrix[0, 3] for own in hdmi.load("3.txt")] == [0, 1, 2]
    assert command("apply", "3.txt", "3.mha", "-r", "one.mha", "-o", "still.mha")[0] == 0
    np.testing.assert_allclose(
        sitk.GetArrayFromImage(sitk.ReadImage("still.mha"))[..., :10], frames[[0, 0, 0], ..., :10]
    )
    np.savetxt("stacked.txt", np.vstack([np.eye(4)] * 3))
    for arguments, message in [
        (["apply", "3.txt", "one.mha", "-r", "one.mha"], "3 members"),
        (["apply", "2.txt", "2.mha", "-r", "one.mha"], "one for each frame"),
        (["apply", "stacked.txt", "3.mha", "--from", "fsl", "-r", "one.mha"], "several matrices"),
        (["register", "one.mha", "one.mha", "--initial", "3.txt"], "group of 3"),
    ]:
        assert message in command(*arguments, "-o", "no.mha")[1]


def test_spms_deformations_are_not_taken_for_displacements(tmp_path):
    image = nibabel.Nifti1Image(np.ones((5, 5, 5, 1, 3), "f4"), np.eye(4))
    image.header.set_intent("vector", name="Mapping")
    image.header["descrip"] = "Deformation field"
    image.to_filename(tmp_path / "y_a.nii")
    with pytest.raises(hdmi.InputError, match="SPM"):
        hdmi.load(tmp_path / "y_a.nii")
