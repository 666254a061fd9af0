// Vectors of HDMI_BYTES bytes, for each_target.hpp. With 4 bytes they are plain numbers, for any compiler.

constexpr int WIDTH = HDMI_BYTES / 4;

#if HDMI_BYTES > 4
template <class T, int Bytes> struct Sized {
    typedef T type __attribute__((vector_size(Bytes), aligned(2), may_alias));
};
#else
template <class T, int Bytes> struct Sized {
    typedef T type;
};
#endif
using Floats = Sized<float, HDMI_BYTES>::type;
using Ints = Sized<std::int32_t, HDMI_BYTES>::type;
using Shorts = Sized<std::int16_t, HDMI_BYTES / 2>::type;

#if HDMI_BYTES > 4
template <class To, class From> inline To converted(From values) { return __builtin_convertvector(values, To); }
inline void prefetch(const void* address) { __builtin_prefetch(address); }
#else
template <class To, class From> inline To converted(From value) { return To(value); }
inline void prefetch(const void*) {}
#endif

inline Floats to_floats(Ints values) { return converted<Floats>(values); }
inline Ints truncated(Floats values) { return converted<Ints>(values); }
inline void store_shorts(std::int16_t* lanes, Ints values) {
    *reinterpret_cast<Shorts*>(lanes) = converted<Shorts>(values);
}

// Lanes are written through a pointer. Clang takes a reference to be fully aligned, whatever its type says.
inline Floats* into(float* lanes) { return reinterpret_cast<Floats*>(lanes); }
inline Ints* into(std::int32_t* lanes) { return reinterpret_cast<Ints*>(lanes); }
inline Floats at(const float* lanes) { return *reinterpret_cast<const Floats*>(lanes); }
inline Ints at(const std::int32_t* lanes) { return *reinterpret_cast<const Ints*>(lanes); }
inline Floats all(float value) { return value - Floats{}; }
inline Ints all(std::int32_t value) { return value - Ints{}; }
template <class Vector> inline Vector lesser(Vector a, Vector b) { return a < b ? a : b; }
template <class Vector> inline Vector greater(Vector a, Vector b) { return a > b ? a : b; }

template <class To, class From> inline To same_bits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

// From WIDTH pairs, a vector of their first members and one of their second.
inline void split_pairs(const float* pairs, Floats* members) {
#if HDMI_BYTES > 4
    const Sized<std::uint64_t, 2 * HDMI_BYTES>::type both =
        *reinterpret_cast<const Sized<std::uint64_t, 2 * HDMI_BYTES>::type*>(pairs);
    members[0] = same_bits<Floats>(__builtin_convertvector(both, Ints));
    members[1] = same_bits<Floats>(__builtin_convertvector(both >> 32, Ints));
#else
    members[0] = pairs[0], members[1] = pairs[1];
#endif
}

// Each lane of `a` and `b` holds two 16-bit numbers. Adds both their products to `sums`.
inline Ints add_pair_products(Ints sums, Ints a, Ints b) {
#if HDMI_BYTES == 64
    return (Ints)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
#elif HDMI_BYTES == 32
    return sums + (Ints)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#elif defined(HDMI_X86)
    return sums + (Ints)_mm_madd_epi16((__m128i)a, (__m128i)b);
#else
    const auto low = [](Ints pair) { return ((pair & 0xffff) ^ 0x8000) - 0x8000; };
    return sums + low(a) * low(b) + (a >> 16) * (b >> 16);
#endif
}

// The sum of 16 numbers that fill one or more vectors, by halves.
template <class T, int Bytes = HDMI_BYTES, int Count = LANES> HDMI_INLINE T folded(const void* lanes) {
    if constexpr (Count == 1) {
        return *static_cast<const T*>(lanes);
    } else {
        constexpr int HALF = Count / 2 * sizeof(T), STEP = std::max<int>(std::min(Bytes, HALF), sizeof(T));
        typename Sized<T, STEP>::type sums[HALF / STEP], other;
        for (int n = 0; n < HALF / STEP; ++n) {
            std::memcpy(sums + n, static_cast<const char*>(lanes) + n * STEP, STEP);
            std::memcpy(&other, static_cast<const char*>(lanes) + HALF + n * STEP, STEP);
            sums[n] += other;
        }
        return folded<T, Bytes, Count / 2>(sums);
    }
}

inline std::int32_t total(Ints values) { return folded<std::int32_t, HDMI_BYTES, WIDTH>(&values); }

// The widest vector of any type, and an array as such vectors.
template <class T> using Wide = typename Sized<T, std::max<int>(HDMI_BYTES, sizeof(T))>::type;
template <class T> inline const Wide<T>* wide(const T* values) { return reinterpret_cast<const Wide<T>*>(values); }
template <class T> inline Wide<T>* wide(T* values) { return reinterpret_cast<Wide<T>*>(values); }

template <class T> inline T squared_distance(const T* a, const T* b, int stride) {
    constexpr int PARTS = LANES * sizeof(T) / sizeof(Wide<T>);
    Wide<T> sums[PARTS] = {};
    for (int first = 0; first < stride; first += LANES)
        for (int part = 0; part < PARTS; ++part) {
            const Wide<T> change = wide(a + first)[part] - wide(b + first)[part];
            sums[part] += change * change;
        }
    return folded<T>(sums);
}

// Room that a thread keeps from one task to the next. `Use` tells apart the buffers that it needs at once.
template <class T, int Use> inline T* scratch(std::size_t size) {
    static thread_local std::vector<T> room;
    if (room.size() < size + LANES) room.resize(size + LANES);
    return room.data() + (0 - reinterpret_cast<std::uintptr_t>(room.data())) % 64 / sizeof(T);
}
