"""Displacements by B-splines of any order on a grid of coefficients (z, y, x, component). 2D has one slice."""

import numpy as np

from libcpp.algorithm cimport sort
from libcpp.vector cimport vector

from splines cimport MAX_TAPS, spline_weights

include "job.pxi"

cdef enum:
    POINTS_PER_TASK = 256


cdef extern from "supports.hpp" namespace "hdmi" nogil:
    cdef struct Support:
        double[3][MAX_TAPS] weights, rates
        int[3] taps
        int width
        Py_ssize_t[3] first, strides

    cdef struct Lines:
        double[3 * MAX_TAPS] value, along_y, along_z

    void gather(Team, const double*, Support, bint, Lines*)
    void spread(Team, double*, Support, Lines, int, int, int)


cdef inline double determinant(const double* m) noexcept nogil:
    return m[0] * (m[4] * m[8] - m[5] * m[7]) - m[1] * (m[3] * m[8] - m[5] * m[6]) + m[2] * (m[3] * m[7] - m[4] * m[6])


cdef inline void invert(const double* m, double* inverse) noexcept nogil:
    """Of a 3 by 3 matrix, by its cofactors. Where space folds, it gives the identity instead."""
    cdef double volume = determinant(m), scale = 1 / volume
    cdef int row, column, below, last
    for row in range(3):
        below, last = 3 * ((row + 1) % 3), 3 * ((row + 2) % 3)
        for column in range(3):
            inverse[3 * column + row] = row == column if volume < 0.01 else scale * (
                m[below + (column + 1) % 3] * m[last + (column + 2) % 3]
                - m[below + (column + 2) % 3] * m[last + (column + 1) % 3])


cdef class Mesh:
    """The displacement is 0 where the coefficients give out, but is held for `overhang` cells past their reach."""

    cdef const double[:, :, :, ::1] coefficients
    cdef double[3][4] to_index
    cdef Py_ssize_t[3] size
    cdef int dimension, order
    cdef double overhang
    cdef tuple given
    cdef Team team

    def __init__(self, tuple team, const double[:, :, :, ::1] coefficients, const double[:, ::1] physical_to_index,
                 int order, double overhang):
        cdef int axis, column, d = coefficients.shape[3]
        self.coefficients, self.dimension, self.order, self.overhang = coefficients, d, order, overhang
        self.given, self.team = team, team_of(team)
        for axis in range(3):
            self.size[axis] = coefficients.shape[2 - axis]
        for axis in range(d):
            self.to_index[axis][3] = physical_to_index[axis, d]
            for column in range(d):
                self.to_index[axis][column] = physical_to_index[axis, column]

    cdef inline double index(self, const double* point, int axis) noexcept nogil:
        return (self.to_index[axis][3] + self.to_index[axis][0] * point[0] + self.to_index[axis][1] * point[1]
                + self.to_index[axis][2] * point[self.dimension - 1])

    cdef inline bint find_support(self, const double* point, Support* support) noexcept nogil:
        """False where the displacement is 0. ITK leaves such points where they are."""
        cdef double margin = 0.5 * (self.order - 1), last, index
        cdef int axis, tap
        support.first[2], support.taps[2], support.weights[2][0], support.rates[2][0] = 0, 1, 1, 0
        for axis in range(self.dimension):
            index, last = self.index(point, axis), self.size[axis] - 1 - margin
            if not margin - self.overhang <= index <= last + self.overhang + 1e-12:
                return False
            support.taps[axis] = min(self.order + 1, self.size[axis])
            support.first[axis] = spline_weights(self.order, max(min(index, last - 1e-10), margin),
                                                 support.weights[axis], support.rates[axis])
            if not margin <= index <= last + 1e-12 or self.size[axis] == 1:
                for tap in range(self.order + 1):
                    support.rates[axis][tap] = 0
        support.width, support.strides[0] = support.taps[0] * self.dimension, self.dimension
        support.strides[1] = self.size[0] * self.dimension
        support.strides[2] = self.size[1] * support.strides[1]
        return True

    cdef void evaluate(self, const double* point, double* mapped, double* jacobian) noexcept nogil:
        """The Jacobian is 3 by 3 in 2D too, and may be NULL."""
        cdef Support support
        cdef Lines lines
        cdef int d = self.dimension, x, entry, component, axis
        cdef double value, along_x, along_y, along_z
        for axis in range(d):
            mapped[axis] = point[axis]
        for entry in range(9 if jacobian else 0):
            jacobian[entry] = entry % 4 == 0
        if not self.find_support(point, &support):
            return
        gather(self.team, &self.coefficients[0, 0, 0, 0], support, jacobian != NULL, &lines)
        for component in range(d):
            value = along_x = along_y = along_z = 0
            for x in range(support.taps[0]):
                value += support.weights[0][x] * lines.value[x * d + component]
                along_x += support.rates[0][x] * lines.value[x * d + component]
                along_y += support.weights[0][x] * lines.along_y[x * d + component]
                along_z += support.weights[0][x] * lines.along_z[x * d + component]
            mapped[component] += value
            for axis in range(d if jacobian else 0):
                jacobian[3 * component + axis] += (along_x * self.to_index[0][axis] + along_y * self.to_index[1][axis]
                                                   + along_z * self.to_index[2][axis])

    def map(self, points, bint with_jacobians):
        """The mapped points, and their Jacobians or None."""
        cdef Mapping job = Mapping()
        mapped = np.empty(points.shape)
        jacobians = np.empty((*points.shape, self.dimension)) if with_jacobians else None
        job.mesh, job.points, job.mapped, job.jacobians = self, points, mapped, jacobians
        job.run(self.given, tasks_for(len(points), POINTS_PER_TASK))
        return mapped, jacobians

    def add_gradient(self, points, forces, moments, gradient):
        """With respect to the coefficients, from that of the mapped points, and of their Jacobians or None."""
        cdef Spreading job = Spreading()
        job.mesh, job.points, job.forces, job.moments, job.gradient = self, points, forces, moments, gradient
        job.cut(min(self.team.threads, tasks_for(self.size[self.dimension - 1], 4)))
        job.run(self.given, job.bounds.size() - 1)

    def survey(self, shape, const double[:, ::1] index_to_physical, double tolerance=0):
        """On a grid (z, y, x): the Jacobian's determinant, or with a `tolerance` the inverse displacement."""
        cdef Survey job = Survey()
        results = np.empty((*shape, self.dimension if tolerance else 1), np.float32)
        job.mesh, job.to_physical, job.tolerance, job.results = self, index_to_physical, tolerance, results
        job.run(self.given, shape[0] * shape[1])
        return results


cdef class Mapping(Job):
    cdef Mesh mesh
    cdef const double[:, ::1] points
    cdef double[:, ::1] mapped
    cdef double[:, :, ::1] jacobians

    cdef void task(self, int number) noexcept nogil:
        cdef Py_ssize_t point, first = <Py_ssize_t> number * POINTS_PER_TASK
        cdef double[9] jacobian
        cdef bint is_wanted = self.jacobians is not None
        cdef int row, column
        for point in range(first, min(first + POINTS_PER_TASK, self.points.shape[0])):
            self.mesh.evaluate(&self.points[point, 0], &self.mapped[point, 0], &jacobian[0] if is_wanted else NULL)
            for row in range(self.points.shape[1] * is_wanted):
                for column in range(self.points.shape[1]):
                    self.jacobians[point, row, column] = jacobian[3 * row + column]


cdef class Spreading(Job):
    """Each task owns a slab of the coefficients and goes through all points, so every sum has the points' order."""

    cdef Mesh mesh
    cdef const double[:, ::1] points, forces
    cdef const double[:, :, ::1] moments
    cdef double[:, :, :, ::1] gradient
    cdef vector[Py_ssize_t] bounds

    cdef cut(self, int slabs):
        """Into slabs with about equally many points."""
        cdef int last = self.mesh.dimension - 1, slab
        cdef Py_ssize_t point, count = self.mesh.size[last]
        cdef vector[Py_ssize_t] layers
        cdef double index
        point = 0
        while point < self.points.shape[0]:
            index = self.mesh.index(&self.points[point, 0], last) + 1
            layers.push_back(<Py_ssize_t> min(index, count) if index > 0 else 0)
            point += 1 + self.points.shape[0] // POINTS_PER_TASK
        sort(layers.begin(), layers.end())
        self.bounds.push_back(0)
        for slab in range(1, slabs if layers.size() else 0):
            self.bounds.push_back(layers[layers.size() * slab // slabs])
        self.bounds.push_back(count)

    cdef void task(self, int slab) noexcept nogil:
        cdef int d = self.mesh.dimension, x, component, axis, column
        cdef Py_ssize_t first = self.bounds[slab], stop = self.bounds[slab + 1]
        cdef Py_ssize_t point
        cdef Support support
        cdef Lines lines
        cdef double[3] moment
        cdef double index, reach = 0.5 * (self.mesh.order + 1) + self.mesh.overhang + 1e-9
        cdef bint has_moments = self.moments is not None
        for point in range(self.points.shape[0]):
            index = self.mesh.index(&self.points[point, 0], d - 1)
            if not first - reach < index < stop - 1 + reach:
                continue
            if not self.mesh.find_support(&self.points[point, 0], &support):
                continue
            for component in range(d):
                for axis in range(3):
                    moment[axis] = 0
                    for column in range(d * has_moments):
                        moment[axis] += self.moments[point, component, column] * self.mesh.to_index[axis][column]
                for x in range(support.taps[0]):
                    lines.value[x * d + component] = (support.weights[0][x] * self.forces[point, component]
                                                      + support.rates[0][x] * moment[0])
                    lines.along_y[x * d + component] = support.weights[0][x] * moment[1]
                    lines.along_z[x * d + component] = support.weights[0][x] * moment[2]
            spread(self.mesh.team, &self.gradient[0, 0, 0, 0], support, lines, d - 1, first, stop)


cdef class Survey(Job):
    cdef Mesh mesh
    cdef const double[:, ::1] to_physical
    cdef double tolerance
    cdef float[:, :, :, ::1] results

    cdef void task(self, int number) noexcept nogil:
        cdef Py_ssize_t x, y = number % self.results.shape[1], z = number // self.results.shape[1]
        cdef int d = self.mesh.dimension, axis
        cdef double[3] target = [0, 0, 0], mapped, shift = [0, 0, 0], trend = [0, 0, 0], before
        cdef double[9] jacobian
        for x in range(self.results.shape[2]):
            for axis in range(d):
                target[axis] = (self.to_physical[axis, d] + self.to_physical[axis, 0] * x
                                + self.to_physical[axis, 1] * y + self.to_physical[axis, d - 1] * z)
            if not self.tolerance:
                self.mesh.evaluate(target, mapped, jacobian)
                self.results[z, y, x, 0] = determinant(jacobian)
                continue
            for axis in range(d):  # the row's last two points foretell this one
                before[axis] = shift[axis]
                shift[axis] += trend[axis]
            self.solve(target, shift, jacobian, x % 4 == 0)
            for axis in range(d):
                self.results[z, y, x, axis] = shift[axis]
                trend[axis] = shift[axis] - before[axis] if x else 0

    cdef void solve(self, const double* target, double* shift, double* inverse, bint is_stale) noexcept nogil:
        """Newton's method for the point that maps to the target, with each step halved until it helps.

        `inverse` is that of a nearby point's Jacobian. Unless it `is_stale`, it serves for the first step.
        """
        cdef int d = self.mesh.dimension, axis, attempt
        cdef double[3] point = [0, 0, 0], errors = [0, 0, 0], step = [0, 0, 0]
        cdef double[9] jacobian
        cdef double error, least = 1e300
        for attempt in range(60):
            for axis in range(d):
                point[axis] = target[axis] + shift[axis]
            self.mesh.evaluate(point, errors, &jacobian[0] if is_stale or attempt else NULL)
            error = 0
            for axis in range(d):
                errors[axis] -= target[axis]
                error += errors[axis] * errors[axis]
            if error >= least:
                for axis in range(d):
                    step[axis] /= 2
                    shift[axis] += step[axis]
                continue
            least = error
            if is_stale or attempt:
                invert(jacobian, inverse)
            for axis in range(d):
                step[axis] = (inverse[3 * axis] * errors[0] + inverse[3 * axis + 1] * errors[1]
                              + inverse[3 * axis + 2] * errors[2])
                shift[axis] -= step[axis]
            if error < self.tolerance * self.tolerance:
                return
