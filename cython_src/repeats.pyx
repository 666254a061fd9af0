"""Equal points: finding them, and sharing out the neighbours found for one of them."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy
from libcpp.vector cimport vector

from prefetch cimport prefetch

cdef enum:
    AHEAD = 32  # rows hashed before their slots are read, so that the cache misses overlap


cdef inline uint64_t hash_of(const floating* point, int d) noexcept nogil:
    cdef uint64_t state = 0, bits
    cdef double value
    cdef int axis
    for axis in range(d):
        value = point[axis] + 0.0  # turns -0 into 0
        memcpy(&bits, &value, 8)
        state = (state ^ bits ^ (bits >> 29)) * <uint64_t> 0x9E3779B97F4A7C15ULL
        state ^= state >> 32
    return state * <uint64_t> 0x9E3779B97F4A7C15ULL


cdef inline bint equal(const floating* a, const floating* b, int d) noexcept nogil:
    cdef int axis
    for axis in range(d):
        if a[axis] != b[axis]:
            return False
    return True


def find_firsts(const floating[:, ::1] points, uint32_t[::1] table, int32_t[::1] firsts):
    """Write the first row equal to each row, and return the number of distinct rows.

    `table` is zeroed scratch, longer than `points`. A slot holds a row number plus one, and hash bits above it.
    """
    cdef int n = points.shape[0], d = points.shape[1], start = 0, row, size, distinct = 0
    cdef uint64_t slots = table.shape[0], slot
    cdef uint64_t[AHEAD] hashes
    cdef uint32_t row_bits = (1 << int(n).bit_length()) - 1, tag, entry
    with nogil:
        while start < n:
            size = min(<int> AHEAD, n - start)
            for row in range(size):
                hashes[row] = hash_of(&points[start + row, 0], d)
                prefetch(&table[(hashes[row] >> 32) * slots >> 32])
            for row in range(start, start + size):
                slot, tag = (hashes[row - start] >> 32) * slots >> 32, hashes[row - start] & ~row_bits
                entry = table[slot]
                while entry and not (entry & ~row_bits == tag
                                     and equal(&points[(entry & row_bits) - 1, 0], &points[row, 0], d)):
                    slot = slot + 1 if slot + 1 < slots else 0
                    entry = table[slot]
                if not entry:
                    table[slot] = entry = tag | (row + 1)
                    distinct += 1
                firsts[row] = (entry & row_bits) - 1
            start += AHEAD
    return distinct


def chain(const int32_t[::1] firsts, int32_t[::1] following):
    """Link each row to the next equal one. `following` comes filled with -1, which ends a chain."""
    cdef int row
    with nogil:
        for row in reversed(range(firsts.shape[0])):
            if firsts[row] != row:
                following[row] = following[firsts[row]]
                following[firsts[row]] = row


def spell_out(const int32_t[::1] following, const int32_t[::1] firsts, floating[:, ::1] distances,
              int64_t[:, ::1] indices):
    """Turn lists of distinct neighbours into lists that name every copy, in place.

    With `firsts`, the queries are the points themselves and only first rows hold a list. Each row then gets its own
    copies at distance 0, and that list after them.
    """
    cdef int k = distances.shape[1], row, rank, written, source
    cdef int64_t copy
    cdef bint own = firsts is not None
    cdef vector[floating] distinct_distances = vector[floating](k)
    cdef vector[int64_t] distinct_indices = vector[int64_t](k)
    with nogil:
        for row in reversed(range(distances.shape[0])):  # so that a first row is overwritten after its copies
            source = firsts[row] if own else row
            for rank in range(k):
                distinct_distances[rank], distinct_indices[rank] = distances[source, rank], indices[source, rank]
            written = 0
            for rank in range(-own, k):
                copy = source if rank < 0 else distinct_indices[rank]
                while copy >= 0 and written < k:
                    if rank >= 0 or copy != row:
                        distances[row, written] = 0 if rank < 0 else distinct_distances[rank]
                        indices[row, written] = copy
                        written += 1
                    copy = following[copy]
