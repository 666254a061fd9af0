"""What an optimiser does to every parameter at every step: Adam's update, and the bending penalty of a mesh."""

import numpy as np

from libc.math cimport sqrt

include "job.pxi"

cdef enum:
    PER_TASK = 4096


cdef class Adam(Job):
    """Steps of about one size for every parameter. `position` and its running `average` are changed in place."""

    cdef double[::1] position, average, mean, mean_square
    cdef const double[::1] gradient
    cdef double momentum, memory, mean_rate, square_rate, size, weight
    cdef int count

    def __init__(self, position, average, double momentum, double memory):
        self.position, self.average, self.momentum, self.memory = position, average, momentum, memory
        self.mean, self.mean_square = np.zeros(len(position)), np.zeros(len(position))

    def step(self, tuple team, gradient, double size, double weight):
        """The new position gets this `weight` in the average."""
        self.count += 1
        self.gradient, self.size, self.weight = gradient, size, weight
        self.mean_rate = (1 - self.momentum) / (1 - self.momentum ** <double> self.count)
        self.square_rate = (1 - self.memory) / (1 - self.memory ** <double> self.count)
        self.run(team, tasks_for(self.position.shape[0], PER_TASK))

    cdef void task(self, int number) noexcept nogil:
        cdef Py_ssize_t n, first = <Py_ssize_t> number * PER_TASK
        cdef const double* gradient = &self.gradient[first]
        cdef double* mean = &self.mean[first]
        cdef double* mean_square = &self.mean_square[first]
        cdef double* position = &self.position[first]
        cdef double* average = &self.average[first]
        cdef double mean_rate = self.mean_rate, square_rate = self.square_rate, size = self.size, weight = self.weight
        cdef Py_ssize_t count = min(<Py_ssize_t> PER_TASK, self.position.shape[0] - first)
        for n in range(count):
            mean[n] += (gradient[n] - mean[n]) * mean_rate
            mean_square[n] += (gradient[n] * gradient[n] - mean_square[n]) * square_rate
        for n in range(count):
            position[n] += size * mean[n] / sqrt(mean_square[n] + 1e-30)
            average[n] += (position[n] - average[n]) * weight


cdef inline void add_differences(const double* row, const double* other, double weight, Py_ssize_t size,
                                 double* sums) noexcept nogil:
    cdef Py_ssize_t n
    for n in range(size):
        sums[n] += weight * (row[n] - other[n])


cdef class Bending(Job):
    """Applies the Laplacian with free ends twice, but leaves out each axis' own term at that axis' ends."""

    cdef const double[:, :, :, ::1] coefficients, source
    cdef double[:, :, :, ::1] target
    cdef double[::1] products
    cdef double[3] weights  # along z, y and x
    cdef double scale
    cdef bint is_second

    cdef void task(self, int z) noexcept nogil:
        cdef Py_ssize_t y, n, d = self.source.shape[3], size = self.source.shape[2] * d
        cdef const double* row
        cdef const double* own
        cdef double* sums
        cdef double product = 0, weight = self.scale * self.weights[2]
        for y in range(self.source.shape[1]):
            row, own, sums = &self.source[z, y, 0, 0], &self.coefficients[z, y, 0, 0], &self.target[z, y, 0, 0]
            for n in range(size):
                sums[n] = 0
            self.add_axis(0, z, size * self.source.shape[1], size, row, own, sums)
            self.add_axis(1, y, size, size, row, own, sums)
            add_differences(row + 2 * d, row + 3 * d, weight, size - 4 * d, sums + 2 * d)
            add_differences(row + 2 * d, row + d, weight, size - 4 * d, sums + 2 * d)
            for n in range(4):  # two at each end of the row
                n = n if n < 2 else self.source.shape[2] - 4 + n
                self.add_axis(2, n, d, d, row + n * d, own + n * d, sums + n * d)
            for n in range(size * self.is_second):
                product += own[n] * sums[n]
        self.products[z] = product

    cdef inline void add_axis(self, int axis, Py_ssize_t position, Py_ssize_t stride, Py_ssize_t size,
                              const double* row, const double* own, double* sums) noexcept nogil:
        cdef Py_ssize_t count = self.source.shape[axis], side, other
        cdef double weight = self.scale * self.weights[axis]
        for side in range(-1, 2, 2):
            other = position + side
            if 0 <= other < count:
                add_differences(row, row + side * stride, weight, size, sums)
                if self.is_second and (min(position, other) == 0 or max(position, other) == count - 1):
                    add_differences(own, own + side * stride, -weight * self.weights[axis], size, sums)


def bending(tuple team, coefficients, weights, double scale):
    """`scale` times the sum of the squared second differences, and its gradient. Each axis has 1, or 4 or more.

    A difference along two axes counts the product of their `weights`.
    """
    cdef Bending job = Bending()
    laplacian, gradient = np.empty_like(coefficients), np.empty_like(coefficients)
    products = np.empty(len(coefficients))
    job.coefficients, job.weights, job.products = coefficients, weights, products
    job.source, job.target, job.scale = coefficients, laplacian, 1
    job.run(team, len(coefficients))
    job.source, job.target, job.scale, job.is_second = laplacian, gradient, 2 * scale, True
    job.run(team, len(coefficients))
    return products.sum() / 2, gradient
