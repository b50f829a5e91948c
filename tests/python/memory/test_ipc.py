"""Sharing between real processes. The test driver's shared pools are memory files, so these run on it too."""

import gc
import os
import pickle
import textwrap
from uuid import uuid4

import pytest

from harness import run_python

SCRIPT = """
import ctypes, importlib, multiprocessing, pickle, sys, threading
core = importlib.import_module(sys.argv[1])
device = core.Device(0)
device.set_current()
stream = device.create_stream()

def read(buffer):
    pinned = core.LegacyPinnedMemoryResource().allocate(buffer.size)
    buffer.copy_to(pinned, stream=stream)
    stream.sync()
    return ctypes.string_at(int(pinned.handle), buffer.size)

def write(buffer, value):
    source = device.allocate(buffer.size, stream=stream)
    source.fill(value, stream=stream)
    buffer.copy_from(source, stream=stream)
    stream.sync()
    return buffer

def increment(buffer):
    assert buffer.is_mapped and buffer.memory_resource.is_mapped
    write(buffer, read(buffer)[0] + 1)

def serve(inbox):
    pool, event = inbox.get(), inbox.get()
    stream.wait(event)
    increment(pickle.loads(inbox.get()))
    increment(core.Buffer.from_ipc_descriptor(pool, inbox.get(), stream=stream))
    increment(inbox.get())

def write_late(pool, descriptor):
    import cupola
    spin = cupola.kernel("__global__ void spin(long n) { for (auto t = clock64(); clock64() - t < n;) {} }", "spin")
    source = device.allocate(4, stream=stream)
    for value in b"yz":
        buffer = core.Buffer.from_ipc_descriptor(pool, descriptor, stream=device.default_stream)
        spin[1, 1, stream](10**8)
        source.fill(value, stream=stream)
        buffer.copy_from(source, stream=stream)
        buffer.close()
    stream.sync()

def import_from_threads(pool, descriptor):
    seen = []
    def work():
        seen.extend(read(core.Buffer.from_ipc_descriptor(pool, descriptor, stream=stream)) for _ in range(50))
    threads = [threading.Thread(target=work) for _ in range(2)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    return set(seen), len(seen)

if __name__ == "__main__":
    multiprocessing.set_start_method("spawn")
    options = {"ipc_enabled": True, "max_size": 1 << 25}
    pool = core.PinnedMemoryResource(options) if sys.argv[2] == "pinned" else core.DeviceMemoryResource(0, options)
    a, b, c = (write(pool.allocate(4, stream=stream), value) for value in b"a1x")
"""


def run(folder, root, kind, body):
    script = folder / "share.py"
    script.write_text(SCRIPT + textwrap.indent(textwrap.dedent(body), "    "))
    result = run_python(script, root, kind)
    assert result.stderr == ""
    return result.stdout.strip()


@pytest.mark.parametrize("kind", ["device", "pinned"])
def test_pools_buffers_and_events_go_through_a_queue(package, tmp_path, kind):
    body = """
    inbox = multiprocessing.Queue()
    child = multiprocessing.Process(target=serve, args=(inbox,))
    child.start()
    event = stream.record(options={"ipc_enabled": True})
    for item in (pool, event, pickle.dumps(a), b.ipc_descriptor, c):
        inbox.put(item)
    child.join()
    print(child.exitcode, (read(a) + read(b) + read(c)).decode())
    """
    assert run(tmp_path, package, kind, body) == "0 bbbb2222yyyy"


def test_workers_take_slices_send_buffers_back_and_import_from_threads(tmp_path):
    body = """
    with multiprocessing.Pool(1) as workers:
        workers.map(increment, [a, b[1:3]])
        print((read(a) + read(b)).decode(), workers.apply(write, (c, ord("z"))) == c)
        print(*workers.apply(import_from_threads, (pool, c.ipc_descriptor)))
    """
    assert run(tmp_path, "cupola.core", "device", body) == "bbbb1221 True\n{b'zzzz'} 100"


def test_the_registry_and_the_descriptors(core, queue):
    pool = core.DeviceMemoryResource(0, {"ipc_enabled": True})
    assert pool.is_ipc_enabled and not pool.is_mapped
    assert pool.allocation_handle is pool.allocation_handle
    assert pool.allocation_handle.uuid == pool.uuid
    with pytest.raises(RuntimeError, match=f"{pool.uuid} was not found"):
        pickle.loads(pickle.dumps(pool))
    assert pool.register(pool.uuid) is core.DeviceMemoryResource.from_registry(pool.uuid) is pool
    with pytest.raises(TypeError):
        core.PinnedMemoryResource.from_allocation_handle(pool.allocation_handle)
    buffer = pool.allocate(12, stream=queue)
    assert pickle.loads(pickle.dumps(buffer.ipc_descriptor)).size == 12


def test_a_shared_event_is_recorded_once(core, queue):
    event = queue.record(options={"ipc_enabled": True, "blocking_sync": True})
    assert pickle.loads(pickle.dumps(event.ipc_descriptor)) == event.ipc_descriptor
    for mistake in (lambda: queue.record(event), lambda: core.Device().create_event({"ipc_enabled": True})):
        with pytest.raises(TypeError):
            mistake()
    with pytest.raises(RuntimeError, match="not IPC-enabled"):
        queue.record().ipc_descriptor  # noqa: B018


@pytest.mark.fake
def test_no_descriptor_leaks(stream):
    from cupola.core import Buffer, DeviceMemoryResource

    def share():
        pool = DeviceMemoryResource(0, {"ipc_enabled": True})
        mapped = DeviceMemoryResource.from_allocation_handle(0, int(pool.allocation_handle))
        buffer = pool.allocate(8, stream=stream)
        assert Buffer.from_ipc_descriptor(mapped, buffer.ipc_descriptor, stream=stream).is_mapped

    share()
    gc.collect()
    before = os.listdir("/proc/self/fd")
    share()
    assert os.listdir("/proc/self/fd") == before


@pytest.mark.fake
def test_a_pool_finds_its_gpu_under_another_number(tmp_path):
    body = """
    import os
    os.environ["FAKE_CUDA_FIRST"] = "1"
    with multiprocessing.Pool(1) as workers:
        print(a.device_id, workers.apply(getattr, (a, "device_id")))
    """
    assert run(tmp_path, "cupola.core", "device", body) == "0 1"


def test_a_worker_may_close_a_buffer_under_its_queued_copy(tmp_path):
    body = """
    with multiprocessing.Pool(1) as workers:
        workers.apply(write_late, (pool, a.ipc_descriptor))
    print(read(a).decode())
    """
    assert run(tmp_path, "cupola.core", "device", body) == "zzzz"


@pytest.mark.fake
def test_a_shared_pool_is_one_object_however_it_is_reached(gpu, stream):
    from cupola.core import Buffer, DeviceMemoryResource, _ipc

    theirs, uuid = DeviceMemoryResource(0, {"ipc_enabled": True}), uuid4()
    original = theirs.allocate(8, stream=stream)

    def arrive():
        handle = type(theirs.allocation_handle)._init(os.dup(int(theirs.allocation_handle)), uuid)
        return _ipc.rebuild_pool(gpu.uuid, handle)

    buffer = Buffer.from_ipc_descriptor(arrive(), original.ipc_descriptor, stream=stream)
    pool = arrive()
    assert pool is buffer.memory_resource is DeviceMemoryResource.from_registry(uuid)
    assert (pool.uuid, pool.is_mapped) == (uuid, True)
    assert _ipc.rebuild_pool(gpu.uuid, theirs.allocation_handle) is theirs
    pool.close()
    with pytest.raises(RuntimeError, match="was not found"):
        DeviceMemoryResource.from_registry(uuid)
