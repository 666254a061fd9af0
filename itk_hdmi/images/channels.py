"""Reducing many channels to a few, before patches multiply them."""

import numpy as np
from numpy.typing import NDArray

from ..parallel import map_ranges
from .image import Image

MOST_CHANNELS = 6  # more are reduced to so many principal components, since a patch's cost grows with each
_SURVEYED_PIXELS = 2000
_SLAB_VALUES = 2**18
_ROUNDS = 6


def principal_channels(image: Image, usable: NDArray[np.bool_] | None, count: int) -> tuple[Image, NDArray[np.float32]]:
    """The first principal components of the channels, each clipped at its tails and scaled to a spread of 1.

    Also gives each component's weight: the root of its spread, so that the first is not all, and noise counts little.
    """
    channels, rng = image.channels - image.has_alpha, np.random.default_rng(0)
    flat = rng.choice(image.grid.size.prod() if usable is None else np.flatnonzero(usable), _SURVEYED_PIXELS)
    survey = image.pixels[np.unravel_index(flat, image.grid.shape)][:, :channels].T.astype(float, order="C")
    lowest, highest = np.sort(survey, axis=1)[:, [3, -4]].T
    survey = survey.clip(lowest[:, None], highest[:, None])
    scales = 1 / np.where(highest > lowest, survey.std(axis=1), np.inf)
    survey = ((survey - survey.mean(axis=1, keepdims=True)) * scales[:, None]).astype(np.float32)

    # Orthogonal iteration. A full eigendecomposition would cost more than the registration.
    basis = rng.normal(size=(count, channels)).astype(np.float32)
    for _ in range(_ROUNDS):
        orthogonal, growth = np.linalg.qr(np.einsum("cn,kn->ck", survey, np.einsum("kc,cn->kn", basis, survey)))
        basis = np.ascontiguousarray(orthogonal.T)
    variances = np.abs(np.diag(growth))
    is_real = variances >= 1e-5 * variances.max()
    projection, weights = basis[is_real] * scales, (variances[is_real] + 1e-30) ** 0.25
    pixels = np.empty((*image.grid.shape, len(projection)), np.float32)

    def project(first: int, stop: int) -> None:
        values = image.pixels[first:stop, ..., :channels].clip(lowest, highest) - lowest
        pixels[first:stop] = np.einsum("...c,kc->...k", values, projection)

    map_ranges(project, len(pixels), max(1, _SLAB_VALUES // image.pixels[0].size))
    return Image(pixels, image.grid), (weights / np.sqrt(np.mean(weights**2))).astype(np.float32)
