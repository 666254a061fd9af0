// The stages between an image and feature vectors, forwards and backwards. stencils.pyx documents each.
//
// Between stages, samples lie in blocks (block, entry, LANES), so that one vector holds the same entry of many
// samples. Feature vectors leave as rows (sample, entry), which suits the neighbour graphs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hdmi {

struct Volume {
    const float* pixels;
    int dimension, channels, size[3], stride[3];  // along x, y and z
    double to_index[3][4];
};

// A stencil's point lies at `centres[sample] + jacobians[sample / sharing] * offsets[point]`.
struct Places {
    const double *centres, *jacobians, *offsets;
    std::ptrdiff_t count, sharing;
    int points;
};

struct Encoding {
    int points, channels, entries;
    bool removes_mean;
    float floor, gain;    // a floor above 0 divides by the contrast
    const float* matrix;  // (entry, point * channel), or null
};

// Some columns of an array (sample, stride).
struct Columns {
    float* data;
    std::ptrdiff_t count, stride;
    int first;
};

}  // namespace hdmi

#define HDMI_LOOPS "stencil_loops.hpp"
#include "each_target.hpp"

namespace hdmi {
template <class... A> void read(const Team& team, A... a) { HDMI_RUN(team, read)(team, a...); }
template <class... A> void contrast(const Team& team, A... a) { HDMI_RUN(team, contrast)(team, a...); }
template <class... A> void encode(const Team& team, A... a) { HDMI_RUN(team, encode)(team, a...); }
template <class... A> void decode(const Team& team, A... a) { HDMI_RUN(team, decode)(team, a...); }
template <class... A> void push(const Team& team, A... a) { HDMI_RUN(team, push)(team, a...); }
}  // namespace hdmi
