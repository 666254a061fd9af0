"""The criterion as a PyTorch loss. It needs the torch extra."""

from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, max_pool3d

from .errors import InputError, require_count, require_positive
from .estimators import formulas
from .features.base import LARGEST_RADIUS
from .features.patches import CONTRAST_FLOOR, Neighborhood
from .neighbors.on_device import search
from .neighbors.regions import regions


class HDMILoss(torch.nn.Module):
    """Minus the mutual information of two images' patches, as a PyTorch loss.

    Parameters
    ----------
    radius
        A patch has 2 * radius + 1 points along each axis. With 0, single pixels' channels are compared.
    dilation
        The distance between a patch's points, in pixels.
    normalize
        As in `features.Neighborhood`.
    samples
        How many fresh pixels each call draws from each item, where the target is not flat.
    group_size
        The loss is the mean over groups of about this many samples.
    regional
        Make each group a compact part of the image.
    k, accuracy
        As in `measures.Measure`.
    seed
        With one, every call draws the same pixels. Otherwise they come from PyTorch's own generator.
    reduction
        "mean", "sum" or "none", over the batch.

    Examples
    --------
    >>> import torch
    >>> from itk_hdmi.torch import HDMILoss
    >>> warped = torch.rand(2, 1, 32, 32, requires_grad=True)
    >>> HDMILoss()(warped, torch.rand(2, 3, 32, 32)).backward()
    >>> warped.grad.shape
    torch.Size([2, 1, 32, 32])
    """

    def __init__(
        self,
        radius: int = 1,
        *,
        dilation: int = 1,
        normalize: Any = "contrast",
        samples: int = 4096,
        group_size: int = 1024,
        regional: bool = False,
        k: int = 6,
        accuracy: float = 0.15,
        seed: int | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        self.radius, self.dilation = (
            require_count("radius", radius, 0, LARGEST_RADIUS),
            require_count("dilation", dilation),
        )
        self.normalize = Neighborhood(normalize=normalize).normalize if radius else "none"
        self.k, self.accuracy = require_count("k", k), require_positive("accuracy", accuracy)
        self.samples = require_count("samples", samples, k + 1)
        self.group_size = require_count("group_size", group_size, 2 * k + 2)
        self.regional = bool(regional)
        self.seed = None if seed is None else require_count("seed", seed, 0)
        self.reduction = getattr(reduction, "value", reduction)  # MONAI's LossReduction too
        if self.reduction not in ("mean", "sum", "none"):
            raise InputError(f'reduction must be "mean", "sum" or "none", not {reduction!r}.')

    def forward(self, pred: Tensor, target: Tensor, mask: Tensor | None = None) -> Tensor:
        """Compute the loss.

        Parameters
        ----------
        pred, target
            Tensors (batch, channel, *spatial), in 2D or 3D. They may differ in channels.
        mask
            A tensor (batch, 1, *spatial) that is not zero wherever pixels may be read.

        Returns
        -------
        torch.Tensor
            One number, or one for each item if `reduction` is "none".
        """
        _require_shapes(pred, target, mask)
        inside = torch.ones_like(pred[:, :1], dtype=torch.bool) if mask is None else (mask != 0).expand_as(pred[:, :1])
        with torch.autocast(pred.device.type, enabled=False):
            losses = torch.stack([self._loss(*item) for item in zip(*_widened(pred, target), inside, strict=True)])
        return losses if self.reduction == "none" else getattr(losses, self.reduction)()

    def features(self, pred: Tensor, target: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
        """Draw the feature vectors of one item.

        Parameters
        ----------
        pred, target
            Tensors (channel, *spatial).
        inside
            A Boolean mask of the pixels that may be read.

        Returns
        -------
        tuple
            The two images' vectors at the same pixels, each (sample, entry).
        """
        inside = inside & pred.isfinite().all(0) & target.isfinite().all(0)
        centres = self._centres(target.detach(), inside)
        steps = range(-self.radius * self.dilation, self.radius * self.dilation + 1, self.dilation)
        offsets = torch.tensor(list(product(steps, repeat=pred.ndim - 1)), device=pred.device)
        places: Any = (slice(None), *(centres[:, None] + offsets).unbind(-1))
        return self._encoded(pred[places].permute(1, 2, 0)), self._encoded(target[places].permute(1, 2, 0))

    def _loss(self, pred: Tensor, target: Tensor, inside: Tensor) -> Tensor:
        x, y = self.features(pred, target, inside)
        groups = self._groups(len(x))
        pairs = zip(x.tensor_split(groups), y.tensor_split(groups), strict=True)
        return -torch.stack([mutual_information(*pair, self.k, self.accuracy) for pair in pairs]).mean()

    def _centres(self, target: Tensor, inside: Tensor) -> Tensor:
        """Indices of pixels whose whole patch is inside the image and the mask."""
        reach = self.radius * self.dilation
        if 2 * reach >= min(target.shape[1:]):
            raise InputError(
                f"No patches fit in an image of shape {tuple(target.shape[1:])}. Lower the radius or dilation."
            )
        usable = ~_widest(
            torch.nn.functional.pad(~inside, [reach] * 2 * (target.ndim - 1), value=True).float(), reach
        ).bool()[0]
        values = torch.nan_to_num(target)
        around = torch.nn.functional.pad(values[None], [max(reach, 1)] * 2 * (target.ndim - 1), mode="replicate")[0]
        varied = usable & (_widest(around, max(reach, 1)) > -_widest(-around, max(reach, 1))).any(0)
        centres = (varied if varied.sum() > self.k else usable).nonzero()
        if len(centres) <= self.k:
            raise InputError(
                f"Only {len(centres)} patches fit in an image and its mask. Enlarge it, or lower the radius."
            )
        generator = None if self.seed is None else torch.Generator(centres.device).manual_seed(self.seed)
        centres = centres[torch.randperm(len(centres), generator=generator, device=centres.device)[: self.samples]]
        if not self.regional:
            return centres
        rng = np.random.default_rng(int(torch.randint(2**31, (), generator=generator, device=centres.device)))
        order = regions(centres.cpu().numpy(), self._groups(len(centres)), rng)
        return centres[torch.from_numpy(order.ravel()).to(centres.device)]

    def _groups(self, samples: int) -> int:
        return max(1, round(samples / self.group_size))

    def _encoded(self, patches: Tensor) -> Tensor:
        """From (sample, offset, channel). Each channel is scaled by its spread, so the loss has no unit."""
        patches = patches - patches.mean((0, 1))
        patches = patches * _inverse_root(patches.square().mean((0, 1)))
        if self.normalize != "none":
            patches = patches - patches.mean(1, keepdim=True)
            variances = patches.square().mean((1, 2), keepdim=True)
            floor = CONTRAST_FLOOR**2 * variances.mean()
            patches = patches * _inverse_root(variances.mean() if self.normalize == "mean" else variances + floor)
        return patches.flatten(1)


def mutual_information(x: Tensor, y: Tensor, k: int = 4, accuracy: float = 0.05) -> Tensor:
    """Compute `measures.MutualInformation` of tensors, differentiably with the neighbours held fixed.

    Parameters
    ----------
    x, y
        Tensors (n, d) of paired samples. They may differ in d.
    k, accuracy
        As in `measures.Measure`.

    Returns
    -------
    torch.Tensor
        One number, in nats.

    Examples
    --------
    >>> import torch
    >>> from itk_hdmi.torch import mutual_information
    >>> x, y = torch.randn(2, 1000, 1)
    >>> bool(mutual_information(x, x + 0.1 * y) > mutual_information(x, y))
    True
    """
    x, y = _widened(x, y)
    spaces, weights = [torch.cat([x, y], 1), x, y], [-1, 1, 1]
    constants = [formulas.log_volumes(np.zeros((1, k)), points.shape[1], len(points) - 1) for points in spaces]
    total = x.new_tensor(formulas.entropy_sum(constants, weights, np.arange(1, k + 1))[0])
    for points, weight in zip(spaces, weights, strict=True):
        squares = (points[search(points, None, k)[1]] - points[:, None]).square().sum(2)
        total = total + weight * points.shape[1] / 2 * (squares + points.shape[1] * accuracy**2).log().mean()
    return total


def _widened(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """In one type of at least single precision, since half precision cannot tell near neighbours apart."""
    dtype = torch.promote_types(torch.promote_types(first.dtype, second.dtype), torch.float32)
    return first.to(dtype), second.to(dtype)


def _inverse_root(variance: Tensor) -> Tensor:
    """The inverse square root. It is 1 for a constant channel, where the gradient would be infinite."""
    return torch.where(variance > 0, variance, 1).rsqrt()


def _widest(values: Tensor, reach: int) -> Tensor:
    """The maximum over each box that fits."""
    return (max_pool2d if values.ndim == 3 else max_pool3d)(values, 2 * reach + 1, stride=1)


def _require_shapes(pred: Tensor, target: Tensor, mask: Tensor | None) -> None:
    if pred.ndim not in (4, 5) or (len(pred), *pred.shape[2:]) != (len(target), *target.shape[2:]) or not len(pred):
        raise InputError(
            f"pred has shape {tuple(pred.shape)} and target {tuple(target.shape)}. Pass (batch, channel, *spatial) "
            "tensors in 2D or 3D that differ only in their channels."
        )
    if mask is not None and (mask.shape[1:] != (1, *pred.shape[2:]) or len(mask) not in (1, len(pred))):
        raise InputError(f"mask has shape {tuple(mask.shape)}. Pass {(len(pred), 1, *pred.shape[2:])}.")
