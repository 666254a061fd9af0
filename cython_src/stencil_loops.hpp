// The loops of stencils.hpp, which are compiled once for each instruction set.

constexpr int BLOCKS_PER_TASK = 4;

template <class Function> inline void each_block(const Team& team, std::ptrdiff_t samples, Function function) {
    const std::ptrdiff_t blocks = (samples + LANES - 1) / LANES;
    team.each(int((blocks + BLOCKS_PER_TASK - 1) / BLOCKS_PER_TASK), [&](int task) {
        const std::ptrdiff_t first = std::ptrdiff_t(task) * BLOCKS_PER_TASK;
        for (auto block = first; block < std::min(blocks, first + BLOCKS_PER_TASK); ++block) function(block);
    });
}

// Where one block's stencils lie, as indices. The whole part is kept apart, so that floats lose no digits to it.
template <int D> struct Located {
    alignas(64) std::int32_t whole[D][LANES];
    alignas(64) float part[D][LANES], steps[D][D][LANES];

    Located(const Volume& volume, const Places& places, std::ptrdiff_t block) {
        alignas(64) float jacobians[D][D][LANES];
        std::ptrdiff_t shared = block * LANES / places.sharing, next = (shared + 1) * places.sharing;
        for (int lane = 0; lane < LANES; ++lane) {
            const std::ptrdiff_t sample = std::min(block * LANES + lane, places.count - 1);
            if (sample == next) ++shared, next += places.sharing;
            for (int axis = 0; axis < D; ++axis) {
                double index = volume.to_index[axis][3];
                for (int n = 0; n < D; ++n) {
                    index += volume.to_index[axis][n] * places.centres[sample * D + n];
                    jacobians[axis][n][lane] = float(places.jacobians[(shared * D + axis) * D + n]);
                }
                index = std::abs(index) < 1e9 ? index : -1e9;  // NaN too
                whole[axis][lane] = std::int32_t(index), part[axis][lane] = float(index - whole[axis][lane]);
            }
        }
        for (int lane = 0; lane < LANES; lane += WIDTH)
            for (int axis = 0; axis < D; ++axis)
                for (int n = 0; n < D; ++n) {
                    Floats step{};
                    for (int m = 0; m < D; ++m) step += float(volume.to_index[axis][m]) * at(jacobians[m][n] + lane);
                    *into(steps[axis][n] + lane) = lesser(greater(step, all(-1e6f)), all(1e6f));
                }
    }
};

// Linear interpolation of one block. It first finds every cell, then fetches their corners, and only then computes,
// so that the cache misses overlap. `is_complete` ends as 1 in the lanes whose every value is there.
// If neighbours along x are `Adjacent` in memory, one load fetches both ends of a cell's edge.
template <int D, bool Adjacent> inline void read_block(const Volume& volume, const Places& places, std::ptrdiff_t block,
                                                       float* values, float* slopes, std::int32_t* is_complete) {
    constexpr int CORNERS = 1 << D, EDGES = CORNERS / 2, POINTS = 32;  // at a time
    const Located<D> located(volume, places, block);
    alignas(64) std::int32_t cells[POINTS][LANES];
    alignas(64) float shares[POINTS][D][LANES], has_slope[POINTS][D][LANES], edges[POINTS][EDGES][LANES][2];
    std::ptrdiff_t reach[CORNERS] = {};
    for (int corner = 0; corner < CORNERS; ++corner)
        for (int axis = 0; axis < D; ++axis)
            reach[corner] += (corner >> axis & 1 && volume.size[axis] > 1) * volume.stride[axis];
    std::fill_n(is_complete, LANES, 1);

    for (int first = 0; first < places.points; first += POINTS) {
        const int count = std::min(POINTS, places.points - first);
        for (int point = 0; point < count; ++point) {
            float offset[D];
            for (int n = 0; n < D; ++n) offset[n] = float(places.offsets[(first + point) * D + n]);
            for (int lane = 0; lane < LANES; lane += WIDTH) {
                Ints cell{}, is_inside = at(is_complete + lane);
                for (int axis = 0; axis < D; ++axis) {
                    Floats place = at(located.part[axis] + lane);
                    for (int n = 0; n < D; ++n) place += offset[n] * at(located.steps[axis][n] + lane);
                    place = lesser(greater(place, all(-1e8f)), all(1e8f));
                    Ints below = truncated(place);
                    below = to_floats(below) > place ? below - 1 : below;
                    const Ints whole = at(located.whole[axis] + lane), last = all(std::max(volume.size[axis] - 2, 0));
                    const Ints index = lesser(greater(whole + below, Ints{}), last);
                    const Floats share = place + to_floats(whole - index),
                                 held = lesser(greater(share, Floats{}), all(1.f));
                    // The image reaches half a pixel past its outer centres, as in ITK, and is flat there.
                    is_inside = share >= -0.5f ? is_inside : Ints{};
                    is_inside = share < (volume.size[axis] > 1 ? 1.5f : 0.5f) ? is_inside : Ints{};
                    *into(shares[point][axis] + lane) = held;
                    *into(has_slope[point][axis] + lane) = held == share ? all(1.f) : Floats{};
                    cell += index * volume.stride[axis];
                }
                *into(cells[point] + lane) = cell, *into(is_complete + lane) = is_inside;
            }
            for (int lane = 0; lane < LANES; ++lane)
                for (int corner = 0; corner < CORNERS; corner += 2)
                    prefetch(volume.pixels + cells[point][lane] + reach[corner]);
        }

        for (int channel = 0; channel < volume.channels; ++channel) {
            for (int point = 0; point < count; ++point)
                for (int lane = 0; lane < LANES; ++lane) {
                    const float* pixel = volume.pixels + channel + cells[point][lane];
                    for (int edge = 0; edge < EDGES; ++edge) {
                        float* ends = edges[point][edge][lane];
                        if (Adjacent)
                            std::memcpy(ends, pixel + reach[2 * edge], 2 * sizeof(float));
                        else
                            ends[0] = pixel[reach[2 * edge]], ends[1] = pixel[reach[2 * edge + 1]];
                    }
                }
            for (int point = 0; point < count; ++point) {
                const std::ptrdiff_t entry = std::ptrdiff_t(first + point) * volume.channels + channel;
                for (int lane = 0; lane < LANES; lane += WIDTH) {
                    // Each axis in turn halves the corners, and those of the slopes along the axes before it.
                    Floats levels[D + 1][CORNERS];
                    for (int edge = 0; edge < EDGES; ++edge)
                        split_pairs(edges[point][edge][lane], levels[0] + 2 * edge);
                    HDMI_UNROLL
                    for (int axis = 0; axis < D; ++axis)
                        for (int n = 0; n < CORNERS >> (axis + 1); ++n) {
                            levels[axis + 1][n] = levels[0][2 * n + 1] - levels[0][2 * n];
                            for (int kind = 0; kind <= axis; ++kind) {
                                const Floats near = levels[kind][2 * n], far = levels[kind][2 * n + 1];
                                levels[kind][n] = near + at(shares[point][axis] + lane) * (far - near);
                            }
                        }
                    const auto is_there = levels[0][0] == levels[0][0];
                    *into(values + entry * LANES + lane) = is_there ? levels[0][0] : Floats{};
                    *into(is_complete + lane) = is_there ? at(is_complete + lane) : Ints{};
                    for (int axis = 0; slopes && axis < D; ++axis)
                        *into(slopes + (entry * D + axis) * LANES + lane) =
                            is_there ? levels[axis + 1][0] * at(has_slope[point][axis] + lane) : Floats{};
                }
            }
        }
    }
}

inline auto reader_for(const Volume& volume) {
    if (volume.channels == 1 && volume.size[0] > 1)
        return volume.dimension == 2 ? read_block<2, true> : read_block<3, true>;
    return volume.dimension == 2 ? read_block<2, false> : read_block<3, false>;
}

inline void read(const Team& team, Volume volume, Places places, float* values, float* slopes, std::uint8_t* complete) {
    const std::ptrdiff_t size = std::ptrdiff_t(places.points) * volume.channels * LANES;
    const auto read_one = reader_for(volume);
    each_block(team, places.count, [&](std::ptrdiff_t block) {
        alignas(64) std::int32_t is_complete[LANES];
        read_one(volume, places, block, values + block * size,
                 slopes ? slopes + block * size * volume.dimension : nullptr, is_complete);
        for (int lane = 0; lane < std::min<std::ptrdiff_t>(LANES, places.count - block * LANES); ++lane)
            complete[block * LANES + lane] &= is_complete[lane];
    });
}

inline void contrast(const Team& team, Volume volume, Places places, float* strengths) {
    const int half = places.points / 2 * volume.channels;
    const auto read_one = reader_for(volume);
    each_block(team, places.count, [&](std::ptrdiff_t block) {
        alignas(64) std::int32_t is_complete[LANES];
        alignas(64) float squares[LANES] = {};
        float* values = scratch<float, 0>(2 * half * LANES);
        read_one(volume, places, block, values, nullptr, is_complete);
        for (int entry = 0; entry < half; ++entry)
            for (int lane = 0; lane < LANES; lane += WIDTH) {
                const Floats change = at(values + entry * LANES + lane) - at(values + (half + entry) * LANES + lane);
                *into(squares + lane) += change * change;
            }
        for (int lane = 0; lane < std::min<std::ptrdiff_t>(LANES, places.count - block * LANES); ++lane)
            strengths[block * LANES + lane] =
                is_complete[lane] && squares[lane] > 1e-10f ? std::sqrt(squares[lane]) : 0;
    });
}

inline void remove_means(const Encoding& encoding, const float* source, float* target) {
    const int step = encoding.channels * LANES, stop = encoding.points * step;
    for (int first = 0; first < step; first += WIDTH) {
        Floats mean{};
        for (int entry = first; entry < stop; entry += step) mean += at(source + entry);
        mean /= float(encoding.points);
        for (int entry = first; entry < stop; entry += step) *into(target + entry) = at(source + entry) - mean;
    }
}

inline void mean_products(const float* a, const float* b, int size, float* means) {
    for (int lane = 0; lane < LANES; lane += WIDTH) {
        Floats sum{};
        for (int entry = 0; entry < size; ++entry) sum += at(a + entry * LANES + lane) * at(b + entry * LANES + lane);
        *into(means + lane) = sum / float(size);
    }
}

inline void scale(const float* source, int size, const float* factors, float* target) {
    for (int entry = 0; entry < size * LANES; entry += LANES)
        for (int lane = 0; lane < LANES; lane += WIDTH)
            *into(target + entry + lane) = at(source + entry + lane) * at(factors + lane);
}

// The variance is taken over all channels, so that their ratios survive. `gains` gets the factors that were applied.
inline const float* normalized(const Encoding& encoding, const float* values, float* gains) {
    const int size = encoding.points * encoding.channels;
    float* patches = scratch<float, 0>(size * LANES);
    if (encoding.removes_mean) remove_means(encoding, values, patches), values = patches;
    if (encoding.floor > 0) {
        mean_products(values, values, size, gains);
        for (int lane = 0; lane < LANES; ++lane)
            gains[lane] = 1 / std::sqrt(gains[lane] + encoding.floor * encoding.floor);
        scale(values, size, gains, patches), values = patches;
    }
    return values;
}

// target[row] = sum of matrix[row * down + column * across] * source[column]
inline void multiply(const float* matrix, int rows, int down, int columns, int across, const float* source,
                     float* target) {
    std::fill_n(target, rows * LANES, 0.f);
    for (int column = 0; column < columns; ++column)
        for (int row = 0; row < rows; ++row)
            if (const float weight = matrix[std::ptrdiff_t(row) * down + std::ptrdiff_t(column) * across])
                for (int lane = 0; lane < LANES; lane += WIDTH)
                    *into(target + row * LANES + lane) += weight * at(source + column * LANES + lane);
}

inline void encode(const Team& team, Encoding encoding, const float* values, Columns vectors) {
    const int size = encoding.points * encoding.channels;
    each_block(team, vectors.count, [&](std::ptrdiff_t block) {
        alignas(64) float gains[LANES];
        const float* entries = normalized(encoding, values + block * size * LANES, gains);
        if (encoding.matrix) {
            float* products = scratch<float, 1>(encoding.entries * LANES);
            multiply(encoding.matrix, encoding.entries, size, size, 1, entries, products), entries = products;
        }
        for (int lane = 0; lane < std::min<std::ptrdiff_t>(LANES, vectors.count - block * LANES); ++lane) {
            float* row = vectors.data + (block * LANES + lane) * vectors.stride;
            std::fill(row + vectors.first, row + vectors.stride, 0.f);
            for (int entry = 0; entry < encoding.entries; ++entry)
                row[vectors.first + entry] = encoding.gain * entries[entry * LANES + lane];
        }
    });
}

inline void decode(const Team& team, Encoding encoding, const float* values, Columns gradient, float* value_gradient) {
    const int size = encoding.points * encoding.channels;
    each_block(team, gradient.count, [&](std::ptrdiff_t block) {
        float* result = value_gradient + block * size * LANES;
        float* entries = encoding.matrix ? scratch<float, 1>(encoding.entries * LANES) : result;
        for (int lane = 0; lane < LANES; ++lane) {
            const std::ptrdiff_t sample = std::min(block * LANES + lane, gradient.count - 1);
            const float* row = gradient.data + sample * gradient.stride + gradient.first;
            const float gain = sample == block * LANES + lane ? encoding.gain : 0;
            for (int entry = 0; entry < encoding.entries; ++entry) entries[entry * LANES + lane] = gain * row[entry];
        }
        if (encoding.matrix) multiply(encoding.matrix, size, 1, encoding.entries, size, entries, result);
        if (encoding.floor > 0) {
            alignas(64) float gains[LANES], radial[LANES];
            const float* patches = normalized(encoding, values + block * size * LANES, gains);
            mean_products(result, patches, size, radial);
            for (int entry = 0; entry < size * LANES; entry += LANES)
                for (int lane = 0; lane < LANES; lane += WIDTH)
                    *into(result + entry + lane) -= at(radial + lane) * at(patches + entry + lane);
            scale(result, size, gains, result);
        }
        if (encoding.removes_mean) remove_means(encoding, result, result);
    });
}

template <int D> inline void push_block(const Volume& volume, const Places& places, std::ptrdiff_t block,
                                        const float* gradient, const float* slopes, double* forces, double* moments) {
    alignas(64) float physical[D][D + 1][LANES];  // for each axis of the force: its moments, then itself
    for (int lane = 0; lane < LANES; lane += WIDTH) {
        Floats sums[D][D + 1] = {};
        for (int point = 0, entry = 0; point < places.points; ++point) {
            Floats force[D] = {};
            for (int channel = 0; channel < volume.channels; ++channel, ++entry)
                for (int axis = 0; axis < D; ++axis)
                    force[axis] += at(gradient + entry * LANES + lane) * at(slopes + (entry * D + axis) * LANES + lane);
            for (int axis = 0; axis < D; ++axis) {
                for (int n = 0; n < D; ++n) sums[axis][n] += float(places.offsets[point * D + n]) * force[axis];
                sums[axis][D] += force[axis];
            }
        }
        for (int axis = 0; axis < D; ++axis)
            for (int n = 0; n <= D; ++n) {
                Floats sum{};
                for (int m = 0; m < D; ++m) sum += float(volume.to_index[m][axis]) * sums[m][n];
                *into(physical[axis][n] + lane) = sum;
            }
    }
    for (int lane = 0; lane < std::min<std::ptrdiff_t>(LANES, places.count - block * LANES); ++lane)
        for (int axis = 0; axis < D; ++axis) {
            const std::ptrdiff_t row = (block * LANES + lane) * D + axis;
            forces[row] = physical[axis][D][lane];
            for (int n = 0; moments && n < D; ++n) moments[row * D + n] = physical[axis][n][lane];
        }
}

inline void push(const Team& team, Volume volume, Places places, const float* gradient, const float* slopes,
                 double* forces, double* moments) {
    const std::ptrdiff_t size = std::ptrdiff_t(places.points) * volume.channels * LANES;
    const auto push_one = volume.dimension == 2 ? push_block<2> : push_block<3>;
    each_block(team, places.count, [&](std::ptrdiff_t block) {
        push_one(volume, places, block, gradient + block * size, slopes + block * size * volume.dimension, forces,
                 moments);
    });
}
