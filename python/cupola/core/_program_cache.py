"""Caches that a program manages itself, for `Program.compile(cache=...)`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Self

from cupola._core import ObjectCode, _ProgramStore

_Key = bytes | str
_Value = bytes | bytearray | memoryview | ObjectCode


class ProgramCacheResource(ABC):
    """A map from keys to compiled images. A str key is its UTF-8, and an ObjectCode is stored as its bytes.

    There is no `in`, since an entry can go between the test and the read: use `get`.
    """

    @abstractmethod
    def __getitem__(self, key: _Key) -> bytes: ...

    @abstractmethod
    def __setitem__(self, key: _Key, value: _Value) -> None: ...

    @abstractmethod
    def __delitem__(self, key: _Key) -> None: ...

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def clear(self) -> None:
        """Remove every entry."""

    def get(self, key: _Key, default: bytes | None = None) -> bytes | None:
        """The bytes under `key`, or `default`."""
        try:
            return self[key]
        except KeyError:
            return default

    def update(self, items: Mapping[_Key, _Value] | Iterable[tuple[_Key, _Value]], /) -> None:
        """Store each of `items`, in order."""
        for key, value in items.items() if isinstance(items, Mapping) else items:
            self[key] = value

    def close(self) -> None:  # noqa: B027
        """Let go of whatever the cache holds open. The entries stay."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exc_type: object, exc_value: object, traceback: object) -> None:
        self.close()


class _StoredCache(ProgramCacheResource):
    _store: _ProgramStore

    def __getitem__(self, key: _Key) -> bytes:
        value = self._store.get(key)
        if value is None:
            raise KeyError(key)
        return value

    def __setitem__(self, key: _Key, value: _Value) -> None:
        self._store.put(key, value)

    def __delitem__(self, key: _Key) -> None:
        if not self._store.erase(key):
            raise KeyError(key)

    def __len__(self) -> int:
        return self._store.size()

    def clear(self) -> None:
        """Remove every entry."""
        self._store.clear()


class InMemoryProgramCache(_StoredCache):
    """A cache in this process's memory. Above `max_size_bytes`, the entries used longest ago are dropped."""

    def __init__(self, *, max_size_bytes: int | None = None) -> None:
        self._store = _ProgramStore.in_memory(max_size_bytes)


class FileStreamProgramCache(_StoredCache):
    """A cache of one bare image a file, which processes may share. By default it is in the user's cache folder.

    Above `max_size_bytes`, the entries used longest ago are dropped.
    """

    def __init__(self, path: str | PathLike[str] | None = None, *, max_size_bytes: int | None = None) -> None:
        self._store = _ProgramStore.on_disk(path, max_size_bytes)
