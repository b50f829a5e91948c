"""The plain-data classes of memory resources and copies."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from cupola._core import Device
from cupola.core._host import Host
from cupola.core.typing import (
    ManagedMemoryLocationType,
    VirtualMemoryAccessType,
    VirtualMemoryAllocationType,
    VirtualMemoryGranularityType,
    VirtualMemoryHandleType,
    VirtualMemoryLocationType,
)


@dataclass
class DeviceMemoryResourceOptions:
    """How to make a pool of device memory.

    With `ipc_enabled`, other processes may map it and its buffers. A `max_size` of 0 bytes leaves that to the driver.
    """

    ipc_enabled: bool = False
    max_size: int = 0


@dataclass
class PinnedMemoryResourceOptions:
    """How to make a pool of page-locked host memory.

    With `ipc_enabled`, other processes may map it and its buffers. A `max_size` of 0 bytes leaves that to the driver.
    Without `numa_id` the system chooses the node, and a shared pool goes on the one nearest to the current GPU.
    """

    ipc_enabled: bool = False
    max_size: int = 0
    numa_id: int | None = None


@dataclass
class ManagedMemoryResourceOptions:
    """How to make a pool of managed memory.

    `preferred_location` is a GPU's number, or -1 for the host. With the type "host" it must be None; with "host_numa"
    it is a NUMA node, by default the one nearest to the current GPU.
    """

    preferred_location: int | None = None
    preferred_location_type: ManagedMemoryLocationType | str | None = None


@dataclass
class VirtualMemoryResourceOptions:
    """How a VirtualMemoryResource makes and maps memory.

    Sizes are rounded up to the `granularity`. `handle_type` says how the memory could be exported. `addr_hint` and
    `addr_align` steer its address. Its own GPU gets `self_access`, and the GPUs in `peers` get `peer_access`. With the
    `location_type` "host_numa", `numa_id` is the node; None takes the one nearest to the GPU.
    """

    allocation_type: VirtualMemoryAllocationType | str = VirtualMemoryAllocationType.PINNED
    location_type: VirtualMemoryLocationType | str = VirtualMemoryLocationType.DEVICE
    handle_type: VirtualMemoryHandleType | str | None = VirtualMemoryHandleType.POSIX_FD
    granularity: VirtualMemoryGranularityType | str = VirtualMemoryGranularityType.RECOMMENDED
    gpu_direct_rdma: bool = False
    addr_hint: int | None = 0
    addr_align: int | None = None
    peers: Iterable[int] = ()
    self_access: VirtualMemoryAccessType | str | None = VirtualMemoryAccessType.READ_WRITE
    peer_access: VirtualMemoryAccessType | str | None = VirtualMemoryAccessType.READ_WRITE
    numa_id: int | None = None

    def __post_init__(self) -> None:
        self.peers = tuple(self.peers)


class MemcpySrcAccessOrder(StrEnum):
    """When a copy may read its source: after the stream's earlier work, before the call returns, or at any time."""

    STREAM = "stream"
    DURING_API_CALL = "during_api_call"
    ANY = "any"


class MemcpyOverlapMode(StrEnum):
    """Whether a copy should try to run beside kernels."""

    DEFAULT = "default"
    PREFER_OVERLAP_WITH_COMPUTE = "prefer_overlap_with_compute"


@dataclass(frozen=True)
class CopyOptions:
    """Hints for a copy. The locations say where managed or pageable memory probably is.

    A driver too old for them ignores them, except DURING_API_CALL, which is then refused.
    """

    src_access_order: MemcpySrcAccessOrder | str = "stream"
    src_location_hint: Device | Host | None = None
    dst_location_hint: Device | Host | None = None
    overlap_mode: MemcpyOverlapMode | str = "default"

    def __post_init__(self) -> None:
        for field, choices in (("src_access_order", MemcpySrcAccessOrder), ("overlap_mode", MemcpyOverlapMode)):
            value = getattr(self, field)
            if value not in list(choices):
                raise ValueError(f"invalid {field} {value!r}; choose from {', '.join(choices)}")
            vars(self)[field] = choices(value)
