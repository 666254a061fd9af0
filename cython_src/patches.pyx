"""Freeing patches (sample, point, channel) of their mean and contrast."""

from libc.math cimport sqrt


cdef inline void remove_means(const double* patch, Py_ssize_t points, Py_ssize_t channels,
                              double* result) noexcept nogil:
    cdef Py_ssize_t point, channel
    cdef double mean
    for channel in range(channels):
        mean = 0
        for point in range(points):
            mean += patch[point * channels + channel]
        mean /= points
        for point in range(points):
            result[point * channels + channel] = patch[point * channels + channel] - mean


cdef inline double mean_product(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t entry
    cdef double total = 0
    for entry in range(size):
        total += a[entry] * b[entry]
    return total / size


def normalize(const double[:, :, ::1] patches, double floor, double[:, ::1] result, double[::1] gains):
    """Write (patch - mean of each channel) / sqrt(variance + floor²), and that factor.

    The variance is taken over all channels, so that their ratios survive.
    """
    cdef Py_ssize_t sample, entry, size = result.shape[1]
    cdef double* row
    cdef double gain
    with nogil:
        for sample in range(patches.shape[0]):
            row = &result[sample, 0]
            remove_means(&patches[sample, 0, 0], patches.shape[1], patches.shape[2], row)
            gains[sample] = gain = 1 / sqrt(mean_product(row, row, size) + floor * floor)
            for entry in range(size):
                row[entry] *= gain


def normalize_backward(const double[:, ::1] result, const double[::1] gains, const double[:, ::1] gradient,
                       double[:, :, ::1] patch_gradient):
    """Turn a gradient with respect to `result` into one with respect to the patches."""
    cdef Py_ssize_t sample, entry, size = result.shape[1]
    cdef double* row
    cdef double radial
    with nogil:
        for sample in range(result.shape[0]):
            row = &patch_gradient[sample, 0, 0]
            radial = mean_product(&gradient[sample, 0], &result[sample, 0], size)
            for entry in range(size):
                row[entry] = gains[sample] * (gradient[sample, entry] - radial * result[sample, entry])
            remove_means(row, patch_gradient.shape[1], patch_gradient.shape[2], row)
