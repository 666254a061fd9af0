"""Passes over whole images: a separable filter, and mapping intensities."""

from cython cimport floating
from libc.stdint cimport uint8_t, uint16_t

from team cimport Team, team_of


cdef extern from "filters.hpp" namespace "hdmi" nogil:
    cdef struct Taps:
        const float* weights
        int count, factor, size

    cdef struct Filter:
        const float* source
        Taps[3] axes
        int channels, gaps

    void filter(Team, Filter, float*) except +
    void filter(Team, Filter, double*) except +

NO_GAPS, KEEP_GAPS, FILL_GAPS = range(3)


def separable(tuple given, const float[:, :, :, ::1] source, kernels, int gaps, floating[:, :, :, ::1] target):
    """Filter an image (z, y, x, channel). Each axis has its weights, and a factor by which to thin.

    The ends are repeated. With KEEP_GAPS or FILL_GAPS, NaN takes no part in a sum. With the first, an output whose own
    pixel is NaN stays so.
    """
    cdef Team team = team_of(given)
    cdef Filter job
    cdef const float[::1] weights
    cdef int axis
    job.source, job.channels, job.gaps = &source[0, 0, 0, 0], source.shape[3], gaps
    for axis, (weights, factor) in enumerate(kernels):
        job.axes[axis] = Taps(&weights[0], weights.shape[0], factor, source.shape[axis])
    with nogil:
        filter(team, job, &target[0, 0, 0, 0])


ctypedef fused small:
    uint8_t
    uint16_t


def look_up(const floating[:] values, double lowest, double highest, const float[::1] table, float[:] result):
    """Apply the piecewise linear function that `table` samples from `lowest` to `highest`, and is flat beyond."""
    cdef Py_ssize_t index, cell
    cdef double position, last = table.shape[0] - 1.000001, scale = (table.shape[0] - 1) / (highest - lowest)
    with nogil:
        for index in range(values.shape[0]):
            position = (values[index] - lowest) * scale
            position = min(position if position > 0 else 0, last)  # NaN goes to 0 too
            cell = <Py_ssize_t> position
            result[index] = table[cell] + <float> (position - cell) * (table[cell + 1] - table[cell])


def take(const small[:] values, const float[::1] table, float[:] result):
    """`table[values]`, without the array of indices that NumPy would make."""
    cdef Py_ssize_t index
    with nogil:
        for index in range(values.shape[0]):
            result[index] = table[values[index]]
