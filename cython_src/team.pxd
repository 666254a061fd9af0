from libc.stdint cimport uintptr_t


cdef extern from "team.hpp" namespace "hdmi" nogil:
    cdef cppclass Pool:
        pass

    cdef cppclass Team:
        uintptr_t pool
        int threads, instruction_set
        void run(void (*task)(void*, int) noexcept nogil, void* job, int count) except +


cdef inline Team team_of(tuple given):
    """From what itk_hdmi.parallel.team gives."""
    cdef Team team
    team.pool, team.threads, team.instruction_set = given
    return team
