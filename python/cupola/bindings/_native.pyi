"""The tables and their marshaller."""

from collections.abc import Callable
from typing import Any, Generic, Self, SupportsInt, TypeVar, overload, type_check_only

_Given = TypeVar("_Given")
_Taken = TypeVar("_Taken")
_Storage = TypeVar("_Storage", bound=Storage)

@type_check_only
class Field(Generic[_Given, _Taken]):
    @overload
    def __get__(self, instance: None, owner: type, /) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type, /) -> _Given: ...
    def __set__(self, instance: object, value: _Taken, /) -> None: ...

class Handle:
    def __new__(cls, init_value: SupportsInt | None = 0, _ptr: int = 0) -> Self: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def getPtr(self) -> int: ...

class Storage:
    _address: int
    _count: int
    def __buffer__(self, flags: int, /) -> memoryview: ...

class Struct(Storage):
    def __new__(cls, _ptr: int = 0, **fields: Any) -> Self: ...
    def getPtr(self) -> int: ...

def populate(library: str, scope: dict[str, Any], /) -> None:
    """Adds a library's types, constants and functions to a module's globals."""

def sizeof(objType: type) -> int:
    """The size in bytes of the C type that a handle's or struct's class stands for."""

def allocate(cls: type[_Storage], count: int, /) -> _Storage:
    """`count` zeroed structs."""

def view(cls: type[_Storage], address: int, count: int, owner: object, readonly: bool, /) -> _Storage:
    """`count` structs at an address, in memory that `owner` holds."""

def buffer_address(buffer: object, /) -> int:
    """Where a contiguous buffer starts."""

def layout(cls: type, /) -> dict[str, Any]:
    """A struct's fields, in the form that `numpy.dtype` takes."""

def is_opaque(value: object, /) -> bool:
    """Whether the value is a handle to one of a library's objects."""

def address(function: Callable[..., Any], /) -> int:
    """The address of the C function behind a function, or 0 where the library lacks it."""

def prototype(function: Callable[..., Any], /) -> str:
    """The C declaration behind a function."""

def substitute(function: Callable[..., Any], address: int, /) -> None:
    """Makes a function call the C function at `address` instead of the library's. 0 undoes that."""

def explain_cufile() -> str:
    """Why the call that has just failed on this thread was refused, or what cuFile logged. May be empty."""

def meaning(library: str, status: int, /) -> str:
    """What a status of the driver or of NVRTC means."""
