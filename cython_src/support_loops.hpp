// The loops of supports.hpp, which are compiled once for each instruction set. Cubic splines have rows of 8 or 12
// entries, which `Width` then tells the compiler. For others it is 0.

template <int Width> using Part = typename Sized<double, Width && HDMI_BYTES >= 32 ? 32 : 8>::type;

inline std::ptrdiff_t row_at(const Support& support, int y, int z) {
    return support.first[0] * support.strides[0] + (support.first[1] + y) * support.strides[1] +
           (support.first[2] + z) * support.strides[2];
}

template <int Width, bool Sloped>
inline void gather_as(const double* coefficients, const Support& support, Lines* lines) {
    constexpr int STEP = sizeof(Part<Width>) / sizeof(double), MOST = (Width ? Width : LINE) / STEP;
    const int parts = Width ? MOST : support.width;
    Part<Width> value[MOST] = {}, along_y[MOST] = {}, along_z[MOST] = {};
    for (int z = 0; z < support.taps[2]; ++z)
        for (int y = 0; y < support.taps[1]; ++y) {
            const auto* row = reinterpret_cast<const Part<Width>*>(coefficients + row_at(support, y, z));
            for (int n = 0; n < parts; ++n) {
                value[n] += support.weights[2][z] * support.weights[1][y] * row[n];
                if (Sloped) along_y[n] += support.weights[2][z] * support.rates[1][y] * row[n];
                if (Sloped) along_z[n] += support.rates[2][z] * support.weights[1][y] * row[n];
            }
        }
    std::memcpy(lines->value, value, sizeof value);
    std::memcpy(lines->along_y, along_y, sizeof value), std::memcpy(lines->along_z, along_z, sizeof value);
}

// The rows, summed over y and z.
inline void gather(const double* coefficients, const Support& support, bool is_sloped, Lines* lines) {
    if (support.width == 12)
        return (is_sloped ? gather_as<12, true> : gather_as<12, false>)(coefficients, support, lines);
    (support.width == 8 ? gather_as<8, true> : gather_as<0, true>)(coefficients, support, lines);
}

template <int Width>
inline void spread_as(double* gradient, const Support& support, const Lines& lines, int axis, int first, int stop) {
    constexpr int STEP = sizeof(Part<Width>) / sizeof(double), MOST = (Width ? Width : LINE) / STEP;
    const int parts = Width ? MOST : support.width;
    const auto as_parts = [](const double* line) { return reinterpret_cast<const Part<Width>*>(line); };
    int begin[3] = {}, end[3] = {0, support.taps[1], support.taps[2]};
    begin[axis] = std::max<int>(first - support.first[axis], 0);
    end[axis] = std::min<int>(stop - support.first[axis], end[axis]);
    for (int z = begin[2]; z < end[2]; ++z) {
        Part<Width> flat[MOST], sloped[MOST];
        for (int n = 0; n < parts; ++n) {
            flat[n] =
                support.weights[2][z] * as_parts(lines.value)[n] + support.rates[2][z] * as_parts(lines.along_z)[n];
            sloped[n] = support.weights[2][z] * as_parts(lines.along_y)[n];
        }
        for (int y = begin[1]; y < end[1]; ++y) {
            auto* row = reinterpret_cast<Part<Width>*>(gradient + row_at(support, y, z));
            const double weight = support.weights[1][y], rate = support.rates[1][y];
            for (int n = 0; n < parts; ++n) row[n] = row[n] + weight * flat[n] + rate * sloped[n];
        }
    }
}

// The way back: adds the lines to the rows, in the layers first..stop along one axis.
inline void spread(double* gradient, const Support& support, const Lines& lines, int axis, int first, int stop) {
    (support.width == 12  ? spread_as<12>
     : support.width == 8 ? spread_as<8>
                          : spread_as<0>)(gradient, support, lines, axis, first, stop);
}
