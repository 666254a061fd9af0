"""The criterion in plain NumPy and double precision, against which the kernels are tested."""

import numpy as np
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist
from scipy.special import digamma, gammaln

from itk_hdmi.geometry.transforms import Affine


def values_at(raster, points):
    """(..., channel), by linear interpolation. NaN outside the image."""
    if not raster.is_linear:
        return raster.read(points.reshape(-1, points.shape[-1])).reshape(*points.shape[:-1], -1)
    indices = raster.grid.to_index(points)
    channels = np.moveaxis(raster.pixels.astype(float), -1, 0)
    values = np.stack(
        [map_coordinates(c, np.moveaxis(indices, -1, 0)[::-1], order=1, mode="nearest") for c in channels], -1
    )
    return np.where(
        ((indices >= -0.5) & (indices < raster.grid.size - 0.5)).all(axis=-1, keepdims=True), values, np.nan
    )


def encoded(values, encoding):
    """From (sample, offset, channel)."""
    if callable(encoding):
        return encoding(values)[0]
    if encoding.removes_mean:
        values = values - values.mean(axis=1, keepdims=True)
    vectors = values.reshape(len(values), -1)
    if encoding.contrast_floor:
        vectors = vectors / np.sqrt((vectors**2).mean(axis=1, keepdims=True) + encoding.contrast_floor**2)
    return vectors if encoding.matrix is None else vectors @ encoding.matrix.T


def vectors_at(stencils, points, transform):
    """A smooth transform carries a stencil by its value and Jacobian at the centre, and any other point by point."""
    parts, is_whole = [], np.ones(len(points), bool)
    for stencil in stencils:
        if transform.is_smooth and stencil.raster.is_linear:
            places = transform.map(points)[:, None] + stencil.offsets @ transform.jacobians(points).mT
        else:
            around = points[:, None] + stencil.offsets
            places = transform.map(around.reshape(-1, points.shape[1])).reshape(around.shape)
        values = values_at(stencil.raster, places)
        is_whole &= np.isfinite(values).all(axis=(1, 2))
        parts.append(stencil.weight * encoded(np.nan_to_num(values), stencil.encode))
    return np.hstack(parts), is_whole


def criterion(objective, samples, transform, measure=None, keeps_fixed_vectors=False):
    """The mean over the batches. By default the measure is the objective's own, on arrays of doubles."""
    measure = measure or (lambda x, y: objective.measure.value_and_gradient(x, y)[0])
    values, sizes = [], []
    for batch, (points, present) in enumerate(zip(samples.points, samples.present, strict=True)):
        to_fixed = objective._to_fixed or Affine(np.eye(points.shape[1] + 1))
        (x, _), (y, used) = map(vectors_at, objective.stencils, [points[present]] * 2, (to_fixed, transform))
        x = samples.fixed_vectors[batch, present, : x.shape[1]].astype(float) if keeps_fixed_vectors else x
        values.append(measure(x[used], y[used]))
        sizes.append(used.sum())
    return np.average(values, weights=sizes)


def squared_distances(points):
    return cdist(points, points, "sqeuclidean") + np.diag(np.full(len(points), np.inf))


def entropy(points, k, accuracy):
    count, dimension = points.shape
    squared = np.sort(squared_distances(points), axis=1)[:, :k] + dimension * accuracy**2
    ball = dimension / 2 * np.log(np.pi) - gammaln(1 + dimension / 2)
    return dimension / 2 * np.log(squared).mean() + ball + np.log(count - 1) - digamma(np.arange(1, k + 1)).mean()


def mutual_information(x, y, k=6, accuracy=0.15):
    return entropy(x, k, accuracy) + entropy(y, k, accuracy) - entropy(np.hstack([x, y]), k, accuracy)


def agreement(x, y, places, apart, k=12):
    def weights(points):
        ends = np.argsort(squared_distances(points), axis=1)[:, :k]
        is_apart = np.linalg.norm(places[ends] - places[:, None], axis=-1) > apart
        own = is_apart / np.sqrt(is_apart.cumsum(axis=1).clip(1))
        table = np.zeros((len(points),) * 2)
        np.put_along_axis(table, ends, own / (own.sum(axis=1, keepdims=True) + 1e-30), axis=1)
        return table

    first, second = weights(x), weights(y)
    own, *controls = (np.log1p(len(x) * (first * np.roll(second, -shift, 0)).sum(axis=1)).sum() for shift in range(4))
    return own - np.mean(controls)
