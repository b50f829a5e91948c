"""Pickles shared pools, buffers and events, and keeps the registry through which a buffer finds its pool.

A plain pickle of a pool is just its UUID. multiprocessing also sends its file descriptor, and maps it on arrival.
Pickles name the `rebuild_` functions and `look_up`, so those must keep their names and arguments.
"""

from __future__ import annotations

from multiprocessing import reduction
from typing import Any
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

from cupola._core import (
    Buffer,
    Device,
    DeviceMemoryResource,
    Event,
    IPCAllocationHandle,
    IPCBufferDescriptor,
    IPCEventDescriptor,
    PinnedMemoryResource,
    _device_with_uuid,
)
from cupola.core._errors import NotSharedError

Pool = DeviceMemoryResource | PinnedMemoryResource
Reduced = tuple[Any, ...]

_registered: WeakValueDictionary[object, Pool] = WeakValueDictionary()
# The pools made in this process, for buffers that a worker sends back.
_originals: WeakValueDictionary[object, Pool] = WeakValueDictionary()


def _open_pool(pools: WeakValueDictionary[object, Pool], uuid: object) -> Pool | None:
    pool = pools.get(uuid)
    return None if pool is None or pool.is_closed else pool


def note_class(kind: type) -> None:
    """Teach multiprocessing, which goes by the exact class, to send pools of this one."""
    reduction.register(kind, _send_resource)


def note_original(pool: Pool) -> UUID:
    """Give a new pool its UUID."""
    uuid = uuid4()
    _originals[uuid] = pool
    note_class(type(pool))
    return uuid


def register(pool: Pool, uuid: object) -> Pool:
    """Register `pool`, unless another has the UUID already. Returns the one that has it."""
    if known := _open_pool(_registered, uuid):
        return known
    if pool.uuid not in (None, uuid):
        raise ValueError(f"this pool's UUID is {pool.uuid}, so it cannot be registered as {uuid}")
    _registered[uuid] = pool
    return pool


def find(kind: type, uuid: object) -> Pool | None:
    """The pool registered under `uuid`, if there is one."""
    pool = _open_pool(_registered, uuid)
    if pool is not None and not isinstance(pool, kind):
        raise TypeError(f"the registry contains a {type(pool).__name__} for {uuid}, not a {kind.__name__}")
    return pool


def look_up(kind: type, uuid: object) -> Pool:
    """The pool registered under `uuid`."""
    if pool := find(kind, uuid):
        return pool
    raise RuntimeError(f"Memory resource {uuid} was not found in this process; send it by multiprocessing first")


def _kind(pool: Pool) -> type:
    return DeviceMemoryResource if isinstance(pool, DeviceMemoryResource) else PinnedMemoryResource


def pickle_resource(pool: Pool) -> Reduced:
    if pool.allocation_handle.uuid is None:
        raise RuntimeError("this pool was mapped from a bare descriptor, so it has no UUID; register() it first")
    return look_up, (_kind(pool), pool.uuid)


def _send_resource(pool: Pool) -> Reduced:
    gpu = Device(pool.device_id).uuid if pool.device_id >= 0 else None
    return rebuild_resource, (gpu, pool.allocation_handle)


def rebuild_resource(gpu: str | None, handle: IPCAllocationHandle) -> Pool:
    if original := _open_pool(_originals, handle.uuid):
        return original
    if gpu is None:
        return PinnedMemoryResource.from_allocation_handle(handle)
    return DeviceMemoryResource.from_allocation_handle(_device_with_uuid(gpu), handle)


def _send_handle(handle: IPCAllocationHandle) -> Reduced:
    if handle.is_closed:
        raise RuntimeError("this IPCAllocationHandle has been closed")
    return rebuild_handle, (reduction.DupFd(int(handle)), handle.uuid)


def rebuild_handle(descriptor: Any, uuid: UUID | None) -> IPCAllocationHandle:
    return IPCAllocationHandle._init(descriptor.detach(), uuid)


def rebuild_descriptor(kind: Any, reserved: bytes, fields: tuple[object, ...]) -> Any:
    return kind._init(reserved, *fields)


def pickle_buffer(buffer: Buffer) -> Reduced:
    return rebuild_buffer, (buffer.ipc_descriptor, buffer.memory_resource)


def rebuild_buffer(descriptor: IPCBufferDescriptor, pool: Pool) -> Buffer:
    device = Device(pool.device_id if pool.device_id >= 0 else None)
    return Buffer.from_ipc_descriptor(pool, descriptor, stream=device.default_stream)


def pickle_event(event: Event) -> Reduced:
    if not event.is_ipc_enabled:
        raise NotSharedError("cannot pickle an Event that is not IPC-enabled; record one with ipc_enabled")
    return rebuild_event, (event.ipc_descriptor,)


def rebuild_event(descriptor: IPCEventDescriptor) -> Event:
    return Event.from_ipc_descriptor(descriptor)


reduction.register(IPCAllocationHandle, _send_handle)
note_class(DeviceMemoryResource)
note_class(PinnedMemoryResource)
