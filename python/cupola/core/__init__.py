"""Devices, streams, memory, programs and launches, under the names of `cuda.core`."""

# ruff: noqa: F403, F405
from cupola import _core
from cupola._lazy import defer as _defer

# The release of cuda.core whose API this is. Programs branch on it.
__version__ = "1.3.1"

__all__ = [
    "HOST_COPY_FN",
    "LEGACY_DEFAULT_STREAM",
    "PER_THREAD_DEFAULT_STREAM",
    "AccessPolicyWindow",
    "Buffer",
    "CUDAError",
    "CUDAOutOfMemoryError",
    "CUDAWarning",
    "Context",
    "ContextOptions",
    "Device",
    "DeviceMemoryResource",
    "DeviceMemoryResourceOptions",
    "DeviceResources",
    "DeviceUpdatableNode",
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
    "MulticastObject",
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
    "VirtualMemoryBuffer",
    "VirtualMemoryFabricBufferDescriptor",
    "VirtualMemoryFdBufferDescriptor",
    "VirtualMemoryResource",
    "VirtualMemoryResourceOptions",
    "WorkqueueResource",
    "WorkqueueResourceOptions",
    "host_launch",
    "launch",
    "pack_host_copy_args",
]

# The names that are not native are imported on first use, from the first module here that has their start.
_HOMES = {
    "_compiler": ("Linker", "Program"),
    "_host": ("Host",),
    "_host_copy": ("HOST",),
    "_resources": ("Context", "SM", "Workqueue"),
    "_runtime": ("Event", "Stream"),
    "_tensor_map": ("TensorMap",),
    "_memory": ("",),
}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola._core import *
    from cupola.core import checkpoint as checkpoint
    from cupola.core import graph as graph
    from cupola.core import system as system
    from cupola.core import texture as texture
    from cupola.core import typing as typing
    from cupola.core import utils as utils
    from cupola.core._compiler import *
    from cupola.core._host import *
    from cupola.core._host_copy import HOST_COPY_FN
    from cupola.core._memory import *
    from cupola.core._resources import *
    from cupola.core._runtime import *
    from cupola.core._tensor_map import *
del TYPE_CHECKING

globals().update({name: getattr(_core, name) for name in __all__ if hasattr(_core, name)})
_defer(
    globals(),
    {name: f"cupola.core.{name}" for name in ["checkpoint", "graph", "system", "texture", "typing", "utils"]}
    | {
        name: next(f"cupola.core.{module}" for module, starts in _HOMES.items() if name.startswith(starts))
        for name in __all__
        if not hasattr(_core, name)
    },
)
