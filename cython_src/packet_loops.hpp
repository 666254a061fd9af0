// The loops of packet.hpp, which documents them and includes this file once for each instruction set, after
// defining `Register` and `any_less`.

template <class T, bool Chebyshev> struct On {
    using Vector = typename Register<T>::type;
    using Integers = typename Register<Integer<T>>::type;
    static constexpr int WIDTH = sizeof(Vector) / sizeof(T);
    static constexpr int GROUP = 4;  // candidates in flight, to hide the latency of the running sums
    static constexpr T FAR = std::numeric_limits<T>::infinity();

    static Vector& at(Row<T>& row, int lane) { return *reinterpret_cast<Vector*>(row.lane + lane); }
    static Integers& at(Row<Integer<T>>& row, int lane) { return *reinterpret_cast<Integers*>(row.lane + lane); }
    static Vector all(T value) { return value - Vector{}; }
    static Integers all_integers(Integer<T> value) { return value - Integers{}; }
    static Vector lesser(Vector a, Vector b) { return a < b ? a : b; }
    static Vector greater(Vector a, Vector b) { return a > b ? a : b; }
    static Vector grow(Vector sum, Vector step) { return Chebyshev ? greater(sum, greater(step, -step)) : sum + step * step; }

    // Distances to N points from `position` on.
    template <int N>
    static inline void measure(Packet<T>& packet, int lane, const Points<T>& points, int position, Vector* sums) {
        for (int n = 0; n < N; ++n) sums[n] = Vector{};
        const T* values = points.data + position * points.point_stride;
        for (int axis = 0; axis < packet.dimension; ++axis, values += points.axis_stride) {
            const Vector query = at(packet.coordinates[axis], lane);
            for (int n = 0; n < N; ++n) sums[n] = grow(sums[n], query - values[n * points.point_stride]);
        }
    }

    static Vector unless_own(Packet<T>& packet, int lane, int label, Vector distance) {
        return at(packet.labels, lane) == all_integers(label) ? all(FAR) : distance;
    }

    // Sinks N candidates through the sorted lists, without a branch on any one lane.
    template <int N> static inline void offer(Shortlist<T>& list, int lane, Vector* offered, int position) {
        Vector nearest = offered[0];
        for (int n = 1; n < N; ++n) nearest = lesser(nearest, offered[n]);
        Row<T>* const distances = list.distances.data();
        Row<Integer<T>>* const positions = list.positions.data();
        const int k = list.distances.size();
        if (!any_less(nearest, at(distances[k - 1], lane))) return;

        int rank = 0;
        while (rank + 8 < k && !any_less(nearest, at(distances[rank + 3], lane))) rank += 4;
        Integers carried[N];
        for (int n = 0; n < N; ++n) carried[n] = all_integers(position + n);
        for (; rank < k; ++rank) {
            Vector held = at(distances[rank], lane);
            Integers holder = at(positions[rank], lane);
            for (int n = 0; n < N; ++n) {
                const auto wins = offered[n] < held;
                const Vector loser = wins ? held : offered[n];
                const Integers loser_position = wins ? holder : carried[n];
                held = wins ? offered[n] : held, holder = wins ? carried[n] : holder;
                offered[n] = loser, carried[n] = loser_position;
            }
            at(distances[rank], lane) = held, at(positions[rank], lane) = holder;
        }
    }

    template <int N> static inline void scan_group(Packet<T>& packet, int lane, const Points<T>& points, int position) {
        Vector sums[N];
        measure<N>(packet, lane, points, position, sums);
        for (int n = 0; n < N; ++n)
            sums[n] = unless_own(packet, lane, points.labels ? points.labels[position + n] : position + n, sums[n]);
        offer<N>(packet.best, lane, sums, position);
    }

    static void scan(Packet<T>& packet, const Points<T>& source, int first, int stop) {
        const Points<T> points = source;  // a copy, which the stores cannot alias
        for (int lane = 0; lane < LANES; lane += WIDTH) {
            int position = first;
            for (; position + GROUP <= stop; position += GROUP) scan_group<GROUP>(packet, lane, points, position);
            for (; position < stop; ++position) scan_group<1>(packet, lane, points, position);
        }
    }

    static inline Vector to_box(Packet<T>& packet, int lane, const T* box, int label) {
        Vector sum{};
        for (int axis = 0; axis < packet.dimension; ++axis) {
            const Vector query = at(packet.coordinates[axis], lane);
            sum = grow(sum, query - lesser(greater(query, all(box[axis])), all(box[packet.dimension + axis])));
        }
        return unless_own(packet, lane, label, sum);
    }

    static Vector bound(Packet<T>& packet, int lane) {
        return lesser(at(packet.reach, lane), at(packet.best.distances.back(), lane));
    }

    static bool serves(Packet<T>& packet, const T* box, int label) {
        for (int lane = 0; lane < LANES; lane += WIDTH)
            if (any_less(to_box(packet, lane, box, label), bound(packet, lane))) return true;
        return false;
    }

    static T gap(Packet<T>& packet, const T* box, int label) {
        Vector nearest = all(FAR);
        for (int lane = 0; lane < LANES; lane += WIDTH) {
            const Vector sum = at(packet.gaps, lane) = to_box(packet, lane, box, label);
            nearest = lesser(nearest, sum < bound(packet, lane) ? sum : all(FAR));
        }
        if (!any_less(nearest, all(FAR))) return FAR;
        Row<T> row;
        at(row, 0) = nearest;
        for (int half = WIDTH / 2; half; half /= 2)
            for (int lane = 0; lane < half; ++lane) row.lane[lane] = std::min(row.lane[lane], row.lane[lane + half]);
        return row.lane[0];
    }

    // Here the points' labels are their multiplicities.
    static void count(Packet<T>& packet, const Points<T>& points, int first, int stop) {
        for (int lane = 0; lane < LANES; lane += WIDTH) {
            Integers total = at(packet.counts, lane);
            for (int position = first; position < stop; ++position) {
                Vector sum;
                measure<1>(packet, lane, points, position, &sum);
                total = sum < at(packet.reach, lane) ? total + all_integers(points.labels[position]) : total;
            }
            at(packet.counts, lane) = total;
        }
    }

    static bool count_box(Packet<T>& packet, const T* box, int weight) {
        Row<Integer<T>> totals;
        for (int lane = 0; lane < LANES; lane += WIDTH) {
            Vector nearest{}, farthest{};
            for (int axis = 0; axis < packet.dimension; ++axis) {
                const Vector query = at(packet.coordinates[axis], lane);
                const Vector below = box[axis] - query, above = query - box[packet.dimension + axis];
                nearest = grow(nearest, greater(greater(below, above), Vector{}));
                farthest = grow(farthest, lesser(below, above));
            }
            const Vector reach = at(packet.reach, lane);
            if (any_less(farthest < reach ? all(FAR) : nearest, reach)) return false;
            at(totals, lane) = at(packet.counts, lane) + (farthest < reach ? all_integers(weight) : Integers{});
        }
        packet.counts = totals;
        return true;
    }

    static constexpr Loops<T> loops{scan, count, gap, serves, count_box};
};
