"""Brute force: tiles of 16 queries against every point. In high dimensions no tree prunes enough to beat it."""

from cython cimport floating
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from packet cimport LANES, Packet, Points, view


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
