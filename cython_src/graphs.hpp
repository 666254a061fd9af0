// Neighbour graphs of whole stacks of batches: the search, the edges' lengths, and their gradient. graphs.pyx documents
// each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace hdmi {

// Variables (batch, sample, stride) whose first `width` entries count. The rest are 0, up to a multiple of 16.
template <class T> struct Stack {
    std::vector<const T*> variables;
    std::vector<int> widths, strides;
    int batches, size;

    const T* row(int variable, int batch, int sample) const {
        return variables[variable] + (std::ptrdiff_t(batch) * size + sample) * strides[variable];
    }
};

// Edge (batch, row, rank) runs from `starts[batch, row]`, or from the row itself, to `ends[batch, row, rank]`, in the
// space of the variables first..stop. Only `used` rows have edges.
template <class T> struct Graph {
    const std::int32_t *starts, *ends;
    const std::uint8_t* used;
    int first, stop, k;
    T softening;
    T *squared, *log_lengths;
    const double* slopes;
    std::ptrdiff_t slope_strides[3];
};

}  // namespace hdmi

#define HDMI_LOOPS "graph_loops.hpp"
#include "each_target.hpp"

namespace hdmi {
template <class... A> void search(const Team& team, const A&... a) { HDMI_RUN(team, search)(team, a...); }
template <class T, class... A> void measure(const Team& team, const Stack<T>& stack, const A&... a) {
    HDMI_RUN(team, measure<T>)(team, stack, a...);
}
template <class T, class... A> void pull(const Team& team, const Stack<T>& stack, const A&... a) {
    HDMI_RUN(team, pull<T>)(team, stack, a...);
}
}  // namespace hdmi
