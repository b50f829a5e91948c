"""Devices, streams, memory, programs and launches, under the names of `cuda.core`."""

from cupola._core import (
    LEGACY_DEFAULT_STREAM,
    PER_THREAD_DEFAULT_STREAM,
    Buffer,
    Context,
    CUDAError,
    Device,
    DeviceMemoryResource,
    DeviceResources,
    Event,
    GraphicsResource,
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
    SMResource,
    Stream,
    TensorMapDescriptor,
    VirtualMemoryResource,
    WorkqueueResource,
    launch,
)
from cupola._lazy import defer as _defer

# The release of cuda.core whose API this is. Programs branch on it.
__version__ = "1.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.core import checkpoint as checkpoint
    from cupola.core import system as system
    from cupola.core import texture as texture
    from cupola.core import typing as typing
    from cupola.core._compiler import LinkerOptions, ProgramOptions
    from cupola.core._host import Host
    from cupola.core._memory import (
        DeviceMemoryResourceOptions,
        ManagedMemoryResourceOptions,
        PinnedMemoryResourceOptions,
        VirtualMemoryResourceOptions,
    )
    from cupola.core._resources import ContextOptions, SMResourceOptions, WorkqueueResourceOptions
    from cupola.core._runtime import EventOptions, StreamOptions
    from cupola.core._tensor_map import (
        TensorMapDataType,
        TensorMapDescriptorOptions,
        TensorMapIm2ColWideMode,
        TensorMapInterleave,
        TensorMapL2Promotion,
        TensorMapOOBFill,
        TensorMapSwizzle,
    )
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
        "ContextOptions": "cupola.core._resources",
        "SMResourceOptions": "cupola.core._resources",
        "WorkqueueResourceOptions": "cupola.core._resources",
        "system": "cupola.core.system",
        "checkpoint": "cupola.core.checkpoint",
        "typing": "cupola.core.typing",
        "TensorMapDescriptorOptions": "cupola.core._tensor_map",
        "TensorMapDataType": "cupola.core._tensor_map",
        "TensorMapInterleave": "cupola.core._tensor_map",
        "TensorMapSwizzle": "cupola.core._tensor_map",
        "TensorMapL2Promotion": "cupola.core._tensor_map",
        "TensorMapOOBFill": "cupola.core._tensor_map",
        "TensorMapIm2ColWideMode": "cupola.core._tensor_map",
        "texture": "cupola.core.texture",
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
    "ContextOptions",
    "Device",
    "DeviceMemoryResource",
    "DeviceMemoryResourceOptions",
    "DeviceResources",
    "Event",
    "EventOptions",
    "GraphMemoryResource",
    "GraphicsResource",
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
    "SMResource",
    "SMResourceOptions",
    "Stream",
    "StreamOptions",
    "TensorMapDataType",
    "TensorMapDescriptor",
    "TensorMapDescriptorOptions",
    "TensorMapIm2ColWideMode",
    "TensorMapInterleave",
    "TensorMapL2Promotion",
    "TensorMapOOBFill",
    "TensorMapSwizzle",
    "VirtualMemoryResource",
    "VirtualMemoryResourceOptions",
    "WorkqueueResource",
    "WorkqueueResourceOptions",
    "launch",
]
