"""Refuses GPU work that would pass the recorder by: it would run at once, out of order, and never again."""

from __future__ import annotations

import _thread
import contextlib
import queue
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from types import FrameType
from typing import Any

from cupola import _core

_BETWEEN_THREADS = {
    each.__code__
    for each in (
        threading.Thread.start,
        threading.Thread.join,
        threading.Event.set,
        threading.Event.wait,
        threading.Condition.notify,
        threading.Condition.wait,
        threading.Semaphore.acquire,
        threading.Barrier.wait,
        ThreadPoolExecutor.submit,
        Future.result,
        queue.Queue.put,
        queue.Queue.get,
        queue.Queue.join,
    )
}
_NATIVE_CALLS = _thread.start_new_thread, time.sleep
# Their threads only show text, compile or import.
_HARMLESS = {"cupola", "importlib", "ipykernel", "logging", "tqdm"}
_THREADS = "work for another thread, or a wait for one; do that outside the function"


def _is_harmless(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") in ("threading", "queue"):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _HARMLESS


def _signals_a_thread(function: Any, held: list[object]) -> bool:
    """A lock that the function acquires and releases guards data. Either half alone is a signal."""
    owner = getattr(function, "__self__", None)
    if type(owner) is not _thread.LockType:
        return type(owner) is queue.SimpleQueue or function in _NATIVE_CALLS
    if function.__name__ == "acquire":
        held.append(owner)
    elif function.__name__ == "release":
        if owner not in held:
            return True
        held.remove(owner)
    return False


@contextlib.contextmanager
def refusing_unrecorded_calls() -> Iterator[None]:
    outer: Any = sys.getprofile()
    held: list[object] = []

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        if event == "c_call" and not _is_harmless(frame) and _signals_a_thread(argument, held):
            _core._forbid(_THREADS)
        if event == "call" and frame.f_code in _BETWEEN_THREADS and not _is_harmless(frame):
            _core._forbid(_THREADS)
        if event == "call" and frame.f_globals.get("__name__") == "numba.cuda.dispatcher":
            _core._forbid("a launch of numba-cuda's; do it outside the function")
        if callable(outer):
            outer(frame, event, argument)

    sys.setprofile(watch)
    try:
        yield
    finally:
        if outer is None or callable(outer):
            sys.setprofile(outer)
        else:
            # Python 3.11's cProfile, whose hook is in C.
            outer.enable()
    if held:
        _core._forbid(_THREADS)
