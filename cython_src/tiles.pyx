"""Brute force: tiles of 16 queries against every point. In high dimensions no tree prunes enough to beat it."""

from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from packet cimport LANES, Packet, Points, view, widest_instruction_set


def widest():
    """The widest instruction set of this CPU: 0 portable, 1 AVX2, 2 AVX-512."""
    return widest_instruction_set()


def search(const floating[:, :] points, bint chebyshev, int instruction_set,
           floating[:, ::1] distances, int64_t[:, ::1] indices, int first, int stop):
    """Write the nearest other points of rows first..stop."""
    cdef Packet[floating] packet
    cdef Points[floating] rows
    cdef int k = distances.shape[1], lane, rank
    cdef floating distance
    view[floating](rows, points, None)
    packet.configure(points.shape[1], k, chebyshev, instruction_set)
    with nogil:
        while first < stop:
            packet.load(rows, first, stop, NULL)
            packet.scan(rows, 0, points.shape[0])
            for lane in range(min(<int> LANES, stop - first)):
                for rank in range(k):
                    distance = packet.best.distance(lane, rank)
                    distances[first + lane, rank] = distance if chebyshev else sqrt(distance)
                    indices[first + lane, rank] = packet.best.position(lane, rank)
            first += LANES


def search_pairs(const float[:, :] points, int split, int instruction_set, int64_t[:, :, ::1] indices,
                 int first, int stop):
    """For rows (x, y) first..stop, write the nearest other rows in x, in y and in both."""
    cdef Packet[float] packet
    cdef Points[float] rows
    cdef int k = indices.shape[2], lane, rank
    view[float](rows, points, None)
    packet.configure(points.shape[1], k, False, instruction_set)
    with nogil:
        while first < stop:
            packet.load(rows, first, stop, NULL)
            packet.scan_pairs(rows, 0, points.shape[0], split)
            for lane in range(min(<int> LANES, stop - first)):
                for rank in range(k):
                    indices[0, first + lane, rank] = packet.best_x.position(lane, rank)
                    indices[1, first + lane, rank] = packet.best_y.position(lane, rank)
                    indices[2, first + lane, rank] = packet.best.position(lane, rank)
            first += LANES
