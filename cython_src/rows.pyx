"""Gathering rows of a table, on the threads that will then work on them."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from prefetch cimport prefetch

include "aligned.pxi"
include "job.pxi"

cdef enum:
    PER_TASK = 128
    AHEAD = 12


cdef class Taking(Job):
    cdef const unsigned char[:, ::1] table
    cdef const int64_t[::1] rows
    cdef unsigned char[:, ::1] taken

    cdef void task(self, int number) noexcept nogil:
        cdef Py_ssize_t n, first = <Py_ssize_t> number * PER_TASK, stop = min(first + PER_TASK, self.rows.shape[0])
        cdef Py_ssize_t size = self.table.shape[1]
        for n in range(first, stop):
            if n + AHEAD < stop:
                prefetch(&self.table[max(self.rows[n + AHEAD], 0), 0])
                prefetch(&self.table[max(self.rows[n + AHEAD], 0), size - 1])
            memcpy(&self.taken[n, 0], &self.table[max(self.rows[n], 0), 0], size)


def take(tuple team, table, rows):
    """`table[rows]`, where a row of -1 gives the first."""
    cdef Taking job = Taking()
    taken = aligned((rows.size, table.shape[1]), table.dtype)
    job.table, job.rows, job.taken = table.view(np.uint8), rows.ravel(), taken.view(np.uint8)
    job.run(team, tasks_for(rows.size, PER_TASK))
    return taken.reshape(*rows.shape, -1)


def empty(tuple shape, dtype):
    return aligned(shape, dtype)
