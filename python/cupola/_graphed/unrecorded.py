"""Refuses GPU work that would pass the recorder by: it would run at once, out of order, and never again."""

from __future__ import annotations

import _thread
import contextlib
import gc
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from types import FrameType
from typing import Any

from cupola import _core
from cupola._graphed import locks
from cupola._graphed.interruptions import Interruptions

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


def _signals_a_thread(function: Any) -> bool:
    if type(getattr(function, "__self__", None)) is queue.SimpleQueue:
        return bool(function.__name__.startswith(("put", "get")))
    return function in _NATIVE_CALLS


def _is_lock_method(frame: FrameType, function: Any) -> bool:
    # Before Python 3.13, Thread.is_alive tries a lock.
    is_lock = isinstance(getattr(function, "__self__", None), locks.TYPES)
    return is_lock and frame.f_code.co_name != "_wait_for_tstate_lock"


@contextlib.contextmanager
def refusing_unrecorded_calls(recorder: _core._Recorder) -> Iterator[None]:
    outer: Any = sys.getprofile()
    taken, interruptions = locks.Locks(), Interruptions(sys._getframe(2))

    def is_own_step() -> bool:
        stack = interruptions.own_stack(sys._getframe(1))
        if stack is None:
            return False
        taken.note_step(stack)
        return True

    def check(frame: FrameType, event: str, argument: Any) -> None:
        is_signal = False
        if event == "call":
            if frame.f_globals.get("__name__") == "numba.cuda.dispatcher":
                _core._forbid("a launch of numba-cuda's; do it outside the function")
            is_signal = frame.f_code in _BETWEEN_THREADS
            taken.note_entry(frame)
        elif event == "return":
            taken.note_return(frame)
            if frame.f_code is signal.signal.__code__:
                interruptions.note_handlers()
        elif event == "c_call":
            is_signal = taken.is_signal(argument) if _is_lock_method(frame, argument) else _signals_a_thread(argument)
        elif event == "c_return" and _is_lock_method(frame, argument) and not _is_harmless(frame):
            taken.note_call(frame, argument)
        if is_signal and not _is_harmless(frame) and interruptions.own_stack(frame) is not None:
            _core._forbid("work for another thread, or a wait for one; do that outside the function")

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        if not interruptions.is_collecting:
            check(frame, event, argument)
        if callable(outer):
            outer(frame, event, argument)

    gc.callbacks.append(interruptions.note_collection)
    recorder.before_each_step(is_own_step)
    sys.setprofile(watch)
    try:
        yield
    finally:
        if outer is None or callable(outer):
            sys.setprofile(outer)
        else:
            # Python 3.11's cProfile, whose hook is in C.
            outer.enable()
        recorder.before_each_step(lambda: False)
        gc.callbacks.remove(interruptions.note_collection)
    taken.check_none_held()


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
