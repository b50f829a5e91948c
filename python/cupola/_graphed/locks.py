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


class Locks:
    def __init__(self) -> None:
        self._acquired: list[Any] = []
        # Before Python 3.14 only the end of a `with` shows. So it is refused in any frame that has queued work.
        self._busy_frames: set[int] = set()

    def check_none_held(self) -> None:
        if any(not hasattr(lock, "locked") or lock.locked() for lock in self._acquired):
            _core._forbid(_REFUSAL)

    def note_step(self, stack: Iterable[FrameType]) -> None:
        self.check_none_held()
        self._busy_frames.update(map(id, stack))

    def note_return(self, frame: FrameType) -> None:
        self._busy_frames.discard(id(frame))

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
        # A context manager's generator is off the stack while its caller queues work.
        is_busy = self._busy_frames and (id(frame) in self._busy_frames or frame.f_code.co_flags & _SUSPENDS)
        if name == "__exit__" and is_busy:
            _core._forbid(_REFUSAL)
