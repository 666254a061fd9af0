"""Absurd sizes are refused before anything of that size is allocated."""

import gzip
import tracemalloc
import zlib

import nibabel
import numpy as np
import pytest
import SimpleITK as sitk
from scenes import texture

import itk_hdmi as hdmi
from itk_hdmi import features

FLAT, SOLID = texture((64, 64)), texture((24, 24, 24))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: hdmi.register(FLAT, FLAT, "bspline", grid_spacing=0.05), "finer than the pixels"),
        (lambda: hdmi.register(FLAT, FLAT, "bspline", grid_spacing=1e-9), "knots"),
        (lambda: hdmi.register_group([FLAT, FLAT], "bspline", grid_spacing=0.5, search=False), "finer"),
        (lambda: hdmi.register(FLAT, FLAT, initial=sitk.AffineTransform([1, 1, 1, 1], [0, 0])), "flattens"),
        (lambda: hdmi.register(FLAT, FLAT, initial=sitk.Similarity2DTransform(1e30)), "scales it"),
        (lambda: hdmi.Criterion(FLAT, FLAT, samples=10**10), "at most 10,000,000"),
        (lambda: hdmi.Criterion(FLAT, FLAT, samples=10**7, features=features.Neighborhood(5)), "values"),
        (lambda: hdmi.Criterion(FLAT, FLAT, voxel_size=1e9), "larger than an image"),
        (lambda: hdmi.Criterion(SOLID, SOLID, features=features.Neighborhood(30)), "5,000 points"),
        (lambda: hdmi.Criterion(FLAT, FLAT, features=features.GaussianDerivatives([1e9])), "wider"),
        (lambda: features.Neighborhood(radius=10**9), "at most"),
        (lambda: features.PrincipalComponents(radius=2000), "at most"),
    ],
)
def test_absurd_settings(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(hdmi.InputError, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_a_small_file_that_claims_a_large_image(tmp_path):
    """Such a claim fits in memory, so only the file's size gives it away."""
    header = nibabel.Nifti1Header()
    header.set_data_shape([500] * 3)
    nrrd = "NRRD0004\ntype: float\ndimension: 3\nsizes: 500 500 500\nendian: little\nencoding: {}\n\n"
    meta = "NDims = 3\nDimSize = 500 500 500\nCompressedData = True\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    for name, content in {
        "a.nii": header.binaryblock + bytes(999),
        "b.nii.gz": gzip.compress(header.binaryblock + bytes(999)),
        "a.nrrd": nrrd.format("raw").encode() + bytes(999),
        "b.nrrd": nrrd.format("gzip").encode() + gzip.compress(bytes(999)),
        "a.mha": meta.encode() + zlib.compress(bytes(999)),
    }.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(hdmi.InputError, match="fewer pixels than its header promises"):
            hdmi.read_image(tmp_path / name)


def test_a_profile_of_too_many_steps(command, tmp_path):
    sitk.WriteImage(sitk.GetImageFromArray(FLAT), tmp_path / "a.mha")
    for option in ("--steps", "--repeats"):
        assert "at most 1,000" in command("profile", "a.mha", "a.mha", option, 10**10, "-o", "p.png")[1]


def test_a_mark_for_no_data_does_not_swamp_the_image():
    values = []
    for mark in (-10, -9999, -3.4e38):
        moving = np.where(np.indices(FLAT.shape)[1] < 6, mark, FLAT).astype(np.float32)
        points = np.random.default_rng(0).uniform(20, 60, (500, 2))
        values.append(hdmi.Criterion(FLAT, moving, samples=points).value(sitk.TranslationTransform(2)))
    assert min(values) > 0.9 * values[0] > 0
