"""Lets a Python function play one C function of a library."""

import contextlib
import ctypes

from cupola.bindings import _native


@contextlib.contextmanager
def stand_in(function, body, returns=ctypes.c_int):
    """While this lasts, `function` calls `body` with each C argument as an int. Yields the arguments of each call."""
    calls, errors = [], []

    def serve(*words):
        calls.append(words)
        try:
            return body(*words) or 0
        except Exception as error:
            errors.append(error)
            return 0

    callback = ctypes.CFUNCTYPE(returns, *[ctypes.c_uint64] * body.__code__.co_argcount, use_errno=True)(serve)
    _native.substitute(function, ctypes.cast(callback, ctypes.c_void_p).value)
    try:
        yield calls
    finally:
        _native.substitute(function, 0)
    if errors:
        raise errors[0]


def peek(ctype, address, count=None):
    """The value, or a list of `count` of them, at an address."""
    return ctype.from_address(address).value if count is None else list((ctype * count).from_address(address))


def poke(ctype, address, *values):
    """Writes values at an address."""
    (ctype * len(values)).from_address(address)[:] = values
