import ctypes
import functools
import gc
import importlib
import time

import pytest

SOURCE = """
extern "C" __device__ void cudaGraphSetConditional(cudaGraphConditionalHandle, unsigned);
extern "C" __global__ void idle() {}
extern "C" __global__ void add(int* total, int amount) { atomicAdd(total, amount); }
extern "C" __global__ void choose(cudaGraphConditionalHandle handle, unsigned value) {
  cudaGraphSetConditional(handle, value);
}
extern "C" __global__ void below(cudaGraphConditionalHandle handle, const int* total, int limit) {
  cudaGraphSetConditional(handle, *total < limit);
}
extern "C" __global__ void stall(volatile int* go) {
  for (const long long start = clock64(); !*go && clock64() - start < 4000000000;) {}
}
"""


@functools.cache
def compiled(core):
    return core.Program(SOURCE, "c++", core.ProgramOptions(arch=f"sm_{core.Device(0).arch}")).compile("cubin")


class Scene:
    """A stream, kernels and a little pinned memory from one package, whose graph classes are its attributes too."""

    def __init__(self, core):
        self.core = core
        self.gpu = core.Device(0)
        self.gpu.set_current()
        self.stream = self.gpu.create_stream()
        self.one = core.LaunchConfig(grid=1, block=1)
        self.out = self.pinned()
        vars(self).update(
            {name: compiled(core).get_kernel(name) for name in ["idle", "add", "choose", "below", "stall"]}
        )
        graph = importlib.import_module(f"{core.__name__}.graph")
        vars(self).update({name: getattr(graph, name) for name in graph.__all__})

    def pinned(self, size=16):
        buffer = self.core.LegacyPinnedMemoryResource().allocate(size, stream=self.stream)
        ctypes.memset(int(buffer.handle), 0, size)
        return buffer

    def ints(self, buffer=None):
        return (ctypes.c_int * 4).from_address(int((buffer or self.out).handle))

    def building(self):
        return self.gpu.create_graph_builder().begin_building()

    def run(self, graph):
        """Launches a graph, or a new one made from a definition or builder, and returns the bytes of `out`."""
        if not isinstance(graph, self.Graph):
            graph = graph.instantiate() if isinstance(graph, self.GraphDefinition) else graph.complete()
        graph.launch(self.stream)
        self.stream.sync()
        return bytes(self.ints())

    @staticmethod
    def released(*references, seconds=5.0):
        """Whether the weak references die in time. The driver lets go on a thread of its own."""
        deadline = time.monotonic() + seconds
        while any(reference() is not None for reference in references):
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
            gc.collect(0)
        return True

    def held(self, *references):
        return not any(self.released(reference, seconds=0.03) for reference in references)


@pytest.fixture
def both(core):
    """A Scene of Cupola's, then one of NVIDIA's."""
    return Scene(core)


@pytest.fixture
def ours():
    return Scene(importlib.import_module("cupola.core"))
