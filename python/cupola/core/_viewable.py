"""The decorator that hands a function its array arguments ready to be viewed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, SupportsInt, TypeVar

from cupola._core import StridedMemoryView
from cupola.core.typing import IsStreamType

R = TypeVar("R")


class _StridedMemoryViewProxy:
    """An array that is viewed once the stream that will use it is known."""

    __slots__ = ("has_dlpack", "obj")

    def __init__(self, obj: Any) -> None:
        self.obj = obj
        self.has_dlpack = hasattr(obj, "__dlpack__") and hasattr(obj, "__dlpack_device__")
        if not self.has_dlpack and not hasattr(obj, "__cuda_array_interface__"):
            raise BufferError(f"a {type(obj).__name__} does not support any data exchange protocol")

    def view(self, stream_ptr: SupportsInt | IsStreamType | None = None) -> StridedMemoryView:
        """The view, ordered before the stream at `stream_ptr`; -1 orders nothing."""
        return StridedMemoryView.from_any_interface(self.obj, stream_ptr)


def args_viewable_as_strided_memory(arg_indices: Iterable[int]) -> Callable[[Callable[..., R]], Callable[..., R]]:
    """Replace the positional arguments at `arg_indices` by objects whose `view(stream_ptr)` is a StridedMemoryView."""
    indices = frozenset(arg_indices)

    def decorate(function: Callable[..., R]) -> Callable[..., R]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> R:
            replaced = list(args)
            for index in indices:
                replaced[index] = _StridedMemoryViewProxy(args[index])
            return function(*replaced, **kwargs)

        return call

    return decorate
