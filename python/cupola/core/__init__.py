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
    Kernel,
    LaunchConfig,
    LegacyPinnedMemoryResource,
    ManagedMemoryResource,
    MemoryResource,
    NVRTCError,
    ObjectCode,
    PinnedMemoryResource,
    Program,
    Stream,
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
    )
    from cupola.core._runtime import EventOptions, StreamOptions
del TYPE_CHECKING

_defer(
    globals(),
    {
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
    "Host",
    "Kernel",
    "LaunchConfig",
    "LegacyPinnedMemoryResource",
    "LinkerOptions",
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
    "launch",
]
