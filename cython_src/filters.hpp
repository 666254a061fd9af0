// A separable filter whose weights may differ from pixel to pixel, which covers smoothing, thinning and enlarging.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hdmi {

// Output n is the sum of weights[n, tap] * source[first[n] + tap]. The source's ends are repeated.
struct Taps {
    const std::int32_t* first;
    const float* weights;
    int size, outputs, count;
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
