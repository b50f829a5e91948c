"""Sets that read and write the driver's own record of who may use some memory."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, MutableSet
from collections.abc import Set as AbstractSet
from typing import Any, Self, TypeVar

from cupola._core import Device, DeviceMemoryResource, ManagedBuffer
from cupola.core._host import Host

T = TypeVar("T")


class _LiveSet(MutableSet[T]):
    """Each change is checked as a whole and then made in one step."""

    __slots__ = ()

    @abstractmethod
    def _read(self) -> tuple[T, ...]: ...

    @abstractmethod
    def _write(self, members: Iterable[Any]) -> None: ...

    def _member(self, value: object) -> object:
        """The member that `value` stands for, if it stands for one."""
        return value

    @classmethod
    def _from_iterable(cls, values: Iterable[Any]) -> set[Any]:
        return set(values)

    def _members(self, *groups: Iterable[object]) -> list[object]:
        return [self._member(value) for group in groups for value in group]

    def __contains__(self, value: object) -> bool:
        return self._member(value) in self._read()

    def __iter__(self) -> Iterator[T]:
        return iter(self._read())

    def __len__(self) -> int:
        return len(self._read())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({set(self)!r})"

    def add(self, value: T | int) -> None:
        """Give `value` access."""
        self.update([value])

    def discard(self, value: T | int) -> None:
        """Take access from `value`, if it has it."""
        self.difference_update([value])

    def clear(self) -> None:
        """Take access from all."""
        self._write([])

    def update(self, *others: Iterable[T | int]) -> None:
        """Give access to all of `others`."""
        self._write([*self, *self._members(*others)])

    def difference_update(self, *others: Iterable[T | int]) -> None:
        """Take access from all of `others`."""
        unwanted = self._members(*others)
        self._write([member for member in self if member not in unwanted])

    def intersection_update(self, *others: Iterable[T | int]) -> None:
        """Take access from those that one of `others` lacks."""
        groups = [self._members(other) for other in others]
        self._write([member for member in self if all(member in group for group in groups)])

    def symmetric_difference_update(self, other: Iterable[T | int]) -> None:
        """Take access from those in `other` that have it, and give it to the rest of them."""
        self._write(set(self._members(other)).symmetric_difference(self))

    def __ior__(self, other: AbstractSet[Any]) -> Self:  # type: ignore[misc]
        self.update(other)
        return self

    def __iand__(self, other: AbstractSet[Any]) -> Self:
        self.intersection_update(other)
        return self

    def __isub__(self, other: AbstractSet[Any]) -> Self:
        self.difference_update(other)
        return self

    def __ixor__(self, other: AbstractSet[Any]) -> Self:  # type: ignore[misc]
        self.symmetric_difference_update(other)
        return self


class PeerAccessibleBySetProxy(_LiveSet[Device]):
    """The other GPUs that may use a pool's buffers. It takes devices and their numbers."""

    __slots__ = ("_resource",)

    def __init__(self, mr: DeviceMemoryResource) -> None:
        self._resource = mr

    def _read(self) -> tuple[Device, ...]:
        return self._resource._peers()

    def _write(self, members: Iterable[Any]) -> None:
        self._resource.peer_accessible_by = members

    def _member(self, value: object) -> object:
        devices = Device.get_all_devices()
        return devices[value] if isinstance(value, int) and 0 <= value < len(devices) else value


class AccessedBySetProxy(_LiveSet[Device | Host]):
    """Who keeps a managed buffer mapped wherever its pages are: GPUs, and the host as a whole."""

    __slots__ = ("_buffer",)

    def __init__(self, buf: ManagedBuffer) -> None:
        self._buffer = buf

    def _read(self) -> tuple[Device | Host, ...]:
        return self._buffer._accessed_by()

    def _write(self, members: Iterable[Any]) -> None:
        self._buffer.accessed_by = members
