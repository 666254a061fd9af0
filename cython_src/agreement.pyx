"""How far two neighbour graphs of the same samples agree. itk_hdmi.measures.agreement explains the score."""

import numpy as np

from libc.math cimport logf, sqrt
from libc.stdint cimport int32_t, uint8_t

include "job.pxi"

cdef enum:
    CONTROLS = 3  # other samples' lists, which show what chance gives
    MOST_RANKS = 16

cdef float[MOST_RANKS + 1] RANK_WEIGHTS = [0, *(1 / sqrt(rank) for rank in range(1, MOST_RANKS + 1))]


cdef class Agreement(Job):
    cdef const int32_t[:, :, :, ::1] ends
    cdef const uint8_t[:, ::1] used
    cdef const double[:, :, ::1] places
    cdef double apart
    cdef float[:, ::1] scores
    cdef float[:, :, :, ::1] weights
    cdef float[:, ::1] weight_of
    cdef int32_t[:, ::1] members

    cdef void task(self, int batch) noexcept nogil:
        cdef Py_ssize_t k = self.ends.shape[3], count = 0, position, sample, other, shift, rank
        cdef const int32_t* first = &self.ends[0, batch, 0, 0]
        cdef const int32_t* second = &self.ends[1, batch, 0, 0]
        cdef float* first_weights = &self.weights[batch, 0, 0, 0]
        cdef float* second_weights = &self.weights[batch, 1, 0, 0]
        cdef float* weight_of = &self.weight_of[batch, 0]
        cdef int32_t* members = &self.members[batch, 0]
        cdef float[CONTROLS + 1] shared
        cdef double own, ratio
        for sample in range(self.used.shape[1]):
            if self.used[batch, sample]:
                members[count] = sample
                count += 1
                self.weigh(batch, sample, first + sample * k, first_weights + sample * k)
                self.weigh(batch, sample, second + sample * k, second_weights + sample * k)
        for position in range(count):
            sample = members[position]
            for rank in range(k):
                weight_of[first[sample * k + rank]] = first_weights[sample * k + rank]
            for shift in range(CONTROLS + 1):
                other = members[position + shift - count * (position + shift >= count)] * k
                shared[shift] = 0
                for rank in range(k):
                    shared[shift] += weight_of[second[other + rank]] * second_weights[other + rank]
            for rank in range(k):
                weight_of[first[sample * k + rank]] = 0
            ratio, own = 1, 1 + <double> shared[0] * count
            for shift in range(1, CONTROLS + 1):
                ratio *= own / (1 + <double> shared[shift] * count)
            self.scores[batch, sample] = logf(<float> ratio) / CONTROLS

    cdef inline void weigh(self, int batch, Py_ssize_t sample, const int32_t* ends, float* weights) noexcept nogil:
        """Weights that fall with rank and sum to 1, and are 0 for neighbours that are also near in space."""
        cdef const double* places = &self.places[batch, 0, 0]
        cdef Py_ssize_t rank, k = self.ends.shape[3], d = self.places.shape[2]
        cdef double x, y, z
        cdef float total = 1e-30
        cdef int counted = 0, is_apart
        for rank in range(k):
            x = places[sample * d] - places[ends[rank] * d]
            y = places[sample * d + 1] - places[ends[rank] * d + 1]
            z = places[sample * d + 2] - places[ends[rank] * d + 2] if d == 3 else 0
            is_apart = x * x + y * y + z * z > self.apart * self.apart
            counted += is_apart
            weights[rank] = RANK_WEIGHTS[counted * is_apart]
            total += weights[rank]
        total = 1 / total
        for rank in range(k):
            weights[rank] *= total


def shared_neighbours(tuple team, ends, used, places, double apart):
    """For each sample, log(1 + weight of shared neighbours / its chance level), less that of the controls.

    `ends` is (2, batch, sample, rank). A batch must use none of its samples, or more than it has ranks.
    """
    cdef Agreement job = Agreement()
    scores = np.zeros(used.shape, np.float32)
    job.ends, job.used, job.places, job.apart, job.scores = ends, used, places, apart, scores
    job.weights = np.empty((len(used), 2, *ends.shape[2:]), np.float32)
    job.weight_of, job.members = np.zeros(used.shape, np.float32), np.empty(used.shape, np.int32)
    job.run(team, len(used))
    return scores
