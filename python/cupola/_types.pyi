"""Types that the native modules' stubs name. They exist only for type checkers."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias
from uuid import UUID

from numpy import generic
from numpy.typing import DTypeLike
from typing_extensions import Buffer as _Buffer
from typing_extensions import TypeVar

from cupola._core import Buffer, Device, LaunchConfig, ObjectCode, Stream, StridedMemoryView, Unchecked
from cupola.bindings.driver import CUuuid
from cupola.core.typing import IsStreamType

BufferProtocol: TypeAlias = _Buffer | generic
GpuMapping: TypeAlias = Mapping[str, str] | Mapping[CUuuid, CUuuid] | Mapping[UUID, UUID]

class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

class SupportsCudaArrayInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...

class TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...

class TorchDevice(Protocol):
    @property
    def type(self) -> str: ...
    @property
    def index(self) -> int | None: ...

DeviceLike: TypeAlias = Device | int | str | TorchDevice
DType: TypeAlias = DTypeLike | TorchDType

Array: TypeAlias = Buffer | StridedMemoryView | Unchecked | SupportsDLPack | SupportsCudaArrayInterface | BufferProtocol
# What a copy is given and returns. Given nothing, it makes a Buffer.
Target = TypeVar("Target", bound=Array, default=Buffer)
Result = TypeVar("Result")

class SupportsStateDict(Protocol):
    def state_dict(self) -> Mapping[str, Any]: ...

Weights: TypeAlias = Mapping[str, Array] | SupportsStateDict

ModuleSource: TypeAlias = str | bytes | PathLike[str] | ObjectCode
ModuleSources: TypeAlias = ModuleSource | Sequence[ModuleSource]

# What `kernel[...]` takes: a grid and a block, or a config; then a stream and a size of shared memory.
LaunchKey: TypeAlias = LaunchConfig | tuple[int | tuple[int, ...] | LaunchConfig | Stream | IsStreamType | None, ...]
