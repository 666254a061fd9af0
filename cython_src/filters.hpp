// A separable filter that can thin an image, and pass over its missing pixels.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hdmi {

// One axis' weights, which are centred on each run of `factor` pixels. The source's ends are repeated.
struct Taps {
    const float* weights;
    int count, factor, size;

    int outputs() const { return size / factor; }
    int first(int output) const { return output * factor + (factor - count) / 2; }
};

enum Gaps { NO_GAPS, KEEP_GAPS, FILL_GAPS };  // what to do about NaN, which takes no part in a sum

struct Filter {
    const float* source;  // (z, y, x, channel)
    Taps axes[3];         // z, y, x
    int channels, gaps;
};

}  // namespace hdmi

#define HDMI_LOOPS "filter_loops.hpp"
#include "each_target.hpp"

namespace hdmi {
template <class T> void filter(const Team& team, const Filter& given, T* target) {
    HDMI_RUN(team, filter<T>)(team, given, target);
}
}  // namespace hdmi
