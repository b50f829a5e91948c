"""The future that a File's `_async` methods return."""

import contextlib
import math
import time
from concurrent.futures import Future
from typing import TypeVar

from cupola._core import _Transfer

T = TypeVar("T")
_WAIT_SECONDS = 0.05


class TransferFuture(Future[T]):
    """A standard future, which unlike an executor's can be cancelled while it runs."""

    def __init__(self, transfer: _Transfer, value: T) -> None:
        super().__init__()
        self._transfer = transfer
        # As the first callback, so that no other runs while bytes still move.
        self.add_done_callback(self._stop_if_cancelled)
        transfer.on_done(lambda: self._settle(value))

    @property
    def bytes_done(self) -> int:
        """The bytes moved so far."""
        return self._transfer.bytes_done

    @property
    def bytes_total(self) -> int:
        """The bytes to move."""
        return self._transfer.bytes_total

    def cancel(self) -> bool:
        """Stop the transfer, and return once nothing touches its memory. False if it had already ended."""
        if not super().cancel():
            return False
        self._stop_if_cancelled(self)  # Another thread's cancel() may still be in the callback.
        return True

    def result(self, timeout: float | None = None) -> T:
        """Wait for the transfer. Raises what went wrong, or TimeoutError after `timeout` seconds."""
        self.exception(timeout)
        return super().result()

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Wait, and give the failure if there was one. The file will then not raise it again."""
        # A long wait misses a Ctrl-C that comes just before it, or that goes to another thread.
        end = math.inf if timeout is None else time.monotonic() + timeout
        while not self.done() and (left := end - time.monotonic()) > 0:
            with contextlib.suppress(TimeoutError):
                super().exception(min(left, _WAIT_SECONDS))
        error = super().exception(0)
        self._mark_reported()
        return error

    @staticmethod
    def _stop_if_cancelled(future: "Future[T]") -> None:
        if isinstance(future, TransferFuture) and future.cancelled():
            future._transfer.cancel()
            future._mark_reported()

    def _mark_reported(self) -> None:
        """Otherwise the file would raise the same failure again when it is closed."""
        with contextlib.suppress(Exception):
            self._transfer.wait()

    def _settle(self, value: T) -> None:
        if not self.set_running_or_notify_cancel():
            return
        try:
            self._transfer.check()
        except Exception as error:
            self.set_exception(error)
        else:
            self.set_result(value)
