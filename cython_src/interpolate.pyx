"""Reading an image between its pixels, with the exact slope of what was read.

Images are (z, y, x, channel). A 2D image has one slice and its points have two coordinates; nothing else differs.
NaN marks a missing pixel and spreads to whatever is read from it. Points outside the image read as NaN too.
"""

from cython cimport floating
from libc.math cimport NAN

from prefetch cimport prefetch
from splines cimport MAX_TAPS, spline_weights

cdef enum:
    BLOCK = 64  # points located before any is read, so that their cache misses overlap


cdef struct Geometry:
    double[3][4] to_index  # rows x, y, z of an affine map
    Py_ssize_t[3] size, stride
    int dimension, channels


cdef Geometry geometry_of(const floating[:, :, :, ::1] image, const double[:, ::1] physical_to_index) noexcept:
    cdef Geometry geometry
    cdef int row, column, d = physical_to_index.shape[0] - 1
    geometry.dimension, geometry.channels = d, image.shape[3]
    for row in range(3):
        geometry.size[row] = image.shape[2 - row]
        geometry.stride[row] = image.strides[2 - row] // sizeof(floating)
        for column in range(3):
            geometry.to_index[row][column] = physical_to_index[row, column] if row < d and column < d else 0
        geometry.to_index[row][3] = physical_to_index[row, d] if row < d else 0
    return geometry


cdef inline bint locate(const Geometry* geometry, const double* point, double* index) noexcept nogil:
    """Write the continuous index. The image reaches half a pixel past its outer centres, as in ITK."""
    cdef double z = point[2] if geometry.dimension == 3 else 0
    cdef int axis
    cdef bint inside = True
    for axis in range(3):
        index[axis] = (geometry.to_index[axis][0] * point[0] + geometry.to_index[axis][1] * point[1]
                       + geometry.to_index[axis][2] * z + geometry.to_index[axis][3])
        inside &= (index[axis] >= -0.5) & (index[axis] < geometry.size[axis] - 0.5)
    return inside


cdef inline void prefetch_cell(const Geometry* geometry, const floating* pixel, const double* index) noexcept nogil:
    cdef int axis
    for axis in range(3):
        pixel += <Py_ssize_t> index[axis] * geometry.stride[axis]
    for axis in range(2 * geometry.dimension - 2):
        prefetch(pixel + (axis & 1) * geometry.stride[1] + (axis >> 1) * geometry.stride[2])


cdef inline void store_slope(const Geometry* geometry, double x, double y, double z, double* slope) noexcept nogil:
    cdef int axis
    for axis in range(geometry.dimension):
        slope[axis] = geometry.to_index[0][axis] * x + geometry.to_index[1][axis] * y + geometry.to_index[2][axis] * z


cdef inline void read_linear(const Geometry* geometry, const floating* pixel, const double* index, double* values,
                             double* slopes) noexcept nogil:
    cdef double[3] t
    cdef Py_ssize_t[3] step
    cdef Py_ssize_t cell
    cdef int axis, channel
    cdef double[4] along_x, change_x
    cdef double near, far, near_y, far_y, near_x
    for axis in range(3):
        cell = <Py_ssize_t> index[axis]
        t[axis] = index[axis] - cell
        step[axis] = geometry.stride[axis] if index[axis] >= 0 and cell + 1 < geometry.size[axis] else 0
        pixel += cell * geometry.stride[axis]
    for channel in range(geometry.channels):
        for axis in range(4):  # the cell's four edges along x
            if axis >= 2 and not step[2]:  # in one slice, the far two are the near two
                change_x[axis], along_x[axis] = change_x[axis - 2], along_x[axis - 2]
                continue
            cell = channel + (axis & 1) * step[1] + (axis >> 1) * step[2]
            change_x[axis] = <double> pixel[cell + step[0]] - pixel[cell]
            along_x[axis] = pixel[cell] + t[0] * change_x[axis]
        near_y, far_y = along_x[1] - along_x[0], along_x[3] - along_x[2]
        near, far = along_x[0] + t[1] * near_y, along_x[2] + t[1] * far_y
        values[channel] = near + t[2] * (far - near)
        if slopes:
            near_x = change_x[0] + t[1] * (change_x[1] - change_x[0])
            store_slope(geometry, near_x + t[2] * (change_x[2] + t[1] * (change_x[3] - change_x[2]) - near_x),
                        near_y + t[2] * (far_y - near_y), far - near, slopes + channel * geometry.dimension)


cdef void read_spline(const Geometry* geometry, const floating* pixels, int order, const double* index,
                      double* values, double* slopes) noexcept nogil:
    cdef double[3][MAX_TAPS] weights, rates
    cdef Py_ssize_t[3][MAX_TAPS] offsets
    cdef int[3] taps
    cdef Py_ssize_t first, cell, period
    cdef int axis, tap, channel, x, y, z
    cdef double value, along, rate, slope_x, slope_y, slope_z, pixel
    for axis in range(3):
        taps[axis] = order + 1 if geometry.size[axis] > 1 else 1
        first = spline_weights(taps[axis] - 1, index[axis], weights[axis], rates[axis])
        period = max(2 * geometry.size[axis] - 2, 1)
        for tap in range(taps[axis]):
            cell = first + tap
            if not 0 <= cell < geometry.size[axis]:  # mirrored, as the coefficients were computed
                cell = max(cell, -cell) % period
                cell = min(cell, period - cell)
            offsets[axis][tap] = cell * geometry.stride[axis]
    for channel in range(geometry.channels):
        value = slope_x = slope_y = slope_z = 0
        for z in range(taps[2]):
            for y in range(taps[1]):
                along = rate = 0
                for x in range(taps[0]):
                    pixel = pixels[offsets[2][z] + offsets[1][y] + offsets[0][x] + channel]
                    along += weights[0][x] * pixel
                    rate += rates[0][x] * pixel
                value += weights[2][z] * weights[1][y] * along
                slope_x += weights[2][z] * weights[1][y] * rate
                slope_y += weights[2][z] * rates[1][y] * along
                slope_z += rates[2][z] * weights[1][y] * along
        values[channel] = value
        if slopes:
            store_slope(geometry, slope_x, slope_y, slope_z, slopes + channel * geometry.dimension)


def read(const floating[:, :, :, ::1] image, const double[:, ::1] physical_to_index, int order,
         const double[:, ::1] points, double[:, ::1] values, double[:, :, ::1] slopes):
    """Write values (point, channel) and, unless None, slopes (point, channel, physical axis).

    Order 0 is the nearest pixel and 1 is linear. For orders 2 to 5, `image` holds B-spline coefficients.
    """
    cdef Geometry geometry = geometry_of(image, physical_to_index)
    cdef const floating* pixels = &image[0, 0, 0, 0]
    cdef double[BLOCK][3] indices
    cdef bint[BLOCK] inside
    cdef double* slope = NULL
    cdef bint sloped = slopes is not None
    cdef Py_ssize_t first = 0, size, point
    cdef int channel
    with nogil:
        while first < points.shape[0]:
            size = min(<Py_ssize_t> BLOCK, points.shape[0] - first)
            for point in range(size):
                inside[point] = locate(&geometry, &points[first + point, 0], indices[point])
                if inside[point]:
                    prefetch_cell(&geometry, pixels, indices[point])
            for point in range(size):
                if sloped:
                    slope = &slopes[first + point, 0, 0]
                if not inside[point]:
                    for channel in range(geometry.channels):
                        values[first + point, channel] = NAN
                        if sloped:
                            store_slope(&geometry, 0, 0, 0, slope + channel * geometry.dimension)
                elif order == 1:
                    read_linear(&geometry, pixels, indices[point], &values[first + point, 0], slope)
                else:
                    read_spline(&geometry, pixels, order, indices[point], &values[first + point, 0], slope)
            first += BLOCK


def weighted_slopes(const float[:, :, :, ::1] image, const double[:, ::1] physical_to_index,
                    const double[:, ::1] points, const float[:, ::1] weights, double[:, ::1] slopes):
    """Write the slope of each point's own weighted sum of the channels, read linearly, or 0 where that is NaN."""
    cdef Geometry geometry = geometry_of(image, physical_to_index), cell = geometry
    cdef const float* pixel
    cdef const float* corner
    cdef float[8] sums
    cdef double[3] index
    cdef double value
    cdef Py_ssize_t[3] steps
    cdef Py_ssize_t point, low
    cdef int axis, number, channel
    cell.channels, cell.size, cell.stride = 1, [2, 2, geometry.dimension - 1], [1, 2, 4]
    with nogil:
        for point in range(points.shape[0]):
            value = NAN
            if locate(&geometry, &points[point, 0], index):
                pixel = &image[0, 0, 0, 0]
                for axis in range(3):
                    low = <Py_ssize_t> index[axis]
                    steps[axis] = geometry.stride[axis] if index[axis] >= 0 and low + 1 < geometry.size[axis] else 0
                    pixel, index[axis] = pixel + low * geometry.stride[axis], index[axis] - low
                for number in range(1 << geometry.dimension):
                    corner = pixel + (number & 1) * steps[0] + (number >> 1 & 1) * steps[1] + (number >> 2) * steps[2]
                    sums[number] = 0
                    for channel in range(geometry.channels):
                        sums[number] += weights[point, channel] * corner[channel]
                read_linear(&cell, <const float*> sums, index, &value, &slopes[point, 0])
            if value != value:
                for axis in range(geometry.dimension):
                    slopes[point, axis] = 0
