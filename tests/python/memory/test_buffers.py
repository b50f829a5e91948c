"""What Cupola's buffers do beyond cuda.core's."""

import re
import threading
import weakref

import ml_dtypes
import numpy as np
import pytest

from cupola.core import Buffer, CUDAError, CUDAWarning, DeviceMemoryResource, LegacyPinnedMemoryResource, MemoryResource
from harness import ROOT, run_python


def test_slices_share_the_memory_and_keep_it_alive(gpu, stream):
    buffer = gpu.allocate(8, stream=stream)
    buffer.copy_from(b"abcdefgh", stream=stream)
    middle = buffer[2:-2]
    assert (middle.handle, middle.size, buffer[5:3].size) == (buffer.handle + 2, 4, 0)
    buffer[3:4].fill(0, stream=stream)
    buffer.close()
    assert middle[1:].copy_to(bytearray(3), stream=stream) == b"\0ef"


@pytest.mark.parametrize(
    ("key", "error"), [(slice(9), ValueError), (slice(-9, 0), ValueError), (slice(0, 8, 2), ValueError), (1, TypeError)]
)
def test_a_slice_is_never_cut_short(gpu, stream, key, error):
    with pytest.raises(error):
        gpu.allocate(8, stream=stream)[key]


@pytest.mark.parametrize("dtype", ["f4", "c16", ml_dtypes.bfloat16, [("a", "i2"), ("b", "f8")]])
def test_arrays_go_there_and_back_in_one_call(gpu, stream, dtype):
    array = np.arange(12).reshape(3, 4).astype(dtype)
    buffer = gpu.allocate(array.nbytes, stream=stream)
    buffer.copy_from(array, stream=stream)
    assert np.array_equal(buffer.copy_to(np.empty_like(array), stream=stream), array)


@pytest.mark.parametrize(
    ("target", "error", "text"),
    [
        (b"12345678", BufferError, "not writable"),
        (np.zeros((2, 2), "i2").T, ValueError, "not C-contiguous"),
        (np.zeros(3, "i2"), ValueError, "source has 8 bytes and the destination 6"),
        ([0] * 8, TypeError, "must be a Buffer, bytes or an array, not list"),
    ],
)
def test_a_copy_refuses_what_it_would_get_wrong(gpu, stream, target, error, text):
    with pytest.raises(error, match=text):
        gpu.allocate(8, stream=stream).copy_to(target, stream=stream)


def test_host_memory_has_the_buffer_protocol_even_past_close(gpu, stream):
    pinned = LegacyPinnedMemoryResource().allocate(4)
    array = np.frombuffer(pinned, "u1")
    pinned.close()
    array[:] = [1, 2, 3, 4]
    assert array.tobytes() == b"\1\2\3\4"
    with pytest.raises(BufferError, match="use copy_to"):
        memoryview(gpu.allocate(4, stream=stream))


def test_out_of_memory_says_asked_and_free(gpu, stream):
    with pytest.raises(CUDAError, match=r"OUT_OF_MEMORY: asked for 1.0 TiB on GPU 0, which has [\d.]+ GiB free"):
        gpu.allocate(1 << 40, stream=stream)


def test_a_failing_deallocate_warns_and_keeps_the_exception_in_flight():
    class Failing(MemoryResource):
        def deallocate(self, ptr, size, *, stream):
            raise OSError("cannot free")

    with pytest.warns(CUDAWarning, match="cannot free"), pytest.raises(ZeroDivisionError):
        [Buffer.from_handle(8, 8, Failing()), 1 / 0]


def test_threads_allocate_and_drop_each_others_buffers(fake, gpu):
    before, shared, stream = fake.ledger(), [], gpu.create_stream()

    def churn():
        for _ in range(200):
            shared.append(gpu.allocate(16, stream=stream)[4:].view("int32"))
            shared.pop(0)

    threads = [threading.Thread(target=churn) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    stream.close()
    assert fake.ledger() == before


def test_a_buffer_dropped_in_a_capture_is_freed_when_it_ends(fake, gpu):
    builder = gpu.create_graph_builder()
    buffer = gpu.allocate(8, stream=builder.stream)
    builder.begin_building()
    del buffer
    assert not any(call.startswith("cuMemFreeAsync") for call in fake.calls())
    builder.end_building()
    assert f"cuMemFreeAsync {int(builder.stream.handle):#x}" in fake.calls()


def test_the_manuals_resource_wraps_another(gpu, stream):
    manual = (ROOT / "docs" / "memory.md").read_text()
    exec(re.search(r"class Counting.*?(?=\n\n\n)", manual, re.DOTALL)[0], names := dict(globals()))
    resource = names["Counting"](gpu.memory_resource)
    with resource.allocate(4, stream=stream) as buffer:
        assert (list(resource.live), buffer.__dlpack_device__()) == ([buffer.handle], (2, 0))
    assert resource.live == {}


def test_exit_with_everything_alive_is_quiet():
    result = run_python(
        code="""
        import numpy as np
        from cupola.core import *
        from cupola.core.utils import StridedMemoryView
        class Own(MemoryResource):
            def deallocate(self, ptr, size, *, stream): raise SystemError
        stream = Device().create_stream()
        pools = [DeviceMemoryResource(0, {"ipc_enabled": True}), LegacyPinnedMemoryResource(), VirtualMemoryResource(0)]
        alive = [pool.allocate(8, stream=stream) for pool in pools] + [Buffer.from_handle(8, 8, Own())]
        alive += [alive, np.from_dlpack(alive[1]), alive[0].__dlpack__(), StridedMemoryView.from_dlpack(np.ones(2), -1)]
        Device().memory_resource = Own()
        """
    )
    assert result.stderr == ""


@pytest.mark.fake
def test_an_old_driver_copies_one_by_one_and_refuses_what_it_cannot_promise():
    result = run_python(
        env={"FAKE_CUDA_VERSION": 12040},
        code="""
        from cupola.core import Device, ManagedMemoryResource
        from cupola.core.utils import CopyOptions, copy_batch
        stream = Device().create_stream()
        a, b = (Device().allocate(2, stream=stream) for _ in range(2))
        a.fill(65, stream=stream)
        copy_batch(stream, [a], [b], options=CopyOptions("any"))
        print(b.copy_to(bytearray(2), stream=stream).decode())
        at_once = CopyOptions("during_api_call")
        for action in (lambda: a.copy_to(b, stream=stream, options=at_once), ManagedMemoryResource):
            try:
                action()
            except RuntimeError as error:
                print(error)
        """,
    )
    copied, order, managed = result.stdout.splitlines()
    assert copied == "AA"
    assert "DURING_API_CALL needs a driver for CUDA 13.2" in order
    assert "needs a driver for CUDA 13.0" in managed


@pytest.mark.parametrize("method", ["copy_to", "copy_from"])
@pytest.mark.parametrize("dtype", [object, [("field", object)]])
def test_an_array_of_python_objects_is_refused(gpu, stream, method, dtype):
    with pytest.raises(TypeError, match="Python objects"):
        getattr(gpu.allocate(32, stream=stream), method)(np.zeros(4, dtype), stream=stream)


def test_a_subclass_of_a_pool_lives_as_long_as_its_buffers_and_no_longer(stream):
    class Named(DeviceMemoryResource):
        def __init__(self, name):
            super().__init__(0, {})
            self.name = name

    pool = Named("mine")
    pool.allocate(8, stream=stream).close()
    buffer, watched = pool.allocate(8, stream=stream), weakref.ref(pool)
    del pool
    assert buffer.memory_resource.name == "mine"
    buffer.close()
    assert watched() is None
    with pytest.raises(TypeError, match=r"must call super\(\).__init__"):
        Named.__new__(Named).allocate(8, stream=stream)
