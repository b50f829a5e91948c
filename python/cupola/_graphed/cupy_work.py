"""Refuses CuPy's operations while a function is recorded.

CuPy has a hook for allocations, but none for an operation in place. So its current stream is replaced with one on which
no work can run.
"""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Iterator
from typing import Any

from cupola import _core
from cupola.bindings import driver

_CUPY = "CuPy's operations; do them outside the function"
_STREAM_CHANGE = "a change of CuPy's current stream; change it around the call"
# CUDA_ERROR_INVALID_CONTEXT, CONTEXT_IS_DESTROYED and STREAM_DETACHED. The runtime's codes are the same.
_CLOSED_STREAM_ERRORS = 201, 709, 917
# CuPy itself refuses transfers and cuBLAS during a capture, with errors that have no code.
_CAPTURE_ERROR = re.compile("stream is capturing|during stream capture")


@contextlib.contextmanager
def refusing_work(cupy: Any) -> Iterator[None]:
    _watch_errors(cupy.cuda.driver.CUDADriverError)
    _watch_errors(cupy.cuda.runtime.CUDARuntimeError)
    with contextlib.ExitStack() as stack:
        stack.enter_context(cupy.cuda.using_allocator(lambda size: _core._forbid(_CUPY)))
        for device in range(cupy.cuda.runtime.getDeviceCount()):
            is_in_use = driver.cuDevicePrimaryCtxGetState(device)[2]
            if is_in_use:
                stack.enter_context(_refusing_on(cupy, device))
        yield


def _note_refusal(error: Exception) -> None:
    """The recorder keeps the reason, and CuPy's error has the line."""
    if getattr(error, "status", None) in _CLOSED_STREAM_ERRORS or _CAPTURE_ERROR.search(str(error)):
        with contextlib.suppress(_core.RecordingError):
            _core._forbid(_CUPY)


@functools.cache
def _watch_errors(kind: Any) -> None:
    """The function may catch such an error, which is the only sign that its work was left out."""
    initialize = kind.__init__

    def noting(self: Exception, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        _note_refusal(self)

    kind.__init__ = noting


@contextlib.contextmanager
def _current(device: int) -> Iterator[None]:
    """Unlike CuPy's Device, this puts back the very context that was current, and starts none."""
    driver.cuCtxPushCurrent(driver.cuDevicePrimaryCtxRetain(device)[1])
    try:
        yield
    finally:
        driver.cuCtxPopCurrent()
        driver.cuDevicePrimaryCtxRelease(device)


@contextlib.contextmanager
def _refusing_on(cupy: Any, device: int) -> Iterator[None]:
    outer = cupy.cuda.get_current_stream(device)
    with contextlib.ExitStack() as stack:
        with _current(device):
            handle = _closed_stream(device) or stack.enter_context(_discarded_capture(cupy))
            # The end of a `with` would forget a stream that the program had chosen with use().
            stream = cupy.cuda.Stream.use(_stream_class(cupy)(handle, outer))
        try:
            yield
            if cupy.cuda.get_current_stream(device) is not stream:
                _core._forbid(_STREAM_CHANGE)
        except Exception as error:
            _note_refusal(error)
            raise
        finally:
            # The function may have kept it.
            stream.ptr = outer.ptr
            with _current(device):
                outer.use()


@functools.cache
def _stream_class(cupy: Any) -> Any:
    class RecordingStream(cupy.cuda.Stream):  # type: ignore[misc]
        """CuPy queues its work on `ptr`. Cupola uses `outer`, the program's own stream."""

        def __init__(self, handle: int, outer: Any) -> None:
            self.ptr, self.device_id, self.outer = handle, outer.device_id, outer

        def __cuda_stream__(self) -> tuple[int, int]:
            return 0, self.outer.ptr

        def use(self) -> Any:
            _core._forbid(_STREAM_CHANGE)
            return self.outer.use()

        def __del__(self) -> None:
            """It does not own the handle."""

    return RecordingStream


@functools.cache
def _closed_stream(device: int) -> int | None:
    """A stream of a destroyed green context. From CUDA 13.0 on, the driver is documented to refuse all work on it."""
    if driver.cuDriverGetVersion()[1] < 13000:
        return None
    failed, sms = driver.cuDeviceGetDevResource(device, driver.CUdevResourceType.CU_DEV_RESOURCE_TYPE_SM)
    if not failed:
        failed, description = driver.cuDevResourceGenerateDesc([sms], 1)
    if not failed:
        failed, context = driver.cuGreenCtxCreate(description, device, 1)
    if failed:
        return None
    failed, stream = driver.cuGreenCtxStreamCreate(context, driver.CUstream_flags.CU_STREAM_NON_BLOCKING, 0)
    driver.cuGreenCtxDestroy(context)
    return None if failed else int(stream)


@contextlib.contextmanager
def _discarded_capture(cupy: Any) -> Iterator[int]:
    """The second choice, since another thread cannot wait for the whole GPU during a capture."""
    stream = cupy.cuda.Stream(non_blocking=True)
    stream.begin_capture()
    try:
        yield stream.ptr
    finally:
        # The recorder has noticed any work in it, as a call of the driver.
        if graph := driver.cuStreamEndCapture(stream.ptr)[1]:
            driver.cuGraphDestroy(graph)
