"""Views and modules rest on how each toolkit lays an mdspan out, and on the PTX that it writes."""

import itertools

import numpy as np
import pytest

import cupola
from toolkits import TOOLKITS, run_on_toolkit

SOURCE = """
#include <cupola/kernel.cuh>
using namespace cuda::std;
__constant__ int offset;
template <class View> __global__ void last(View x, int* out) {
  const int sum = cupola::block_sum(x.extent(1), [&](auto j) { return x(x.extent(0) - 1, int(j)); });
  *out = sum + offset;
}
template <class T> __global__ void only(cupola::view<const T, 0> x, int* out) { *out = *x.data_handle() + offset; }
template <class Layout> __global__ void row(mdspan<const int, extents<int, 4>, Layout> x, int* out) { *out = x(3); }
"""
EXTENTS = ["dextents<long long, 2>", "dextents<int, 2>", "extents<short, 3, dynamic_extent>", "extents<unsigned, 3, 4>"]


def main():
    cupola.emulate()
    host, out = np.arange(12, dtype="int32").reshape(3, 4), cupola.empty(1, "int32")
    arrays = {
        "layout_right": cupola.array(host),
        "layout_left": cupola.array(host.T).T,
        "layout_stride": cupola.array(host.repeat(2, 1))[:, ::2],
    }
    cases = {f"last<mdspan<const int, {e}, {name}>>": arrays[name] for e, name in itertools.product(EXTENTS, arrays)}
    ops = cupola.module(SOURCE, instances=cases)
    ops.offset = 100
    for name, array in cases.items():
        ops[name][1, 1](array, out)
        assert out.item() == 138, name
    ops.only[1, 1](arrays["layout_left"][2, 1], out)
    assert out.item() == 109
    ops.row[1, 1](arrays["layout_left"][1], out)
    print(out.item())


@pytest.mark.parametrize("toolkit", TOOLKITS)
def test_views_and_shared_variables(toolkit, tmp_path):
    assert run_on_toolkit(toolkit, __file__, folder=tmp_path) == "7\n"


if __name__ == "__main__":
    main()
