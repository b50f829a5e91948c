#include "compiler/standard_headers.hpp"

#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

// <version> is left out: CCCL takes it as the sign of a host's library.
constexpr std::string_view kForwarded =
    "algorithm array atomic barrier bit bitset cassert cfloat charconv chrono climits complex concepts cstring ctime "
    "expected functional initializer_list iterator latch limits mdspan memory numbers numeric optional random ranges "
    "ratio semaphore source_location span string_view tuple type_traits utility variant";

constexpr std::string_view kMathConstants =
    "M_E=2.7182818284590452354 M_LOG2E=1.4426950408889634074 M_LOG10E=0.43429448190325182765 "
    "M_LN2=0.69314718055994530942 M_LN10=2.30258509299404568402 M_PI=3.14159265358979323846 "
    "M_PI_2=1.57079632679489661923 M_PI_4=0.78539816339744830962 M_1_PI=0.31830988618379067154 "
    "M_2_PI=0.63661977236758134308 M_2_SQRTPI=1.12837916709551257390 M_SQRT2=1.41421356237309504880 "
    "M_SQRT1_2=0.70710678118654752440 INFINITY=__builtin_bit_cast(float,0x7f800000) "
    "NAN=__builtin_bit_cast(float,0x7fc00000) HUGE_VALF=INFINITY HUGE_VAL=double(INFINITY)";

/// The real <cub/cub.cuh> has CUB's host API too, which NVRTC refuses. These are the parts that a kernel can use.
constexpr std::string_view kCubParts =
    "block/block_adjacent_difference block/block_discontinuity block/block_exchange block/block_histogram "
    "block/block_load block/block_merge_sort block/block_radix_rank block/block_radix_sort block/block_reduce "
    "block/block_run_length_decode block/block_scan block/block_shuffle block/block_store thread/thread_load "
    "thread/thread_operators thread/thread_reduce thread/thread_scan thread/thread_store warp/warp_exchange "
    "warp/warp_load warp/warp_merge_sort warp/warp_reduce warp/warp_scan warp/warp_store";

constexpr const char* kOffsetOf =
    "#ifndef offsetof\n#define offsetof(T, member) ((size_t)__INTADDR__(&((T*)0)->member))\n#endif\n";

std::string forward(std::string_view name) {
  return concat("#include <cuda/std/", name,
                ">\nnamespace cuda { namespace std {} }\nnamespace std { using namespace ::cuda::std; }\n");
}

std::string define_once(std::string_view name, std::string_view value) {
  return concat("#ifndef ", name, "\n#define ", name, " ", value, "\n#endif\n");
}

std::string math_constants() {
  std::string text;
  for (const std::string_view constant : split(kMathConstants, ' ')) {
    text += define_once(split(constant, '=')[0], split(constant, '=')[1]);
  }
  return text;
}

std::string global_integers() {
  std::string text;
  for (const char* sign : {"int", "uint"}) {
    for (const std::string_view kind :
         split("8 16 32 64 _least8 _least16 _least32 _least64 _fast8 _fast16 _fast32 _fast64 ptr max", ' ')) {
      text += concat("using ::cuda::std::", sign, kind, "_t;\n");
    }
  }
  return text;
}

HeaderTexts make_headers() {
  // NVRTC itself declares the C functions that device code can call, so their headers have little to add.
  HeaderTexts headers{
      {"assert.h", ""},
      {"cmath", forward("cmath") + "#include <math.h>\n"},
      {"cstddef", forward("cstddef") + "#include <stddef.h>\n"},
      {"cstdint", forward("cstdint") + global_integers()},
      {"cstdio", "#include <stddef.h>\nnamespace std { using ::printf; }\n"},
      {"cstdlib", forward("cstdlib") + "#include <stddef.h>\n"},
      {"float.h", "#include <cfloat>\n"},
      {"limits.h", "#include <climits>\n"},
      {"math.h", math_constants()},
      {"new", ""},
      {"stdbool.h", ""},
      {"stddef.h", define_once("NULL", "0") + kOffsetOf},
      {"stdint.h", "#include <cstdint>\n"},
      {"stdio.h", "#include <stddef.h>\n"},
      {"stdlib.h", "#include <stddef.h>\n"},
      {"string.h", "#include <stddef.h>\n"},
  };
  for (const std::string_view name : split(kForwarded, ' ')) headers.emplace(name, forward(name));
  for (const std::string_view part : split(kCubParts, ' '))
    headers["cub/cub.cuh"] += concat("#include <cub/", part, ".cuh>\n");
  return headers;
}

}  // namespace

const HeaderTexts& standard_headers() {
  static const auto* const headers = new HeaderTexts(make_headers());
  return *headers;
}

}  // namespace cupola::compiler
