// The loops of graphs.hpp, which are compiled once for each instruction set.

#include "search_loops.hpp"

// The library's logarithm does not vectorise, and may differ between machines. This is good to about 1e-7.
inline void halved_logarithms(const float* values, int count, float* results) {
    for (int n = 0; n < count; ++n) {
        const std::int32_t bits = same_bits<std::int32_t>(values[n]), exponent = (bits - 0x3f3504f3) >> 23;
        const float near_one = same_bits<float>(bits - exponent * (1 << 23)), z = (near_one - 1) / (near_one + 1),
                    zz = z * z;
        results[n] =
            float(exponent) * 0.34657359f + z * (1 + zz * (1 / 3.f + zz * (1 / 5.f + zz * (1 / 7.f + zz / 9))));
    }
}

inline void halved_logarithms(const double* values, int count, double* results) {
    for (int n = 0; n < count; ++n) results[n] = 0.5 * std::log(values[n]);
}

// In one variable, for some rows. The usual strides are known when compiling, and others are passed as `Stride` 0.
template <class T, int Stride>
void add_lengths(Graph<T> graph, const T* rows, int any_stride, std::ptrdiff_t base, int first, int stop) {
    const std::ptrdiff_t stride = Stride ? Stride : any_stride;
    for (int row = first; row < stop; ++row) {
        if (!graph.used[base + row]) continue;
        const T* __restrict own = rows + (graph.starts ? graph.starts[base + row] : row) * stride;
        const std::int32_t* ends = graph.ends + (base + row) * graph.k;
        T* __restrict squared = graph.squared + (base + row) * graph.k;
        for (int rank = 0; rank < graph.k; ++rank)
            squared[rank] += squared_distance(own, rows + ends[rank] * stride, stride);
    }
}

// `totals` (graph, batch) gets the sum of the log lengths.
template <class T>
void measure(const Team& team, const Stack<T>& stack, const std::vector<Graph<T>>& graphs, double* totals) {
    const int parts = (stack.size + ROWS_PER_TASK - 1) / ROWS_PER_TASK, count = graphs.size();
    std::vector<double> sums(std::size_t(stack.batches) * parts * count);
    team.each(stack.batches * parts, [&](int task) {
        const int batch = task / parts, first = task % parts * ROWS_PER_TASK,
                  stop = std::min(first + ROWS_PER_TASK, stack.size);
        const std::ptrdiff_t base = std::ptrdiff_t(batch) * stack.size;
        for (int number = 0; number < count; ++number) {
            const Graph<T> graph = graphs[number];
            for (int row = first; row < stop; ++row)
                std::fill_n(graph.squared + (base + row) * graph.k, graph.k,
                            graph.used[base + row] ? graph.softening : T(1));
            for (int variable = graph.first; variable < graph.stop; ++variable) {
                const int stride = stack.strides[variable];
                const auto add = stride == 16   ? add_lengths<T, 16>
                                 : stride == 32 ? add_lengths<T, 32>
                                                : add_lengths<T, 0>;
                add(graph, stack.row(variable, batch, 0), stride, base, first, stop);
            }
            const int edges = (stop - first) * graph.k;
            T* logs = graph.log_lengths + (base + first) * graph.k;
            halved_logarithms(graph.squared + (base + first) * graph.k, edges, logs);
            double lanes[LANES] = {};
            int edge = 0;
            for (; edge + LANES <= edges; edge += LANES)
                for (int lane = 0; lane < LANES; ++lane) lanes[lane] += logs[edge + lane];
            for (; edge < edges; ++edge) lanes[0] += logs[edge];
            sums[std::size_t(task) * count + number] = folded<double>(lanes);
        }
    });
    for (std::size_t n = 0; n < sums.size(); ++n) totals[n % count * stack.batches + n / count / parts] += sums[n];
}

// A task takes a whole batch, since an edge pulls on both its ends.
template <class T>
void pull(const Team& team, const Stack<T>& stack, const std::vector<Graph<T>>& graphs, int variable, T* gradient) {
    const int stride = stack.strides[variable], parts = stride * sizeof(T) / sizeof(Wide<T>);
    team.each(stack.batches, [&](int batch) {
        const std::ptrdiff_t base = std::ptrdiff_t(batch) * stack.size;
        const T* rows = stack.row(variable, batch, 0);
        T* sums = gradient + base * stride;
        std::fill_n(sums, std::ptrdiff_t(stack.size) * stride, T(0));
        for (Graph<T> graph : graphs) {
            T* factors = scratch<T, 0>(graph.k);
            for (int row = 0; row < stack.size; ++row) {
                if (!graph.used[base + row]) continue;
                const std::ptrdiff_t start = std::ptrdiff_t(graph.starts ? graph.starts[base + row] : row) * stride;
                const std::int32_t* ends = graph.ends + (base + row) * graph.k;
                const double* slopes = graph.slopes + batch * graph.slope_strides[0] + row * graph.slope_strides[1];
                for (int rank = 0; rank < graph.k; ++rank)
                    factors[rank] =
                        T(slopes[rank * graph.slope_strides[2]]) / graph.squared[(base + row) * graph.k + rank];
                for (int part = 0; part < parts; ++part) {
                    const Wide<T> own = wide(rows + start)[part];
                    Wide<T> total{};
                    for (int rank = 0; rank < graph.k; ++rank) {
                        const std::ptrdiff_t end = std::ptrdiff_t(ends[rank]) * stride;
                        const Wide<T> force = factors[rank] * (own - wide(rows + end)[part]);
                        total += force, wide(sums + end)[part] -= force;
                    }
                    wide(sums + start)[part] += total;
                }
            }
        }
    });
}
