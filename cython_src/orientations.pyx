"""Structure tensors: making them, and spreading them onto a periodic lattice so that an FFT can correlate them."""

import numpy as np

from libc.math cimport NAN, floor, isnan

cdef enum:
    MOST_CHANNELS = 5


def slope_products(const float[:, :, :, ::1] image, int d):
    """(z, y, x, entry): the products of the slopes along the first `d` index axes, summed over the channels.

    The entries are xx, xy, yy, and then xz, yz, zz. Slopes are central differences, and one-sided at the ends.
    """
    cdef Py_ssize_t depth = image.shape[0], height = image.shape[1], width = image.shape[2], z, y, x, channel
    cdef Py_ssize_t channels = image.shape[3], left, right
    products = np.zeros((depth, height, width, d * (d + 1) // 2), np.float32)
    cdef float[:, :, :, ::1] view = products
    cdef const float *row
    cdef const float *above
    cdef const float *below
    cdef const float *before
    cdef const float *behind
    cdef float* out
    cdef float dx, dy, dz, per_x, per_y, per_z
    with nogil:
        for z in range(depth):
            for y in range(height):
                row = &image[z, y, 0, 0]
                above, below = &image[z, max(y - 1, 0), 0, 0], &image[z, min(y + 1, height - 1), 0, 0]
                before, behind = &image[max(z - 1, 0), y, 0, 0], &image[min(z + 1, depth - 1), y, 0, 0]
                per_y, per_z = 0.5 if 0 < y < height - 1 else 1, 0.5 if 0 < z < depth - 1 else 1
                for x in range(width):
                    left, right, out = max(x - 1, 0) * channels, min(x + 1, width - 1) * channels, &view[z, y, x, 0]
                    per_x = 0.5 if 0 < x < width - 1 else 1
                    for channel in range(channels):
                        dx = (row[right + channel] - row[left + channel]) * per_x
                        dy = (below[x * channels + channel] - above[x * channels + channel]) * per_y
                        dz = (behind[x * channels + channel] - before[x * channels + channel]) * per_z
                        if isnan(dx + dy + dz + row[x * channels + channel]):  # a gap shows in every entry
                            dx = dy = dz = NAN
                        out[0] += dx * dx
                        out[1] += dx * dy
                        out[2] += dy * dy
                        if d == 3:
                            out[3] += dx * dz
                            out[4] += dy * dz
                            out[5] += dz * dz
    return products


def spread(const double[:, ::1] points, const float[:, ::1] vectors, const double[:, :, ::1] matrices,
           const float[:, :, ::1] mixers, int period):
    """(matrix, channel, x, y[, z]). Each vector is mixed, and shared linearly among the nodes around its point."""
    cdef int d = points.shape[1], channels = vectors.shape[1], axis, other, channel, corner, low
    lattices = np.zeros((matrices.shape[0], period ** int(d), channels), np.float32)
    cdef float[:, :, ::1] nodes = lattices
    cdef float[MOST_CHANNELS] mixed
    cdef float[8] weights
    cdef int[8] places
    cdef Py_ssize_t number, n
    cdef double position
    cdef float share
    with nogil:
        for number in range(matrices.shape[0]):
            for n in range(points.shape[0]):
                weights[0], places[0] = 1, 0
                for axis in range(d):
                    position = 0
                    for other in range(d):
                        position += matrices[number, axis, other] * points[n, other]
                    low, share = <int> floor(position) % period, position - floor(position)
                    low += period * (low < 0)
                    for corner in range(1 << axis):
                        weights[corner + (1 << axis)] = weights[corner] * share
                        places[corner + (1 << axis)] = places[corner] * period + (low + 1) * (low + 1 < period)
                        weights[corner] *= 1 - share
                        places[corner] = places[corner] * period + low
                for channel in range(channels):
                    mixed[channel] = 0
                    for other in range(channels):
                        mixed[channel] += mixers[number, channel, other] * vectors[n, other]
                for corner in range(1 << d):
                    for channel in range(channels):
                        nodes[number, places[corner], channel] += weights[corner] * mixed[channel]
    return np.ascontiguousarray(lattices.swapaxes(1, 2)).reshape(-1, channels, *[period] * d)
