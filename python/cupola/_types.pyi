"""Types that the native modules' stubs name. They exist only for type checkers."""

from typing import Any, Protocol, TypeAlias

from typing_extensions import Buffer as BufferProtocol

from cupola._core import Buffer, StridedMemoryView, Unchecked

class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

class SupportsCudaArrayInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...

Array: TypeAlias = Buffer | StridedMemoryView | Unchecked | SupportsDLPack | SupportsCudaArrayInterface | BufferProtocol
