// The nearest neighbours within each batch, in every variable and in all of them together, by brute force.
//
// Vectors are rounded to 16-bit integers, in which |a|² + |b|² - 2 a·b is exact and twice as fast as in floats. One
// vector holds a candidate's distances to many queries. Each becomes a key: the distance as a float, whose last bits
// are replaced by the candidate's number. The k least keys are then kept by minima and maxima alone, with no branch.

constexpr int ROWS_PER_TASK = 64;
constexpr int GROUP = 8;                 // candidates that are sorted and merged at once
constexpr float LONGEST_VECTOR = 15000;  // twice an entry then fits in 16 bits, and any squared distance in 31
constexpr std::int32_t NO_KEY = std::numeric_limits<std::int32_t>::max();

// One batch's used samples, centred and rounded.
struct Rounded {
    int count = 0, padded = 0;
    std::vector<std::int32_t> samples, norms;  // their numbers in the batch; (variable, sample)
    std::vector<std::vector<std::int16_t>> variables;

    void fill(const Stack<float>& stack, int batch, const std::uint8_t* used) {
        for (int sample = 0; sample < stack.size; ++sample)
            if (used[sample]) samples.push_back(sample);
        count = samples.size(), padded = (count + LANES - 1) / LANES * LANES;
        if (!count) return;

        const int kinds = stack.variables.size();
        std::vector<std::vector<float>> means(kinds);
        std::vector<float> squares(count);
        for (int variable = 0; variable < kinds; ++variable) {
            const int stride = stack.strides[variable];
            means[variable].resize(stride);
            for (int entry = 0; entry < stride; entry += WIDTH) {
                Floats sum{};
                for (const int sample : samples) sum += at(stack.row(variable, batch, sample) + entry);
                *into(means[variable].data() + entry) = sum / float(count);
            }
            for (int n = 0; n < count; ++n)
                squares[n] += squared_distance(stack.row(variable, batch, samples[n]), means[variable].data(), stride);
        }
        const float scale =
            LONGEST_VECTOR / std::sqrt(std::max(*std::max_element(squares.begin(), squares.end()), 1e-30f));

        variables.resize(kinds), norms.resize(std::size_t(kinds) * padded);
        for (int variable = 0; variable < kinds; ++variable) {
            const int stride = stack.strides[variable];
            variables[variable].resize(std::size_t(padded) * stride);
            for (int n = 0; n < count; ++n) {
                const float *row = stack.row(variable, batch, samples[n]), *mean = means[variable].data();
                std::int16_t* target = variables[variable].data() + std::size_t(n) * stride;
                Ints norm{};
                for (int entry = 0; entry < stride; entry += WIDTH) {
                    const Ints rounded = truncated((at(row + entry) - at(mean + entry)) * scale + 16384.5f) - 16384;
                    store_shorts(target + entry, rounded), norm += rounded * rounded;
                }
                norms[std::size_t(variable) * padded + n] = total(norm);
            }
        }
    }
};

inline void order(Ints& low, Ints& high) {
    const Ints least = lesser(low, high);
    high = greater(low, high), low = least;
}

// Merges a group of distances, to the candidates from `first` on, into a sorted list of K keys.
template <int K> HDMI_INLINE void offer(std::int32_t* list, const Ints* distances, int first, std::int32_t number_bits,
                                        const Ints* barred) {
    Ints keys[GROUP], best[K];
    HDMI_UNROLL
    for (int n = 0; n < GROUP; ++n) keys[n] = (same_bits<Ints>(to_floats(distances[n])) & ~number_bits) | (first + n);
    if (barred) {
        HDMI_UNROLL
        for (int n = 0; n < GROUP; ++n) keys[n] |= barred[n];
    }

    constexpr int SORT[19][2] = {{0, 2}, {1, 3}, {4, 6}, {5, 7}, {0, 4}, {1, 5}, {2, 6}, {3, 7}, {0, 1}, {2, 3},
                                 {4, 5}, {6, 7}, {2, 4}, {3, 5}, {1, 4}, {3, 6}, {1, 2}, {3, 4}, {5, 6}};
    HDMI_UNROLL
    for (int step = 0; step < 19; ++step) order(keys[SORT[step][0]], keys[SORT[step][1]]);

    // The lesser of the list and the reversed keys are the K least, rising and then falling. Batcher's merge sorts
    // them.
    HDMI_UNROLL
    for (int rank = 0; rank < K; ++rank) {
        best[rank] = at(list + rank * WIDTH);
        if (K - 1 - rank < GROUP) best[rank] = lesser(best[rank], keys[(K - 1 - rank) % GROUP]);
    }
    HDMI_UNROLL
    for (int power = 3; power >= 0; --power) {
        HDMI_UNROLL
        for (int rank = 0; rank < K; ++rank)
            if (!((16 - K + rank) >> power & 1)) order(best[rank], best[(rank + (1 << power)) % K]);
    }
    HDMI_UNROLL
    for (int rank = 0; rank < K; ++rank) *into(list + rank * WIDTH) = best[rank];
}

// For the queries from `first` on, fills a list (K, WIDTH) for each variable, and one more for the joint space.
template <int K> void scan(const Stack<float>& stack, const Rounded& batch, int first, std::int32_t number_bits,
                           bool in_each, bool in_all, std::int32_t* lists) {
    const int kinds = stack.variables.size();
    int pairs_in_all = 0;
    for (const int width : stack.widths) pairs_in_all += (width + 1) / 2;
    std::int32_t *queries = scratch<std::int32_t, 0>(pairs_in_all * WIDTH), *query = queries, own[WIDTH];
    for (int variable = 0; variable < kinds; ++variable) {
        const std::ptrdiff_t stride = stack.strides[variable], width = stack.widths[variable];
        const std::int16_t* rows = batch.variables[variable].data() + first * stride;
        for (int entry = 0; entry < width; entry += 2, query += WIDTH) {
            for (int lane = 0; lane < WIDTH; ++lane) std::memcpy(query + lane, rows + lane * stride + entry, 4);
        }
    }
    for (auto* entry = reinterpret_cast<Shorts*>(queries); entry != reinterpret_cast<Shorts*>(query); ++entry)
        *entry *= -2;
    for (int lane = 0; lane < WIDTH; ++lane) own[lane] = first + lane;
    std::fill_n(lists, (kinds + 1) * K * WIDTH, NO_KEY);

    for (int group = 0; group < batch.count; group += GROUP) {
        Ints joint[GROUP] = {}, bars[GROUP];
        const bool has_bars = (group + GROUP > first && group < first + WIDTH) || group + GROUP > batch.count;
        for (int n = 0; has_bars && n < GROUP; ++n)  // a query itself, and the padding
            bars[n] = group + n >= batch.count ? all(NO_KEY) : at(own) == group + n ? all(NO_KEY) : Ints{};
        query = queries;
        for (int variable = 0; variable < kinds; ++variable) {
            const std::ptrdiff_t stride = stack.strides[variable];
            const std::int16_t* candidates = batch.variables[variable].data() + group * stride;
            const std::int32_t* norms = batch.norms.data() + std::size_t(variable) * batch.padded;
            Ints distances[GROUP];
            HDMI_UNROLL
            for (int n = 0; n < GROUP; ++n) distances[n] = at(norms + first) + norms[group + n];
            for (int pairs = (stack.widths[variable] + 1) / 2; pairs; --pairs, candidates += 2, query += WIDTH) {
                HDMI_UNROLL
                for (int n = 0; n < GROUP; ++n) {
                    std::int32_t pair;
                    std::memcpy(&pair, candidates + n * stride, 4);
                    distances[n] = add_pair_products(distances[n], at(query), all(pair));
                }
            }
            HDMI_UNROLL
            for (int n = 0; n < GROUP; ++n) joint[n] += distances[n];
            if (in_each)
                offer<K>(lists + variable * K * WIDTH, distances, group, number_bits, has_bars ? bars : nullptr);
        }
        if (in_all) offer<K>(lists + kinds * K * WIDTH, joint, group, number_bits, has_bars ? bars : nullptr);
    }
}

// Whether rounding may have put two keys in the wrong order. If that were left to decide which of them is the last
// neighbour, the measure would jitter under the least motion. NO_KEY is a NaN, and so is close to nothing.
inline bool are_close(std::int32_t key, std::int32_t next, std::int32_t number_bits) {
    const float farther = same_bits<float>(next & ~number_bits), gap = farther - same_bits<float>(key | number_bits);
    return gap * std::abs(gap) < 25 * farther;
}

// The variables first..stop of one batch.
struct Space {
    const Stack<float>& stack;
    int batch, first, stop;

    float squared_length(int from, int to) const {
        float sum = 0;
        for (int n = first; n < stop; ++n)
            sum += squared_distance(stack.row(n, batch, from), stack.row(n, batch, to), stack.strides[n]);
        return sum;
    }
};

// From one query's keys, which are WIDTH apart, to its k neighbours. A spare key may take the last one's place.
inline void write_ends(const Space& space, const Rounded& batch, int own, const std::int32_t* keys, int k,
                       bool has_spare, std::int32_t number_bits, std::int32_t* ends) {
    const auto sample_at = [&](int rank) {
        return batch.samples[std::min(keys[rank * WIDTH] & number_bits, batch.count - 1)];
    };
    for (int rank = 0; rank < k; ++rank) ends[rank] = sample_at(rank);
    if (has_spare && are_close(keys[(k - 1) * WIDTH], keys[k * WIDTH], number_bits) &&
        space.squared_length(own, sample_at(k)) < space.squared_length(own, ends[k - 1]))
        ends[k - 1] = sample_at(k);
}

// `ends` is (space, batch, sample, k), for the joint space if `in_all`, and then for each variable if `in_each`.
inline void search(const Team& team, const Stack<float>& stack, const std::uint8_t* used, int k, bool in_each,
                   bool in_all, std::int32_t* ends) {
    std::vector<Rounded> batches(stack.batches);
    team.each(stack.batches,
              [&](int batch) { batches[batch].fill(stack, batch, used + std::ptrdiff_t(batch) * stack.size); });

    const int kept = k <= 4 ? 5 : k <= 6 ? 7 : k <= 12 ? 12 : 16, kinds = stack.variables.size();
    const auto scan_queries = kept == 5 ? scan<5> : kept == 7 ? scan<7> : kept == 12 ? scan<12> : scan<16>;
    const int parts = (stack.size + ROWS_PER_TASK - 1) / ROWS_PER_TASK;
    team.each(stack.batches * parts, [&](int task) {
        const Rounded& batch = batches[task / parts];
        std::int32_t number_bits = 15;
        while (number_bits < batch.padded - 1) number_bits = 2 * number_bits + 1;
        std::int32_t* lists = scratch<std::int32_t, 1>((kinds + 1) * kept * WIDTH);
        const int stop = batch.count > k ? std::min((task % parts + 1) * ROWS_PER_TASK, batch.count) : 0;
        for (int first = task % parts * ROWS_PER_TASK; first < stop; first += WIDTH) {
            scan_queries(stack, batch, first, number_bits, in_each, in_all, lists);
            for (int space = 0; space < in_all + in_each * kinds; ++space) {
                const bool is_joint = in_all && space == 0;
                const int variable = is_joint ? kinds : space - in_all;
                const Space where{stack, task / parts, is_joint ? 0 : variable, is_joint ? kinds : variable + 1};
                std::int32_t* rows = ends + (std::ptrdiff_t(space) * stack.batches + task / parts) * stack.size * k;
                for (int lane = 0; lane < std::min(WIDTH, stop - first); ++lane) {
                    const int own = batch.samples[first + lane];
                    const std::int32_t* keys = lists + variable * kept * WIDTH + lane;
                    write_ends(where, batch, own, keys, k, kept > k, number_bits, rows + own * k);
                }
            }
        }
    });
}
