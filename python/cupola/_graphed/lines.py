"""Finds the line of the program that a refusal is about."""

from __future__ import annotations

import contextlib
import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

from cupola import _core

_STANDARD = os.path.dirname(os.__file__) + os.sep, "<frozen "


class Lines:
    def __init__(self, recorder: _core._Recorder) -> None:
        self._recorder = recorder
        packages = "cupola", "torch", "numpy", "numba.cuda"
        folders = [sys.modules[name].__path__[0] + os.sep for name in packages if name in sys.modules]
        # Cython's frames have relative names.
        self._libraries = *folders, "cupy/", "cupy_backends/", *getattr(sys.modules.get("cupy"), "__path__", ())
        self._is_following = False
        self._latest: tuple[str, int] | None = None
        self._refused: tuple[str, int] | None = None

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Follows the program to its first refusal, since a call of the driver leaves no traceback."""
        trace = self._trace_call
        # A debugger keeps its hook.
        if sys.gettrace() is None:
            self._is_following = True
            sys.settrace(trace)
        try:
            yield
        finally:
            self._is_following = False
            if sys.gettrace() is trace:
                sys.settrace(None)

    def describe(self, error: BaseException, function: Callable[..., Any]) -> str:
        place = self._refused or self._first_own(reversed(list(traceback.walk_tb(error.__traceback__))))
        if place is None:
            # It was found after the function had returned.
            code = getattr(inspect.unwrap(function), "__code__", None)
            return f"{code.co_filename}:{code.co_firstlineno}: " if code else ""
        text = linecache.getline(*place).strip()
        return f"{place[0]}:{place[1]}: " + (f"`{text}`: " if text else "")

    def _is_own(self, frame: FrameType) -> bool:
        name = frame.f_code.co_filename
        return not name.startswith(self._libraries) and (not name.startswith(_STANDARD) or "site-packages" in name)

    def _first_own(self, stack: Iterable[tuple[FrameType, int]]) -> tuple[str, int] | None:
        return next(((frame.f_code.co_filename, line) for frame, line in stack if self._is_own(frame)), None)

    def _trace_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self._trace_line if self._is_following and self._is_own(frame) else None

    def _trace_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if not self._is_following:
            return None
        if self._recorder.has_driver_call() or self._recorder.refusal():
            self._is_following, self._refused = False, self._latest
            # The recorder keeps the reason. To raise it here could skip the program's cleanup.
            with contextlib.suppress(_core.RecordingError):
                self._recorder.check()
        elif event == "return":
            self._latest = self._first_own(traceback.walk_stack(frame.f_back))
        else:
            self._latest = frame.f_code.co_filename, frame.f_lineno
        return self._trace_line
