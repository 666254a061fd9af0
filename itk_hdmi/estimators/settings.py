"""The keywords that all estimators share, and the steps that they govern."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypedDict

import numpy as np

from ..errors import InputError, require_count, require_positive
from ..neighbors import Neighbors, all_nearest
from ..neighbors.points import is_chebyshev
from ..neighbors.search import nearest_among
from ..parallel import using_threads
from . import formulas
from .formulas import Array
from .samples import dithered, quantization_steps, spreads, without_gulfs


class Options(TypedDict, total=False):
    """The keywords that all estimators share, as a type. `help(hdmi.estimators)` describes them.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> hdmi.estimators.Options(k=3, norm=2)
    {'k': 3, 'norm': 2}
    """

    k: int
    norm: float
    accuracy: float | None
    batch_size: int | None
    seed: int
    threads: int | None
    device: str


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The package's docstring describes each."""

    k: int = 4
    norm: float = 2
    accuracy: float | None = None
    batch_size: int | None = None
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        require_count("k", self.k)
        require_count("seed", self.seed, 0)
        is_chebyshev(self.norm)
        if self.accuracy is not None:
            require_positive("accuracy", self.accuracy)
        if self.batch_size is not None:
            require_count("batch_size", self.batch_size, self.k + 1)

    @cached_property
    def rng(self) -> np.random.Generator:
        # A stream of its own: data drawn from default_rng(0) must not meet their own random numbers as dither.
        return np.random.default_rng([self.seed, 0x68646D69])

    def scaled(self, samples: Array) -> tuple[Array, float]:
        """Samples ready to be searched, and the entropy that their scaling took out."""
        if self.accuracy is not None or samples.size == 0:
            return samples, 0.0
        samples = without_gulfs(samples)
        samples = dithered(samples, quantization_steps(samples), self.rng)
        scales = spreads(samples)
        return (samples - samples[0]) / scales, float(np.log(scales).sum())

    def averaged(self, estimate: Callable[..., float], *arrays: Array, paired: bool = True) -> float:
        """`estimate(*arrays)`, or its mean over batches."""
        fewest = min(len(array) for array in arrays)
        if fewest <= self.k:
            raise InputError(f"k = {self.k} needs more than {fewest} samples. Pass more, one a row, or lower k.")
        with using_threads(self.threads):
            if self.batch_size is None:
                return float(estimate(*arrays))
            orders = [self.rng.permutation(len(array)) for array in arrays]
            count = max(1, fewest // self.batch_size)
            groups = [np.array_split(a[orders[0 if paired else n]], count) for n, a in enumerate(arrays)]
            return float(np.mean([estimate(*batch) for batch in zip(*groups, strict=True)]))

    def lengths(self, distances: Array) -> Array:
        return np.maximum(distances, self.accuracy or np.finfo(float).tiny)

    def nearest(self, points: Array) -> Neighbors:
        return all_nearest(points, self.k, norm=self.norm, device=self.device)

    def log_volumes(self, points: Array, among: Array | None = None) -> Array:
        """(n, 1), out to each point's k-th neighbour in its own sample or `among` another, under the ε rule."""
        if among is None:
            found, population = self.nearest(points), len(points) - 1
        else:
            found, population = nearest_among(among, points, self.k, self.norm, self.device), len(among)
        radii = found.distances[:, -1:]
        volumes = formulas.log_volumes(np.log(self.lengths(radii)), points.shape[1], population, self.norm)
        if self.accuracy is not None:  # copies of a point share one ball
            volumes -= (radii < self.accuracy) * np.log(np.maximum(found.multiplicities[:, None] / self.k, 1))
        return volumes

    def entropy_sum(self, volumes: Sequence[Array], weights: Sequence[float], alpha: float = 1) -> float:
        formulas.require_order(alpha, 0, 1 + self.k / max(weights), f"with k = {self.k}")
        return formulas.entropy_sum(volumes, weights, np.array([self.k]), alpha)[0]

    def entropy(self, points: Array, alpha: float = 1) -> float:
        return self.entropy_sum([self.log_volumes(points)], [1], alpha) if points.size else 0.0


def require_method(method: str, options: Mapping[str, object], refusals: Mapping[str, Sequence[str]]) -> None:
    """`refusals` lists the methods, each with the keywords that mean nothing to it."""
    if method not in refusals:
        raise InputError(f"method must be one of {', '.join(map(repr, refusals))}, not {method!r}.")
    for name in refusals[method]:
        if options.get(name) is not None:
            raise InputError(f"method={method!r} has no use for {name}. Leave it out, or choose another method.")
