// Compiles the file named HDMI_LOOPS once for each instruction set, after the types and helpers of lanes.hpp.
// HDMI_RUN(team, kernel)(...) then calls the one that the team asks for.
//
// Every lane does the same operations in the same order under each of them, with no fused multiply-add, and sums across
// lanes have a fixed order. So they all give the same bits.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <vector>

#include "instruction_sets.hpp"
#include "team.hpp"

#ifdef __GNUC__
#define HDMI_BYTES 16
#else
#define HDMI_BYTES 4
#endif
namespace hdmi::portable {
#include "lanes.hpp"
#include HDMI_LOOPS
}  // namespace hdmi::portable
#undef HDMI_BYTES

#ifdef HDMI_X86
#define HDMI_BYTES 32
HDMI_BEGIN_TARGET("avx2")
namespace hdmi::avx2 {
#include "lanes.hpp"
#include HDMI_LOOPS
}  // namespace hdmi::avx2
HDMI_END_TARGET
#undef HDMI_BYTES

#define HDMI_BYTES 64
HDMI_BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,avx512vnni")
namespace hdmi::avx512 {
#include "lanes.hpp"
#include HDMI_LOOPS
}  // namespace hdmi::avx512
HDMI_END_TARGET
#undef HDMI_BYTES

#define HDMI_RUN(team, kernel)                            \
    (team.instruction_set == AVX512_VNNI ? avx512::kernel \
     : team.instruction_set >= AVX2      ? avx2::kernel   \
                                         : portable::kernel)
#else
#define HDMI_RUN(team, kernel) portable::kernel
#endif
