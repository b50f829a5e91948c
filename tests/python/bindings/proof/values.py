"""Describes Python values so that those of the two packages can be compared."""

import ctypes
import inspect
import sys

import numpy as np


def properties(cls):
    """The fields of one of cuda-bindings' classes."""
    members = inspect.getmembers(cls, inspect.isgetsetdescriptor)
    return [name for name, _ in members if not name.startswith("_") and name != "ptr"]


def contents(array):
    """Its bytes, with zeros for the padding between fields, which is whatever NumPy's allocator left there."""

    def copy(source, target):
        if not source.dtype.names:
            target[...] = source
        for name in source.dtype.names or ():
            copy(source[name], target[name])

    memory = bytearray(array.nbytes)
    copy(array, np.ndarray(array.shape, array.dtype, memory))
    return bytes(memory)


def describe(value, like):
    """Plain data for `value`. `like` is what cuda-bindings gave, and says which fields to look at."""
    name = type(value).__name__
    if type(like) is int and hasattr(value, "name"):  # Cupola gives an attribute's enum, which is an int too.
        name = "int"
    if isinstance(value, list | tuple) and isinstance(like, list | tuple):
        return name, [describe(item, model) for item, model in zip(value, like, strict=False)], len(value)
    if value is None or isinstance(value, int | float | str | bytes | list | tuple):
        return name, value + 0 if isinstance(value, int) else value
    if name in ("array", "_memoryviewslice"):
        return "array", memoryview(value).itemsize, bytes(value)
    if hasattr(value, "dtype"):
        return name, value.shape, value.dtype.names, contents(value)
    if hasattr(value, "getPtr") and hasattr(value, "__int__"):
        return name, int(value)
    if hasattr(value, "getPtr"):
        return name, ctypes.string_at(value.getPtr(), sys.modules[type(value).__module__].sizeof(type(value)))
    fields = {field: describe(getattr(value, field), getattr(like, field)) for field in properties(type(like))}
    return type(like).__name__ if name.startswith("_") else name, fields
