"""Light forms of `dataclasses.dataclass` and `functools.cache`, whose imports take far longer than a search.

The classes still serve `dataclasses.fields`, `asdict` and `replace`, which import the rest on demand.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class _FromRealDataclass:
    """A class attribute that is copied, on first use, from a real dataclass with the same fields."""

    def __init__(self, cls: type, name: str, frozen: bool) -> None:
        self._cls, self._name, self._frozen = cls, name, frozen

    def __get__(self, instance: object, owner: type) -> object:
        import dataclasses

        real = dataclasses.make_dataclass(self._cls.__name__, self._cls.__annotations__.items(), frozen=self._frozen)
        value = getattr(real, self._name)
        setattr(self._cls, self._name, value)
        return value


def _values(self: Any) -> tuple[object, ...]:
    return tuple(getattr(self, name) for name in self.__match_args__)


def _equal(self: object, other: object) -> object:
    return _values(self) == _values(other) if type(other) is type(self) else NotImplemented


def _represent(self: Any) -> str:
    fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__match_args__)
    return f"{type(self).__qualname__}({fields})"


def _refuse_change(self: object, name: str, value: object = None) -> None:
    from dataclasses import FrozenInstanceError

    raise FrozenInstanceError(f"{type(self).__name__}.{name} cannot be changed")


def record(*, frozen: bool) -> Callable[[type], type]:
    """Give a class with annotated fields the methods that `dataclass(frozen=frozen)` would."""

    def complete(cls: type) -> type:
        names = tuple(cls.__annotations__)
        source = f"def __init__(self, {', '.join(names)}):\n  vars(self).update({', '.join(f'{n}={n}' for n in names)})"
        members: dict[str, object] = {
            "__module__": __package__,
            "__match_args__": names,
            "__eq__": _equal,
            "__repr__": _represent,
            "__hash__": (lambda self: hash(_values(self))) if frozen else None,
            **({"__setattr__": _refuse_change, "__delattr__": _refuse_change} if frozen else {}),
            **{
                name: _FromRealDataclass(cls, name, frozen) for name in ("__dataclass_fields__", "__dataclass_params__")
            },
        }
        exec(source + ("\n  self.__post_init__()" if hasattr(cls, "__post_init__") else ""), {}, members)
        for name, member in members.items():
            setattr(cls, name, member)
        return cls

    return complete


def cache(function: Callable[..., object]) -> object:
    """Remember each result that `function` returns, until `cache_clear()`. Threads that race get the same object."""
    results: dict[object, object] = {}
    counts = {"hits": 0, "misses": 0}

    def cached(*args: object, **kwargs: object) -> object:
        key = (*args, *kwargs.items())
        found = results.get(key, results)
        counts["misses" if found is results else "hits"] += 1
        return results.setdefault(key, function(*args, **kwargs)) if found is results else found

    def cache_clear() -> None:
        results.clear()
        counts.update(hits=0, misses=0)

    def cache_info() -> object:
        from functools import _CacheInfo

        return _CacheInfo(counts["hits"], counts["misses"], None, len(results))

    for name in ("__module__", "__name__", "__qualname__", "__doc__", "__annotations__"):
        setattr(cached, name, getattr(function, name))
    vars(cached).update(__wrapped__=function, cache_clear=cache_clear, cache_info=cache_info)
    return cached
