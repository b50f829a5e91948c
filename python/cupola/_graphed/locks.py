"""Refuses GPU work under a lock that a recorded function takes, since a replay would not take it."""

from __future__ import annotations

import _multiprocessing  # type: ignore[import-not-found]
import _thread
import inspect
from collections.abc import Iterable
from types import FrameType
from typing import Any

from cupola import _core

TYPES = _thread.LockType, _thread.RLock, _multiprocessing.SemLock
_REFUSAL = "a lock, which a replay would not take; take it around the call"
_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def _is_held(lock: Any) -> bool:
    """Not every release shows, such as that of a `with` which an exception leaves."""
    return bool(next(getattr(lock, name) for name in ("_is_owned", "_is_mine", "locked") if hasattr(lock, name))())


class Locks:
    def __init__(self) -> None:
        self._acquired: list[Any] = []
        # Before Python 3.14 only the end of a `with` shows. So this has the line at which each frame last queued work.
        self._lines: dict[int, int] = {}

    def check_none_held(self) -> None:
        if any(map(_is_held, self._acquired)):
            _core._forbid(_REFUSAL)

    def note_step(self, stack: Iterable[FrameType]) -> None:
        self.check_none_held()
        self._lines.update((id(frame), frame.f_lineno or 0) for frame in stack)

    def note_entry(self, frame: FrameType) -> None:
        # A context manager's generator is off the stack while its caller queues work.
        if self._lines and frame.f_code.co_flags & _SUSPENDS:
            self._lines[id(frame)] = frame.f_lineno

    def note_return(self, frame: FrameType) -> None:
        self._lines.pop(id(frame), None)

    def is_signal(self, method: Any) -> bool:
        """Whether the call would release a lock that another thread waits on."""
        return bool(method.__name__ == "release" and method.__self__ not in self._acquired)

    def note_call(self, frame: FrameType, method: Any) -> None:
        """Call it after the method has returned, so that a refusal leaves no lock held."""
        lock, name = method.__self__, method.__name__
        if name in ("acquire", "__enter__"):
            self._acquired.append(lock)
        elif name in ("release", "__exit__") and lock in self._acquired:
            self._acquired.remove(lock)
        # The end of a `with` is on its first line.
        if name == "__exit__" and self._lines.get(id(frame), 0) >= frame.f_lineno:
            _core._forbid(_REFUSAL)
