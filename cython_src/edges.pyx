"""Squared lengths of a graph's edges, and their gradient with respect to the points, in double precision.

Edge (i, j) runs from row starts[i] to row ends[i, j].
"""

from libc.stdint cimport int64_t


cdef inline double squared_distance(const double* a, const double* b, int d) noexcept nogil:
    cdef double[4] sums = [0, 0, 0, 0]  # four, so that the additions need not wait for each other
    cdef int block, lane, axis
    for block in range(d // 4):
        for lane in range(4):
            sums[lane] += (a[4 * block + lane] - b[4 * block + lane]) * (a[4 * block + lane] - b[4 * block + lane])
    for axis in range(d - d % 4, d):
        sums[0] += (a[axis] - b[axis]) * (a[axis] - b[axis])
    return sums[0] + sums[1] + sums[2] + sums[3]


def add_squared_lengths(const double[:, ::1] points, const int64_t[::1] starts, const int64_t[:, ::1] ends,
                        double[:, ::1] lengths):
    """Add each edge's squared length to `lengths`."""
    cdef Py_ssize_t row, edge
    with nogil:
        for row in range(ends.shape[0]):
            for edge in range(ends.shape[1]):
                lengths[row, edge] += squared_distance(&points[starts[row], 0], &points[ends[row, edge], 0],
                                                       points.shape[1])


def add_gradient(const double[:, ::1] points, const int64_t[::1] starts, const int64_t[:, ::1] ends,
                 const double[:, ::1] slopes, double[:, ::1] gradient):
    """Add the gradient of the sum, over the edges, of slope * squared length / 2."""
    cdef Py_ssize_t row, start, edge, end, axis
    cdef double pull, slope
    with nogil:
        for row in range(ends.shape[0]):
            start = starts[row]
            for edge in range(ends.shape[1]):
                end, slope = ends[row, edge], slopes[row, edge]
                for axis in range(points.shape[1]):
                    pull = slope * (points[start, axis] - points[end, axis])
                    gradient[start, axis] += pull
                    gradient[end, axis] -= pull
