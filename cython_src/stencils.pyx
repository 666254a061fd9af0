"""The stages between an image and feature vectors: read and encode, and on the way back decode and push.

Each takes any number of samples, from any number of batches and poses. Values, their slopes and their gradients are
blocks of 16 samples: (block, point * channel, 16), with one more axis before the last for the slopes' direction.
"""

from libc.stdint cimport uint8_t
from libcpp cimport bool

from team cimport Team, team_of

include "aligned.pxi"


cdef extern from "stencils.hpp" namespace "hdmi" nogil:
    enum: LANES

    cdef struct Volume:
        const float* pixels
        int dimension, channels
        int[3] size, stride
        double[3][4] to_index

    cdef struct Places:
        const double *centres
        const double *jacobians
        const double *offsets
        Py_ssize_t count, sharing
        int points

    cdef struct Encoding:
        int points, channels, entries
        bool removes_mean
        float floor, gain
        const float* matrix

    cdef struct Columns:
        float* data
        Py_ssize_t count, stride
        int first

    void read(Team, Volume, Places, float*, float*, uint8_t*) except +
    void contrast(Team, Volume, Places, float*) except +
    void encode(Team, Encoding, const float*, Columns) except +
    void decode(Team, Encoding, const float*, Columns, float*) except +
    void push(Team, Volume, Places, const float*, const float*, double*, double*) except +


cdef class Reader:
    """Linear interpolation of an image (z, y, x, channel) at some `offsets` around each sample. 2D has one slice."""

    cdef Volume volume
    cdef const float[:, :, :, ::1] pixels
    cdef const double[:, ::1] offsets

    def __init__(self, const float[:, :, :, ::1] pixels, const double[:, ::1] physical_to_index,
                 const double[:, ::1] offsets):
        cdef int axis, column, d = physical_to_index.shape[0] - 1
        self.pixels, self.offsets = pixels, offsets
        self.volume.pixels, self.volume.dimension, self.volume.channels = &pixels[0, 0, 0, 0], d, pixels.shape[3]
        for axis in range(d):
            self.volume.size[axis] = pixels.shape[2 - axis]
            self.volume.stride[axis] = (self.volume.stride[axis - 1] if axis else 1) * pixels.shape[3 - axis]
            self.volume.to_index[axis][3] = physical_to_index[axis, d]
            for column in range(d):
                self.volume.to_index[axis][column] = physical_to_index[axis, column]

    cdef Places places(self, const double[:, ::1] centres, const double[:, :, ::1] jacobians):
        return Places(&centres[0, 0], &jacobians[0, 0, 0], &self.offsets[0, 0], centres.shape[0],
                      max(centres.shape[0] // jacobians.shape[0], 1), self.offsets.shape[0])

    def read(self, tuple given, const double[:, ::1] centres, const double[:, :, ::1] jacobians, uint8_t[::1] complete,
             bint with_slopes):
        """The values at centre + Jacobian * offset, and their slopes along the index axes or None.

        The samples are dealt evenly among the Jacobians. Where a value is missing, `complete` is cleared.
        """
        cdef Team team = team_of(given)
        cdef Places places = self.places(centres, jacobians)
        blocks, entries = (places.count + LANES - 1) // LANES, places.points * self.volume.channels
        values = aligned((blocks, entries, LANES), np.float32)
        slopes = aligned((blocks, entries, self.volume.dimension, LANES), np.float32) if with_slopes else None
        cdef float[:, :, ::1] value_view = values
        cdef float[:, :, :, ::1] slope_view = slopes
        with nogil:
            read(team, self.volume, places, &value_view[0, 0, 0], &slope_view[0, 0, 0, 0] if with_slopes else NULL,
                 &complete[0])
        return values, slopes

    def contrast(self, tuple given, const double[:, ::1] centres, const double[:, :, ::1] jacobians):
        """The length of the differences between the first and the second half of the offsets. 0 if any is missing."""
        cdef Team team = team_of(given)
        cdef Places places = self.places(centres, jacobians)
        strengths = np.empty(places.count, np.float32)
        cdef float[::1] view = strengths
        with nogil:
            contrast(team, self.volume, places, &view[0])
        return strengths

    def push(self, tuple given, const float[:, :, ::1] gradient, const float[:, :, :, ::1] slopes, Py_ssize_t count,
             bint with_moments):
        """From the values' gradient to those of the centres (sample, axis) and of the Jacobians, or None for these."""
        cdef Team team = team_of(given)
        cdef int d = self.volume.dimension
        cdef Places places = Places(NULL, NULL, &self.offsets[0, 0], count, 1, self.offsets.shape[0])
        forces, moments = np.empty((count, d)), np.empty((count, d, d)) if with_moments else None
        cdef double[:, ::1] force_view = forces
        cdef double[:, :, ::1] moment_view = moments
        with nogil:
            push(team, self.volume, places, &gradient[0, 0, 0], &slopes[0, 0, 0, 0], &force_view[0, 0],
                 &moment_view[0, 0, 0] if with_moments else NULL)
        return forces, moments


cdef class Encoder:
    """Takes out each channel's mean, divides by sqrt(variance + floor²) and applies a matrix, each if asked to."""

    cdef Encoding encoding
    cdef const float[:, ::1] matrix

    def __init__(self, int points, int channels, bint removes_mean, float floor, const float[:, ::1] matrix,
                 float gain):
        self.matrix = matrix
        self.encoding = Encoding(points, channels, points * channels, removes_mean, floor, gain, NULL)
        if matrix is not None:
            self.encoding.entries, self.encoding.matrix = matrix.shape[0], &matrix[0, 0]

    @property
    def entries(self):
        return self.encoding.entries

    def encode(self, tuple given, const float[:, :, ::1] values, float[:, ::1] vectors, int first):
        """Write the entries into the rows from column `first` on, and zeros after them."""
        cdef Team team = team_of(given)
        with nogil:
            encode(team, self.encoding, &values[0, 0, 0],
                   Columns(&vectors[0, 0], vectors.shape[0], vectors.shape[1], first))

    def decode(self, tuple given, const float[:, :, ::1] values, float[:, ::1] gradient, int first):
        """From the gradient of those columns to that of the values."""
        cdef Team team = team_of(given)
        result = aligned((values.shape[0], values.shape[1], LANES), np.float32)
        cdef float[:, :, ::1] view = result
        with nogil:
            decode(team, self.encoding, &values[0, 0, 0],
                   Columns(&gradient[0, 0], gradient.shape[0], gradient.shape[1], first), &view[0, 0, 0])
        return result
