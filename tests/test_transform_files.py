"""Other programs' transforms load, and ours are saved as they were found."""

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
from itk_hdmi.io.transform_files import read_transform

AFFINE = sitk.AffineTransform([1.1, 0.2, 0, -0.1, 0.9, 0.1, 0, 0.3, 1], [4, 5, 6], [7, -8, 9])
TURN = sitk.Euler3DTransform([1, 2, 3], 0.3, 0.2, 0.1, [3, 2, 1])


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
        assert error(read_transform(tmp_path / "a.txt"), expected) < 1e-9


@pytest.mark.parametrize("name", ["MatrixOffsetTransformBase_double_3_3", "AffineTransform_float_3_3"])
def test_the_mat_files_of_ants(tmp_path, name):
    variables = {name: AFFINE.GetParameters(), "fixed": AFFINE.GetFixedParameters()}
    savemat(tmp_path / "a.mat", variables, format="4", oned_as="column")
    assert error(read_transform(tmp_path / "a.mat"), AFFINE) < 1e-5


def test_a_list_in_a_binary_file(tmp_path):
    import itk

    from itk_hdmi.geometry.with_itk import itk_of_sitk

    for name in ("a.h5", "a.mat"):
        itk.transformwrite([itk_of_sitk(AFFINE), itk_of_sitk(TURN)], str(tmp_path / name))
        assert error(read_transform(tmp_path / name), sitk.CompositeTransform([AFFINE, TURN])) < 1e-9


@pytest.mark.parametrize("name", ["1Warp.nii.gz", "warp.nrrd", "warp.mha"])
def test_a_warp_image(tmp_path, name):
    grid = oblique_grid([8, 9, 10], 0)
    field = hdmi.Image(texture((*grid.shape, 3), blur=0.5).astype(np.float32), grid)
    sitk.WriteImage(field.to_sitk(), tmp_path / name)
    expected = grid.points() + field.pixels.reshape(-1, 3)
    np.testing.assert_allclose(mapped(read_transform(tmp_path / name), grid.points()), expected, atol=1e-3)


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
