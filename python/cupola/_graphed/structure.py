"""Takes nested values apart into their arrays and numbers, and a hashable structure that has the rest."""

from __future__ import annotations

import ctypes
import dataclasses
import enum
import numbers
import pathlib
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

from cupola import _core
from cupola._graphed.number import Number, plain

_DEEPEST = 64
_ARRAY_PROTOCOLS = "__dlpack__", "__cuda_array_interface__", "__array_interface__"
# What cannot change, or counts as a global.
_CONSTANTS = (
    type(None), str, bytes, enum.Enum, type, types.FunctionType, types.BuiltinFunctionType, types.ModuleType,
    type(...), _core.Kernel, _core.ModuleKernel, _core.Module,
)  # fmt: skip
# Their repr tells all of their value.
_SPELLED = numbers.Number, range, pathlib.PurePath, _core.LaunchConfig


def is_number(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return type(value) in (int, float, complex) or (numpy is not None and issubclass(type(value), numpy.number))


def _is_struct(value: Any) -> bool:
    if isinstance(value, ctypes.Structure | ctypes.Union | ctypes.Array | ctypes._SimpleCData):
        return True
    numpy = sys.modules.get("numpy")
    is_numpys = numpy is not None and isinstance(value, numpy.ndarray | numpy.void)
    return is_numpys and value.dtype.names is not None and value.size == 1


def _is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    if isinstance(value, type) or (numpy is not None and isinstance(value, numpy.generic)):
        return False
    return any(hasattr(type(value), name) or name in getattr(value, "__dict__", ()) for name in _ARRAY_PROTOCOLS)


@dataclasses.dataclass(frozen=True)
class _Constant:
    """`key` is what is compared."""

    key: Any
    value: Any = dataclasses.field(compare=False)


def _parts(value: Any) -> tuple[Any, list[Any]] | None:
    """For a container, the names of its items and the items."""
    kind = type(value)
    if kind in (list, tuple) or (isinstance(value, tuple) and hasattr(kind, "_make")):
        return None, list(value)
    if isinstance(value, dict) and kind.__name__ in ("dict", "OrderedDict"):
        return tuple((type(key), key) for key in map(plain, value)), list(value.values())
    if kind is _core.Unchecked:
        return None, [value._array]
    if kind is slice:
        return None, [value.start, value.stop, value.step]
    if kind is types.SimpleNamespace or (dataclasses.is_dataclass(kind) and not isinstance(value, type)):
        names = tuple(vars(value) if hasattr(value, "__dict__") else (each.name for each in dataclasses.fields(value)))
        return names, [getattr(value, name) for name in names]
    return None


def _rebuild(kind: Any, names: Any, items: list[Any]) -> Any:
    if kind in (list, tuple):
        return kind(items)
    if issubclass(kind, tuple):
        return kind._make(items)
    if issubclass(kind, dict):
        return kind(zip((key for _, key in names), items, strict=True))
    if kind is _core.Unchecked:
        return _core.unchecked(*items)
    if kind is slice:
        return slice(*items)
    made = kind.__new__(kind)
    for name, item in zip(names, items, strict=True):
        object.__setattr__(made, name, item)
    return made


def _constant(value: Any) -> _Constant:
    kind: Any = type(value)
    if _is_struct(value):
        layout = (value.dtype, value.shape) if hasattr(value, "dtype") else None
        return _Constant((kind, layout, value.tobytes() if layout else bytes(value)), value)
    numpy = sys.modules.get("numpy")
    # Equal ones can differ, as 0.0 and -0.0 do, and a LaunchConfig can change.
    if isinstance(value, _SPELLED) or (numpy is not None and isinstance(value, numpy.generic | numpy.dtype)):
        return _Constant((kind, repr(value)), value)
    if hasattr(kind, "__cuda_stream__"):
        return _Constant((kind, id(value) if kind.__hash__ is None else value, value.__cuda_stream__()), value)
    is_handle = kind.__module__ in ("cupola", "cupola._core", "cupola.core", "torch") and not hasattr(value, "__dict__")
    if kind.__hash__ is not None and (is_handle or isinstance(value, _CONSTANTS)):
        return _Constant((kind, value), value)
    raise TypeError(
        f"a graphed function cannot take or return a {kind.__name__}, since a change inside it would go unnoticed; "
        "use its arrays and numbers, alone or in tuples, lists, dicts or dataclasses"
    )


def _visit(value: Any, is_leaf: Callable[[Any], bool], leaves: list[Any], depth: int) -> Any:
    if depth > _DEEPEST:
        raise ValueError(f"a graphed function's arguments and results may be nested {_DEEPEST} deep at most")
    if not issubclass(type(value), Number) and not is_leaf(value):
        if (parts := _parts(value)) is not None:
            return type(value), parts[0], tuple([_visit(item, is_leaf, leaves, depth + 1) for item in parts[1]])
        if not _is_array(value) or _is_struct(value):
            return _constant(value)
    leaves.append(value)
    return None


def flatten(whole: Any, is_leaf: Callable[[Any], bool] = is_number) -> tuple[Any, tuple[Any, ...]]:
    """Arrays are leaves, and so is what `is_leaf` takes."""
    leaves: list[Any] = []
    return _visit(whole, is_leaf, leaves, 0), tuple(leaves)


def refuse_mutable_constants(structure: Any) -> None:
    """Every replay would return the same such object, with the changes that earlier callers made to it."""
    if isinstance(structure, _Constant):
        if _is_struct(structure.value) or isinstance(structure.value, _core.LaunchConfig):
            kind = type(structure.value).__name__
            raise TypeError(f"a graphed function cannot return a {kind}, which is mutable; return its numbers")
    elif structure is not None:
        for item in structure[2]:
            refuse_mutable_constants(item)


def unflatten(structure: Any, leaves: Iterator[Any]) -> Any:
    """The reverse of `flatten`."""
    if structure is None:
        return next(leaves)
    if isinstance(structure, _Constant):
        return structure.value
    kind, names, items = structure
    return _rebuild(kind, names, [unflatten(item, leaves) for item in items])
