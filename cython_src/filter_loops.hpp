// The loops of filters.hpp, which are compiled once for each instruction set. A task makes some rows of one slice, so
// nothing of the image's size is needed between the axes.

enum Reading { VALUES, VALUES_OR_ZERO, PRESENCE };

inline int clamped(int index, const Taps& axis) { return std::min(std::max(index, 0), axis.size - 1); }

template <Reading As> inline float read_as(float value) {
    return As == VALUES ? value : value != value ? 0 : As == PRESENCE ? 1 : value;
}

// One output of an axis whose neighbours are whole rows, `stride` apart.
template <Reading As> inline void sum_rows(const Taps& axis, int output, const float* rows, int first_row,
                                           std::ptrdiff_t stride, std::ptrdiff_t length, float* __restrict sums) {
    for (int tap = 0; tap < axis.count; ++tap) {
        const float* __restrict row = rows + (clamped(axis.first(output) + tap, axis) - first_row) * stride;
        const float weight = axis.weights[tap];
        if (tap == 0)
            for (std::ptrdiff_t n = 0; n < length; ++n) sums[n] = weight * read_as<As>(row[n]);
        else
            for (std::ptrdiff_t n = 0; n < length; ++n) sums[n] += weight * read_as<As>(row[n]);
    }
}

// Along x, in a row that has a margin at each end. Where it thins, sums that no output needs are made too, since whole
// vectors cost less than picking.
inline void sum_along(const Taps& axis, const float* row, int channels, float* results) {
    const std::ptrdiff_t step = std::ptrdiff_t(axis.factor) * channels, length = (axis.outputs() - 1) * step + channels;
    float* sums = axis.factor == 1 ? results : scratch<float, 0>(length);
    const Taps within{axis.weights, axis.count, axis.count, axis.count};
    sum_rows<VALUES>(within, 0, row + std::ptrdiff_t(axis.first(0)) * channels, 0, channels, length, sums);
    for (int channel = 0; sums != results && channel < channels; ++channel)
        for (std::ptrdiff_t n = 0; n < axis.outputs(); ++n) results[n * channels + channel] = sums[n * step + channel];
}

template <Reading As> inline void filter_rows(const Filter& given, int slice, int first, int stop, float* results) {
    const Taps &z = given.axes[0], &y = given.axes[1], &x = given.axes[2];
    const std::ptrdiff_t length = std::ptrdiff_t(x.size) * given.channels;
    const int top = clamped(y.first(first), y), bottom = clamped(y.first(stop - 1) + y.count - 1, y);
    const float* plane = given.source + top * length;
    if (As != VALUES || z.size > 1) {
        float* summed = scratch<float, 1>((bottom - top + 1) * length);
        for (int row = 0; row <= bottom - top; ++row)
            sum_rows<As>(z, slice, plane + row * length, 0, y.size * length, length, summed + row * length);
        plane = summed;
    }
    const std::ptrdiff_t margin = std::ptrdiff_t(x.count) * given.channels;
    float* row = scratch<float, 2>(length + 2 * margin) + margin;
    for (int output = first; output < stop; ++output) {
        sum_rows<VALUES>(y, output, plane, top, length, length, row);
        for (std::ptrdiff_t n = 0; n < margin; ++n)
            row[-1 - n] = row[given.channels - 1 - n], row[length + n] = row[length + n - given.channels];
        sum_along(x, row, given.channels, results + std::ptrdiff_t(output - first) * x.outputs() * given.channels);
    }
}

template <class T> void filter(const Team& team, const Filter& given, T* target) {
    const Taps &z = given.axes[0], &y = given.axes[1], &x = given.axes[2];
    const std::ptrdiff_t length = std::ptrdiff_t(x.outputs()) * given.channels;
    const int rows = int(std::max<std::ptrdiff_t>(16, 16384 / length)), parts = (y.outputs() + rows - 1) / rows;
    team.each(z.outputs() * parts, [&](int task) {
        const int slice = task / parts, first = task % parts * rows, stop = std::min(first + rows, y.outputs());
        const std::ptrdiff_t size = (stop - first) * length;
        T* out = target + (std::ptrdiff_t(slice) * y.outputs() + first) * length;
        float* sums = sizeof(T) == 4 ? reinterpret_cast<float*>(out) : scratch<float, 3>(size);
        if (given.gaps == NO_GAPS) {
            filter_rows<VALUES>(given, slice, first, stop, sums);
        } else {
            float* weights = scratch<float, 4>(size);
            filter_rows<VALUES_OR_ZERO>(given, slice, first, stop, sums);
            filter_rows<PRESENCE>(given, slice, first, stop, weights);
            for (std::ptrdiff_t n = 0; n < size; ++n) sums[n] /= weights[n];
        }
        const auto centre = [](const Taps& axis, int output) -> std::ptrdiff_t {
            return clamped(axis.first(output) + axis.count / 2, axis);
        };
        for (int row = first; given.gaps == KEEP_GAPS && row < stop; ++row) {
            const float* source = given.source + (centre(z, slice) * y.size + centre(y, row)) * x.size * given.channels;
            for (int column = 0; column < x.outputs(); ++column)
                if (const float value = source[centre(x, column) * given.channels]; value != value)
                    std::fill_n(sums + (row - first) * length + std::ptrdiff_t(column) * given.channels, given.channels,
                                value);
        }
        if (sizeof(T) != 4) std::copy_n(sums, size, out);
    });
}
