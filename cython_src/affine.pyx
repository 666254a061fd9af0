"""Stacks of homogeneous matrices. Points are dealt evenly among the matrices, in order."""

import numpy as np

from libc.math cimport fabs


def map_points(const double[:, :, ::1] matrices, const double[:, ::1] points):
    mapped = np.empty((points.shape[0], points.shape[1]))
    cdef double[:, ::1] view = mapped
    cdef Py_ssize_t number, point, each = points.shape[0] // matrices.shape[0]
    cdef int d = points.shape[1], row
    cdef double x, y, z, shift
    with nogil:
        for number in range(matrices.shape[0]):
            for row in range(d):
                x, y, shift = matrices[number, row, 0], matrices[number, row, 1], matrices[number, row, d]
                z = matrices[number, row, 2] if d == 3 else 0
                for point in range(number * each, (number + 1) * each):
                    view[point, row] = shift + x * points[point, 0] + y * points[point, 1] + z * points[point, d - 1]
    return mapped


def multiply_all(const double[:, :] matrix, const double[:, :, ::1] others):
    """`matrix @ others`, which NumPy would hand to BLAS one by one."""
    cdef int d = matrix.shape[0], row, column
    products = np.empty((others.shape[0], d, others.shape[2]))
    cdef double[:, :, ::1] view = products
    cdef Py_ssize_t n
    cdef double x, y, z
    with nogil:
        for row in range(d):
            x, y, z = matrix[row, 0], matrix[row, 1], matrix[row, 2] if d == 3 else 0
            for column in range(others.shape[2]):
                for n in range(others.shape[0]):
                    view[n, row, column] = (x * others[n, 0, column] + y * others[n, 1, column]
                                            + z * others[n, d - 1, column])
    return products


def gradient(Py_ssize_t count, const double[:, ::1] points, const double[:, ::1] forces,
             const double[:, :, ::1] moments):
    """With respect to the top rows of each of `count` matrices. `moments` may be None."""
    cdef int d = points.shape[1], row
    entries = np.empty((count, d, d + 1))
    cdef double[:, :, ::1] view = entries
    cdef Py_ssize_t number, point, each = points.shape[0] // count
    cdef double force, x, y, z, total
    cdef bint has_moments = moments is not None
    with nogil:
        for number in range(count):
            for row in range(d):
                x = y = z = total = 0
                for point in range(number * each, (number + 1) * each):
                    force = forces[point, row]
                    x += force * points[point, 0] + (moments[point, row, 0] if has_moments else 0)
                    y += force * points[point, 1] + (moments[point, row, 1] if has_moments else 0)
                    z += force * points[point, d - 1] + (moments[point, row, d - 1] if has_moments else 0)
                    total += force
                view[number, row, d - 1] = z
                view[number, row, 0], view[number, row, 1], view[number, row, d] = x, y, total
    return entries


cdef void multiply(const double* a, const double* b, int d, double factor, double* product) noexcept nogil:
    cdef double[16] sums
    cdef int entry, inner
    for entry in range(d * d):
        sums[entry] = 0
        for inner in range(d):
            sums[entry] += a[entry - entry % d + inner] * b[inner * d + entry % d]
    for entry in range(d * d):
        product[entry] = factor * sums[entry]


def exponentials(const double[:, :, ::1] generators):
    """Of matrices up to 4 by 4. SciPy's `expm` wakes the BLAS threads, which then spin on the kernels' cores."""
    cdef int d = generators.shape[1], entry, term, halvings
    results = np.zeros((generators.shape[0], d, d))
    cdef double[:, :, ::1] view = results
    cdef Py_ssize_t number
    cdef const double* generator
    cdef double* result
    cdef double scale
    for number in range(generators.shape[0]):
        generator, result, halvings, scale = &generators[number, 0, 0], &view[number, 0, 0], 0, 1
        for entry in range(d * d):
            while fabs(generator[entry]) * scale > 1 / 32.0 and halvings < 1000:
                halvings, scale = halvings + 1, scale / 2
        for term in range(9, 0, -1):  # Horner's rule on the series
            multiply(generator, result, d, scale / term, result)
            for entry in range(d):
                result[entry * (d + 1)] += 1
        for term in range(halvings):
            multiply(result, result, d, 1, result)
    return results
