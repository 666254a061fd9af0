"""Neighbour graphs of a stack of batches.

Variables are arrays (batch, sample, entry), padded with zeros to a multiple of 16 entries. `used` (batch, sample) says
which samples count. A graph is an itk_hdmi.measures.Graph.
"""

from cython cimport floating
from libc.stdint cimport int32_t, uint8_t
from libcpp cimport bool
from libcpp.vector cimport vector

from team cimport Team, team_of

include "aligned.pxi"


cdef extern from "graphs.hpp" namespace "hdmi" nogil:
    cdef cppclass Stack[T]:
        vector[const T*] variables
        vector[int] widths, strides
        int batches, size

    cdef cppclass Graph[T]:
        const int32_t *starts
        const int32_t *ends
        const uint8_t* used
        int first, stop, k
        T softening
        T* squared
        T* log_lengths
        const double* slopes
        Py_ssize_t[3] slope_strides

    void search(Team, Stack[float], const uint8_t*, int, bool, bool, int32_t*) except +
    void measure(Team, Stack[float], vector[Graph[float]], double*) except +
    void measure(Team, Stack[double], vector[Graph[double]], double*) except +
    void pull(Team, Stack[float], vector[Graph[float]], int, float*) except +
    void pull(Team, Stack[double], vector[Graph[double]], int, double*) except +


cdef int fill_stack(Stack[floating]& stack, variables, widths) except -1:
    cdef const floating[:, :, ::1] variable
    for variable, width in zip(variables, widths):
        stack.variables.push_back(&variable[0, 0, 0])
        stack.widths.push_back(width)
        stack.strides.push_back(variable.shape[2])
        stack.batches, stack.size = variable.shape[0], variable.shape[1]


cdef int add_graph(vector[Graph[floating]]& graphs, given) except -1:
    cdef const int32_t[:, ::1] starts = given.starts
    cdef const int32_t[:, :, ::1] ends = given.ends
    cdef const uint8_t[:, ::1] used = given.used
    cdef floating[:, :, ::1] squared = given.squared
    cdef Graph[floating] graph
    graph.starts = NULL
    graph.ends, graph.used = &ends[0, 0, 0], &used[0, 0]
    if starts is not None:
        graph.starts = &starts[0, 0]
    graph.first, graph.stop, graph.k = given.numbers.start, given.numbers.stop, ends.shape[2]
    graph.squared = &squared[0, 0, 0]
    graphs.push_back(graph)


def nearest(tuple given, variables, widths, const uint8_t[:, ::1] used, int k, bint in_each, bint in_all):
    """The k nearest samples (space, batch, sample, k): jointly if `in_all`, then in each variable if `in_each`.

    k is at most 16. An unused sample gets zeros, and so does a batch of k or fewer.
    """
    cdef Team team = team_of(given)
    cdef Stack[float] stack
    fill_stack[float](stack, variables, widths)
    ends = np.zeros((in_all + in_each * len(variables), stack.batches, stack.size, k), np.int32)
    cdef int32_t[:, :, :, ::1] view = ends
    with nogil:
        search(team, stack, &used[0, 0], k, <bool> in_each, <bool> in_all, &view[0, 0, 0, 0])
    return ends


def lengths(tuple given, variables, widths, graphs, softenings):
    """Fill each graph's `squared` and `log_lengths`, with 1 and 0 where there is no edge. Gives the logs' sums."""
    totals = np.zeros((len(graphs), len(variables[0])))
    if variables[0].itemsize == 4:
        measure_as[float](team_of(given), variables, widths, graphs, softenings, totals, 0)
    else:
        measure_as[double](team_of(given), variables, widths, graphs, softenings, totals, 0)
    return totals


cdef int measure_as(Team team, variables, widths, given, softenings, double[:, ::1] totals, floating kind) except -1:
    cdef Stack[floating] stack
    cdef vector[Graph[floating]] graphs
    cdef floating[:, :, ::1] log_lengths
    fill_stack[floating](stack, variables, widths)
    for graph, softening in zip(given, softenings):
        add_graph[floating](graphs, graph)
        log_lengths = graph.log_lengths
        graphs.back().log_lengths, graphs.back().softening = &log_lengths[0, 0, 0], softening
    with nogil:
        measure(team, stack, graphs, &totals[0, 0])


def gradient(tuple given, variables, widths, terms, int number):
    """Of the sum of slope * log length, with respect to one variable. Terms are pairs of a graph and its slopes.

    Slopes are doubles (batch, sample, rank), in which an axis of length 1 stands for all.
    """
    result = aligned(variables[number].shape, variables[number].dtype)
    if variables[0].itemsize == 4:
        pull_as[float](team_of(given), variables, widths, terms, number, result)
    else:
        pull_as[double](team_of(given), variables, widths, terms, number, result)
    return result


cdef int pull_as(Team team, variables, widths, terms, int number, floating[:, :, ::1] result) except -1:
    cdef Stack[floating] stack
    cdef vector[Graph[floating]] graphs
    cdef const double[:, :, :] slopes
    cdef int axis
    fill_stack[floating](stack, variables, widths)
    for graph, slopes in terms:
        add_graph[floating](graphs, graph)
        graphs.back().slopes = &slopes[0, 0, 0]
        for axis in range(3):
            if slopes.shape[axis] != 1 and slopes.shape[axis] != graph.ends.shape[axis]:
                raise ValueError(f"A score's slopes do not fit its graph, whose shape is {graph.ends.shape}.")
            graphs.back().slope_strides[axis] = slopes.strides[axis] // 8 if slopes.shape[axis] > 1 else 0
    with nogil:
        pull(team, stack, graphs, number, &result[0, 0, 0])
