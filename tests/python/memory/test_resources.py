"""Buffers and resources as cuda.core has them: each test that takes `core` runs on both packages."""

import ctypes
import gc
import pickle
import weakref

import numpy as np
import pytest

import cupola.core
from cupola.bindings import driver


def contents(core, buffer, queue):
    pinned = core.LegacyPinnedMemoryResource().allocate(buffer.size)
    buffer.copy_to(pinned, stream=queue)
    queue.sync()
    return ctypes.string_at(int(pinned.handle), pinned.size)


def recording_resource(core, is_for_gpu=False):
    class Recording(core.MemoryResource):
        is_device_accessible = is_for_gpu
        is_host_accessible = True

        def __init__(self):  # Like nvmath's, it skips super().__init__().
            self.memory = ctypes.create_string_buffer(64)
            self.freed = []

        def allocate(self, size, *, stream):
            return core.Buffer.from_handle(ctypes.addressof(self.memory), size, self, stream=stream)

        def deallocate(self, ptr, size, *, stream):
            self.freed.append((size, stream))

        @property
        def device_id(self):
            raise LookupError("on no GPU")

    return Recording()


def test_a_buffer_describes_itself_until_closed(core, queue):
    device = core.Device()
    with device.allocate(24, stream=queue) as buffer:
        assert (buffer.size, buffer.device_id, buffer.owner) == (24, 0, None)
        assert buffer.is_device_accessible
        assert not (buffer.is_host_accessible or buffer.is_managed or buffer.is_mapped or buffer.is_closed)
        assert buffer.memory_resource is device.memory_resource
        assert isinstance(buffer.memory_resource, core.DeviceMemoryResource)
        assert repr(buffer) == f"<Buffer ptr={buffer.handle:#x} size=24>"
        assert weakref.ref(buffer)() is buffer
        assert len({buffer, core.Buffer.from_handle(buffer.handle, 24), core.Buffer.from_handle(buffer.handle, 8)}) == 2
    buffer.close()
    assert (buffer.is_closed, buffer.handle, buffer.size, buffer.memory_resource) == (True, 0, 0, None)
    with pytest.raises(RuntimeError, match="Buffer has been closed"):
        buffer.fill(0, stream=queue)


@pytest.mark.parametrize(
    ("value", "pattern"), [(7, b"\7"), (b"ab", b"ab"), (np.float32(1), b"\0\0\x80?"), (ctypes.c_uint16(1), b"\1\0")]
)
def test_fill_and_copy(core, queue, value, pattern):
    buffer = core.Device().allocate(8, stream=queue)
    buffer.fill(value, stream=queue)
    assert contents(core, buffer.copy_to(stream=queue), queue) == pattern * (8 // len(pattern))


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("core.Buffer()", RuntimeError),
        ("device.allocate(-1, stream=queue)", OverflowError),
        ("device.allocate(2**64, stream=queue)", OverflowError),
        ("device.allocate(1)", TypeError),
        ("device.allocate(1, stream=None)", TypeError),
        ("buffer.fill(256, stream=queue)", OverflowError),
        ("buffer.fill(1.0, stream=queue)", TypeError),
        ("buffer.fill(b'abc', stream=queue)", ValueError),
        ("buffer.fill(b'abcd', stream=queue)", ValueError),
        ("buffer.copy_from(device.allocate(7, stream=queue), stream=queue)", ValueError),
        ("buffer.copy_from(buffer, stream=queue, options={})", TypeError),
        ("buffer.copy_from(buffer, stream=core.LEGACY_DEFAULT_STREAM, options=utils.CopyOptions())", TypeError),
        ("buffer.set_deallocation_stream(None)", TypeError),
        ("buffer.ipc_descriptor", RuntimeError),
        ("pickle.dumps(buffer)", RuntimeError),
        ("core.Buffer.from_handle(8, 8, stream=queue)", ValueError),
        ("core.Buffer.from_handle(8, 8, device.memory_resource, owner=buffer)", ValueError),
        ("core.Buffer.from_handle(buffer.handle, 6).copy_to(stream=queue)", ValueError),
        ("core.MemoryResource().allocate(1, stream=queue)", TypeError),
        ("setattr(device, 'memory_resource', 3)", TypeError),
        ("core.DeviceMemoryResource(0, 3)", TypeError),
        ("core.PinnedMemoryResource({'numa_id': -1})", ValueError),
        ("core.ManagedMemoryResource({'preferred_location': -2})", ValueError),
        ("core.ManagedMemoryResource({'preferred_location_type': 'device'})", ValueError),
        ("core.ManagedMemoryResource({'preferred_location': 0, 'preferred_location_type': 'host'})", ValueError),
        ("core.ManagedMemoryResource({'preferred_location_type': 'moon'})", ValueError),
        ("core.GraphMemoryResource(0).allocate(1, stream=queue)", RuntimeError),
        ("setattr(core.GraphMemoryResource(0).attributes, 'used_mem_high', 1)", AttributeError),
        ("core.VirtualMemoryResource(0, {'granularity': 'fine'}).allocate(1)", ValueError),
        ("core.Host(-1)", ValueError),
        ("core.Host(0, is_numa_current=True)", ValueError),
        ("utils.CopyOptions(src_access_order='soon')", ValueError),
        ("utils.copy_batch(queue, buffer, [buffer])", TypeError),
        ("utils.copy_batch(queue, [], [])", ValueError),
        ("utils.copy_batch(queue, [buffer], [buffer], options='any')", ValueError),
        ("utils.copy_batch(queue, [buffer], [buffer] * 2)", ValueError),
        ("utils.copy_batch(queue, [buffer] * 2, [buffer] * 2, options=[utils.CopyOptions()])", ValueError),
        ("utils.copy_batch(core.LEGACY_DEFAULT_STREAM, [buffer], [buffer])", TypeError),
        ("utils.prefetch_batch(queue, [buffer], device)", ValueError),
        ("utils.discard_batch(queue, buffer)", TypeError),
    ],
)
def test_mistakes_raise_the_same_type(core, utils, queue, statement, error):
    device = core.Device()
    names = {"core": core, "utils": utils, "device": device, "queue": queue, "pickle": pickle}
    with pytest.raises(error):
        eval(statement, names | {"buffer": device.allocate(6, stream=queue)})


def test_a_python_resource_frees_its_buffers_on_their_streams(core, queue):
    resource, other = recording_resource(core), core.Device().create_stream()
    buffer = resource.allocate(8, stream=queue)
    assert buffer.memory_resource is resource
    assert buffer.is_host_accessible
    assert buffer.__dlpack_device__() == (1, 0)
    with pytest.raises(LookupError):
        buffer.device_id  # noqa: B018
    assert core.LegacyPinnedMemoryResource().device_id == -1
    # cuda.core keeps no stream for memory that only the host reaches.
    resource = recording_resource(core, is_for_gpu=True)
    resource.allocate(8, stream=queue)
    resource.allocate(9, stream=queue).close(other)
    resource.allocate(10, stream=queue).set_deallocation_stream(other)
    assert resource.freed == [(8, queue), (9, other), (10, other)]


def test_a_device_takes_another_resource(core, queue):
    device, resource = core.Device(), recording_resource(core, is_for_gpu=True)
    first = device.memory_resource
    device.memory_resource = resource
    try:
        assert device.allocate(3, stream=queue).memory_resource is device.memory_resource is resource
    finally:
        device.memory_resource = first
    assert resource.freed == [(3, queue)]


def test_a_subclass_of_the_legacy_resource_sees_its_frees(core):
    freed = []

    class Counting(core.LegacyPinnedMemoryResource):
        def deallocate(self, ptr, size, *, stream=None):
            freed.append(size)
            super().deallocate(ptr, size, stream=stream)

    Counting().allocate(12).close()
    assert freed == [12]


def test_a_buffer_keeps_its_owner_resource_and_stream(core):
    array, pool, queue = np.zeros(4), core.DeviceMemoryResource(0, {}), core.Device().create_stream()
    borrowed, pooled = core.Buffer.from_handle(array.ctypes.data, 32, owner=array), pool.allocate(4, stream=queue)
    watched, identity = weakref.ref(array), id(pool)
    queue.close()
    del array, pool, queue
    gc.collect()
    assert borrowed.owner is watched() is not None
    assert id(pooled.memory_resource) == identity
    assert (borrowed.device_id, borrowed.is_host_accessible, borrowed.is_device_accessible) == (-1, True, False)
    borrowed.close()
    assert watched() is None


@pytest.mark.parametrize(
    ("kind", "arguments", "device_id"), [("Device", (0,), 0), ("Pinned", (), -1), ("Managed", (), -1)]
)
@pytest.mark.parametrize("options", [None, {}])
def test_pools(core, queue, kind, arguments, device_id, options):
    pool = getattr(core, f"{kind}MemoryResource")(*arguments, options)
    assert (pool.device_id, pool.is_handle_owned, pool.uuid) == (device_id, options is not None, None)
    assert (pool.is_host_accessible, pool.is_managed) == (kind != "Device", kind == "Managed")
    attributes = pool.attributes
    buffer = pool.allocate(4096, stream=queue)
    assert type(buffer) is (core.ManagedBuffer if kind == "Managed" else core.Buffer)
    assert int(pool.handle) != 0
    pool.close()
    assert pool.is_closed
    assert attributes.used_mem_high >= attributes.used_mem_current >= 4096
    assert "reuse_allow_opportunistic=True" in repr(attributes)
    source = core.Device().allocate(4096, stream=queue)
    source.fill(3, stream=queue)
    assert contents(core, source.copy_to(buffer, stream=queue), queue) == b"\3" * 4096
    with pytest.raises(RuntimeError, match="has been closed"):
        pool.allocate(1, stream=queue)


@pytest.mark.fake
def test_peer_access_is_a_live_set(core):
    pool = core.DeviceMemoryResource(0, {})
    peers = pool.peer_accessible_by
    pool.peer_accessible_by = [0, 1]
    assert peers == {core.Device(1)}
    assert 1 in peers and 0 not in peers and "one" not in peers
    peers.discard(1)
    assert len(peers) == 0
    peers |= {1}
    peers ^= {core.Device(1)}
    peers.add(core.Device(1))
    assert peers | set() == {core.Device(1)}
    with pytest.raises(ValueError):
        peers.add(-1)
    peers.clear()
    assert list(pool.peer_accessible_by) == []


def test_hosts_are_singletons(core):
    hosts = [core.Host(), core.Host(1), core.Host.numa_current()]
    assert list(map(repr, hosts)) == ["Host()", "Host(numa_id=1)", "Host.numa_current()"]
    assert all(pickle.loads(pickle.dumps(host)) is host for host in hosts)


@pytest.fixture
def managed(core):
    """Two buffers from cuMemAllocManaged: the driver refuses some advice for a pool's memory."""
    pointers = [driver.cuMemAllocManaged(1 << 21, 1)[1] for _ in range(2)]
    yield [core.ManagedBuffer.from_handle(pointer, 1 << 21) for pointer in pointers]
    for pointer in pointers:
        driver.cuMemFree(pointer)


def test_managed_memory_takes_advice(core, utils, queue, managed):
    device, pool = core.Device(), core.ManagedMemoryResource({"preferred_location": 0})
    assert (pool.device_id, pool.preferred_location) == (0, ("device", 0))
    buffer, other = managed
    buffer.read_mostly = True
    assert buffer.read_mostly is True
    for location in (core.Host(), device):
        buffer.preferred_location = location
        assert buffer.preferred_location is location
    buffer.accessed_by = [device]
    buffer.accessed_by.add(core.Host())
    buffer.accessed_by.discard(device)
    assert set(buffer.accessed_by) == {core.Host()}
    with pytest.raises(ValueError):
        buffer.accessed_by.add(core.Host(0))
    with pytest.raises(TypeError):
        buffer.prefetch(0, stream=queue)
    buffer.discard_prefetch(device, stream=queue)
    utils.discard_batch(queue, [buffer, other])
    other.fill(4, stream=queue)
    utils.prefetch_batch(queue, [buffer, other], [device, core.Host()])
    queue.sync()
    assert ctypes.string_at(other.handle, 2) == b"\4\4"


def test_copy_batch(core, utils, queue):
    sources, targets = ([core.Device().allocate(size, stream=queue) for size in (2, 3)] for _ in range(2))
    for source in sources:
        source.fill(source.size, stream=queue)
    hints = utils.CopyOptions(src_location_hint=core.Device(), overlap_mode="prefer_overlap_with_compute")
    assert hints.overlap_mode is utils.MemcpyOverlapMode.PREFER_OVERLAP_WITH_COMPUTE
    utils.copy_batch(queue, sources, targets, options=[hints, utils.CopyOptions()])
    assert [contents(core, target, queue) for target in targets] == [b"\2\2", b"\3\3\3"]


def test_each_gpu_has_one_graph_resource(core):
    resource = core.GraphMemoryResource(core.Device())
    assert resource is core.GraphMemoryResource(0)
    resource.trim()
    resource.attributes.used_mem_high = 0
    assert (resource.device_id, resource.attributes.used_mem_current) == (0, 0)


def test_virtual_memory_keeps_its_contents_as_it_grows(gpu, stream):
    resource = cupola.core.VirtualMemoryResource(gpu, {"handle_type": None})
    buffer = resource.allocate(1, stream=stream)
    page = buffer.size
    buffer.fill(1, stream=stream)
    front, obstacles = buffer[:1], []
    for pages in (2, 3, 4):
        buffer = resource.modify_allocation(buffer, pages * page)
        buffer[-page:].fill(pages, stream=stream)
        obstacles.append(resource.allocate(1))
    assert buffer.memory_resource is resource
    alias = resource.modify_allocation(buffer, 1)
    assert alias is not buffer and alias.size == buffer.size
    alias.close()
    assert not buffer.is_closed and resource.modify_allocation(buffer, 9 * page).size == 9 * page > buffer.size
    with pytest.raises(ValueError, match="handle_type"):
        resource.modify_allocation(buffer, 9 * page, {"handle_type": "fabric"})
    assert buffer.copy_to(np.empty(4 * page, "u1"), stream=stream)[::page].tolist() == [1, 2, 3, 4]
    assert front.copy_to(bytearray(1), stream=stream) == b"\1"


def test_virtual_memory_on_the_host(gpu):
    resource = cupola.core.VirtualMemoryResource(gpu, {"location_type": "host_numa", "handle_type": None})
    assert (resource.device, resource.device_id, resource.is_host_accessible) == (None, -1, True)
    bytes_ = memoryview(resource.allocate(1))
    bytes_[-1] = 5
    assert bytes_[-1] == 5


def test_peers_given_as_an_iterator_serve_every_allocation(gpu):
    options = {"location_type": "host_numa", "handle_type": None, "peers": iter([0])}
    resource = cupola.core.VirtualMemoryResource(gpu, options)
    assert [resource.allocate(1).is_device_accessible for _ in range(2)] == [True, True]


def test_too_little_memory_is_a_memory_error(core, queue):
    with pytest.raises(core.CUDAOutOfMemoryError) as caught:
        core.Device().allocate(1 << 45, stream=queue)
    assert isinstance(caught.value, MemoryError) and isinstance(caught.value, core.CUDAError)


def test_a_failed_free_warns(core, queue):
    resource = recording_resource(core)
    resource.freed = None
    with pytest.warns(core.CUDAWarning):
        resource.allocate(8, stream=queue)


def test_a_pool_is_trimmed_to_its_live_buffers(core, queue):
    pool = core.DeviceMemoryResource(0, core.DeviceMemoryResourceOptions())
    pool.allocate(1 << 20, stream=queue).close()
    queue.sync()
    pool.trim(min_bytes_to_keep=0)
    assert pool.attributes.reserved_mem_current == 0


def test_the_last_prefetch_is_told(core, queue):
    # Memory that a pool hands out again remembers its last prefetch.
    buffer = core.ManagedMemoryResource(core.ManagedMemoryResourceOptions()).allocate(4096, stream=queue)
    assert buffer.last_prefetch_location is None
    buffer.prefetch(core.Device(0), stream=queue)
    queue.sync()
    assert buffer.last_prefetch_location == core.Device(0)


def test_a_pool_is_tuned_through_its_attributes(core, queue):
    pool = core.DeviceMemoryResource(0, core.DeviceMemoryResourceOptions())
    attributes = pool.attributes
    for name in "reuse_follow_event_dependencies", "reuse_allow_opportunistic", "reuse_allow_internal_dependencies":
        for value in False, True:
            setattr(attributes, name, value)
            assert getattr(attributes, name) is value
    attributes.release_threshold = 2**64 - 1
    pool.trim(2**64 - 1)
    assert attributes.release_threshold == 2**64 - 1
    attributes.release_threshold = 1 << 40
    pool.allocate(1 << 20, stream=queue).close()
    queue.sync()
    assert attributes.release_threshold == 1 << 40 and attributes.used_mem_high >= 1 << 20
    attributes.used_mem_high = attributes.reserved_mem_high = 0
    assert attributes.used_mem_high == 0
    with pytest.raises(AttributeError, match="only be set to zero"):
        attributes.used_mem_high = 1
    with pytest.raises((ValueError, OverflowError)):
        attributes.release_threshold = -1
