"""Tells a recorded function from code that interrupts it: finalizers that the collector runs, and signal handlers."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

_lock = threading.RLock()
_recordings: set[object] = set()
_resume = contextlib.ExitStack()
_collector = threading.local()


def _note_collection(phase: str, details: Any) -> None:
    _collector.is_running = phase == "start"


def is_collecting() -> bool:
    return getattr(_collector, "is_running", False)


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """An unrelated finalizer that waits for a stream would otherwise make a recording fail at random."""
    own = object()
    with _lock:
        if not _recordings:
            if gc.isenabled():
                gc.disable()
                _resume.callback(gc.enable)
            # The function may still collect by itself.
            gc.callbacks.append(_note_collection)
            _resume.callback(gc.callbacks.remove, _note_collection)
        _recordings.add(own)
    _collector.is_running = False
    try:
        yield
    finally:
        with _lock:
            _recordings.discard(own)
            if not _recordings:
                _resume.close()


def _resume_in_child() -> None:
    _recordings.clear()
    _resume.close()
    _lock.release()


os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_resume_in_child)


def signal_handlers() -> set[object]:
    """The code of each handler that could run on this thread."""
    if threading.current_thread() is not threading.main_thread():
        return set()
    codes: set[object] = set()
    for handler in filter(callable, map(signal.getsignal, signal.valid_signals())):
        function: Any = handler.func if isinstance(handler, functools.partial) else handler
        codes.add(getattr(function, "__code__", None) or getattr(function.__call__, "__code__", None))
    return codes
