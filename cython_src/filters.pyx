"""Passes over whole images: filtering and thinning one axis at once, and mapping intensities."""

from cython cimport floating


def filter_axis(const float[:, :, ::1] source, const float[::1] kernel, int factor, float[:, :, ::1] target):
    """For arrays (outer, axis, inner), write the kernel's sum centred on each run of `factor` pixels.

    The ends are repeated. The kernel's length and `factor` are both odd or both even.
    """
    cdef Py_ssize_t size = source.shape[1], inner = source.shape[2], taps = kernel.shape[0]
    cdef Py_ssize_t shift = (factor - taps) // 2, outer, out, tap, entry, first = 0, stop = 0
    cdef const float* row
    cdef float* result
    cdef float weight
    if inner < 16:  # rows too short for vector instructions: the loops below run along the axis instead
        first = min(target.shape[1], max(0, (factor - 1 - shift) // factor))
        stop = max(first, min(target.shape[1], (size - taps - shift) // factor))
    with nogil:
        for outer in range(source.shape[0]):
            for entry in range(target.shape[1] * inner):
                (&target[outer, 0, 0])[entry] = 0
            for out in range(target.shape[1]):
                if not first <= out < stop:
                    for tap in range(taps):
                        add_scaled(&target[outer, out, 0], &source[outer, min(max(out * factor + shift + tap, 0), size - 1), 0],
                                   kernel[tap], inner)
            for tap in range(taps if stop > first else 0):
                row, result, weight = &source[outer, first * factor + shift + tap, 0], &target[outer, first, 0], kernel[tap]
                if factor == 1:
                    add_scaled(result, row, weight, (stop - first) * inner)
                else:
                    for entry in range(inner):
                        for out in range(stop - first):
                            result[out * inner + entry] += weight * row[out * factor * inner + entry]


cdef inline void add_scaled(float* total, const float* row, float weight, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t entry
    for entry in range(size):
        total[entry] += weight * row[entry]


def look_up(const floating[:] values, double lowest, double highest, const float[::1] table, float[:] result):
    """Apply the piecewise linear function that `table` samples evenly from `lowest` to `highest`, and is flat beyond."""
    cdef Py_ssize_t index, cell
    cdef double position, last = table.shape[0] - 1.000001, scale = (table.shape[0] - 1) / (highest - lowest)
    with nogil:
        for index in range(values.shape[0]):
            position = (values[index] - lowest) * scale
            position = min(position if position > 0 else 0, last)  # NaN goes to 0 too
            cell = <Py_ssize_t> position
            result[index] = table[cell] + <float> (position - cell) * (table[cell + 1] - table[cell])
