"""The histogram and Parzen entropies, with which the papers compare. Both fail beyond about three dimensions."""

import numpy as np

from ..errors import InputError, require_count
from .formulas import Array

REFUSALS = {
    "histogram": ("k", "norm", "accuracy", "device"),
    "parzen": ("k", "norm", "accuracy", "device", "bins"),
}


def histogram_entropy(points: Array, bins: int | None) -> float:
    """With equal bins over each column's range. The default count is the cube root of the sample's size."""
    bins = round(len(points) ** (1 / 3)) if bins is None else require_count("bins", bins)
    widths = np.ptp(points, axis=0) / bins
    cells = np.minimum((points - points.min(axis=0)) // widths, bins - 1)
    shares = np.unique(cells, axis=0, return_counts=True)[1] / len(points)
    return float(np.log(widths).sum() - shares @ np.log(shares))


def parzen_entropy(points: Array) -> float:
    """Ahmad and Lin's mean log density, under a Gaussian kernel of Scott's width."""
    from scipy.stats import gaussian_kde  # slow to import

    try:
        return float(-np.log(gaussian_kde(points.T)(points.T)).mean())
    except ValueError as error:
        raise InputError("Parzen's estimate needs linearly independent columns. Use another method.") from error
