"""Describes Python values so that those of the two packages can be compared."""

import ctypes
import inspect
import sys


def properties(cls):
    """The fields of one of cuda-bindings' classes."""
    members = inspect.getmembers(cls, inspect.isgetsetdescriptor)
    return [name for name, _ in members if not name.startswith("_") and name != "ptr"]


def contents(array):
    """Its bytes, field by field: the padding between them is whatever NumPy's allocator left there."""
    return [contents(array[name]) for name in array.dtype.names] if array.dtype.names else array.tobytes()


def describe(value, like):
    """Plain data for `value`. `like` is what cuda-bindings gave, and says which fields to look at."""
    name = type(value).__name__
    if isinstance(value, list | tuple) and isinstance(like, list | tuple):
        return name, [describe(item, model) for item, model in zip(value, like, strict=False)], len(value)
    if value is None or isinstance(value, int | float | str | bytes | list | tuple):
        return name, value + 0 if isinstance(value, int) else value
    if name == "array":
        return name, memoryview(value).itemsize, bytes(value)
    if hasattr(value, "dtype"):
        return name, value.shape, value.dtype.names, value.dtype.itemsize, contents(value)
    if hasattr(value, "getPtr") and hasattr(value, "__int__"):
        return name, int(value)
    if hasattr(value, "getPtr"):
        return name, ctypes.string_at(value.getPtr(), sys.modules[type(value).__module__].sizeof(type(value)))
    fields = {field: describe(getattr(value, field), getattr(like, field)) for field in properties(type(like))}
    return type(like).__name__ if name.startswith("_") else name, fields
