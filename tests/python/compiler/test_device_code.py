"""Device code that nvcc accepts compiles, on each toolkit."""

import sys

import pytest

import cupola
from cupola.core import NVRTCError, Program
from toolkits import TOOLKITS, nvcc, run_on_toolkit

STANDARD_HEADERS = """algorithm array assert.h cassert cfloat cinttypes climits cmath complex cstddef cstdint cstdio
cstdlib cstring ctime float.h functional initializer_list inttypes.h iterator limits limits.h math.h memory new numeric
optional stdbool.h stddef.h stdint.h stdio.h stdlib.h string.h string_view tuple type_traits utility variant iostream
string vector time.h"""
MATH = """
  float v = x[0];
  x[1] = Q isnan(v) || Q isinf(v) || !Q isfinite(v) || Q signbit(v) ? Q abs(v) + Q abs(int(v)) : Q fabs(v);
  x[2] = Q sqrt(v) + Q exp(v) + Q log(v) + Q pow(v, 2.0f) + Q pow(v, 2) + Q tanh(v) + Q erf(v) + Q exp2(v) + Q sin(v);
  x[3] = Q fma(v, v, v) + Q fmax(v, 1.f) + Q floor(v) + Q round(v) + Q copysign(v, v) + Q log1p(v) + Q atan2(v, v);
  x[4] = sqrtf(v) + expf(v) + fmaxf(v, 0) + rsqrtf(v) + min(v, 1.f) + max(1, int(v)) + Q sqrt(double(v));
  static_assert(sizeof(Q sqrt(v)) == 4 && sizeof(Q abs(v)) == 4, "");
"""
UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor lgamma log log10 log1p
log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc abs"""
BINARY = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"
CALLS = [f"{name}(v)" for name in UNARY.split()] + [f"{name}(v, v)" for name in BINARY.split()]
PRECISION = "".join(f'static_assert(sizeof(std::{call}) == sizeof v, "");\n' for call in CALLS)
FAST_INTEGERS = """
  static_assert(sizeof(Q int_fast8_t) == 1 && sizeof(Q int_fast16_t) == 8 && sizeof(Q int_fast32_t) == 8, "");
  static_assert(sizeof(Q uint_fast16_t) == 8 && Q uint_fast32_t(-1) == ~0ull && Q int_fast16_t(-1) < 0, "");
  static_assert(INT_FAST16_MAX == INT64_MAX && INT_FAST32_MAX == INT64_MAX && UINT_FAST16_MAX == UINT64_MAX, "");
  static_assert(INT_FAST16_MIN == INT64_MIN && INT_FAST32_MIN == INT64_MIN && UINT_FAST32_MAX == UINT64_MAX, "");
"""

# What stands at the top of the file, and the body of a kernel that takes `float* x`.
SAMPLES = {
    "every standard header": ("".join(f"#include <{name}>\n" for name in STANDARD_HEADERS.split()), "*x = 1;"),
    "float.h": (
        "#include <float.h>",
        'static_assert(FLT_MAX > 3.4e38f && FLT_MIN < 1.2e-38f && 1 + FLT_EPSILON > 1 && DBL_MANT_DIG == 53, "");',
    ),
    "algorithm": (
        "#include <algorithm>",
        """static_assert(std::min(2, 1) == 1 && std::max({1, 3, 2}) == 3 && std::clamp(9, 0, 5) == 5, "");
        *x = std::max<float>(x[1], 0);""",
    ),
    "qualified math": ("#include <cmath>", MATH.replace("Q ", "std::")),
    "qualified math with no include": ("", MATH.replace("Q ", "std::")),
    "precision": (
        "#include <cmath>",
        f"{{ float& v = *x; {PRECISION} v++; }} double v = *x; {PRECISION} *x = v;",
    ),
    "complex numbers": (
        "#include <cmath>\n#include <complex>",
        "constexpr std::complex<float> z(1, 2); *x = z.real() + std::tanh(x[1]);",
    ),
    "using namespace std": ("#include <cmath>\nusing namespace std;", MATH.replace("Q ", "")),
    "using namespace std with more headers": (
        """#include <cstdint>
        using namespace std;
        #include <algorithm>
        #include <cmath>
        #include <limits>
        #include <type_traits>
        #include <utility>
        #include <cub/block/block_reduce.cuh>""",
        MATH.replace("Q ", "")
        + """static_assert(is_same<int32_t, int>::value && numeric_limits<uint8_t>::max() == 255, "");
        x[5] = clamp(move(v), 0.f, 1.f) + min({1, 2}) + std::exp(v);""",
    ),
    "using std::name": (
        """#include <cmath>
        using std::sqrt;
        using ::std::exp, std::abs;
        using std::isnan; using std::isinf; using std::isfinite; using std::signbit;
        using std::fabs; using std::pow;""",
        MATH.replace("Q ", ""),
    ),
    "formats": (
        "#include <inttypes.h>\n#include <omp.h>",
        """static_assert(PRIu32[0] == 'u' && PRIx64[0] == 'l' && PRIx64[sizeof PRIx64 - 2] == 'x', "");
        printf("%" PRId64, int64_t(*x));""",
    ),
    "the host compiler's names": (
        """#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || __SIZEOF_POINTER__ != 8
        #error no
        #endif
        #include <cuda/std/type_traits>""",
        'static_assert(__builtin_inff() > __FLT_MAX__ && MAXFLOAT == __FLT_MAX__ && FP_NORMAL == 4, "");',
    ),
    "types with no include": (
        "template <uint N> struct A { ushort a; ulong b; ssize_t c; };",
        'static_assert(sizeof(A<1>) == 24 && sizeof(int64_t) == 8 && int8_t(-1) < 0 && uint(-1) > 0, "");',
    ),
    "constants with no include": (
        "",
        """static_assert(M_PI > 3.14159265 && M_PI < 3.14159266 && INT_MAX == 2147483647 && CHAR_BIT == 8, "");
        static_assert(INFINITY > 3e38f && HUGE_VAL > 1e308 && offsetof(dim3, y) == 4 && RAND_MAX > 0, "");
        *x = NAN + LLONG_MAX + UINT_MAX + M_SQRT1_2;""",
    ),
    "conditions with no include": ("#if INT_MAX < 2147483647 || !defined(M_PI)\n#error no\n#endif", ""),
    "std with no include": (
        "",
        """std::size_t n = std::min(1, 2);
        static_assert(std::is_same<int, int>::value && std::numeric_limits<short>::max() == 32767, "");
        memcpy(x, x + 1, n);""",
    ),
    "stdint.h": (
        "#include <stdint.h>",
        'static_assert(UINT32_MAX + UINT64_C(1) == 1ull << 32 && SIZE_MAX > INT64_MAX && sizeof(uintptr_t) == 8, "");',
    ),
    "fast integers": ("#include <stdint.h>", FAST_INTEGERS.replace("Q ", "")),
    "fast integers in std": (
        "#include <cstdint>\nusing std::int_fast32_t;\nusing std::int_fast16_t;",
        FAST_INTEGERS.replace("Q ", "std::"),
    ),
    "fast integers from CCCL alone": (
        "#include <cuda/std/cstdint>\n#include <cuda/std/atomic>\nusing Index = int_fast32_t;",
        FAST_INTEGERS.replace("Q ", "") + FAST_INTEGERS.replace("Q ", "cuda::std::"),
    ),
    "dependent launch": ("", "cudaGridDependencySynchronize(); *x = 1; cudaTriggerProgrammaticLaunchCompletion();"),
    "tensor map": (
        """#include <cuda.h>
        #include <cudaTypedefs.h>
        #include <cuda/barrier>
        __global__ void take(const __grid_constant__ CUtensorMap map, CUtensorMapSwizzle swizzle) {}""",
        'static_assert(sizeof(CUtensorMap) == 128 && alignof(CUtensorMap) >= 64 && CUDA_VERSION >= 12040, "");',
    ),
    "the usual includes": (
        """#include <stdio.h>
        #include <cuda.h>
        #include "cuda_runtime.h"
        #include "device_launch_parameters.h"
        #include <cuda_runtime_api.h>
        #include <cuda_bf16.h>
        #include <cuda_fp8.h>
        #include <cuda_pipeline.h>
        #include <cooperative_groups.h>
        #include <cooperative_groups/reduce.h>
        #include <mma.h>
        #include <cub/cub.cuh>""",
        'uint i = threadIdx.x; assert(i < INT_MAX); printf("%f", x[i] > -INFINITY ? FLT_MAX : M_PI);',
    ),
    "cuRAND": (
        "#include <curand.h>\n#include <curand_kernel.h>",
        "curandState state; curand_init(1, 0, 0, &state); *x = curand_normal(&state);",
    ),
}
# Code written for NVRTC declares such names in its own way.
OWN_DECLARATIONS = """
typedef unsigned long uint64_t;
typedef unsigned short uint;
typedef int int_fast32_t;
constexpr float INFINITY = 9;
#ifndef M_PI
#define M_PI 3
#endif
static_assert(sizeof(uint) == 2 && INFINITY == 9 && M_PI == 3 && sizeof(int32_t) == 4 && M_E > 2, "");
"""


def source_of(name):
    top, body = SAMPLES[name]
    return f"{top}\n__global__ void k(float* x) {{\n{body}\n}}\n"


@pytest.mark.parametrize("name", SAMPLES)
def test_nvcc_accepts_the_sample(name, tmp_path):
    (tmp_path / "k.cu").write_text(source_of(name))
    nvcc("-ptx", "--expt-relaxed-constexpr", "k.cu", folder=tmp_path)
    assert ".entry" in (tmp_path / "k.ptx").read_text()


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_the_samples_compile_with_no_warning_and_are_cached(toolkit, tmp_path):
    # The environment's own toolkit has no cuRAND.
    names = [name for name in SAMPLES if toolkit or name != "cuRAND"]
    assert run_on_toolkit(toolkit, __file__, *names, folder=tmp_path) == ""


def test_a_program_may_declare_such_names_itself():
    assert Program(OWN_DECLARATIONS, options={"arch": "sm_90"}).compile("ptx").code


def test_a_header_of_a_package_that_is_not_installed_names_it():
    if cupola.pathfinder.find_nvidia_header_directory("nvjpeg"):
        pytest.skip("nvJPEG is installed")
    with pytest.raises(NVRTCError, match=r"pip install.*nvidia-nvjpeg"):
        Program("#include <nvjpeg.h>", options={"arch": "sm_90"}).compile()


if __name__ == "__main__":
    for name in sys.argv[1:]:
        # CUDA 13.3's own headers give these, of an inexact constant and a deprecated type.
        program = Program(source_of(name), options={"arch": "sm_90", "diag_suppress": [1046, 1444]})
        try:
            program.compile("cubin", logs=sys.stdout)
        except NVRTCError as error:
            print(name, error)
            continue
        misses = cupola.cache.info().misses
        program.compile("cubin")
        if cupola.cache.info().misses != misses:
            print(name, "is not cached")
