"""Virtual memory between processes, and multicast."""

import copy
import ctypes
import importlib
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import cupola
from cupola.bindings import driver
from harness import run_python

SCRIPT = """
import ctypes, importlib, multiprocessing, sys
core = importlib.import_module(sys.argv[1])
device = core.Device(0)
device.set_current()
stream = device.create_stream()

def ends(buffer):
    pinned = core.LegacyPinnedMemoryResource().allocate(buffer.size)
    buffer.copy_to(pinned, stream=stream)
    stream.sync()
    return [ctypes.string_at(int(pinned.handle) + at, 1)[0] for at in (0, buffer.size - 1)]

def increment(buffer):
    assert isinstance(buffer, core.VirtualMemoryBuffer) and buffer.is_mapped
    buffer.fill(ends(buffer)[1] + 1, stream=stream)
    stream.sync()

def serve(argument, inbox):
    increment(argument)
    increment(inbox.get())
    increment(core.Buffer.from_ipc_descriptor(core.VirtualMemoryResource(device), inbox.get(), stream=stream))

if __name__ == "__main__":
    resource = core.VirtualMemoryResource(device)
    first = resource.allocate(1, stream=stream)
    buffer = resource.modify_allocation(first, first.size + 1)
    buffer.fill(7, stream=stream)
    stream.sync()
    context = multiprocessing.get_context("spawn")
    inbox = context.Queue()
    child = context.Process(target=serve, args=(buffer, inbox))
    child.start()
    inbox.put(buffer)
    inbox.put(buffer.ipc_descriptor)
    child.join()
    print(child.exitcode, ends(buffer))
"""


def test_a_grown_buffer_crosses_to_another_process(package, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert run_python(tmp_path / "script.py", package).stdout == "0 [10, 10]\n"


def test_a_descriptor_owns_its_file_descriptors(core, queue):
    resource = core.VirtualMemoryResource(0)
    buffer = resource.allocate(1, stream=queue)
    descriptor = buffer.ipc_descriptor
    kind = type(descriptor)
    assert (descriptor.handle_type, descriptor.size, descriptor.sizes) == ("posix_fd", buffer.size, (buffer.size,))
    assert kind.__name__ == "VirtualMemoryFdBufferDescriptor" and resource.is_ipc_enabled
    assert "IPCBufferDescriptor" in [base.__name__ for base in kind.__mro__]
    again = kind.from_fds(descriptor.fds, descriptor.sizes, size=5)
    assert again.size == 5 and again.fds != descriptor.fds == tuple(map(int, descriptor.handles))
    for sizes, size in ([], None), ([0], None), ([-1], None), ([4], 5):
        with pytest.raises(ValueError):
            kind.from_fds(descriptor.fds, sizes, size=size)
    with pytest.raises((TypeError, RuntimeError)):
        pickle.dumps(descriptor)
    (number,) = descriptor.fds
    del descriptor
    with pytest.raises(OSError):
        kind.from_fds([number], again.sizes)

    imported = core.Buffer.from_ipc_descriptor(resource, again, stream=queue)
    assert imported.size == 5 and imported.is_mapped and not buffer.is_mapped
    for unshared in imported, core.VirtualMemoryResource(0, {"handle_type": None}).allocate(1, stream=queue):
        with pytest.raises(RuntimeError):
            unshared.ipc_descriptor  # noqa: B018
    with pytest.raises(TypeError):
        core.Buffer.from_ipc_descriptor(core.DeviceMemoryResource(0), again, stream=queue)


def test_closing_a_descriptors_handle_closes_the_file(core, queue):
    resource = core.VirtualMemoryResource(0)
    descriptor = resource.allocate(1, stream=queue).ipc_descriptor
    (handle,), (number,) = descriptor.handles, descriptor.fds
    assert type(descriptor).from_fds([handle], descriptor.sizes).handles[0] is handle
    handle.close()
    with pytest.raises(OSError):
        os.fstat(number)
    with pytest.raises(ValueError):
        core.Buffer.from_ipc_descriptor(resource, descriptor, stream=queue)


def test_buffers_grown_from_one_share_only_its_memory(core, queue):
    resource = core.VirtualMemoryResource(0, core.VirtualMemoryResourceOptions(peers=[0]))
    first = resource.allocate(1, stream=queue)
    assert resource.config.peers == (0,)

    def grow(value):
        core.Device(0).set_current()
        grown = resource.modify_allocation(first, (1 + value) * first.size)
        core.Buffer.from_handle(int(grown.handle) + first.size, value * first.size).fill(value, stream=queue)
        return grown

    with ThreadPoolExecutor(4) as pool:
        buffers = list(pool.map(grow, range(1, 9)))
    host = core.LegacyPinnedMemoryResource().allocate(1)
    for value, grown in enumerate(buffers, 1):
        core.Buffer.from_handle(int(grown.handle) + first.size, 1).copy_to(host, stream=queue)
        queue.sync()
        assert (grown.size, ctypes.string_at(int(host.handle), 1)[0]) == ((1 + value) * first.size, value)
    assert resource.modify_allocation(first, 1).size == first.size


def test_fabric_handles_are_plain_data(package):
    home = "cuda.core._memory._ipc" if package == "cuda.core" else package
    importlib.import_module(package)
    kind = importlib.import_module(home).VirtualMemoryFabricBufferDescriptor
    descriptor = kind.from_handles([b"a" * 64, b"b" * 64], [4, 8], size=9, owner_uuid="x")
    loaded = pickle.loads(pickle.dumps(descriptor))
    assert loaded == descriptor != kind.from_handles([b"a" * 64, b"c" * 64], [4, 8], size=9, owner_uuid="x")
    assert (loaded.handle_type, loaded.handles[1], loaded.size, loaded.owner_uuid) == ("fabric", b"b" * 64, 9, "x")
    with pytest.raises(ValueError):
        kind.from_handles([b"short"], [4])


def test_a_resource_pickles_with_its_options(core):
    resource = core.VirtualMemoryResource(0, core.VirtualMemoryResourceOptions(granularity="minimum", peers=[0]))
    loaded = pickle.loads(pickle.dumps(resource))
    assert (loaded.device_id, loaded.config.granularity, tuple(loaded.config.peers)) == (0, "minimum", (0,))


def test_a_slice_is_shared_only_from_the_start(stream):
    buffer = cupola.core.VirtualMemoryResource(0).allocate(1, stream=stream)
    assert buffer[:8].ipc_descriptor.size == 8
    with pytest.raises(ValueError, match="only from its start"):
        buffer[8:].ipc_descriptor  # noqa: B018


def test_a_mapping_of_the_programs_own_is_freed(gpu, stream):
    gpu.set_current()
    resource, cu = cupola.core.VirtualMemoryResource(0), driver.checked
    model = resource.allocate(1, stream=stream)
    memory = cu.cuMemRetainAllocationHandle(model.handle)
    start = cu.cuMemAddressReserve(model.size, 0, 0, 0)
    cu.cuMemMap(start, model.size, 0, memory, 0)
    cu.cuMemRelease(memory)
    cupola.core.Buffer.from_handle(int(start), model.size, mr=resource).close()
    assert driver.cuMemRetainAllocationHandle(int(start))[0] != 0
    with pytest.raises(ValueError, match="no allocation"):
        resource.deallocate(model.handle + 8, 8)


def test_a_multicast_object_binds_each_gpu_and_unbinds_it(fake):
    gpus = cupola.core.Device.get_all_devices()[:2]
    for gpu in gpus:
        fake.set_attribute(gpu.device_id, int(driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED), 1)
    descriptors = len(os.listdir("/proc/self/fd"))
    with cupola.core.MulticastObject(100, 2) as group:
        other = copy.copy(group)
        for gpu in gpus:
            group.add_device(gpu)
        local, multicast = group.bind(stream=gpus[1].default_stream)
    assert (other.size, other.device_count, local.size, multicast.device_id) == (2 << 20, 2, 2 << 20, 1)
    local.fill(3, stream=gpus[1].default_stream)
    assert bytes(local[:2].copy_to(bytearray(2), stream=gpus[1].default_stream)) == b"\3\3"
    assert "MemoryResource" in repr(local.memory_resource)
    del local, multicast, other
    assert any(call.startswith("cuMulticastUnbind device=1") for call in fake.calls())
    assert len(os.listdir("/proc/self/fd")) == descriptors


def test_multicast_says_what_it_lacks(gpu):
    if not gpu.properties.multicast_supported:
        with pytest.raises(RuntimeError, match="NVSwitch"):
            cupola.core.MulticastObject(1, 2)
        return
    group = cupola.core.MulticastObject(1, 2)
    group.add_device(gpu)
    with pytest.raises(RuntimeError, match="only 1 of"):
        group.bind(stream=gpu.default_stream)
    assert copy.copy(group).size == group.size >= 1
