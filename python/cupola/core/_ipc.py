"""Pickles shared pools, buffers and events.

A plain pickle of a pool is just its UUID. multiprocessing also sends its file descriptor, and maps it on arrival.
Stored pickles name `look_up` and the functions that rebuild objects, so those must keep their names and arguments.
"""

from __future__ import annotations

from dataclasses import replace
from multiprocessing import context, reduction
from typing import Any
from uuid import UUID

from cupola import _core
from cupola._core import Buffer, Device, Event, IPCAllocationHandle
from cupola.core._errors import NotSharedError

Pool = _core.DeviceMemoryResource | _core.PinnedMemoryResource
Reduced = tuple[Any, ...]


def register_reducer(kind: type) -> None:
    """Teach multiprocessing, which goes by the exact class, to send pools of this one."""
    reduction.register(kind, _send_pool)


def _send_pool(pool: Pool) -> Reduced:
    return rebuild_pool, (Device(pool.device_id).uuid if pool.device_id >= 0 else "", pool.allocation_handle)


def rebuild_pool(gpu: str, handle: IPCAllocationHandle) -> _core.MemoryResource:
    return _core._open_pool(gpu, handle)


def look_up(kind: type[Pool], uuid: UUID) -> Pool:
    return kind.from_registry(uuid)


def _send_handle(handle: IPCAllocationHandle) -> Reduced:
    if handle.is_closed:
        raise RuntimeError("this IPCAllocationHandle has been closed")
    # A process that is being started gets the descriptor only later, when the handle could be gone.
    if (starting := context.get_spawning_popen()) is not None:
        vars(starting).setdefault("_cupola_handles", []).append(handle)
    return rebuild_handle, (reduction.DupFd(int(handle)), handle.uuid)


def rebuild_handle(descriptor: Any, uuid: UUID | None) -> IPCAllocationHandle:
    return IPCAllocationHandle._init(descriptor.detach(), uuid)


def rebuild_descriptor(kind: Any, reserved: bytes, fields: tuple[object, ...]) -> Any:
    return kind._init(reserved, *fields)


def rebuild_buffer(descriptor: _core.IPCBufferDescriptor, pool: Pool | _core.VirtualMemoryResource) -> Buffer:
    device = Device(pool.device_id if pool.device_id >= 0 else None)
    return Buffer.from_ipc_descriptor(pool, descriptor, stream=device.default_stream)


def pickle_virtual_descriptor(descriptor: Any) -> Reduced:
    more = {"owner_uuid": descriptor.owner_uuid} if descriptor.handle_type == "fabric" else {}
    return rebuild_virtual_descriptor, (descriptor.handles, descriptor.sizes, {"size": descriptor.size, **more})


def rebuild_virtual_descriptor(handles: Any, sizes: tuple[int, ...], fields: dict[str, Any]) -> Any:
    if "owner_uuid" in fields:
        return _core.VirtualMemoryFabricBufferDescriptor.from_handles(handles, sizes, **fields)
    return _core.VirtualMemoryFdBufferDescriptor.from_fds(handles, sizes, **fields)


def rebuild_virtual_resource(kind: Any, device: Device, config: Any, peers: tuple[Device, ...]) -> Any:
    return kind(device, replace(config, peers=tuple(each.device_id for each in peers)))


def rebuild_multicast(handle: IPCAllocationHandle, size: int, device_count: int) -> _core.MulticastObject:
    return _core.MulticastObject.from_allocation_handle(handle, size, device_count)


def pickle_event(event: Event) -> Reduced:
    if not event.is_ipc_enabled:
        raise NotSharedError("cannot pickle an Event that is not IPC-enabled; record one with ipc_enabled")
    return rebuild_event, (event.ipc_descriptor,)


def rebuild_event(descriptor: _core.IPCEventDescriptor) -> Event:
    return Event.from_ipc_descriptor(descriptor)


reduction.register(IPCAllocationHandle, _send_handle)
