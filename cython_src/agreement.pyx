"""How far two neighbour graphs of the same samples agree. itk_hdmi.measures.agreement explains the score."""

from libc.math cimport log1p, sqrt
from libc.stdint cimport int64_t
from libcpp.vector cimport vector

cdef enum:
    CONTROLS = 3  # other samples' lists, which show what chance gives


cdef void weigh(const int64_t[:, ::1] ends, const double[:, ::1] places, double apart, double* weights) noexcept nogil:
    """Weights that fall with rank and sum to 1, and are 0 for neighbours that are also near in space."""
    cdef Py_ssize_t sample, rank, axis, k = ends.shape[1]
    cdef double squared, total
    cdef int counted
    for sample in range(ends.shape[0]):
        total, counted = 1e-30, 0
        for rank in range(k):
            squared = 0
            for axis in range(places.shape[1]):
                squared += (places[sample, axis] - places[ends[sample, rank], axis]) ** 2
            counted += squared > apart * apart
            weights[sample * k + rank] = 1 / sqrt(<double> counted) if squared > apart * apart else 0
            total += weights[sample * k + rank]
        for rank in range(k):
            weights[sample * k + rank] /= total


def shared_neighbours(const int64_t[:, ::1] first, const int64_t[:, ::1] second, const double[:, ::1] places,
                      double apart):
    """The sum over samples of log(1 + weight of shared neighbours / its chance level), less that of the controls."""
    cdef Py_ssize_t n = first.shape[0], k = first.shape[1], sample, other, shift, rank
    cdef vector[double] first_weights = vector[double](n * k), second_weights = vector[double](n * k)
    cdef vector[double] weight_of = vector[double](n)
    cdef double shared, total = 0
    with nogil:
        weigh(first, places, apart, first_weights.data())
        weigh(second, places, apart, second_weights.data())
        for sample in range(n):
            for rank in range(k):
                weight_of[first[sample, rank]] = first_weights[sample * k + rank]
            for shift in range(CONTROLS + 1):
                other, shared = (sample + shift) % n, 0
                for rank in range(k):
                    shared += weight_of[second[other, rank]] * second_weights[other * k + rank]
                total += log1p(shared * n) * (-1.0 / CONTROLS if shift else 1.0)
            for rank in range(k):
                weight_of[first[sample, rank]] = 0
    return total
