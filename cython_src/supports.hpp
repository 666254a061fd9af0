// The sums over the rows of a B-spline's support, which are most of the work of deformations.pyx.
#pragma once

#include <cstddef>

namespace hdmi {

constexpr int MOST_TAPS = 6, LINE = 3 * MOST_TAPS;

// The coefficients that move one point. A row runs along x, with all components, and has `width` entries.
struct Support {
    double weights[3][MOST_TAPS], rates[3][MOST_TAPS];
    int taps[3], width;
    std::ptrdiff_t first[3], strides[3];
};

// What belongs to each entry of a row: to the displacement, and to its derivatives along y and z.
struct Lines {
    double value[LINE], along_y[LINE], along_z[LINE];
};

}  // namespace hdmi

#define HDMI_LOOPS "support_loops.hpp"
#include "each_target.hpp"

namespace hdmi {
template <class... A> void gather(const Team& team, const A&... a) { HDMI_RUN(team, gather)(a...); }
template <class... A> void spread(const Team& team, const A&... a) { HDMI_RUN(team, spread)(a...); }
}  // namespace hdmi
