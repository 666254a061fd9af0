"""The search and the verdict, for scripts and for other tools' transforms."""

import numpy as np
import pytest
import SimpleITK as sitk
from scenes import bent_heads, error, heads, rigid_heads, texture

import itk_hdmi as hdmi

TURNED = sitk.Euler2DTransform([0, 0], 2.4, [5, -3])


def then_shifted(transform, offset):
    return sitk.CompositeTransform([sitk.TranslationTransform(len(offset), offset), transform])


@pytest.mark.parametrize("kind", [sitk.Euler2DTransform(), sitk.Similarity2DTransform(), sitk.AffineTransform(2)])
def test_a_start_has_the_class_that_was_given(kind):
    before, start = kind.GetParameters(), hdmi.find_start(*heads(TURNED), kind)
    assert type(start) is type(kind) and error(start, TURNED) < 0.5 and kind.GetParameters() == before


def test_a_start_for_a_versor_and_by_name():
    *images, truth = rigid_heads(3)
    versor, named = (hdmi.find_start(*images, own) for own in (sitk.VersorRigid3DTransform(), "rigid"))
    assert isinstance(versor, sitk.VersorRigid3DTransform) and error(versor, named) < 1e-6 and error(named, truth) < 1


@pytest.mark.parametrize(
    ("transform", "message"),
    [(sitk.BSplineTransform(2), "cannot fill"), ("dense", "cannot fill"), (sitk.AffineTransform(3), "is 3D")],
)
def test_a_start_that_cannot_be_given(transform, message):
    with pytest.raises(hdmi.InputError, match=message):
        hdmi.find_start(*heads(TURNED), transform)


def test_a_doubtful_start_warns():
    with pytest.warns(UserWarning, match="unreliable"):
        hdmi.find_start(texture((90, 90), 1), texture((90, 90), 2))


@pytest.mark.parametrize("dimension", [2, 3])
def test_a_matrix_is_reliable_only_near_the_truth(dimension, tmp_path):
    truth = rigid_heads(dimension)[2]
    images = heads(truth, {2: 128, 3: 80}[dimension])  # a coarser head is too like its half-turn for a sure verdict
    pixel = np.eye(dimension)[0] * images[0].GetSpacing()[0]
    sitk.WriteTransform(truth, tmp_path / "truth.tfm")
    assert hdmi.judge(*images, tmp_path / "truth.tfm").reliable
    doubts = [hdmi.judge(*images, then_shifted(truth, miss * pixel)).doubt for miss in (0.7, 3, 12, 500)]
    assert doubts == [None, "off", "off", "outside"]


def test_a_transform_the_wrong_way_round_is_unreliable():
    assert "maps fixed points to moving ones" in str(hdmi.judge(*heads(TURNED), TURNED.GetInverse()))


def test_a_deformation_is_reliable_only_near_the_truth():
    *images, truth = bent_heads(2)
    reversed_, wild = sitk.BSplineTransform(truth), sitk.BSplineTransformInitializer(images[0], [10, 10])
    reversed_.SetParameters([-value for value in truth.GetParameters()])
    wild.SetParameters(np.random.default_rng(0).normal(0, 6, wild.GetNumberOfParameters()).tolist())
    others = reversed_, wild, then_shifted(truth, [0, 3.5])
    assert hdmi.judge(*images, truth).reliable and not any(hdmi.judge(*images, own).reliable for own in others)


def test_a_deformation_that_forces_unrelated_images_together_is_unreliable():
    images = [sitk.GetImageFromArray(texture((90, 90), seed, 3)) for seed in (1, 2)]
    field = sitk.DiffeomorphicDemonsRegistrationFilter()
    field.SetNumberOfIterations(100)
    assert not hdmi.judge(*images, sitk.DisplacementFieldTransform(field.Execute(*images))).reliable
