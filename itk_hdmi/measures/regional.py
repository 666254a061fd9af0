"""Mutual information within regions (Studholme et al. 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..estimators.formulas import Array
from .shannon import MutualInformation


@dataclass(frozen=True)
class RegionalMutualInformation(MutualInformation):
    """I(X; Y | region): the mean over regions, each of which may relate the two images in its own way.

    `labels` is an image in the fixed space, in any form that `register` takes. Every value, 0 too, is a region.
    Called on arrays, it takes each sample's label as the first variable.
    """

    labels: Any = field(default=None, repr=False, compare=False)

    def evaluate(self, variables: Sequence[Array], wanted: Sequence[int]) -> tuple[float, list[Array]]:
        labels, value = variables[0][:, 0], 0.0
        gradients = [np.zeros(variables[number].shape) for number in wanted]
        names, sizes = np.unique(labels, return_counts=True)
        names, sizes = names[sizes >= self.fewest_samples], sizes[sizes >= self.fewest_samples]
        for name, share in zip(names, sizes / max(sizes.sum(), 1), strict=True):
            rows = labels == name
            part, slopes = super().evaluate([v[rows] for v in variables[1:]], [number - 1 for number in wanted])
            value += float(share * part)
            for gradient, slope in zip(gradients, slopes, strict=True):
                gradient[rows] = share * slope
        return value, gradients
