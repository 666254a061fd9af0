"""Features that are linear in the values around a point."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .base import Encoding, Stencil, View
from .patches import survey

Array = NDArray[np.float64]


def filter_bank(view: View, offsets: Array, groups: Sequence[Array]) -> Stencil:
    """Each group is (filter, offset), and is scaled as a whole to a spread of 1, so that no direction is favoured."""
    patches = survey(view, offsets)
    scaled = [group / spread(np.einsum("fo,noc->nfc", group, patches)) for group in groups]
    return Stencil(view.raster, offsets, Encoding(matrix=np.kron(np.concatenate(scaled), np.eye(view.raster.channels))))


def spread(responses: Array) -> float:
    """The root mean variance over samples, or 1 where there is none."""
    return (float(np.sqrt(responses.var(axis=0).mean())) if len(responses) else 0) or 1.0
