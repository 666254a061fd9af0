cdef enum:
    MAX_TAPS = 6


cdef inline Py_ssize_t spline_weights(int order, double position, double* weights, double* rates) noexcept nogil:
    """Write the order + 1 B-spline weights around a position over -16, and their derivatives. Returns the first knot."""
    cdef double shifted = position - 0.5 * (order - 1) + 32  # positive, so that truncation rounds down
    cdef Py_ssize_t cell = <Py_ssize_t> shifted
    cdef double t = shifted - cell, u = 1 - t, before, here
    cdef int degree, tap
    if order == 3:  # the usual order, written out
        weights[0], weights[3] = u * u * u * (1 / 6.0), t * t * t * (1 / 6.0)
        weights[1], weights[2] = 2 / 3.0 - t * t * (1 - 0.5 * t), 2 / 3.0 - u * u * (1 - 0.5 * u)
        rates[0], rates[1], rates[2], rates[3] = -0.5 * u * u, t * (1.5 * t - 2), u * (2 - 1.5 * u), 0.5 * t * t
        return cell - 32
    weights[0], rates[0] = 1, 0
    for degree in range(1, order + 1):  # de Boor's recurrence
        before = 0
        for tap in range(degree + 1):
            here = weights[tap] if tap < degree else 0
            rates[tap] = before - here
            weights[tap] = (before * (t + degree - tap) + here * (u + tap)) / degree
            before = here
    return cell - 32
