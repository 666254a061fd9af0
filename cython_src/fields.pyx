"""Passes over a displacement field (z, y, x, component), in physical units. 2D has one slice."""

import numpy as np

from libc.math cimport fabs, floor, sqrt
from libc.stdint cimport int64_t

include "job.pxi"

cdef enum:
    CELLS_PER_TASK = 1024


cdef class OnField(Job):
    cdef const double[:, :, :, ::1] field
    cdef double[3][3] to_index
    cdef Py_ssize_t[3] size, stride  # along x, y and z. An axis of one pixel has a stride of 0

    def __init__(self, const double[:, :, :, ::1] field, const double[:, ::1] physical_to_index):
        cdef int axis, column, d = field.shape[3]
        self.field = field
        for axis in range(3):
            self.size[axis] = field.shape[2 - axis]
            self.stride[axis] = field.strides[2 - axis] // sizeof(double) * (self.size[axis] > 1)
            for column in range(3):
                self.to_index[axis][column] = physical_to_index[axis, column] if max(axis, column) < d else 0


cdef class Composing(OnField):
    cdef const float[:, :, :, ::1] step, gains
    cdef float[:, :, :, ::1] result
    cdef double longest

    cdef void task(self, int number) noexcept nogil:
        if self.field.shape[3] == 2:  # so that the compiler knows the loops' lengths
            self.row(number % self.size[1], 0, 2)
        else:
            self.row(number % self.size[1], number // self.size[1], 3)

    cdef inline Py_ssize_t block(self, Py_ssize_t pixel, int axis) noexcept nogil:
        return min(pixel >> (self.gains.shape[axis] < self.step.shape[axis]), self.gains.shape[axis] - 1)

    cdef inline void row(self, Py_ssize_t y, Py_ssize_t z, int d) noexcept nogil:
        cdef const float* steps = &self.step[z, y, 0, 0]
        cdef float* results = &self.result[z, y, 0, 0]
        cdef const float* gains = &self.gains[self.block(z, 0), self.block(y, 1), 0, 0]
        cdef Py_ssize_t[3] pixel = [0, y, z]
        cdef Py_ssize_t x, cell, along_x = self.stride[0], along_y = self.stride[1], along_z = self.stride[2]
        cdef double[3] step = [0, 0, 0], share = [0, 0, 0]
        cdef double index, squared, scale, near, far
        cdef const double* corner
        cdef int axis
        for x in range(self.size[0]):
            pixel[0], corner, squared = x, &self.field[0, 0, 0, 0], 0
            for axis in range(d):
                squared += <double> steps[x * d + axis] * steps[x * d + axis]
            scale = gains[self.block(x, 2)]
            if scale * scale * squared > self.longest * self.longest:
                scale = self.longest / sqrt(squared)
            for axis in range(d):
                step[axis] = scale * steps[x * d + axis]
            for axis in range(d):
                index = pixel[axis] + (self.to_index[axis][0] * step[0] + self.to_index[axis][1] * step[1]
                                       + self.to_index[axis][2] * step[2])
                index = min(index if index > 0 else 0, self.size[axis] - 1)
                cell = max(min(<Py_ssize_t> index, self.size[axis] - 2), 0)
                share[axis] = index - cell
                corner += cell * self.stride[axis]
            for axis in range(d):
                near = bilinear(corner + axis, along_x, along_y, share)
                far = bilinear(corner + axis + along_z, along_x, along_y, share) if d == 3 else near
                results[x * d + axis] = step[axis] + near + share[2] * (far - near)


cdef inline double bilinear(const double* corner, Py_ssize_t along_x, Py_ssize_t along_y,
                            const double* share) noexcept nogil:
    cdef double near = corner[0] + share[0] * (corner[along_x] - corner[0])
    cdef double far = corner[along_y] + share[0] * (corner[along_y + along_x] - corner[along_y])
    return near + share[1] * (far - near)


def composed(tuple team, physical_to_index, field, step, gains, double longest):
    """The displacement of a step and then of the field, which is held past its edges.

    The step is multiplied by `gains`, which may have half as many pixels along any axis, and cut to a `longest`.
    """
    cdef Composing job = Composing(field, physical_to_index)
    result = np.empty(field.shape, np.float32)
    job.step, job.gains, job.result, job.longest = step, gains, result, longest
    job.run(team, field.shape[0] * field.shape[1])
    return result


cdef class Bounding(OnField):
    cdef const int64_t[::1] nodes
    cdef float[::1] result
    cdef double enough

    cdef void task(self, int number) noexcept nogil:
        cdef Py_ssize_t n, rest, first = <Py_ssize_t> number * CELLS_PER_TASK
        cdef const double* corner
        cdef int axis
        for n in range(first, min(first + CELLS_PER_TASK, self.nodes.shape[0])):
            rest, corner = self.nodes[n], &self.field[0, 0, 0, 0]
            for axis in range(3):
                corner += min(rest % self.size[axis], self.size[axis] - 2) * self.stride[axis]
                rest //= self.size[axis]
            self.result[n] = self.bound(corner)

    cdef inline double bound(self, const double* corner) noexcept nogil:
        """Inside a cell, each column of the Jacobian is a weighted mean of the cell's four edges along one axis.

        So the determinant is quadratic along each axis, and no less than the least of its 27 Bernstein coefficients.
        """
        cdef double[3][4][3] edges
        cdef double[27] coefficients
        cdef double[3] change = [0, 0, 0], normal
        cdef double least = 1e300, strain = 0, widest, own
        cdef const double* start
        cdef int axis, edge, row, a, b, c
        for axis in range(3):
            widest = 0
            for edge in range(4):
                start = corner + edge % 2 * self.stride[(axis + 1) % 3] + edge // 2 * self.stride[(axis + 2) % 3]
                for row in range(self.field.shape[3]):
                    change[row] = start[self.stride[axis] + row] - start[row]
                own = 0
                for row in range(3):
                    edges[axis][edge][row] = (self.to_index[row][0] * change[0] + self.to_index[row][1] * change[1]
                                              + self.to_index[row][2] * change[2])
                    own += fabs(edges[axis][edge][row])
                edges[axis][edge][axis] += 1
                widest = max(widest, own)
            strain += widest
        if 1 - strain >= self.enough:  # Ostrowski's bound, which settles most cells
            return 1 - strain
        for a in range(27):
            coefficients[a] = 0
        for a in range(4):
            for b in range(4):
                for row in range(3):
                    normal[row] = (edges[0][a][(row + 1) % 3] * edges[1][b][(row + 2) % 3]
                                   - edges[0][a][(row + 2) % 3] * edges[1][b][(row + 1) % 3])
                for c in range(4):
                    coefficients[b // 2 + c % 2 + 3 * (a % 2 + c // 2) + 9 * (a // 2 + b % 2)] += (
                        normal[0] * edges[2][c][0] + normal[1] * edges[2][c][1] + normal[2] * edges[2][c][2])
        for a in range(27):
            least = min(least, coefficients[a] / (1 << (a % 3 % 2 + a // 3 % 3 % 2 + a // 9 % 2)))
        return least


def least_determinants(tuple team, physical_to_index, field, nodes, double enough):
    """A lower bound of the Jacobian determinant in some cells. Above `enough`, it may be far too low.

    A cell goes by the flat position of its first node. The last node of an axis stands for the cell before it.
    """
    cdef Bounding job = Bounding(field, physical_to_index)
    result = np.empty(len(nodes), np.float32)
    job.nodes, job.result, job.enough = nodes, result, enough
    job.run(team, tasks_for(len(nodes), CELLS_PER_TASK))
    return result


def chessboard(const double[:, ::1] points, double side):
    """1 for each point on a white square, and -1 on a black one."""
    signs = np.empty(points.shape[0])
    cdef double[::1] view = signs
    cdef Py_ssize_t point, axis, squares
    for point in range(points.shape[0]):
        squares = 0
        for axis in range(points.shape[1]):
            squares += <Py_ssize_t> floor(points[point, axis] / side)
        view[point] = 1 - 2 * (squares & 1)
    return signs
