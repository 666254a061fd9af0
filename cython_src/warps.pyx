"""Mapping points through affine maps and B-spline fields, and passing forces on the mapped points back."""

from splines cimport MAX_TAPS, spline_weights


def affine(const double[:, ::1] matrix, const double[:, ::1] points, double[:, ::1] mapped):
    """Apply a homogeneous matrix."""
    cdef Py_ssize_t point
    cdef int d = points.shape[1], row
    cdef double total
    with nogil:
        for point in range(points.shape[0]):
            for row in range(d):
                total = matrix[row, d] + matrix[row, 0] * points[point, 0] + matrix[row, 1] * points[point, 1]
                mapped[point, row] = total + matrix[row, 2] * points[point, 2] if d == 3 else total


def affine_gradient(const double[:, ::1] points, const double[:, ::1] forces, double[:, ::1] gradient):
    """Write the gradient with respect to the top d rows of a homogeneous matrix."""
    cdef Py_ssize_t point
    cdef int d = points.shape[1], row
    cdef double force, x, y, z, total
    with nogil:
        for row in range(d):
            x = y = z = total = 0
            for point in range(points.shape[0]):
                force = forces[point, row]
                x += force * points[point, 0]
                y += force * points[point, 1]
                z += force * points[point, d - 1]
                total += force
            gradient[row, d - 1] = z
            gradient[row, 0], gradient[row, 1], gradient[row, d] = x, y, total


def surround(const double[:, ::1] centres, const double[:, ::1] offsets, double[:, :, ::1] points):
    """Write every centre plus every offset."""
    cdef Py_ssize_t centre, offset, axis
    with nogil:
        for centre in range(centres.shape[0]):
            for axis in range(centres.shape[1]):
                for offset in range(offsets.shape[0]):
                    points[centre, offset, axis] = centres[centre, axis] + offsets[offset, axis]


cdef struct Support:
    double[3][MAX_TAPS] weights, rates
    int[3] taps
    Py_ssize_t first  # knot, counted through the whole mesh


cdef inline bint find_support(const double* index, int d, int order, const Py_ssize_t* size,
                              Support* support) noexcept nogil:
    """False where the mesh lacks a knot that the point needs. ITK leaves such points where they are."""
    cdef double margin = 0.5 * (order - 1), last
    cdef Py_ssize_t stride = 1
    cdef int axis
    support.first, support.taps[2], support.weights[2][0], support.rates[2][0] = 0, 1, 1, 0
    for axis in range(d):
        last = size[axis] - 1 - margin
        if not margin <= index[axis] <= last + 1e-12:
            return False
        support.taps[axis] = order + 1
        support.first += stride * spline_weights(order, min(index[axis], last - 1e-10), support.weights[axis],
                                                 support.rates[axis])
        stride *= size[axis]
    return True


def spline(const double[:, :, :, ::1] knots, int order, const double[:, ::1] indices, double[:, ::1] displacements,
           double[:, :, ::1] slopes):
    """Evaluate knots (z, y, x, component) at continuous indices. Outputs come zeroed; `slopes` may be None.

    Slopes are (point, component, index axis).
    """
    cdef Py_ssize_t[3] size = [knots.shape[2], knots.shape[1], knots.shape[0]]
    cdef Support support
    cdef Py_ssize_t point
    cdef int d = indices.shape[1], width = (order + 1) * d, x, y, z, entry, component
    cdef const double* row
    cdef double[3 * MAX_TAPS] line, line_y, line_z  # the support, summed over y and z
    cdef double weight
    cdef bint sloped = slopes is not None
    with nogil:
        for point in range(indices.shape[0]):
            if not find_support(&indices[point, 0], d, order, size, &support):
                continue
            for entry in range(3 * MAX_TAPS):
                line[entry] = line_y[entry] = line_z[entry] = 0
            for z in range(support.taps[2]):
                for y in range(support.taps[1]):
                    row = &knots[0, 0, 0, 0] + (support.first + (z * size[1] + y) * size[0]) * d
                    add_scaled(line, row, support.weights[2][z] * support.weights[1][y], width)
                    if sloped:
                        add_scaled(line_y, row, support.weights[2][z] * support.rates[1][y], width)
                        add_scaled(line_z, row, support.rates[2][z] * support.weights[1][y], width)
            for x in range(support.taps[0]):
                weight = support.weights[0][x]
                for component in range(d):
                    displacements[point, component] += weight * line[x * d + component]
                    if sloped:
                        slopes[point, component, 0] += support.rates[0][x] * line[x * d + component]
                        slopes[point, component, 1] += weight * line_y[x * d + component]
                        if d == 3:
                            slopes[point, component, 2] += weight * line_z[x * d + component]


def spline_gradient(double[:, :, :, ::1] gradient, int order, const double[:, ::1] indices,
                    const double[:, ::1] forces):
    """Add each force to the knots that move its point."""
    cdef Py_ssize_t[3] size = [gradient.shape[2], gradient.shape[1], gradient.shape[0]]
    cdef Support support
    cdef Py_ssize_t point
    cdef int d = indices.shape[1], width = (order + 1) * d, x, y, z, component
    cdef double[3 * MAX_TAPS] line
    with nogil:
        for point in range(indices.shape[0]):
            if not find_support(&indices[point, 0], d, order, size, &support):
                continue
            for x in range(support.taps[0]):
                for component in range(d):
                    line[x * d + component] = support.weights[0][x] * forces[point, component]
            for z in range(support.taps[2]):
                for y in range(support.taps[1]):
                    add_scaled(&gradient[0, 0, 0, 0] + (support.first + (z * size[1] + y) * size[0]) * d, line,
                               support.weights[2][z] * support.weights[1][y], width)


cdef inline void add_scaled(double* total, const double* row, double weight, int width) noexcept nogil:
    cdef int entry
    if width == 12:  # a cubic spline in 3D: a constant length lets the compiler unroll
        for entry in range(12):
            total[entry] += weight * row[entry]
    else:
        for entry in range(width):
            total[entry] += weight * row[entry]
