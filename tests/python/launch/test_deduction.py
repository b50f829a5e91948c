"""Which instance or overload a launch picks."""

# ruff: noqa: E501

import copy

import numpy as np
import pytest

import cupola
from cupola.core import Device

ops = cupola.module("""
#include <cuda/std/complex>
#include <cuda/std/type_traits>
#include <cupola/kernel.cuh>
#define KERNEL __global__
template <class T> using Matrix = cupola::view<T, 2>;
template <class T> struct Wider { using type = double; };
struct Range { float low, high; };

template <class T> __global__ void saxpy(T a, const T* __restrict__ x, T y[], size_t n) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
template <typename From, typename To> KERNEL void __launch_bounds__(64) convert(const From* x, To* y) { *y = To(*x); }
template <int N, class T> __global__ void tile(T* x) { *x = N; }
template <class A = float, class T, int N = (3 > 2) << 2> __global__ void defaults(A a, T* x) {}
template <class T> __global__ void number(T a, T b) {}
template <class T> __global__ void fill(T* x, T value) { *x = value; }
template <class T> __global__ void turn(cuda::std::complex<T>* z, T by) { *z *= by; }
template <class T> __global__ void sum(const T* x, typename Wider<T>::type* total) {}
template <class T> __global__ void clamp(T* x, Range range) { *x = range.high; }
template <class T> __global__ void aliased(Matrix<const T> x) {}
template <class T, int Rank, class Layout> __global__ void viewed(cupola::view<T, Rank, Layout> x) {}
template <class T, class Extents> __global__ void spanned(cuda::std::mdspan<T, Extents> x) {}
template <class View> __global__ void any(View x) {}
namespace ns { template <class T> __global__ void nested(T* x) {} }

__global__ void over(float* x) { *x = 1; }
__global__ void over(int* x) { *x = 2; }
__global__ void over(float* x, int) { *x = 3; }
__global__ void over(float* x, float) { *x = 4; }
__global__ void over(cupola::view<float> x) { x(0) = 5; }
__global__ void wide(float) {}
__global__ void wide(double) {}
__global__ void mixed(float* x) { *x = 1; }
template <class T> __global__ void mixed(T* x) { *x = 2; }
template <class T> __global__ void mixed(T* x, int n) { *x = n; }
template <class T, cuda::std::enable_if_t<(sizeof(T) == 4), int> = 0> __global__ void sized(T* x) { *x = 4; }
template <class T, cuda::std::enable_if_t<(sizeof(T) == 8), int> = 0> __global__ void sized(T* x) { *x = 8; }
""")


def one(dtype, shape=1):
    return cupola.zeros(shape, dtype)


def result(kernel, dtype, *more):
    x = one(dtype)
    kernel[1, 1](x, *more)
    return x.item()


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16", "int8", "uint64", "complex64"])
def test_numbers_adapt_to_the_arrays(dtype):
    x, y = cupola.array([1, 2, 3], dtype), cupola.full(3, 1, dtype)
    ops.saxpy[1, 32](2, x, y, 3)
    assert y.numpy().tolist() == [3, 5, 7]


@pytest.mark.parametrize(
    ("name", "arguments", "instance"),
    [
        ("convert", lambda: (one("int16"), one("bool")), "convert<short, bool>"),
        ("tile<64>", lambda: (one("uint8"),), "tile<64, unsigned char>"),
        ("defaults", lambda: (1.0, one("int32")), "defaults<float, int, 4>"),
        ("defaults", lambda: (np.float64(1), one("int32")), "defaults<double, int, 4>"),
        ("number", lambda: (1, 2), "number<long long>"),
        ("number", lambda: (1, 2.5), "number<double>"),
        ("number", lambda: (1.5, np.float32(2)), "number<float>"),
        ("fill", lambda: (one("float32"), np.float64(2)), "fill<float>"),
        ("fill", lambda: (one("float32").exporting_obj, np.float32(2)), "fill<float>"),
        ("turn", lambda: (one("complex128"), 2), "turn<double>"),
        ("sum", lambda: (one("float32"), one("float64")), "sum<float>"),
        ("aliased", lambda: (one("int32", (2, 2)),), "aliased<int>"),
        ("nested", lambda: (one("int32"),), "ns::nested<int>"),
    ],
)
def test_instance(name, arguments, instance):
    assert ops[name].instance(*arguments()).name == instance


def test_views_tell_their_rank_constness_and_layout():
    x = one("float32", (2, 3, 4))
    frozen = cupola.core.utils.StridedMemoryView.from_buffer(x.exporting_obj, (4,), dtype="float32", is_readonly=True)
    for name, array, parameter in [
        ("viewed", x, "view<float, 3, layout_right>"),
        ("viewed", x.T, "view<float, 3, layout_left>"),
        ("viewed", x[0, :, ::2], "view<float, 2>"),
        ("viewed", frozen, "view<float const, 1, layout_right>"),
        ("spanned", x[0], "view<float, 2, layout_right>"),
        ("any", x.T, "view<float, 3>"),
    ]:
        assert ops[name].instance(array).signature.endswith(f"({parameter})")


def test_overloads():
    assert [result(ops.over, "float32"), result(ops.over, "int32"), result(ops.over, "uint32")] == [1, 2, 2]
    assert [result(ops.over, "float32", 1), result(ops.over, "float32", 1.0)] == [3, 4]
    x = one("float32", 4)
    ops.over[1, 1](x[1::2])
    assert x.numpy().tolist() == [0, 5, 0, 0]
    assert [result(ops.mixed, "float32"), result(ops.mixed, "int32"), result(ops.mixed, "int32", 7)] == [1, 2, 7]
    assert [result(ops.sized, "int32"), result(ops.sized, "float64")] == [4, 8]
    assert ops.wide.instance(np.float32(1)).signature == "wide(float)"
    assert result(ops["over(int*)"], "int32") == 2


def test_a_struct_passes_to_a_deduced_kernel():
    record = np.array([(1, 5)], [("low", "f4"), ("high", "f4")])
    for given in np.array([1, 5], "float32"), record, record[0]:
        assert result(copy.copy(ops.clamp), "int32", given) == 5


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("saxpy", lambda: (1, one("float32"), one("float64"), 1), "T is float by argument 2 and double by argument 3"),
        ("saxpy", lambda: (1,), "takes 4 arguments, got 1"),
        ("saxpy", lambda: (1.5, one("int32"), one("int32"), 1), "argument 1 must be int, not the float 1.5"),
        ("tile", lambda: (one("int32"),), r'no argument tells N; .* "tile<\.\.\.>"'),
        ("tile<1, int, 3>", lambda: (one("int32"),), "template|argument"),
        # As a double it would overrun the buffer.
        ("fill", lambda: (one("float32").exporting_obj, 2.5), "T cannot be deduced from argument 1"),
        ("fill", lambda: (one("float32").ptr, 2.5), "T cannot be deduced from argument 1"),
        ("wide", lambda: (1.0,), r"(?s)ambiguous.*wide\(double\)\n  wide\(float\)"),
        ("over", lambda: (one("float64"),), r"(?s)no over takes.*over\(float\*\).*over\(int\*\)"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises((TypeError, cupola.core.CUDAError), match=message):
        ops[name][1, 1](*arguments())


PUT = "template <class T> __global__ void k(T* x) { *x = 1; }"


@pytest.mark.parametrize(
    ("source", "dtype", "arguments"),
    [
        (PUT + "template <> __global__ void k<long>(long* x) { *x = 7; }", "int64", ()),
        (PUT + "template <> __global__ void k<size_t>(size_t* x) { *x = 7; }", "uint64", ()),
        ("#include <cstdint>\n" + PUT + "template <> __global__ void k<int64_t>(int64_t* x) { *x = 7; } int main() {}", "int64", ()),
        ("using A = char; namespace a { using A = char[7]; template <class C = A, class T> __global__ void k(T* x) { *x = sizeof(C); } }", "int32", ()),
        ("const int B = 3; namespace a::b { const int B = 7; template <int N = B, class T> __global__ void k(T* x) { *x = N; } }", "int32", ()),
        ("#define B 7\ntemplate <int N = B, class T> __global__ void k(T* x) { *x = N; }\n#undef B\n#define B 3", "int32", ()),
        ("#if V > 1 && !defined(W)\ntemplate <class T, int N = 7>\n#else\ntemplate <int N>\n#endif\n__global__ void k(T* x\n#ifdef W\n, int\n#endif\n) { *x = N; }", "int32", ()),
        ("#define OPEN(n) namespace n##s {\n#define K(name, ...) template <class T> __global__ void name(__VA_ARGS__)\nOPEN(a) K(k, T* x, int v) { *x = v; } }", "int32", (7,)),
        ("namespace n { using I = int; template <class T> __global__ void k(T* x, I v) { *x = v; } template <class T> __global__ void k(T*, I, I) {} }", "int32", (7,)),
        ("template <class T, int N = 7> __global__ void k(T*); template <class T, int N> __global__ void k(T* x) { *x = N; }", "int32", ()),
    ],
)  # fmt: skip
def test_the_instance_is_the_one_that_cpp_would_take(source, dtype, arguments):
    assert result(cupola.module(source, define_macro={"V": 2}).k, dtype, *arguments) == 7


def test_a_choice_among_views_does_not_depend_on_earlier_launches():
    k = cupola.module("""
        #include <cupola/kernel.cuh>
        using namespace cuda::std;
        __global__ void k(cupola::view<int, 2, layout_left> x) { x(0, 0) = 1; }
        __global__ void k(cupola::view<int, 2> x) { x(0, 0) = 2; }
        __global__ void k(mdspan<int, extents<int, 3>> x) { x(0) = 3; }
        __global__ void k(mdspan<int, extents<int, 4>> x) { x(0) = 4; }
    """).k
    for expected, shape in 2 * [(1, (1, 3)), (2, (2, 3)), (3, 3), (4, 4)]:
        k[1, 1](x := one("int32", shape))
        assert x.numpy().flat[0] == expected


def test_kernel_deduces_too():
    source = "template <int N, class T = float> __global__ void put(T* x) { *x = N; }"
    assert cupola.kernel(source, "put<2>").signature == "put<2, float>(float*)"
    assert result(cupola.kernel("template <class T> __global__ void put(T* x) { *x = 3; }", "put"), "int8") == 3


def test_properties_need_one_instance():
    fresh = cupola.module("template <class T> __global__ void k(T* x) {}").k
    with pytest.raises(TypeError, match=r"several kernels: k<T>\(T\* x\)"):
        _ = fresh.signature
    fresh[1, 1, Device().default_stream](one("int32"))
    assert fresh.signature == "k<int>(int*)"
    fresh[1, 1](one("float32"))
    assert [each.name for each in fresh.instances] == ["k<int>", "k<float>"]
    with pytest.raises(TypeError, match="k<int>"):
        _ = fresh.ptx
