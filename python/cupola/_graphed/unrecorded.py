"""Refuses GPU work that would pass the recorder by: it would run at once, out of order, and never again."""

from __future__ import annotations

import _thread
import contextlib
import gc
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


def _is_harmless(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") in ("threading", "queue"):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _HARMLESS


def _signals_a_thread(function: Any, acquired: list[object]) -> bool:
    owner = getattr(function, "__self__", None)
    if type(owner) is queue.SimpleQueue:
        return bool(function.__name__.startswith(("put", "get")))
    if type(owner) is not _thread.LockType:
        return function in _NATIVE_CALLS
    if function.__name__ == "acquire":
        acquired.append(owner)
    # A lock that the function has acquired itself guards data.
    return function.__name__ == "release" and owner not in acquired


@contextlib.contextmanager
def refusing_unrecorded_calls() -> Iterator[None]:
    outer: Any = sys.getprofile()
    acquired: list[object] = []
    # The finalizers that a collection runs are no part of the function.
    collector = threading.local()

    def note_collection(phase: str, details: Any) -> None:
        collector.is_running = phase == "start"

    def check(frame: FrameType, event: str, argument: Any) -> None:
        if event == "call" and frame.f_globals.get("__name__") == "numba.cuda.dispatcher":
            _core._forbid("a launch of numba-cuda's; do it outside the function")
        is_between_threads = event == "call" and frame.f_code in _BETWEEN_THREADS
        is_signal = event == "c_call" and _signals_a_thread(argument, acquired)
        if (is_between_threads or is_signal) and not _is_harmless(frame):
            _core._forbid("work for another thread, or a wait for one; do that outside the function")

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        if not getattr(collector, "is_running", False):
            check(frame, event, argument)
        if callable(outer):
            outer(frame, event, argument)

    gc.callbacks.append(note_collection)
    sys.setprofile(watch)
    try:
        yield
    finally:
        if outer is None or callable(outer):
            sys.setprofile(outer)
        else:
            # Python 3.11's cProfile, whose hook is in C.
            outer.enable()
        gc.callbacks.remove(note_collection)


@contextlib.contextmanager
def refusing_cupy() -> Iterator[None]:
    cupy = sys.modules.get("cupy")
    if cupy is not None and cupy.cuda.is_available():
        from cupola._graphed.cupy_work import refusing_work

        with refusing_work(cupy):
            yield
        return
    yield
    if sys.modules.get("cupy") is not cupy:
        _core._forbid("the first import of CuPy; import it outside the function")
