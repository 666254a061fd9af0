"""Cutting points into compact regions of equally many, as a k-d tree does."""

import numpy as np

from libc.stdint cimport int64_t
from libcpp.algorithm cimport nth_element
from libcpp.vector cimport vector

include "job.pxi"


cdef extern from * nogil:
    """
    struct Placed { float place[3]; int number; };
    struct Along {
        int axis;
        bool operator()(const Placed& a, const Placed& b) const { return a.place[axis] < b.place[axis]; }
    };
    """
    cdef struct Placed:
        float[3] place
        int number

    cdef struct Along:
        int axis


cdef class Halving(Job):
    """Each task halves one run of regions, across its longest side."""

    cdef vector[Placed] points
    cdef vector[Py_ssize_t] bounds
    cdef Py_ssize_t size

    cdef void task(self, int number) noexcept nogil:
        cdef Py_ssize_t first = self.bounds[number], stop = self.bounds[number + 1], n
        cdef Placed* points = self.points.data()
        cdef float[3] lowest = points[first * self.size].place, highest = lowest
        cdef int axis, longest = 0
        if stop - first < 2:
            return
        for n in range(first * self.size, stop * self.size):
            for axis in range(3):
                lowest[axis] = min(lowest[axis], points[n].place[axis])
                highest[axis] = max(highest[axis], points[n].place[axis])
        for axis in range(1, 3):
            if highest[axis] - lowest[axis] > highest[longest] - lowest[longest]:
                longest = axis
        nth_element(points + first * self.size, points + (first + stop) // 2 * self.size, points + stop * self.size,
                    Along(longest))


def regions(tuple team, const double[:, ::1] points, int count):
    """(region, point): the numbers of equally many points in each. The last few points are left over."""
    cdef Halving job = Halving()
    cdef Py_ssize_t n, axis
    job.size = points.shape[0] // count
    job.points.resize(job.size * count)
    for n in range(job.size * count):
        job.points[n].number = n
        for axis in range(points.shape[1]):
            job.points[n].place[axis] = points[n, axis] - points[0, axis]
    bounds = np.array([0, count])
    while job.size and len(bounds) <= count:
        job.bounds = bounds
        job.run(team, len(bounds) - 1)
        bounds = np.union1d(bounds, bounds[1:] - (np.diff(bounds) + 1) // 2)
    numbers = np.empty(job.size * count, np.int64)
    cdef int64_t[::1] view = numbers
    for n in range(view.shape[0]):
        view[n] = job.points[n].number
    return numbers.reshape(count, job.size)
