"""Round trips with the array libraries, and drops during a capture, on a real GPU."""

import contextlib
import gc

import numpy as np
import pytest

import cupola
from cupola.bindings import driver
from cupola.core import (
    DeviceMemoryResource,
    GraphMemoryResource,
    LegacyPinnedMemoryResource,
    ManagedMemoryResource,
    PinnedMemoryResource,
    VirtualMemoryResource,
)
from cupola.core.utils import StridedMemoryView

RESOURCES = {
    "device": lambda: DeviceMemoryResource(0),
    "own device": lambda: DeviceMemoryResource(0, {}),
    "pinned": PinnedMemoryResource,
    "own pinned": lambda: PinnedMemoryResource({"max_size": 1 << 26}),
    "shared pinned": lambda: PinnedMemoryResource({"ipc_enabled": True, "max_size": 1 << 26}),
    "legacy": LegacyPinnedMemoryResource,
    "managed": ManagedMemoryResource,
    "virtual": lambda: VirtualMemoryResource(0),
}


@pytest.fixture(scope="module")
def count():
    """Writes 0, 1, 2 and so on, late enough that a reader on another stream is wrong unless it waits."""
    source = """extern "C" __global__ void count(int* out) {
      for (long long start = clock64(); clock64() - start < 40000000;) {}
      out[threadIdx.x] = threadIdx.x;
    }"""
    return cupola.kernel(source, "count")


def counted(count, resource, stream):
    buffer = resource.allocate(48, stream=stream)[:48]
    buffer.fill(0, stream=stream)
    view = buffer.view("int32", (3, 4))
    count[1, 12, stream](view)
    return view


EXPECTED = np.arange(12).reshape(3, 4).tolist()


@pytest.mark.parametrize("kind", RESOURCES)
def test_a_kernel_writes_each_kind_of_memory(count, stream, kind):
    result = np.empty((3, 4), "i4")
    counted(count, RESOURCES[kind](), stream).copy_to(result)
    assert result.tolist() == EXPECTED


@pytest.mark.gpu
def test_torch(count, gpu, stream):
    torch = pytest.importorskip("torch")
    tensor = torch.from_dlpack(counted(count, gpu.memory_resource, stream))
    gc.collect()
    assert tensor.tolist() == EXPECTED
    for dtype in (torch.bfloat16, torch.float8_e4m3fn, torch.bool):
        source = torch.arange(8, device="cuda").to(dtype)
        buffer = gpu.allocate(source.nbytes, stream=stream)
        buffer.copy_from(source, stream=stream)
        assert torch.from_dlpack(buffer.view(dtype)).float().tolist() == source.float().tolist()

    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros(3, 4, dtype=torch.int32, device="cuda")
        count[1, 12](late)
        view = StridedMemoryView.from_dlpack(late.T[1:], stream.handle)
    assert (view.ptr, view.shape, view.strides, view.device_id) == (late.data_ptr() + 4, (3, 3), (1, 4), 0)
    view.copy_to(result := torch.empty(3, 3, dtype=torch.int32), stream)
    assert result.tolist() == np.transpose(EXPECTED)[1:].tolist()


@pytest.mark.gpu
def test_cupy(count, gpu, stream):
    cupy = pytest.importorskip("cupy")
    for take in (cupy.from_dlpack, cupy.asarray):
        array = take(counted(count, gpu.memory_resource, stream))
        assert array.tolist() == EXPECTED
    for make in (StridedMemoryView.from_dlpack, StridedMemoryView.from_cuda_array_interface):
        assert cupy.from_dlpack(make(array[::-1, 1:], 1)).tolist() == array[::-1, 1:].tolist()
    buffer = gpu.allocate(48, stream=stream)
    buffer.copy_from(array, stream=stream)
    assert buffer.copy_to(cupy.empty_like(array), stream=stream).tolist() == EXPECTED


@pytest.mark.gpu
def test_jax(count, gpu, stream, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = pytest.importorskip("jax.numpy")
    array = jnp.from_dlpack(counted(count, gpu.memory_resource, stream))
    assert array.tolist() == EXPECTED
    buffer = gpu.allocate(24, stream=stream)
    buffer.copy_from(array.astype(jnp.bfloat16), stream=stream)
    assert jnp.from_dlpack(buffer.view("bfloat16", (3, 4))).tolist() == EXPECTED


def checked(result):
    assert result[0] == driver.CUresult.CUDA_SUCCESS
    return result[-1]


@contextlib.contextmanager
def capturing(stream, graphs):
    checked(driver.cuStreamBeginCapture(stream.handle, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    try:
        yield
    finally:
        graphs.append(checked(driver.cuStreamEndCapture(stream.handle)))


def node_count(graph):
    count = checked(driver.cuGraphGetNodes(graph))
    checked(driver.cuGraphDestroy(graph))
    return count


@pytest.mark.parametrize("kind", RESOURCES)
@pytest.mark.parametrize("nonblocking", [True, False])
def test_a_drop_during_a_capture_neither_breaks_nor_joins_it(gpu, stream, capfd, kind, nonblocking):
    gpu.set_current()
    captured, resource, graphs = gpu.create_stream(options={"nonblocking": nonblocking}), RESOURCES[kind](), []
    buffers = [resource.allocate(64, stream=each) for each in (captured, stream, gpu.default_stream)]
    with capturing(captured, graphs):
        buffers.clear()
        resource.allocate(64, stream=stream).close()
    assert node_count(*graphs) == 0
    gpu.allocate(1, stream=stream).close()
    gpu.sync()
    assert capfd.readouterr().err == ""
    if kind.startswith("own"):
        assert resource.attributes.used_mem_current == 0


def test_graph_memory_is_allocated_and_freed_by_the_graph(gpu, stream):
    gpu.set_current()
    graphs = []
    with capturing(stream, graphs):
        with GraphMemoryResource(gpu).allocate(64, stream=stream) as buffer:
            buffer.fill(1, stream=stream)
            held = buffer[:8]
        with pytest.raises(RuntimeError, match="GraphMemoryResource"):
            gpu.allocate(8, stream=stream)
    assert (node_count(*graphs), held.size) == (3, 8)
