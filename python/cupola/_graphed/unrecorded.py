"""Refuses GPU work that would pass the recorder by: it would run at once, out of order, and never again."""

from __future__ import annotations

import contextlib
import queue
import sys
import threading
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
# Their threads only show text or compile.
_HARMLESS = {"cupola", "ipykernel", "logging", "tqdm"}
_CUPY = "CuPy's operations; do them outside the function"


def _is_harmless(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") in ("threading", "queue"):
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in _HARMLESS


@contextlib.contextmanager
def refusing_other_threads() -> Iterator[None]:
    outer: Any = sys.getprofile()

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        is_simple_queue = event == "c_call" and type(getattr(argument, "__self__", None)) is queue.SimpleQueue
        if (is_simple_queue or (event == "call" and frame.f_code in _BETWEEN_THREADS)) and not _is_harmless(frame):
            _core._forbid("work for another thread, or a wait for one; do that outside the function")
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


@contextlib.contextmanager
def refusing_cupy() -> Iterator[None]:
    cupy = sys.modules.get("cupy")
    if cupy is None or not cupy.cuda.is_available():
        yield
        return
    # A capture would make another thread's wait for the GPU fail.
    is_alone = all(each.daemon or each is threading.current_thread() for each in threading.enumerate())
    with (
        cupy.cuda.using_allocator(lambda size: _core._forbid(_CUPY)),
        _empty_capture(cupy) if is_alone else contextlib.nullcontext(),
    ):
        yield


@contextlib.contextmanager
def _empty_capture(cupy: Any) -> Iterator[None]:
    """CuPy has no hook for an operation that allocates nothing."""
    from cupola.bindings import driver

    outer = cupy.cuda.get_current_stream()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        # CuPy has taken the handle. Whoever asks for the current stream from now on gets the program's own.
        handle, stream.ptr, stream.outer = stream.ptr, outer.ptr, outer
        try:
            yield
        finally:
            stream.ptr = handle
            status, graph = driver.cuStreamEndCapture(handle)
            is_empty = status == driver.CUresult.CUDA_SUCCESS and driver.cuGraphGetNodes(graph)[2] == 0
            if graph:
                driver.cuGraphDestroy(graph)
    if not is_empty:
        _core._forbid(_CUPY)
