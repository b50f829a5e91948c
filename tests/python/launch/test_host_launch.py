"""Calls on the host in a stream's order."""

import ctypes
import struct
import weakref

import numpy as np
import pytest


@pytest.fixture
def queue(core):
    return core.Device().create_stream()


def test_it_runs_in_order_and_is_then_dropped(core, queue):
    pinned = core.LegacyPinnedMemoryResource().allocate(4)
    memory, seen = (ctypes.c_ubyte * 4).from_address(int(pinned.handle)), []
    for value in 1, 2:
        pinned.fill(value, stream=queue)
        look = lambda: seen.append(bytes(memory))  # noqa: E731
        core.host_launch(queue, look)
    watch = weakref.ref(look)
    del look
    queue.sync()
    assert seen == [b"\1" * 4, b"\2" * 4]
    assert watch() is None or core.__name__.startswith("cuda.")


def test_a_copy_runs_in_a_stream_and_in_a_graph(core, queue):
    source, target = np.arange(4, dtype="u1"), bytearray(4)
    packed = core.pack_host_copy_args(target, source, 3)
    assert struct.unpack("@PPN", packed)[1:] == (source.ctypes.data, 3)
    core.host_launch(queue, core.HOST_COPY_FN, user_data=packed)
    queue.sync()
    assert list(target) == [0, 1, 2, 0]
    builder = queue.create_graph_builder().begin_building()
    core.host_launch(builder, core.HOST_COPY_FN, user_data=core.pack_host_copy_args(target, b"abcd", 4))
    with pytest.raises(RuntimeError):
        core.host_launch(queue, print)
    builder.end_building().complete().launch(queue)
    queue.sync()
    assert target == b"abcd"


def test_mistakes(core, queue):
    memory, pack = bytearray(8), core.pack_host_copy_args
    for error, mistake in [
        (TypeError, lambda: core.host_launch(None, print)),
        (TypeError, lambda: core.host_launch(queue, 3)),
        (ValueError, lambda: core.host_launch(queue, print, user_data=1)),
        (ValueError, lambda: core.host_launch(queue, core.HOST_COPY_FN)),
        (ValueError, lambda: core.host_launch(queue, core.HOST_COPY_FN, user_data=b"short")),
        (ValueError, lambda: pack(memory, b"ab", 3)),
        (ValueError, lambda: pack(memory, memoryview(memory)[2:], 3)),
        (ValueError, lambda: pack(0, memory, 1)),
        (ValueError, lambda: pack(core.Device().allocate(8, stream=queue), memory, 1)),
        (BufferError, lambda: pack(b"fixed", memory, 1)),
        (TypeError, lambda: pack(True, memory, 1)),
        (TypeError, lambda: pack(memory, np.uint64(4096), 1)),
        (TypeError, lambda: pack(memory, ctypes.c_void_p(4096), 1)),
        (OverflowError, lambda: pack(memory, b"a", -1)),
    ]:
        with pytest.raises(error):
            mistake()
