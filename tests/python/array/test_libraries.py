"""Order, lifetime and writes with the real PyTorch, CuPy and JAX."""

import gc
import os
import threading
import time
import types
import weakref

import numpy as np
import pytest

import cupola
from cupola import io
from cupola.bindings import driver
from cupola.core import Buffer, Device, LaunchConfig, LegacyPinnedMemoryResource
from cupola.core.graph import GraphDefinition, capture
from cupola.core.texture import OpaqueArrayOptions, ResourceDescriptor
from cupola.core.utils import StridedMemoryView
from harness import run_python

SOURCE = """
extern "C" __global__ void copy(float* x, float* y, long long wait) {
  for (long long start = clock64(); clock64() - start < wait;) __threadfence();
  y[threadIdx.x] = x[threadIdx.x];
}
extern "C" __global__ void wait_for(const volatile int* flag, const float* unused) { while (!*flag) {} }
extern "C" __global__ void fetch(cudaTextureObject_t t, float* y, long long wait) {
  for (long long start = clock64(); clock64() - start < wait;) __threadfence();
  y[threadIdx.x] = tex1Dfetch<float>(t, threadIdx.x);
}"""
SLOW = 10**8


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jnp():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return pytest.importorskip("jax.numpy")


@pytest.fixture
def stream():
    return Device(0).create_stream()


@pytest.fixture
def copy(stream):
    kernel = cupola.kernel(SOURCE, "copy")
    kernel[1, 32](filled(stream, 0), filled(stream, 0), 0)
    return kernel[1, 32]


def filled(stream, value):
    buffer = stream.device.allocate(128, stream=stream)
    buffer.fill(np.float32(value), stream=stream)
    return buffer


def first(buffer, stream):
    return buffer.copy_to(np.empty(32, "float32"), stream=stream)[0]


@pytest.mark.gpu
def test_two_named_streams_overlap(torch, copy, stream):
    """One waits for a flag that is set only after the other has finished, so any wait between them would hang."""
    other, wait = Device().create_stream(), cupola.kernel(SOURCE, "wait_for")
    flag = LegacyPinnedMemoryResource().allocate(4)
    host = np.frombuffer(flag, "int32")
    x, y, tensor = filled(stream, 2), filled(stream, 0), torch.full((32,), 3.0, device="cuda")
    host[0] = 1
    wait[1, 1](flag, x)
    Device().sync()
    host[0] = 0
    watchdog = threading.Timer(20, host.fill, [1])
    watchdog.start()
    try:
        for held in (x, tensor, filled(other, 1)):
            wait[1, 1, stream](flag, held)
        del held
        copy(x, y, 0, stream=other)
        copy(tensor, y, 0, stream=other)
        done, deadline = [other.record(), torch.cuda.current_stream().record_event()], time.monotonic() + 10
        while not (done[0].is_done and done[1].query()) and time.monotonic() < deadline:
            time.sleep(0.001)
        assert (done[0].is_done, done[1].query(), stream.is_done) == (True, True, False)
    finally:
        host[0] = 1
        watchdog.cancel()
    assert first(y, other) == 3


@pytest.mark.gpu
def test_a_held_tensor_is_released_with_no_further_call(torch, copy, stream):
    x, y = torch.ones(32, device="cuda"), filled(stream, 0)
    storage = weakref.ref(x.untyped_storage())
    copy(x, y, SLOW, stream=stream)
    del x
    assert storage() is not None
    deadline = time.monotonic() + 10
    while storage() is not None and time.monotonic() < deadline:
        time.sleep(0.001)
    assert storage() is None


def test_buffers_dropped_under_another_stream_do_not_exhaust_the_gpu(copy, stream):
    other, y = Device().create_stream(), filled(stream, 0)
    pool = cupola.core.DeviceMemoryResource(0, {"max_size": 1 << 30})
    for value in range(64):
        buffer = pool.allocate(1 << 27, stream=stream)
        buffer[:128].fill(np.float32(value), stream=other)
        copy(buffer, y, SLOW // 20, stream=other)
    assert first(y, other) == 63


@pytest.mark.gpu
def test_writes_follow_the_rules_of_in_place_operations(torch, copy, stream, tmp_path):
    source = filled(stream, 5)
    np.ones(32, "float32").tofile(tmp_path / "x.bin")
    with capture() as builder:
        copy(source, captured := torch.ones(32, device="cuda"), 0)
    graph = builder.complete()

    def read(x):
        with io.File(tmp_path / "x.bin") as file:
            file.read_into(x)

    writes = [
        lambda x: copy(source, x, 0),
        lambda x: copy(source, cupola.unchecked(x), 0),
        lambda x: copy(source, StridedMemoryView.from_dlpack(x, -1), 0),
        lambda x: source.copy_to(x, stream=stream),
        lambda x: source.view("float32").copy_to(x),
        read,
    ]
    for write in writes:
        weight, batch = torch.ones(32, device="cuda", requires_grad=True), torch.ones(32, device="cuda")
        for tracked in (weight, weight * 2):
            with pytest.raises(ValueError, match="requires grad"):
                write(tracked)
        loss = (weight * batch).sum()
        write(batch)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
        with torch.no_grad():
            write(weight)
        with torch.inference_mode():
            write(torch.ones(32, device="cuda"))
    loss = (weight * captured).sum()
    graph.launch(stream)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.gpu
def test_a_tensor_with_a_tangent_is_not_written(torch, copy):
    x, forward_ad = torch.ones(32, device="cuda"), torch.autograd.forward_ad
    with forward_ad.dual_level():
        copy(dual := forward_ad.make_dual(x * 2, x * 3), x, 0)
        with pytest.raises(ValueError, match="has a tangent"):
            copy(x, dual, 0)
    assert x[0].item() == 2


@pytest.mark.gpu
def test_a_kernel_that_only_reads_takes_any_array(torch, jnp, copy, stream):
    y, weight = filled(stream, 0), torch.full((32,), 2.0, device="cuda", requires_grad=True)
    loss = (weight * weight).sum()
    copy(weight, y, 0)
    loss.backward()
    assert (first(y, stream), weight.grad[0].item()) == (2, 4)
    copy(jnp.full(32, 7, "float32"), y, 0)
    assert first(y, stream) == 7


def every_use(stream, copy, folder):
    """The ways to read an array of 32 floats, and the ways to write one."""
    gpu, buffer, config = stream.device, filled(stream, 1), LaunchConfig(grid=1, block=32)
    texels = gpu.create_opaque_array(OpaqueArrayOptions(shape=(32,), format="float32", num_channels=1))
    file, kernel = io.File(folder / "any.bin", "w+"), cupola.kernel(SOURCE, "copy")
    file.write(bytes(128))
    reads = [
        lambda x: copy(x, buffer, 0),
        lambda x: copy(StridedMemoryView.from_any_interface(x, -1), buffer, 0),
        lambda x: buffer.copy_from(x, stream=stream),
        lambda x: buffer.view("float32").copy_from(x, stream),
        lambda x: texels.copy_from(x, stream=stream),
        lambda x: ResourceDescriptor.from_linear(x, format="float32", num_channels=1),
        lambda x: StridedMemoryView.from_any_interface(x, -1).as_tensor_map((32,)),
        lambda x: GraphDefinition().launch(config, kernel, x, buffer, 0),
        lambda x: GraphDefinition().memcpy(buffer, x, 128),
        lambda x: file.write(x, 0),
    ]
    writes = [
        lambda x: copy(buffer, x, 0),
        lambda x: copy(buffer, StridedMemoryView.from_any_interface(x, -1), 0),
        lambda x: buffer.copy_to(x, stream=stream),
        lambda x: buffer.view("float32").copy_to(x, stream),
        lambda x: texels.copy_to(x, stream=stream),
        lambda x: GraphDefinition().launch(config, kernel, buffer, x, 0),
        lambda x: GraphDefinition().memset(x, 0, 128),
        lambda x: file.read_into(x, 0),
    ]
    return reads, writes


@pytest.mark.gpu
def test_what_is_refused_is_refused_everywhere(torch, cupy, jnp, copy, stream, tmp_path):
    reads, writes = every_use(stream, copy, tmp_path)
    plain = torch.ones(32, device="cuda")
    big_endian = {"version": 3, "shape": (32,), "typestr": ">f4", "data": (plain.data_ptr(), False), "stream": 1}
    refused = [
        (torch._neg_view(plain), "negated"),
        (torch.ones(16, dtype=torch.complex64, device="cuda").conj(), "conjugated"),
        # CuPy refuses to make one.
        (types.SimpleNamespace(__cuda_array_interface__=big_endian), "big-endian"),
    ]
    for use in reads + writes:
        use(plain)
        use(cupy.ones(32, "float32"))
        for array, cause in refused:
            with pytest.raises((TypeError, ValueError, BufferError), match=cause):
                use(array)
    for use in reads:
        use(jnp.ones(32, "float32"))
    for use in writes:
        with pytest.raises((TypeError, ValueError), match="read-only"):
            use(jnp.ones(32, "float32"))


@pytest.mark.gpu
def test_unchecked_keeps_order_and_lifetime(torch, copy, stream):
    y = filled(stream, 0)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(8, 8, dtype=torch.int32, device="cuda")
        torch.cuda._sleep(SLOW)
        copy(cupola.unchecked((x + 0x40000000).T), y, SLOW, stream=stream)
        unrelated = [x + 1 for _ in range(4)]
    assert (first(y, stream), len(unrelated)) == (2, 4)


@pytest.mark.gpu
def test_a_texture_holds_its_tensor_and_waits_for_it(torch, stream):
    fetch, y, x = cupola.kernel(SOURCE, "fetch"), filled(stream, 0), torch.ones(128, device="cuda")
    for wait in (0, SLOW):
        torch.cuda._sleep(wait)
        resource = ResourceDescriptor.from_linear(x * (2 if wait else 3), format="float32", num_channels=1)
        fetch[1, 32, stream](Device().create_texture_object(resource=resource), y, wait)
        del resource
        unrelated = [x * 9 for _ in range(4)]
        stream.sync()
    assert (first(y, stream), len(unrelated)) == (2, 4)


@pytest.mark.gpu
def test_a_graph_refuses_a_tensor_that_was_resized(torch, copy, stream):
    x = torch.ones(32, device="cuda")
    with capture() as builder:
        copy(x, x, 0)
    graph = builder.complete()
    x.resize_(1 << 20)
    with pytest.raises(RuntimeError, match="has been resized"):
        graph.launch(stream)


@pytest.mark.gpu
def test_an_asynchronous_write_holds_the_storage(torch, tmp_path):
    x = torch.ones(1 << 20, device="cuda")
    torch.cuda._sleep(SLOW)
    with io.File(tmp_path / "x.bin", "w") as file:
        file.write_async(x)
        x.data = x.data.half()
        unrelated = torch.full((1 << 20,), 9.0, device="cuda")
    assert (set(np.fromfile(tmp_path / "x.bin", "float32")), unrelated[0].item()) == ({1}, 9)


@pytest.mark.gpu
def test_a_launch_joins_cupys_capture(cupy, copy, stream):
    x, y = filled(stream, 4), filled(stream, 0)
    stream.sync()
    with cupy.cuda.Stream(non_blocking=True) as theirs:
        theirs.begin_capture()
        copy(x, y, 0)
        graph = theirs.end_capture()
        del x
        assert (first(filled(stream, 9), stream), first(y, stream)) == (9, 0)
        graph.launch()
        theirs.synchronize()
    assert first(y, stream) == 4


@pytest.mark.gpu
@pytest.mark.parametrize("on_thread", [False, True])
def test_dropping_an_exported_buffer_spoils_no_capture(torch, stream, on_thread):
    x, exported = torch.zeros(1, device="cuda"), [torch.from_dlpack(filled(stream, 1))]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        x += 1
        thread = threading.Thread(target=exported.clear)
        (thread.start(), thread.join()) if on_thread else exported.clear()
    graph.replay()
    assert x.item() == 1


@pytest.mark.gpu
def test_torchs_graph_lets_go_when_it_goes(torch, copy, stream):
    owner = torch.ones(32, device="cuda")
    watch, graph = weakref.ref(owner), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        copy(Buffer.from_handle(owner.data_ptr(), 128, owner=owner), y := torch.empty(32, device="cuda"), 0)
    del owner
    graph.replay()
    assert (y[0].item(), watch() is None) == (1, False)
    del graph
    deadline = time.monotonic() + 10
    while watch() is not None and time.monotonic() < deadline:
        gc.collect()
        # CPython notices a call that another thread has queued only when it takes the GIL again.
        time.sleep(0.001)
    assert watch() is None


@pytest.mark.gpu
def test_torchs_graph_reuses_its_own_temporaries_and_keeps_its_inputs(torch, copy):
    x, graph, addresses = torch.ones(32, device="cuda"), torch.cuda.CUDAGraph(), set()
    with torch.cuda.graph(graph):
        y = x
        for _ in range(10):
            doubled = y * 2
            copy(doubled, y := torch.empty_like(x), 0)
            addresses.add(doubled.data_ptr())
        copy(x, same := torch.empty_like(x), 0)
    del x
    unrelated = torch.full((32,), 9.0, device="cuda")
    graph.replay()
    assert (y[0].item(), same[0].item(), unrelated[0].item()) == (1024, 1, 9)
    assert len(addresses) <= 3


@pytest.mark.gpu
def test_an_operator_runs_in_torch_compiles_graphs(torch, copy):
    @torch.library.custom_op("cupola_tests::copy", mutates_args=())
    def operator(x: torch.Tensor) -> torch.Tensor:
        copy(x, y := torch.empty_like(x), 0)
        return y

    operator.register_fake(torch.empty_like)
    model = torch.compile(lambda x: operator(x * 2) + 1, mode="reduce-overhead", fullgraph=True)
    assert [model(torch.full((32,), float(n), device="cuda"))[0].item() for n in range(4)] == [1, 3, 5, 7]


@pytest.mark.gpu
def test_a_buffer_that_a_tensor_owns_is_ordered_as_the_tensor(torch, copy, stream):
    y = filled(stream, 0)
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(32, device="cuda")
        torch.cuda._sleep(SLOW)
        x.fill_(5)
        copy(Buffer.from_handle(x.data_ptr(), 128, owner=x), y, 0, stream=stream)
    assert first(y, stream) == 5


@pytest.mark.gpu
def test_cupy_keeps_a_closed_buffer_that_it_took_by_the_interface(cupy, stream):
    buffer = filled(stream, 2)
    array = cupy.asarray(buffer).view("float32")
    buffer.close()
    assert (first(filled(stream, 9), stream), float(array[0])) == (9, 2)


def test_the_host_waits_for_a_kernel_that_writes_pinned_memory(copy, stream):
    pinned = LegacyPinnedMemoryResource().allocate(128)
    takers = [lambda: np.frombuffer(pinned, "float32"), lambda: np.from_dlpack(pinned).view("float32")]
    for value, take in enumerate([*takers, lambda: np.asarray(pinned.view("float32"))], 1):
        copy(filled(stream, value), pinned, SLOW, stream=stream)
        assert take()[0] == value


@pytest.mark.gpu
def test_pytorch_without_the_exchange_table():
    pytest.importorskip("torch")
    code = f"""
        import cupola, torch
        for holder in torch.Tensor.__mro__:
            if "__dlpack_c_exchange_api__" in vars(holder):
                del holder.__dlpack_c_exchange_api__
        copy = cupola.kernel({SOURCE!r}, "copy")
        with torch.cuda.stream(torch.cuda.Stream()):
            x, y = torch.ones(2, 32, device="cuda").unbind()
            for value, wait in [(2, 0), (3, {SLOW})]:
                version = y._version
                copy[1, 32](x * value, y, wait)
                print(y.sum().item(), y._version > version)
    """
    assert run_python(code=code).stdout == "64.0 True\n96.0 True\n"


@pytest.mark.gpu
def test_a_launch_is_right_while_another_context_is_current(torch, copy, stream):
    x, y, side = filled(stream, 0), filled(stream, 0), torch.cuda.Stream()
    with torch.cuda.stream(side):
        tensor = torch.zeros(32, device="cuda")
        status, context = driver.cuCtxCreate(None, 0, 0)
        assert status == 0
        try:
            x.fill(np.float32(6), stream=stream)
            copy(x, y, SLOW)
            copy(y, tensor, 0)
            assert driver.cuCtxGetCurrent()[1] == context
        finally:
            Device(0).set_current()
            stream.sync()
            driver.cuCtxDestroy(context)
        assert tensor[0].item() == 6


def test_a_thread_with_no_context_can_launch(copy, stream):
    x, y = filled(stream, 8), filled(stream, 0)
    thread = threading.Thread(target=lambda: copy(x, y, 0))
    thread.start()
    thread.join()
    assert first(y, stream) == 8
