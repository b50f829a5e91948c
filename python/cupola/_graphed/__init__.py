"""cupola.graphed: records a function's launches once, and replays them as one CUDA graph."""

from __future__ import annotations

import functools
import itertools
import threading
import types
from collections.abc import Callable, Hashable
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar, overload

from cupola import _core
from cupola._graphed.record import record
from cupola._graphed.structure import flatten

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class CacheInfo(NamedTuple):
    """As for functools.lru_cache. Each miss is a recording."""

    hits: int
    misses: int
    maxsize: int
    currsize: int


class Graphed(Generic[Parameters, Result]):
    """What `graphed` gives. `__wrapped__` is the plain function."""

    __module__ = "cupola"
    __wrapped__: Callable[Parameters, Result]

    def __init__(self, function: Callable[Parameters, Result], maxsize: int) -> None:
        functools.update_wrapper(self, function, updated=())
        self._maxsize = maxsize
        self._cache = _core._RecordingCache(maxsize)
        self._record_flat = functools.partial(record, function, None)
        # A number for each way in which the latest calls' arguments were put together. None is used twice.
        self._structures: dict[Hashable, int] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    def __call__(self, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        result: Result = NotImplemented if kwargs else self._cache.call(0, args, self._record_flat)
        if result is not NotImplemented:
            return result
        if self._cache.is_bypassed():
            return self.__wrapped__(*args, **kwargs)
        structure, leaves = flatten((args, kwargs))
        with self._lock:
            number = self._structures[structure] = self._structures.pop(structure, 0) or next(self._numbers)
            if len(self._structures) > self._maxsize:
                del self._structures[next(iter(self._structures))]
        result = self._cache.call(number, leaves, functools.partial(record, self.__wrapped__, structure))
        return result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        # As a decorator's result it is found by its name, since that name no longer means the function.
        module = __import__(self.__module__, fromlist=["_"])
        is_named = getattr(module, getattr(self, "__qualname__", ""), None) is self
        return self.__qualname__ if is_named else (Graphed, (self.__wrapped__, self._maxsize))  # type: ignore[attr-defined]

    def __repr__(self) -> str:
        return f"cupola.graphed({self.__wrapped__!r})"

    def cache_info(self) -> CacheInfo:
        """How often it has replayed and recorded, and how many recordings it keeps."""
        return CacheInfo(*self._cache.info())

    def cache_clear(self) -> None:
        """Forget the recordings, so that the next call reads the globals again."""
        self._cache.clear()


@overload
def graphed(function: Callable[Parameters, Result], /, *, maxsize: int = 32) -> Graphed[Parameters, Result]: ...
@overload
def graphed(*, maxsize: int = 32) -> Callable[[Callable[Parameters, Result]], Graphed[Parameters, Result]]: ...
def graphed(function: Any = None, /, *, maxsize: int = 32) -> Any:
    """Replay a function's launches, copies and fills as one CUDA graph, with each call's own arrays and numbers.

    The function runs only to be recorded: at the first call, and again for another shape, type or value that its Python
    reads. Globals are read then. Up to `maxsize` recordings are kept. What cannot be recorded raises RecordingError.
    """
    if not isinstance(maxsize, int) or maxsize < 1:
        raise ValueError(f"maxsize must be an int of at least 1, not {maxsize!r}")
    if function is None:
        return functools.partial(graphed, maxsize=maxsize)
    if not callable(function):
        raise TypeError(f"graphed takes a function, not {function!r}")
    return Graphed(function, maxsize)
