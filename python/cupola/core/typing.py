"""The enums and type aliases of `cupola.core`. Wherever an enum is taken, so is its string."""

from collections.abc import Sequence as _Sequence
from enum import StrEnum as _StrEnum
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Literal as _Literal
from typing import Protocol as _Protocol

from cupola import _core
from cupola._lazy import export as _export

if _TYPE_CHECKING:
    from cupola.core._aliases import DevicePointerType as DevicePointerType

DeviceResourcesType = _Sequence[_core.SMResource | _core.WorkqueueResource]
ProcessStateType = _Literal["running", "locked", "checkpointed", "failed"]


class IsStreamType(_Protocol):
    """Another library's stream."""

    def __cuda_stream__(self) -> tuple[int, int]:
        """(0, the address of the CUstream)."""
        ...


class SourceCodeType(_StrEnum):
    """The language of a program's source."""

    CXX = "c++"
    PTX = "ptx"
    NVVM = "nvvm"


class ObjectCodeFormatType(_StrEnum):
    """The form of compiled code."""

    PTX = "ptx"
    CUBIN = "cubin"
    LTOIR = "ltoir"
    FATBIN = "fatbin"
    OBJECT = "object"
    LIBRARY = "library"


class CompilerBackendType(_StrEnum):
    """The library that compiles or links."""

    NVRTC = "NVRTC"
    NVVM = "NVVM"
    NVJITLINK = "nvJitLink"
    DRIVER = "driver"


class PCHStatusType(_StrEnum):
    """What became of a request for a precompiled header."""

    CREATED = "created"
    NOT_ATTEMPTED = "not_attempted"
    FAILED = "failed"


class GraphConditionalType(_StrEnum):
    """How a conditional node runs its bodies."""

    IF = "if"
    WHILE = "while"
    SWITCH = "switch"


class GraphMemoryType(_StrEnum):
    """Where a graph's allocation lives."""

    DEVICE = "device"
    HOST = "host"
    MANAGED = "managed"


class ManagedMemoryLocationType(_StrEnum):
    """The kind of place where managed memory prefers to live."""

    DEVICE = "device"
    HOST = "host"
    HOST_NUMA = "host_numa"


class AccessProperty(_StrEnum):
    """How long the L2 cache keeps a line."""

    NORMAL = "normal"
    STREAMING = "streaming"
    PERSISTING = "persisting"


class MemSyncDomain(_StrEnum):
    """Whose traffic a kernel's fences wait for."""

    STANDARD = "standard"
    REMOTE = "remote"


class ClusterSizeMode(_StrEnum):
    """Whether a cluster may have more than 8 blocks."""

    REQUIRE_PORTABLE = "require_portable"
    ALLOW_NON_PORTABLE = "allow_non_portable"


class SharedMemoryMode(_StrEnum):
    """How much shared memory a block may have."""

    REQUIRE_PORTABLE = "require_portable"
    ALLOW_NON_PORTABLE = "allow_non_portable"
    ALLOW_OVERSIZED = "allow_oversized"
    PREFER_OVERSIZED = "prefer_oversized"


class VirtualMemoryHandleType(_StrEnum):
    """How virtual memory can be handed to another process."""

    POSIX_FD = "posix_fd"
    WIN32_KMT = "win32_kmt"
    FABRIC = "fabric"


class VirtualMemoryLocationType(_StrEnum):
    """The kind of place that backs virtual memory."""

    DEVICE = "device"
    HOST = "host"
    HOST_NUMA = "host_numa"
    HOST_NUMA_CURRENT = "host_numa_current"


class VirtualMemoryGranularityType(_StrEnum):
    """The unit to which virtual allocations are rounded up."""

    MINIMUM = "minimum"
    RECOMMENDED = "recommended"


class VirtualMemoryAccessType(_StrEnum):
    """What a GPU may do with virtual memory."""

    READ_WRITE = "rw"
    READ = "r"


class VirtualMemoryAllocationType(_StrEnum):
    """Whether virtual memory stays in one place or migrates."""

    PINNED = "pinned"
    MANAGED = "managed"


class ArrayFormatType(_StrEnum):
    """The type of one channel of a texel."""

    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    FLOAT16 = "float16"
    FLOAT32 = "float32"


class AddressModeType(_StrEnum):
    """What a texture gives for coordinates outside it."""

    WRAP = "wrap"
    CLAMP = "clamp"
    MIRROR = "mirror"
    BORDER = "border"


class FilterModeType(_StrEnum):
    """Whether a texture gives the nearest texel or blends its neighbours."""

    POINT = "point"
    LINEAR = "linear"


class ReadModeType(_StrEnum):
    """Whether a texture gives integers as they are, or scaled to [0, 1] or [-1, 1]."""

    ELEMENT_TYPE = "element_type"
    NORMALIZED_FLOAT = "normalized_float"


class WorkqueueSharingScopeType(_StrEnum):
    """Whether a green context shares the GPU's work queues or gets its own where possible."""

    DEVICE_CTX = "device_ctx"
    GREEN_CTX_BALANCED = "green_ctx_balanced"


_export(globals(), {"DevicePointerType": "cupola.core._aliases"})
