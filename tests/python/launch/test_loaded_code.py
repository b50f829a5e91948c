"""Code is loaded once, and stays for whoever may use it."""

import gc

import numpy as np

import cupola
from cupola.core import Device, Kernel, Program

SOURCE = """
__device__ float factor;
extern "C" __global__ void put(float value) { factor = value; }
__global__ void get(float* out) { *out = factor; }
extern "C" __global__ void stall(long long cycles) { for (auto end = clock64() + cycles; clock64() < end;) {} }
"""


def load():
    return Program(SOURCE, "c++").compile("cubin")


def test_kernels_of_one_source_share_its_variables(stream, out):
    cupola.kernel(SOURCE, "put")[1, 1, stream](5.0)
    gc.collect()
    cupola.kernel(SOURCE, "get")[1, 1, stream](out)
    assert out.copy_to(np.empty(64, "float32"), stream=stream)[0] == 5


def test_a_repeated_call_does_not_wait_for_the_gpu(stream):
    cupola.kernel(SOURCE, "put")
    cupola.kernel(SOURCE, "stall")[1, 1, stream](10**9)
    running = stream.record()
    cupola.kernel(SOURCE, "put")
    assert not running.is_done
    stream.sync()


def test_dropping_code_spoils_no_capture(out):
    doomed, kept = load().get_kernel("put"), load().get_kernel("get")
    builder = Device().create_graph_builder().begin_building("global")
    kept[1, 1, builder.stream](out)
    del doomed
    gc.collect()
    graph = builder.end_building().complete()
    stream = Device().create_stream()
    out.fill(1, stream=stream)
    graph.launch(stream)
    assert out.copy_to(np.empty(64, "float32"), stream=stream)[0] == 0


def test_a_raw_handle_outlives_its_objects_and_finds_its_types(stream):
    handle = int(load().get_kernel("put").handle)
    gc.collect()
    put = Kernel.from_handle(handle)
    assert put.signature == "put(float)"
    put[1, 1, stream](2)
    stream.sync()


def test_a_raw_module_is_not_unloaded(fake):
    load().get_module()
    gc.collect()
    assert "cuLibraryUnload" not in fake.calls()
    load().get_kernel("put")
    gc.collect()
    assert "cuLibraryUnload" in fake.calls()
