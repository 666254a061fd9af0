"""An image's border is no evidence, and an object's outline is."""

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import error, rigid_heads, texture
from scipy.ndimage import binary_erosion

import itk_hdmi as hdmi
from itk_hdmi.images.borders import inside_of_border
from itk_hdmi.similarity.pyramid import Pyramid

WINDOWS = {
    "padding": lambda x: np.abs(x).max(axis=0) < 0.85,
    "turned box": lambda x: np.abs(x[0] + 0.3 * x[1]).clip(np.abs(x[1] - 0.3 * x[0])) < 0.8,
    "circle": lambda x: np.hypot(x[-1], x[-2]) < 0.95,
    "fan": lambda x: (
        (np.linalg.norm(x[1:], axis=0) < 0.5 * (x[0] + 1.2))
        & (np.hypot(np.linalg.norm(x[1:], axis=0), x[0] + 1.2) < 2.1)
    ),
}


def window(name, shape):
    return WINDOWS[name](np.mgrid[[slice(-1, 1, size * 1j) for size in shape]])


def found_in(pixels):
    return inside_of_border(hdmi.Image.from_array(pixels))


@pytest.mark.parametrize("shape", [(150, 170), (600, 560), (64, 70, 66)])
@pytest.mark.parametrize("name", WINDOWS)
def test_a_border_goes_and_the_content_stays(name, shape):
    inside = window(name, shape)
    found = found_in((texture(shape) + 6) * inside)
    assert not found[~inside].any() and found[binary_erosion(inside, iterations=max(shape) // 30 + 5)].all()


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=2, max_size=3), st.sampled_from([0, -9, 0.5])
)
def test_padding_of_any_value_goes_from_any_side(widths, value):
    content = texture((30,) * len(widths))
    found, inside = (
        found_in(np.pad(content, widths, constant_values=value)),
        np.pad(np.ones_like(content, bool), widths),
    )
    if np.any(widths):
        assert not found[~inside].any() and found[binary_erosion(inside)].all()
    else:
        assert found is None


def test_a_photographs_border_may_be_noisy_and_bear_lettering():
    inside = window("circle", (400, 420))
    pixels = np.where(inside, 120 + 25 * texture(inside.shape), np.random.default_rng(0).integers(0, 5, inside.shape))
    pixels[5:25, 8:50:6] = 255
    found = found_in(np.pad(pixels, 12, constant_values=255))[12:-12, 12:-12]
    assert not found[~inside].any() and found.sum() > 0.85 * inside.sum()


def test_objects_keep_their_outlines():
    y, x = np.mgrid[:160, :160] - 80
    noise = np.random.default_rng(0).normal(0, 0.01, x.shape)
    cell, square = (np.hypot(x, y) < 25) * (texture(x.shape) + 6), 1.0 * (np.maximum(abs(x), abs(y)) < 50)
    for pixels in (cell, square, square + noise, 1.0 * (np.hypot(x, y) < 70), texture(x.shape)):
        assert found_in(pixels) is None
    for dimension in (2, 3):
        assert inside_of_border(hdmi.Image.from_sitk(rigid_heads(dimension)[0])) is None


def test_real_borders_and_outlines(data):
    for name in ("retina/retina_24_moving.jpg", "resect_mr_us/case24_us.nii.gz", "sar_optical/so3_fixed.jpg"):
        image = hdmi.read_image(data / name)
        assert image.pixels[inside_of_border(image)].any(axis=-1).mean() > 0.999
    for name in ("brain_oasis/oasis0455_t1.nii.gz", "ms_coreg/patient07_T2.nii.gz", "rgb_thermal/vis_ir_2_fixed.jpg"):
        assert inside_of_border(hdmi.read_image(data / name)) is None


def bordered_views(name):
    """Faint content that moves by (4, -3), in a border that stays."""
    scene, inside = texture((180, 180)), window(name, (160, 160))
    noise = 0.5 * texture((2, 160, 160), 1, (0, 1, 1))
    return (scene[10:170, 10:170] + noise[0] + 30) * inside, (noise[1] - scene[13:173, 6:166] + 30) * inside


@pytest.mark.parametrize("name", WINDOWS)
def test_the_content_is_aligned_and_not_the_border(name):
    images, truth = bordered_views(name), sitk.TranslationTransform(2, [4, -3])
    result = hdmi.register(*images)
    assert error(result.fixed_to_moving, truth) < 0.3 and result.reliable
    criterion = hdmi.Criterion(*images)
    assert criterion.value(truth) > criterion.value(sitk.TranslationTransform(2)) + 1


@pytest.mark.parametrize("name", WINDOWS)
def test_a_border_does_not_relate_unrelated_images(name):
    inside = window(name, (128, 128))
    assert not hdmi.register(*((texture(inside.shape, seed) + 9) * inside for seed in (1, 2))).reliable


def test_a_mask_alone_decides_what_is_read():
    image = hdmi.Image.from_array(bordered_views("circle")[0])
    assert Pyramid.create(image, None, "fixed").original.volume < 0.75 * 160**2
    assert Pyramid.create(image, np.ones((160, 160)), "fixed").original.volume == 160**2


@pytest.mark.parametrize("shape", [(160, 160), (64, 64, 64)])
def test_itks_metric_leaves_the_border_out_though_its_pyramid_blurs_it(shape):
    scene, inside, shift = texture(shape, blur=3), window("fan", shape), (3, -2, 2)[: len(shape)]
    views = scene + 15, 15 - np.roll(scene, shift[::-1], range(len(shape))) + 0.7 * texture(shape, 1, 1)
    method = hdmi.ImageRegistrationMethod()
    method.SetMetricAsHDMI()
    method.SetOptimizerAsRegularStepGradientDescent(2, 0.01, 100)
    method.SetInitialTransform(sitk.TranslationTransform(len(shape)))
    method.SetShrinkFactorsPerLevel([2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1])
    found = method.Execute(*(sitk.GetImageFromArray((view * inside).astype("f4")) for view in views))
    assert found.GetParameters() == pytest.approx(shift, abs=0.5)
