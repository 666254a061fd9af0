"""Recover a known warp between two modalities by optimising a displacement field with `HDMILoss`."""

import numpy as np
import torch
from scipy.ndimage import gaussian_filter
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, interpolate

from itk_hdmi.torch import HDMILoss

SIZE = 128


def dense(field: Tensor) -> Tensor:
    return interpolate(field, SIZE, mode="bicubic", align_corners=True)


def warped(image: Tensor, field: Tensor) -> Tensor:
    """`field` is (batch, 2, y, x), in pixels, with x first."""
    axis = torch.linspace(-1, 1, SIZE, device=image.device)
    identity = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1)
    return grid_sample(
        image, identity + field.permute(0, 2, 3, 1) * 2 / (SIZE - 1), padding_mode="border", align_corners=True
    )


def register(fixed: Tensor, moving: Tensor) -> Tensor:
    """Coarse to fine: wide patches of blurred images first."""
    knots = torch.zeros(1, 2, 8, 8, device=fixed.device, requires_grad=True)
    for dilation, rate in ((4, 0.3), (2, 0.1)):
        loss, optimizer = HDMILoss(dilation=dilation, samples=1024, group_size=512), torch.optim.Adam([knots], rate)
        target, source = (avg_pool2d(image, dilation - 1, 1, dilation // 2 - 1) for image in (fixed, moving))
        for _ in range(70):
            bending = sum(knots.diff(2, axis).square().mean() for axis in (2, 3))
            optimizer.zero_grad()
            (loss(warped(source, dense(knots)), target) + 0.01 * bending).backward()
            optimizer.step()
    return dense(knots.detach())


if __name__ == "__main__":
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    scene = 9 * gaussian_filter(np.random.default_rng(0).normal(size=(1, 2, SIZE, SIZE)), [0, 0, 3, 3])
    colours, truth = (
        torch.tensor(scene, dtype=torch.float32, device=device),
        dense(3 * torch.randn(1, 2, 4, 4)).to(device),
    )
    grey = torch.cos(colours[:, :1] + 1) + 0.5 * colours[:, 1:].abs() + 0.05 * torch.randn_like(colours[:, :1])
    errors = (register(warped(colours, truth), grey) - truth).norm(dim=1)
    print(f"Mean error: {errors.mean():.2f} px ({truth.norm(dim=1).mean():.1f} px before)")
