#include "compiler/source/standard_headers.hpp"

#include <algorithm>

#include "support/strings.hpp"

namespace cupola::compiler {
namespace {

// <version> is left out: CCCL takes it as the sign of a host's library.
constexpr std::string_view kForwarded =
    "array atomic barrier bit bitset cassert charconv chrono climits complex concepts cstring ctime "
    "expected functional initializer_list iterator latch limits mdspan memory numbers numeric optional random ranges "
    "ratio semaphore source_location span string_view tuple type_traits utility variant";

constexpr std::string_view kMathConstants =
    "M_E=2.7182818284590452354 M_LOG2E=1.4426950408889634074 M_LOG10E=0.43429448190325182765 "
    "M_LN2=0.69314718055994530942 M_LN10=2.30258509299404568402 M_PI=3.14159265358979323846 "
    "M_PI_2=1.57079632679489661923 M_PI_4=0.78539816339744830962 M_1_PI=0.31830988618379067154 "
    "M_2_PI=0.63661977236758134308 M_2_SQRTPI=1.12837916709551257390 M_SQRT2=1.41421356237309504880 "
    "M_SQRT1_2=0.70710678118654752440 INFINITY=__builtin_bit_cast(float,0x7f800000) "
    "NAN=__builtin_bit_cast(float,0x7fc00000) HUGE_VALF=__builtin_bit_cast(float,0x7f800000) "
    "HUGE_VAL=__builtin_bit_cast(double,0x7ff0000000000000LL)";
constexpr std::string_view kLibraryConstants = "EXIT_SUCCESS=0 EXIT_FAILURE=1 RAND_MAX=2147483647";

/// Given only to a program that uses them. The C library has the first, and the host's compiler the rest.
constexpr std::string_view kRareConstants =
    "FP_NAN=0 FP_INFINITE=1 FP_ZERO=2 FP_SUBNORMAL=3 FP_NORMAL=4 MAXFLOAT=3.40282346638528859812e+38F "
    "__FLT_MAX__=3.40282346638528859812e+38F __FLT_MIN__=1.17549435082228750797e-38F "
    "__FLT_EPSILON__=1.1920928955078125e-7F __DBL_MAX__=1.79769313486231570815e+308 "
    "__DBL_MIN__=2.22507385850720138309e-308 __DBL_EPSILON__=2.22044604925031308085e-16 __INT_MAX__=2147483647 "
    "__SIZEOF_POINTER__=8 __SIZEOF_LONG__=8";
/// All or none: a condition takes two undefined names for equal.
constexpr std::string_view kByteOrder = "__BYTE_ORDER__=1234 __ORDER_LITTLE_ENDIAN__=1234 __ORDER_BIG_ENDIAN__=4321";

/// For the toolkits whose cuda/std/cstdint lacks them.
constexpr std::string_view kIntegerLimits =
    "SIZE_MAX=18446744073709551615UL PTRDIFF_MIN=INT64_MIN PTRDIFF_MAX=INT64_MAX INTPTR_MIN=INT64_MIN "
    "INTPTR_MAX=INT64_MAX UINTPTR_MAX=UINT64_MAX INTMAX_MIN=INT64_MIN INTMAX_MAX=INT64_MAX UINTMAX_MAX=UINT64_MAX";

/// IEEE 754's, for the toolkits whose cuda/std/cfloat lacks them.
constexpr std::string_view kFloatLimits =
    "FLT_RADIX=2 FLT_EVAL_METHOD=0 FLT_MANT_DIG=24 FLT_DIG=6 FLT_DECIMAL_DIG=9 FLT_MIN_EXP=(-125) FLT_MAX_EXP=128 "
    "FLT_MIN_10_EXP=(-37) FLT_MAX_10_EXP=38 FLT_MAX=3.40282346638528859812e+38F FLT_MIN=1.17549435082228750797e-38F "
    "FLT_EPSILON=1.1920928955078125e-7F FLT_TRUE_MIN=1.40129846432481707092e-45F DBL_MANT_DIG=53 DBL_DIG=15 "
    "DBL_DECIMAL_DIG=17 DBL_MIN_EXP=(-1021) DBL_MAX_EXP=1024 DBL_MIN_10_EXP=(-307) DBL_MAX_10_EXP=308 "
    "DBL_MAX=1.79769313486231570815e+308 DBL_MIN=2.22507385850720138309e-308 "
    "DBL_EPSILON=2.22044604925031308085e-16 DBL_TRUE_MIN=4.94065645841246544177e-324";

/// Each has a form for floats too, with an f at the end.
constexpr std::string_view kMathFunctions =
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs fdim floor fma "
    "fmax fmin fmod frexp hypot ilogb ldexp lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan "
    "nearbyint nextafter pow remainder remquo rint round scalbln scalbn sin sinh sqrt tan tanh tgamma trunc";
constexpr std::string_view kMathOverloads = "abs labs llabs isfinite isinf isnan signbit";

constexpr std::string_view kHostHeaders =
    "alloca.h any ciso646 cstdalign cstdbool getopt.h omp.h stdalign.h cctype cerrno cfenv channel_descriptor.h "
    "clocale condition_variable csignal cstdarg ctype.h cwchar deque "
    "errno.h exception fcntl.h fenv.h filesystem forward_list fstream future iomanip ios iosfwd iostream istream list "
    "locale locale.h malloc.h map memory.h mutex ostream pthread.h queue regex set signal.h sstream stack stdarg.h "
    "stdexcept string strings.h sys/mman.h sys/stat.h sys/time.h sys/types.h system_error thread time.h typeinfo "
    "unistd.h unordered_map unordered_set valarray vector wchar.h";

constexpr const char* kAlgorithm = R"(#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#elif __has_include(<cuda/std/__algorithm_>)
#include <cuda/std/__algorithm_>
#elif !defined(__CUPOLA_ALGORITHM)
#define __CUPOLA_ALGORITHM
namespace std {
#define __CUPOLA_CHOOSE(name, second_wins) \
  template <class T, class Less> \
  __host__ __device__ constexpr const T& name(const T& a, const T& b, Less less) { return second_wins ? b : a; } \
  template <class T> \
  __host__ __device__ constexpr const T& name(const T& a, const T& b) { return std::name(a, b, __less()); } \
  template <class T> \
  __host__ __device__ constexpr T name(initializer_list<T> all) { \
    const T* best = all.begin(); \
    for (const T& each : all) best = &std::name(*best, each); \
    return *best; \
  }
struct __less {
  template <class T>
  __host__ __device__ constexpr bool operator()(const T& a, const T& b) const { return a < b; }
};
__CUPOLA_CHOOSE(min, less(b, a))
__CUPOLA_CHOOSE(max, less(a, b))
template <class T>
__host__ __device__ constexpr const T& clamp(const T& x, const T& low, const T& high) {
  return x < low ? low : high < x ? high : x;
}
}
#endif
)";

/// The real <cub/cub.cuh> has CUB's host API too, which NVRTC refuses. These are the parts that a kernel can use.
constexpr std::string_view kCubParts =
    "block/block_adjacent_difference block/block_discontinuity block/block_exchange block/block_histogram "
    "block/block_load block/block_merge_sort block/block_radix_rank block/block_radix_sort block/block_reduce "
    "block/block_run_length_decode block/block_scan block/block_shuffle block/block_store thread/thread_load "
    "thread/thread_operators thread/thread_reduce thread/thread_scan thread/thread_store warp/warp_exchange "
    "warp/warp_load warp/warp_merge_sort warp/warp_reduce warp/warp_scan warp/warp_store";

/// Once an old CUB has seen any of Thrust, this header, which its loads use, brings in Thrust's host code.
constexpr const char* kCubIterator = R"(#if defined(THRUST_VERSION) && THRUST_VERSION < 200800
#undef THRUST_VERSION
#include <cub/iterator/cache_modified_input_iterator.cuh>
#define THRUST_VERSION CUB_VERSION
#endif
)";

constexpr const char* kKernelHeader =
#include "kernel_header.inc"
    ;

constexpr const char* kOffsetOf =
    "#ifndef offsetof\n#define offsetof(T, member) ((size_t)__INTADDR__(&((T*)0)->member))\n#endif\n";

constexpr const char* kAsStd = "namespace cuda { namespace std {} }\nnamespace std { using namespace ::cuda::std; }\n";

/// An older toolkit may lack the header, and a program that uses nothing of it must still compile.
std::string forward(std::string_view name) {
  return concat("#if __has_include(<cuda/std/", name, ">)\n#include <cuda/std/", name, ">\n#endif\n", kAsStd);
}

/// From "NAME=value".
std::string define_once(std::string_view constant) {
  const std::vector<std::string_view> parts = split(constant, '=');
  return concat("#ifndef ", parts[0], "\n#define ", parts[0], " ", parts[1], "\n#endif\n");
}

std::string define_all(std::string_view constants) {
  std::string text;
  for (const std::string_view constant : split(constants, ' ')) text += define_once(constant);
  return text;
}

/// Before CCCL 2.8, some of these are in cuda::std only for complex numbers, which hides that they are missing.
std::string old_math_functions() {
  std::string text = "#if CCCL_MAJOR_VERSION * 100 + CCCL_MINOR_VERSION < 208\nnamespace std { namespace __c {\n";
  for (const std::string_view name : split(kMathFunctions, ' '))
    text += concat("using ::", name, "; using ::", name, "f;\n");
  for (const std::string_view name : split(kMathOverloads, ' ')) text += concat("using ::", name, ";\n");
  return text + "} using namespace __c; }\n#endif\n";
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

/// Under nvcc these have 64 bits, as in glibc. Under NVRTC, CCCL declares narrower ones globally, which only a macro
/// can replace.
std::string fast_integers() {
  std::string text;
  for (const std::string_view name :
       split("int_fast#_t uint_fast#_t INT_FAST#_MIN INT_FAST#_MAX UINT_FAST#_MAX", ' ')) {
    const std::string wide = replace_all(replace_all(name, "_fast#", "64"), "_FAST#", "64");
    for (const char* bits : {"16", "32"}) {
      const std::string narrow = replace_all(name, "#", bits);
      text += concat("#undef ", narrow, "\n#define ", narrow, " ", wide, "\n");
    }
  }
  return text;
}

/// PRId64 and its kin, for printf.
std::string format_macros() {
  std::string text;
  for (const char letter : std::string_view("diouxX")) {
    for (const std::string_view size : split("8 16 32 64 PTR MAX", ' ')) {
      const bool is_wide = size == "64" || size.size() == 3;
      text += define_once(concat("PRI", letter, size, is_wide ? "=\"ll" : "=\"", letter, '"'));
    }
  }
  return text;
}

HeaderTexts make_headers() {
  // NVRTC itself declares the C functions that device code can call, so their headers have little to add.
  HeaderTexts headers{
      {"algorithm", concat(kAlgorithm, forward("utility"))},
      {"assert.h", ""},
      {"cfloat", forward("cfloat") + define_all(kFloatLimits)},
      {"cinttypes", include_own("cstdint") + format_macros()},
      {"cmath", forward("cmath") + old_math_functions() + include_own("math.h")},
      {"cstddef", forward("cstddef") + include_own("stddef.h")},
      {"cstdint", forward("cstdint") + global_integers() + fast_integers() + define_all(kIntegerLimits)},
      {"cstdio", "namespace std { using ::printf; }\n"},
      {"cstdlib", forward("cstdlib") + include_own("stdlib.h")},
      {"cub/block/block_load.cuh", concat(kCubIterator, "#include <cub/block/./block_load.cuh>\n")},
      {"cub/warp/warp_load.cuh", concat(kCubIterator, "#include <cub/warp/./warp_load.cuh>\n")},
      {"cupola/kernel.cuh", kKernelHeader},
      {"float.h", include_own("cfloat")},
      {"inttypes.h", include_own("cinttypes")},
      {"limits.h", include_own("climits")},
      {"math.h", define_all(kMathConstants)},
      {"new", ""},
      {"stdbool.h", ""},
      {"stddef.h", kOffsetOf},
      {"stdint.h", include_own("cstdint")},
      {"stdio.h", ""},
      {"stdlib.h", define_all(kLibraryConstants)},
      {"string.h", ""},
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

std::string include_own(std::string_view name) { return concat("#include <", kOwnHeaders, name, ">\n"); }

bool is_host_header(std::string_view name) { return has_word(kHostHeaders, name); }

std::string standard_macro(std::string_view name) {
  for (const std::string_view constants : {kMathConstants, kLibraryConstants, kRareConstants, kByteOrder}) {
    for (const std::string_view constant : split(constants, ' ')) {
      if (constant.substr(0, constant.find('=')) != name) continue;
      return constants == kByteOrder ? define_all(kByteOrder) : define_once(constant);
    }
  }
  return "";
}

bool is_math_function(std::string_view name) {
  return has_word(kMathFunctions, name) || has_word(kMathOverloads, name) ||
         (name.ends_with('f') && has_word(kMathFunctions, name.substr(0, name.size() - 1)));
}

}  // namespace cupola::compiler
