"""The pool of threads that the kernels share, and what the CPU can do."""

from libc.stdint cimport uintptr_t

from team cimport Pool


cdef extern from "instruction_sets.hpp" namespace "hdmi":
    int widest_instruction_set()


def new_pool():
    """Its address. It is never freed, since its threads live as long as the process."""
    return <uintptr_t> new Pool()


def widest():
    """The widest instruction set of this CPU: 0 portable, 1 AVX2, 2 AVX-512, 3 AVX-512 with VNNI."""
    return widest_instruction_set()
