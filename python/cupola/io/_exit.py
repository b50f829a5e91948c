"""Finishes the writes under way in a process that ends without C's `exit`, as multiprocessing's workers do."""

import functools
import os
import sys
from typing import NoReturn

from cupola._core import _finish_writes, _finish_writes_on_sigterm


def protect_writes() -> None:
    """Called for each write that may outlive its call."""
    _protect(os.getpid())


@functools.cache
def _protect(_process: int) -> None:
    # A forked worker ends in os._exit, and no hook of multiprocessing's both follows its threads and sets its status.
    exit_now = os._exit

    @functools.wraps(exit_now)
    def finish_and_exit(status: int) -> NoReturn:
        exit_now(_finish_writes(status))

    os._exit = finish_and_exit

    # Daemon workers, such as a Pool's, are terminated as a matter of course.
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.current_process().daemon:
        _finish_writes_on_sigterm()
