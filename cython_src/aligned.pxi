import numpy as np


cdef aligned(tuple shape, dtype):
    """An empty array that starts on a cache line, so that no vector of it straddles two."""
    cdef Py_ssize_t size = np.dtype(dtype).itemsize, length
    for length in shape:
        size *= length
    room = np.empty(size + 64, np.uint8)
    cdef unsigned char[::1] view = room
    return np.ndarray(shape, dtype, room, -<Py_ssize_t> &view[0] & 63)
