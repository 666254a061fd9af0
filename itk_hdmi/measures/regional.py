"""Mutual information within regions (Studholme et al. 2006)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError
from ..estimators.formulas import Array
from .base import Measure
from .batches import Batches
from .graphs import Score
from .shannon import MutualInformation


@dataclass(frozen=True)
class RegionalMutualInformation(MutualInformation):
    """I(X; Y | region): the mean over regions, each of which may relate the two images in its own way.

    Parameters
    ----------
    labels
        An image in the fixed space, in any form that `register` takes. Every value, 0 too, is a region. On arrays, the
        measure takes each sample's label as its first variable.
    k, accuracy
        As in `Measure`.

    Examples
    --------
    >>> import itk_hdmi as hdmi
    >>> measure = hdmi.measures.RegionalMutualInformation("fixed_mask.mha")
    >>> hdmi.register("fixed.mha", "third.mha", measure=measure).reliable
    True
    """

    labels: Any = field(default=None, repr=False, compare=False)
    k: int = field(default=4, kw_only=True)
    accuracy: float = field(default=0.05, kw_only=True)

    def score(self, variables: Batches) -> Score:
        assert variables.labels is not None
        names = np.unique(variables.labels[variables.used])
        regions = [variables.only(variables.labels == name).with_at_least(self.fewest_samples) for name in names]
        total, score = np.maximum(sum(region.counts for region in regions), 1), Score(np.zeros(len(variables.used)), [])
        for region in regions:
            if region.counts.any():
                score += super().score(region) * (region.counts / total)
        return score

    def _as_batch(self, variables: list[Array]) -> Batches:
        return Batches.of(variables[1:], variables[0][:, 0])


def regional_part(measure: Measure) -> RegionalMutualInformation | None:
    """The measure itself, or the one in a sum, that needs each sample's region."""
    found = [part for _, part in measure.terms if isinstance(part, RegionalMutualInformation)]
    if any(part.labels is not found[0].labels for part in found):
        raise InputError("The measures of a sum have different label images, and a sample has one region. Pass one.")
    return found[0] if found else None
