from team cimport Team, team_of


cdef class Job:
    """A kernel in Cython whose `task` the team's threads share."""

    cdef void task(self, int number) noexcept nogil:
        pass

    cdef run(self, tuple given, int count):
        cdef Team team = team_of(given)
        with nogil:
            team.run(run_task, <void*> self, count)


cdef void run_task(void* job, int number) noexcept nogil:
    (<Job> job).task(number)


cdef inline int tasks_for(Py_ssize_t count, Py_ssize_t size) noexcept nogil:
    return (count + size - 1) // size
