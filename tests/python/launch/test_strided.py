"""Arrays as mdspan parameters."""

import ctypes

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices
from hypothesis.strategies import permutations

import cupola
from cupola.core import Device, LaunchConfig
from cupola.core.utils import StridedMemoryView

SOURCE = """
#include <cupola/kernel.cuh>
using namespace cuda::std;
struct Particle { float x, y; int id; };

template <class T, int Rank> __global__ void gather(cupola::view<const T, Rank> x, T* out) {
  size_t i = blockIdx.x * size_t(blockDim.x) + threadIdx.x;
  if (i >= x.size()) return;
  long long offset = 0, rest = i;
  if constexpr (Rank > 0) {
    for (int axis = Rank; axis-- > 0; rest /= x.extent(axis)) offset += rest % x.extent(axis) * x.stride(axis);
  }
  out[i] = x.data_handle()[offset];
}
template <class From> __global__ void copy2(From x, cupola::view<float, 2> y) {
  const int i = threadIdx.x, j = threadIdx.y;
  if (i < x.extent(0) && j < x.extent(1)) y(i, j) = x(i, j);
}
__global__ void ids(cupola::view<Particle> p) { p(threadIdx.x).id = threadIdx.x; }
__global__ void pointer(float* x) {}
__global__ void small(mdspan<char, dextents<short, 1>, layout_stride> x) {}
template <class T> __global__ void mark_last(cupola::view<T, 2> x) { x(x.extent(0) - 1, x.extent(1) - 1) = 7; }
"""
ops = cupola.module(SOURCE)
HOST = np.arange(60, dtype="float32").reshape(3, 4, 5)


def gathered(x):
    out = cupola.empty(x.shape, x.dtype)
    ops.gather.over(x.size)(x, out)
    return out.numpy()


def strided(x, shape, strides):
    return StridedMemoryView.from_buffer(x.exporting_obj, shape, strides, dtype=x.dtype)


@settings(max_examples=60)
@given(basic_indices(HOST.shape, allow_newaxis=True, max_dims=3), permutations(range(3)))
def test_any_slice_arrives_whole(key, order):
    x = cupola.array(HOST.transpose(order).copy())
    x = x.view(x._layout.permuted(tuple(np.argsort(order))))
    np.testing.assert_array_equal(gathered(x[key]), HOST[key], strict=True)


@pytest.mark.parametrize("layout", ["layout_right", "layout_left", "layout_stride"])
@pytest.mark.parametrize("extents", ["dextents<int, 2>", "extents<size_t, 3, dynamic_extent>", "extents<short, 3, 4>"])
def test_layouts_and_extents(layout, extents):
    host = HOST[:, :, 0]
    whole = cupola.array(HOST)[:, :, 0]
    x = {"layout_right": cupola.array(host), "layout_left": cupola.array(host.T).T, "layout_stride": whole}[layout]
    y = cupola.zeros((4, 3), "float32").T
    kernel = ops[f"copy2<mdspan<const float, {extents}, {layout}>>"]
    kernel[1, (8, 8)](x, y)
    np.testing.assert_array_equal(y.numpy(), host)
    if x is not whole:
        with pytest.raises(ValueError, match=r"order with no gaps.*layout_stride takes any"):
            kernel[1, 1](whole, y)


@pytest.mark.parametrize("options", [{}, {"debug": True}])
def test_reversed_broadcast_and_empty(options):
    copy2, x = cupola.module(SOURCE, **options)["copy2<cupola::view<const float, 2>>"], cupola.array(HOST[0])
    for array, expected in [
        (x[::-1, ::-2], HOST[0, ::-1, ::-2]),
        (strided(x, (3, 5), (0, 1)), np.tile(HOST[0, 0], (3, 1))),
        (x[:0], HOST[0, :0]),
    ]:
        y = cupola.zeros(expected.shape, "float32")
        copy2[1, (8, 8)](array, y)
        np.testing.assert_array_equal(y.numpy(), expected)


def test_more_than_two_to_the_31_elements():
    x = cupola.empty((2**16 + 1, 2**15), "int8")
    ops.mark_last[1, 1](x.T)
    assert x.size > 2**31 and x[-1, -1].item() == 7


def test_structs_are_checked_by_size():
    particles = cupola.zeros(4, [("x", "f4"), ("y", "f4"), ("id", "i4")])
    ops.ids[1, 2](particles[::-2])
    assert particles.numpy()["id"].tolist() == [0, 1, 0, 0]
    for wrong in cupola.zeros(4, [("x", "f4"), ("id", "i4")]), cupola.zeros(12, "float32"):
        with pytest.raises(TypeError, match=r"must have 12 bytes each|array of float32"):
            ops.ids[1, 1](wrong)


def test_block_reductions_widen_small_floats():
    source = """
        #include <cuda_fp16.h>
        #include <cupola/kernel.cuh>
        __global__ void k(const __half* x, float* out) {
          out[0] = cupola::block_sum(3000, [&](auto i) { return x[i]; });
          out[1] = cupola::block_max(3000, [&](auto i) { return x[i]; });
        }"""
    out = cupola.empty(2, "float32")
    cupola.kernel(source, "k")[1, 1](cupola.full(3000, -1, "float16"), out)
    assert out.numpy().tolist() == [-3000, -1]


def test_refusals():
    x = cupola.zeros((4, 4), "float32")
    frozen = StridedMemoryView.from_buffer(x.exporting_obj, (4, 4), dtype="float32", is_readonly=True)
    fixed = ops["copy2<mdspan<const float, extents<int, 3, 4>>>"]
    for launch, error, message in [
        (lambda: ops.copy2[1, 1](x, x[0]), TypeError, r"argument 2 must have 2 axes, and its shape is \(4,\)"),
        (lambda: ops.copy2[1, 1](x, cupola.zeros((4, 4), "int32")), TypeError, "not an array of int32"),
        (lambda: ops.copy2[1, 1](x, x.exporting_obj), TypeError, "needs an array with a shape"),
        (lambda: ops.copy2[1, 1](x, frozen), ValueError, "read-only.*elements const"),
        (lambda: ops.copy2[1, 1](x, strided(x, (4, 4), (0, 1))), ValueError, "broadcast along axis 0"),
        (lambda: fixed[1, 1](x, x), ValueError, "must have 3 elements along axis 0"),
        (lambda: ops.small[1, 1](cupola.empty(40000, "int8")[::1000]), OverflowError, "index type int16"),
        (lambda: ops.pointer[1, 1](x.T), ValueError, r"not contiguous.*cupola::view<T, 2>.*mdspan"),
    ]:
        with pytest.raises(error, match=message):
            launch()


def test_a_view_can_still_be_given_as_its_bytes():
    x = cupola.zeros((2, 3), "int8")
    ops["mark_last<signed char>"][1, 1]((ctypes.c_int64 * 5)(x.ptr, 2, 3, 3, 1))
    assert x[1, 2].item() == 7


def test_a_graph_node_keeps_the_shape():
    x, definition = cupola.zeros((2, 4), "int32"), cupola.core.graph.GraphDefinition()
    definition.launch(LaunchConfig(grid=1, block=1), ops.mark_last, x[:, :3].T)
    definition.instantiate().launch(Device().default_stream)
    assert x.numpy()[1].tolist() == [0, 0, 7, 0]


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["torch", "cupy", "jax.numpy"])
def test_other_libraries(library):
    xp = pytest.importorskip(library)
    x = xp.asarray(HOST, device="cuda") if library == "torch" else xp.asarray(HOST)
    for change in [lambda a, _: a, lambda a, _: a[1].T, lambda a, _: a[:, 1::2, 3:], lambda a, _: a[:0]]:
        check_library(change(x, xp), change(HOST, np))
    check_library(xp.broadcast_to(x[0, :1], (3, 5)), np.broadcast_to(HOST[0, :1], (3, 5)))


def check_library(x, expected):
    out = cupola.empty(expected.shape, "float32")
    ops.gather.over(expected.size)(x, out)
    np.testing.assert_array_equal(out.numpy(), expected)
