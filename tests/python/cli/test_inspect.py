"""Looking inside kernels, with a GPU and without."""

import re

import pytest

import cupola
from cupola.core import Device, Program
from harness import run_python

SOURCE = """
__global__ void __launch_bounds__(128) tiled(float* x) {
  __shared__ float tile[10240];
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[threadIdx.x ^ 1];
}
extern "C" __global__ void __launch_bounds__(1024, 2) crowded(volatile double* x) {
  double all[40];
  #pragma unroll
  for (int i = 0; i < 40; ++i) all[i] = x[i];
  #pragma unroll
  for (int i = 0; i < 40; ++i) x[i] = all[39 - i];
}
template <class T> __global__ void fill(T* out, T value) { *out = value; }
"""
ops = cupola.module(SOURCE)


def inspect(folder, *arguments, **env):
    (folder / "ops.cu").write_text(SOURCE)
    return run_python("-m", "cupola", "inspect", "ops.cu", *arguments, cwd=folder, env=env).stdout


def test_it_needs_no_gpu(tmp_path):
    text = inspect(tmp_path, "--arch", "80", CUDA_VISIBLE_DEVICES="", CUPOLA_DRIVER=None)
    crowded, tiled, fill = text.strip().split("\n\n")
    assert re.match(r"(?s)crowded\(double volatile\*\)\n.*registers +32\n +spills +\d+ bytes stored", crowded)
    # Four blocks of 41 KiB fit in 164 KiB, and give 512 of 2,048 threads.
    assert re.search(r"spills +none\n.*\n +shared memory +40(\.0)? KiB\n +occupancy +25% with blocks of 128", tiled)
    assert fill.startswith("fill<T>(T* out, T value)") and "--name 'fill<...>'" in fill
    assert "sm_90a" in inspect(tmp_path, CUDA_VISIBLE_DEVICES="", CUPOLA_DRIVER=None)


def test_it_prints_what_repr_does(tmp_path):
    text = inspect(tmp_path, "--name", "fill<int>", "--ptx", "--sass")
    for kernel in ops.tiled, ops.crowded, ops["fill<int>"], cupola.kernel(SOURCE, "tiled"):
        assert repr(kernel) in text
    assert ".entry crowded" in text and "STG" in text and "a template" not in text


def test_ptx_and_sass_are_the_kernels_own():
    assert re.findall(r"\.entry (\w+)", ops.crowded.ptx) == ["crowded"]
    assert re.findall(r"^\.text\.(\w+):", ops.crowded.sass, re.MULTILINE) == ["crowded"]
    assert "BAR.SYNC" in ops.tiled.sass and "BAR.SYNC" not in ops.crowded.sass
    own = Device().arch
    for code in Program(SOURCE).compile("ptx"), Program(SOURCE).compile_fatbin([f"sm_{own}", f"compute_{own}"]):
        assert "bar.sync" in code.get_kernel("tiled").ptx and "BAR.SYNC" in code.get_kernel("tiled").sass


def test_notebooks_get_a_table():
    fill = cupola.module(SOURCE).fill
    assert fill._repr_html_() is None and "fill<T>(T* out, T value)" in repr(fill)
    for dtype in "int32", "float64":
        fill[1, 1](cupola.empty(1, dtype), 1)
    assert re.search(r"fill&lt;int&gt;.*fill&lt;double&gt;.*registers.*occupancy", fill._repr_html_())
    assert "not compiled" in repr(cupola.module("__global__ void k() { oops; }").k)


@pytest.mark.gpu
def test_occupancy_agrees_with_the_driver():
    for kernel, block in (ops.tiled, 128), (ops.crowded, 256):
        threads = kernel.occupancy.max_active_blocks_per_multiprocessor(block, 0) * block
        assert f" {threads / Device().properties.max_threads_per_multiprocessor:.0%} with" in repr(kernel)
