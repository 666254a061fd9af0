// Sixteen queries searched together, one in each vector lane.
//
// Candidates are broadcast to all lanes, and every lane keeps its own sorted list of the k best. The tree and the
// tiles both run on this. The loops are in packet_loops.hpp, compiled once for each instruction set. All of them do
// the same operations in the same order in each lane, so they give the same bits.
//
// A "distance" here is the squared Euclidean one, or the Chebyshev one as it is.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <vector>

#include "instruction_sets.hpp"

namespace hdmi {

// Integers as wide as T, so that one comparison selects both distances and indices.
template <class T> using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
template <class T> struct alignas(64) Row { T lane[LANES]; };

// Points in any memory order. A query never finds a point of its own label; without labels, that is the position.
template <class T> struct Points {
    const T* data = nullptr;
    std::ptrdiff_t point_stride = 0, axis_stride = 0;
    const std::int32_t* labels = nullptr;
};

template <class T> struct Shortlist {
    std::vector<Row<T>> distances;
    std::vector<Row<Integer<T>>> positions;

    void resize(int k) { distances.resize(k), positions.resize(k); }
    void clear(int lane, T bound) {
        for (auto& row : distances) row.lane[lane] = bound;
        for (auto& row : positions) row.lane[lane] = -1;
    }
    T distance(int lane, int rank) const { return distances[rank].lane[lane]; }
    std::ptrdiff_t position(int lane, int rank) const { return positions[rank].lane[lane]; }
};

template <class T> struct Packet;

template <class T> struct Loops {
    void (*scan)(Packet<T>&, const Points<T>&, int, int);
    void (*count)(Packet<T>&, const Points<T>&, int, int);
    T (*gap)(Packet<T>&, const T*, int);
    bool (*serves)(Packet<T>&, const T*, int);
    bool (*count_box)(Packet<T>&, const T*, int);
};

template <class T> Loops<T> loops_for(int instruction_set, bool chebyshev);

template <class T> struct Packet {
    int dimension = 0;
    std::vector<Row<T>> coordinates;
    Row<Integer<T>> labels, counts;
    Row<T> reach;  // a lane ignores whatever is this far or farther
    Row<T> gaps;   // distances to the box last given to gap()
    Shortlist<T> best;
    Loops<T> loops;

    void configure(int axes, int k, bool chebyshev, int instruction_set) {
        dimension = axes;
        coordinates.resize(axes);
        best.resize(k);
        loops = loops_for<T>(instruction_set, chebyshev);
    }

    // Takes queries first..stop, at most LANES. Spare lanes repeat the last. `bounds` may be null.
    void load(const Points<T>& queries, int first, int stop, const T* bounds) {
        for (int lane = 0; lane < LANES; ++lane) {
            const int query = std::min(first + lane, stop - 1);
            for (int axis = 0; axis < dimension; ++axis)
                coordinates[axis].lane[lane] = queries.data[query * queries.point_stride + axis * queries.axis_stride];
            labels.lane[lane] = queries.labels ? queries.labels[query] : query;
            counts.lane[lane] = 0;
            reach.lane[lane] = bounds ? bounds[query] : std::numeric_limits<T>::infinity();
            best.clear(lane, reach.lane[lane]);
        }
    }

    // Offers points first..stop to `best`.
    void scan(const Points<T>& points, int first, int stop) { loops.scan(*this, points, first, stop); }

    // The least distance to a box (lower corner, upper corner) among the lanes that it could serve, or infinity.
    // `label` is the one that all points in the box share, if they do.
    T gap(const T* box, int label) { return loops.gap(*this, box, label); }

    // Whether gap() would be finite, for less work.
    bool serves(const T* box, int label) { return loops.serves(*this, box, label); }

    // Charges a visit to the lanes that the last box could serve, and retires those that have spent their budget.
    void charge(int visits, std::int64_t budget) {
        for (int lane = 0; lane < LANES; ++lane) {
            const T worst = best.distances.back().lane[lane];
            if (gaps.lane[lane] <= worst) counts.lane[lane] += visits;
            if (counts.lane[lane] >= budget && worst < reach.lane[lane]) reach.lane[lane] = 0;
        }
    }

    // Adds to `counts` the points first..stop within reach.
    void count(const Points<T>& points, int first, int stop) { loops.count(*this, points, first, stop); }

    // The same for a whole box of `weight` points. Returns false, and adds nothing, if any lane's ball cuts the box.
    bool count_box(const T* box, int weight) { return loops.count_box(*this, box, weight); }

    std::int64_t counted(int lane) const { return counts.lane[lane]; }
};

namespace portable {
#ifdef __GNUC__
template <class T> struct Register { typedef T type __attribute__((vector_size(16), may_alias)); };
template <class Vector> inline bool any_less(Vector a, Vector b) {
    const auto halves = (Register<std::int64_t>::type)(a < b);
    return halves[0] | halves[1];
}
#else
template <class T> struct Register { typedef T type; };
template <class Vector> inline bool any_less(Vector a, Vector b) { return a < b; }
#endif
#include "packet_loops.hpp"
}  // namespace portable

#ifdef HDMI_X86
HDMI_BEGIN_TARGET("avx2")
namespace avx2 {
template <class T> struct Register { typedef T type __attribute__((vector_size(32), may_alias)); };
template <class Vector> inline bool any_less(Vector a, Vector b) { return _mm256_movemask_ps((__m256)(a < b)); }
#include "packet_loops.hpp"
}  // namespace avx2
HDMI_END_TARGET

HDMI_BEGIN_TARGET("avx512f,avx512dq")
namespace avx512 {
template <class T> struct Register { typedef T type __attribute__((vector_size(64), may_alias)); };
inline bool any_less(__m512 a, __m512 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
inline bool any_less(__m512d a, __m512d b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
#include "packet_loops.hpp"
}  // namespace avx512
HDMI_END_TARGET
#endif

template <class T> Loops<T> loops_for(int instruction_set, bool chebyshev) {
#ifdef HDMI_X86
    if (instruction_set >= AVX512) return chebyshev ? avx512::On<T, true>::loops : avx512::On<T, false>::loops;
    if (instruction_set == AVX2) return chebyshev ? avx2::On<T, true>::loops : avx2::On<T, false>::loops;
#endif
    return chebyshev ? portable::On<T, true>::loops : portable::On<T, false>::loops;
}

}  // namespace hdmi
