"""On CPU tensors, and on a GPU too where there is one."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import patchwork, texture
from test_neighbors import assert_exact, clouds, examples, norms

import itk_hdmi as hdmi
from itk_hdmi.neighbors import all_nearest

torch = pytest.importorskip("torch")
from itk_hdmi.neighbors import on_device  # noqa: E402
from itk_hdmi.torch import HDMILoss, mutual_information  # noqa: E402

pytestmark = pytest.mark.parametrize(
    "device", [torch.device(name) for name in ["cpu", "cuda"][: 1 + torch.cuda.is_available()]]
)


@examples
@given(clouds(), st.integers(1, 12), norms)
def test_search_matches_brute_force(device, points, k, norm):
    assert_exact(all_nearest(points, min(k, len(points) - 1), norm=norm, device=device), points, norm)


@pytest.mark.parametrize("spread", [1, 1e-4])
def test_neighbours_equal_the_native_ones_across_tiles(device, monkeypatch, spread):
    """Tight clusters far apart are beyond the matrix product's precision."""
    monkeypatch.setattr(on_device, "TILE_BYTES", {"cpu": 2**21})
    rng = np.random.default_rng(0)
    points = (rng.normal(0, 10, (6, 50))[rng.integers(6, size=3001)] + rng.normal(0, spread, (3001, 50))).astype("f4")
    found, native = all_nearest(points, 5, device=device), all_nearest(points, 5)
    assert_exact(found, points, 2)
    assert (found.indices == native.indices).mean() > (0.9999 if spread == 1 else 0.99)  # the rest are ties


def test_estimators_agree_with_the_native_ones(device):
    x, y = np.random.default_rng(1).normal(size=(2, 1500, 2)).cumsum(axis=0)
    for estimate in (
        lambda **options: hdmi.estimators.entropy(x.round(1), accuracy=0.1, **options),
        lambda **options: hdmi.estimators.mutual_information(x, y, **options),
        lambda **options: hdmi.estimators.mutual_information(x, y, method="ksg2", **options),
        lambda **options: hdmi.estimators.divergence(x, y, **options),
    ):
        assert estimate(device=device) == pytest.approx(estimate(), abs=1e-9)


def test_a_missing_device_is_an_error(device):
    with pytest.raises(hdmi.InputError, match="cannot use the device 'cuda:99'"):
        all_nearest(np.eye(3), device="cuda:99")


def pair(shape, device):
    """2 and 3 related channels, in a batch of 2."""
    target = np.reshape([texture(shape, seed, 1) for seed in range(6)], (2, 3, *shape))
    return (torch.tensor(array, device=device) for array in (np.cos(target[:, :2]) + 0.3 * target[:, 1:], target))


def test_value_and_gradient_agree_with_the_native_measure(device):
    pred, target = pair((30, 34), device)
    loss = HDMILoss(seed=0, samples=700)
    moving, fixed = loss.features(pred[0], target[0], torch.ones_like(pred[0, :1], dtype=torch.bool))
    value, gradient = hdmi.measures.MutualInformation(k=6, accuracy=0.15).value_and_gradient(fixed.cpu(), moving.cpu())
    mutual_information(fixed, moving.requires_grad_(), 6, 0.15).backward()
    assert loss(pred[:1], target[:1]).item() == pytest.approx(-value, abs=1e-9)
    np.testing.assert_allclose(moving.grad.cpu(), gradient, atol=1e-10)


@pytest.mark.parametrize("shape", [(8, 9), (5, 4, 6)])
@pytest.mark.parametrize("options", [{"radius": 0}, {"normalize": "mean"}, {}])
def test_gradcheck(device, shape, options):
    inputs = [tensor.requires_grad_() for tensor in pair(shape, device)]
    assert torch.autograd.gradcheck(HDMILoss(seed=0, k=3, **options), inputs, fast_mode=True, nondet_tol=1e-12)


def test_masks_reductions_and_units(device):
    pred, target = pair((30, 34), device)
    mask = torch.zeros_like(pred[:, :1])
    mask[..., :20] = 1
    each = HDMILoss(seed=0, reduction="none")(pred, target, mask)
    spoiled = torch.where(mask > 0, 1000 * pred + 5, torch.nan).requires_grad_()
    total = HDMILoss(seed=0, reduction="sum")(spoiled, target, mask)
    total.backward()
    assert each.shape == (2,) and total.item() == pytest.approx(each.sum().item())
    assert spoiled.grad[..., :20].any() and not spoiled.grad[..., 20:].any()
    assert each.mean() < HDMILoss(seed=0)(pred.flip(0), target, mask) - 0.5


def test_a_constant_image_has_a_finite_gradient(device):
    pred = torch.zeros(1, 1, 12, 12, device=device, requires_grad=True)
    HDMILoss()(pred, torch.ones_like(pred)).backward()
    assert pred.grad.isfinite().all()


def test_bad_input(device):
    image = torch.rand(2, 1, 9, 9, device=device)
    for arguments, message in [
        ((image[0], image[0]), "batch, channel"),
        ((image, image, image[0]), "mask has"),
        ((image, image, 0 * image), "Only 0"),
    ]:
        with pytest.raises(hdmi.InputError, match=message):
            HDMILoss()(*arguments)


def test_regional_groups_see_a_relation_that_varies(device):
    images = [torch.tensor(own, device=device)[None, None] for own in patchwork()]
    whole, regional = (HDMILoss(0, group_size=250, regional=own, seed=0)(*images) for own in (False, True))
    assert regional < whole - 0.2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_gives_the_value_of_its_rounded_input(device, dtype):
    x, y = torch.tensor(texture((2, 1, 1, 40, 40)), device=device).to(dtype)
    for loss in (HDMILoss(seed=0), lambda *pair: mutual_information(*(own.reshape(-1, 2) for own in pair))):
        value = loss(x.requires_grad_(), y)
        assert value.item() == loss(x.float(), y.float()).item()
        assert torch.autograd.grad(value, x)[0].isfinite().all()


@pytest.mark.parametrize("precision", ["tf32", "ieee"])
def test_the_search_stays_exact_under_each_backends_switch(device, precision, request):
    if not hasattr(torch.backends, "fp32_precision"):
        pytest.skip("The switch came with PyTorch 2.9")
    for backend in (torch.backends.cuda, torch.backends.mkldnn):
        request.addfinalizer(partial(setattr, backend.matmul, "fp32_precision", backend.matmul.fp32_precision))
        backend.matmul.fp32_precision = precision
    points = np.random.default_rng(0).random((900, 9), np.float32)
    assert on_device._has_reduced_products(device) == (precision == "tf32")
    np.testing.assert_array_equal(all_nearest(points, 3, device=device).indices, all_nearest(points, 3).indices)
