"""The structs of cuFile and NVML, and their NumPy views. NumPy is imported only when one of those is asked for."""

from collections.abc import Callable, Iterator
from importlib import import_module
from operator import index
from typing import Any, Self

from . import _native

_dtypes: dict[type, Any] = {}


def _numpy() -> Any:
    return import_module("numpy")


def _dtype(cls: type) -> Any:
    if cls not in _dtypes:
        _dtypes[cls] = _numpy().dtype(_native.layout(cls))
    return _dtypes[cls]


def as_array(memory: _native.Storage, dtype: object) -> Any:
    """A NumPy view of an array field."""
    return _numpy().frombuffer(memory, dtype)


def dtype_attributes(scope: dict[str, Any]) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A module's `__getattr__` and `__dir__`, which make each struct's `*_dtype` on first use."""
    classes = scope["_dtype_classes"]

    def get(name: str) -> Any:
        if name not in classes:
            raise AttributeError(f"module {scope['__name__']!r} has no attribute {name!r}")
        return _dtype(classes[name])

    return get, lambda: sorted({*scope, *classes})


class Record(_native.Storage):
    """A C struct. It starts zeroed, but for the version that NVML wants. `ptr` is its address."""

    __slots__ = ()

    def __new__(cls) -> Self:
        return _native.allocate(cls, 1)

    @classmethod
    def from_ptr(cls, ptr: int, readonly: bool = False, owner: object = None) -> Self:
        """A view of the struct at `ptr`, which keeps `owner` alive. With no owner, a copy."""
        view = cls._at(ptr, 1, owner, readonly)
        if owner is not None:
            return view
        copy = bytearray(view)
        return cls.from_buffer(memoryview(copy).toreadonly() if readonly else copy)

    @classmethod
    def from_buffer(cls, buffer: Any) -> Self:
        """A view of a contiguous buffer's memory."""
        view, size = memoryview(buffer), _native.sizeof(cls)
        count, rest = divmod(view.nbytes, size)
        if rest or not cls._can_hold(count):
            raise ValueError(f"a {cls.__name__} takes {size} bytes, and the buffer has {view.nbytes}")
        return _native.view(cls, _native.buffer_address(view), count, view, view.readonly)

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """A view of a NumPy array of this struct's dtype."""
        if isinstance(data, cls):
            return data
        if not isinstance(data, _numpy().ndarray):
            raise TypeError(f"data must be a NumPy array, not {type(data).__name__}")
        if data.dtype != _dtype(cls):
            raise ValueError(f"data must have the dtype of {cls.__name__}, not {data.dtype}")
        if not cls._can_hold(data.size) or not data.flags.c_contiguous:
            raise ValueError(f"a {cls.__name__} cannot view an array of shape {data.shape}, strides {data.strides}")
        return _native.view(cls, data.ctypes.data, data.size, data, not data.flags.writeable)

    @classmethod
    def _at(cls, ptr: int, count: int, owner: object, readonly: bool) -> Self:
        if not ptr:
            raise ValueError("ptr must not be null")
        return _native.view(cls, ptr, count, owner, readonly)

    @staticmethod
    def _can_hold(count: int) -> bool:
        return count == 1

    @property
    def ptr(self) -> int:
        """The address of the struct."""
        return self._address

    @property
    def _data(self) -> Any:
        return as_array(self, _dtype(type(self))).view(_numpy().recarray)

    def __int__(self) -> int:
        return self._address

    def __iter__(self) -> Iterator[Self]:
        return (self[position] for position in range(self._count))

    def __getitem__(self, key: int | str | slice) -> Any:
        """One struct of an array field, a run of them, or one field of each as a NumPy array."""
        if isinstance(key, str):
            return self._data[key]
        if isinstance(key, slice):
            return self.from_data(_numpy().require(self._data[key], requirements="C"))
        if not -self._count <= index(key) < self._count:
            raise IndexError(f"index {key} is out of range for {self._count} of {type(self).__name__}")
        address = self._address + index(key) % self._count * _native.sizeof(type(self))
        return _native.view(type(self), address, 1, self, False)

    def __setitem__(self, key: int | str | slice, value: Any) -> None:
        value = value._data if isinstance(value, Record) else value
        is_one = not isinstance(key, str | slice) and isinstance(value, _numpy().ndarray)
        self._data[key] = value.reshape(())[()] if is_one else value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and bytes(self) == bytes(other)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"cannot pickle this {type(self).__name__}: it may hold addresses of this process")

    def __repr__(self) -> str:
        several = "" if self._count == 1 else f"_Array_{self._count}"
        return f"<{type(self).__module__}.{type(self).__name__}{several} object at {id(self):#x}>"


class RecordArray(Record):
    """An array of C structs. A field reads as a NumPy column, or as a number if there is just one struct."""

    __slots__ = ()

    def __new__(cls, size: int = 1) -> Self:
        return _native.allocate(cls, size)

    @classmethod
    def from_ptr(cls, ptr: int, size: int = 1, readonly: bool = False, owner: object = None) -> Self:  # type: ignore[override]
        """A view of `size` structs at `ptr`, which keeps `owner` alive."""
        return cls._at(ptr, size, owner, readonly)

    @staticmethod
    def _can_hold(count: int) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles call from_buffer with these arguments.
        return type(self).from_buffer, (bytearray(self),)

    def __len__(self) -> int:
        return self._count

    def __int__(self) -> int:
        if self._count > 1:
            raise TypeError(f"int() is for a single {type(self).__name__}; an array's address is its .ptr")
        return self._address
