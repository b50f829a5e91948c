"""Converts values for an array of structs, whose bytes NumPy would cut, pad or reinterpret without a word."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _members(dtype: np.dtype[Any], start: int = 0) -> list[tuple[int, str]]:
    """The offset and type of each number. Integers of one size pass for each other, as in a launch."""
    if dtype.fields:
        return sorted(each for field in dtype.fields.values() for each in _members(field[0], start + field[1]))
    if dtype.subdtype:
        step = dtype.base.itemsize
        return [each for at in range(0, dtype.itemsize, step) for each in _members(dtype.base, start + at)]
    if dtype.kind == "c":
        return _members(np.dtype((f"f{dtype.itemsize // 2}", 2)), start)
    return [] if dtype.type is np.void else [(start, f"int{8 * dtype.itemsize}" if dtype.kind in "biu" else dtype.name)]


def to_records(values: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """From bytes, from records or ctypes structs with the same members, or from a last axis with each one's fields."""
    if isinstance(values, bytes | bytearray | memoryview):
        size, whole = memoryview(values).nbytes, dtype.itemsize * math.prod(shape)
        if size not in (dtype.itemsize, whole):
            raise ValueError(f"the structs take {whole} bytes, or {dtype.itemsize} for all alike, and not {size}")
        return np.frombuffer(values, dtype).reshape(shape if size == whole else ())
    # As objects, a tuple's ints stay apart from its floats.
    given = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if given.dtype.type is np.void:
        given = given.astype(given.dtype.newbyteorder("="))
        wanted, found = _members(dtype), _members(given.dtype)
        if given.itemsize == dtype.itemsize and (wanted == found or not wanted or not found):
            return given.view(dtype)
    elif dtype.names and given.shape[-1:] == (len(dtype.names),):
        return np.array([tuple(row) for row in given.reshape(-1, len(dtype.names))], dtype).reshape(given.shape[:-1])
    raise TypeError(
        f"structs of {dtype} take tuples, like records or bytes, and not {given.dtype} of shape {given.shape}"
    )
