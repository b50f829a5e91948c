"""What a function gets for a number while it is recorded. A launch takes it unread, and any other use reads it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from cupola import _core


def plain(value: Any) -> Any:
    """A value with the numbers that its stand-ins stand for."""
    if issubclass(type(value), Number):
        return value._read()
    if type(value) is slice:
        return slice(*plain([value.start, value.stop, value.step]))
    if type(value) is dict:
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(plain, value))
    return type(value)(map(plain, value)) if type(value) in (list, tuple, frozenset) else value


class Number(_core._Number):
    def __init__(self, recorder: _core._Recorder, index: int, value: Any) -> None:
        super().__init__(recorder, index, value)
        self._index, self._type = index, type(value)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._type

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self._type, name):
            raise AttributeError(f"'{self._type.__name__}' object has no attribute '{name}'")
        return getattr(self._read(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        import numpy

        return numpy.array(self._read(), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(ufunc, method)(*plain(args), **plain(kwargs))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return function(*plain(args), **plain(kwargs))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return operator.getitem, ((self._read(),), 0)


class Integer(Number):
    def __index__(self) -> int:
        return operator.index(self._read())


def _forward(function: Callable[..., Any], is_reflected: bool = False) -> Callable[..., Any]:
    def method(*args: Any) -> Any:
        return function(*plain(args[::-1] if is_reflected else args))

    return method


_BINARY: dict[str, Any] = {"divmod": divmod, "pow": pow, "and": operator.and_, "or": operator.or_} | {
    name: getattr(operator, name)
    for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "lshift", "rshift", "xor")
}
_OTHERS: list[Any] = [bool, int, float, complex, str, repr, format, hash, abs, round, math.trunc, math.floor, math.ceil]
_OTHERS += [getattr(operator, name) for name in ("neg", "pos", "invert", "eq", "ne", "lt", "le", "gt", "ge")]
for _name, _function in _BINARY.items():
    setattr(Number, f"__{_name}__", _forward(_function))
    setattr(Number, f"__r{_name}__", _forward(_function, is_reflected=True))
for _other in _OTHERS:
    setattr(Number, f"__{_other.__name__}__", _forward(_other))


def stand_in_for(recorder: _core._Recorder, index: int, value: Any) -> Number:
    return (Integer if hasattr(value, "__index__") else Number)(recorder, index, value)
