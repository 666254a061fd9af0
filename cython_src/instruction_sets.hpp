// The vector instructions that kernels are compiled for. Which ones run is chosen when the program does.
#pragma once

#if defined(__GNUC__) && defined(__x86_64__)
#define HDMI_X86
#include <immintrin.h>

#define HDMI_PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef __clang__
#define HDMI_BEGIN_TARGET(name) HDMI_PRAGMA(clang attribute push(__attribute__((target(name))), apply_to = function))
#define HDMI_END_TARGET HDMI_PRAGMA(clang attribute pop)
#else
#define HDMI_BEGIN_TARGET(name) HDMI_PRAGMA(GCC push_options) HDMI_PRAGMA(GCC target(name))
#define HDMI_END_TARGET HDMI_PRAGMA(GCC pop_options)
#endif
#endif

#ifdef __GNUC__
#define HDMI_UNROLL _Pragma("GCC unroll 32")
#define HDMI_INLINE inline __attribute__((always_inline))
#else
#define HDMI_UNROLL
#define HDMI_INLINE inline
#endif

namespace hdmi {

constexpr int LANES = 16;  // samples or queries that are worked on together, whatever the width of a register
enum InstructionSet { PORTABLE, AVX2, AVX512, AVX512_VNNI };

inline int widest_instruction_set() {
#ifdef HDMI_X86
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
                       __builtin_cpu_supports("avx512vnni")
                   ? AVX512_VNNI
                   : AVX512;
    if (__builtin_cpu_supports("avx2")) return AVX2;
#endif
    return PORTABLE;
}

}  // namespace hdmi
