"""Tells a recorded function from code that interrupts it: finalizers that the collector runs, and signal handlers."""

from __future__ import annotations

import functools
import os
import signal
import threading
from types import FrameType
from typing import Any

from cupola import _core

os.register_at_fork(after_in_child=_core._resume_collector)


class Interruptions:
    def __init__(self, caller: FrameType) -> None:
        """`caller` is the frame that calls the function."""
        self._caller = id(caller)
        self._thread = threading.get_ident()
        self._handlers: set[object] = set()
        self.is_collecting = False
        self.note_handlers()

    def note_collection(self, phase: str, details: Any) -> None:
        if threading.get_ident() == self._thread:
            self.is_collecting = phase == "start"

    def note_handlers(self) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        for handler in filter(callable, map(signal.getsignal, signal.valid_signals())):
            function: Any = handler.func if isinstance(handler, functools.partial) else handler
            self._handlers.add(getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None))

    def own_stack(self, frame: FrameType | None) -> list[FrameType] | None:
        """The function's frames from `frame` up, or None if it has been interrupted."""
        stack = []
        while frame and id(frame) != self._caller:
            stack.append(frame)
            frame = frame.f_back
        return None if self.is_collecting or any(each.f_code in self._handlers for each in stack) else stack
