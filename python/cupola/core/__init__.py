"""Devices, streams, memory, programs and launches, under the names of `cuda.core`."""

from cupola._core import (
    LEGACY_DEFAULT_STREAM,
    PER_THREAD_DEFAULT_STREAM,
    Buffer,
    Context,
    CUDAError,
    Device,
    DeviceMemoryResource,
    Event,
    GraphMemoryResource,
    Kernel,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    Linker,
    ManagedBuffer,
    ManagedMemoryResource,
    MemoryResource,
    NVRTCError,
    ObjectCode,
    PinnedMemoryResource,
    Program,
    Stream,
    VirtualMemoryResource,
    launch,
)
from cupola._lazy import defer as _defer

# The release of cuda.core whose API this is. Programs branch on it.
__version__ = "1.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.core._compiler import LinkerOptions, ProgramOptions
    from cupola.core._host import Host
    from cupola.core._memory import (
        DeviceMemoryResourceOptions,
        ManagedMemoryResourceOptions,
        PinnedMemoryResourceOptions,
        VirtualMemoryResourceOptions,
    )
    from cupola.core._runtime import EventOptions, StreamOptions
del TYPE_CHECKING

_defer(
    globals(),
    {
        "VirtualMemoryResourceOptions": "cupola.core._memory",
        "utils": "cupola.core.utils",
        "graph": "cupola.core.graph",
        "ManagedMemoryResourceOptions": "cupola.core._memory",
        "PinnedMemoryResourceOptions": "cupola.core._memory",
        "DeviceMemoryResourceOptions": "cupola.core._memory",
        "LinkerOptions": "cupola.core._compiler",
        "ProgramOptions": "cupola.core._compiler",
        "Host": "cupola.core._host",
        "EventOptions": "cupola.core._runtime",
        "StreamOptions": "cupola.core._runtime",
    },
)

__all__ = [
    "LEGACY_DEFAULT_STREAM",
    "PER_THREAD_DEFAULT_STREAM",
    "Buffer",
    "CUDAError",
    "Context",
    "Device",
    "DeviceMemoryResource",
    "DeviceMemoryResourceOptions",
    "Event",
    "EventOptions",
    "GraphMemoryResource",
    "Host",
    "Kernel",
    "LaunchConfig",
    "LegacyPinnedMemoryResource",
    "Linker",
    "LinkerOptions",
    "ManagedBuffer",
    "ManagedMemoryResource",
    "ManagedMemoryResourceOptions",
    "MemoryResource",
    "NVRTCError",
    "ObjectCode",
    "PinnedMemoryResource",
    "PinnedMemoryResourceOptions",
    "Program",
    "ProgramOptions",
    "Stream",
    "StreamOptions",
    "VirtualMemoryResource",
    "VirtualMemoryResourceOptions",
    "launch",
]
