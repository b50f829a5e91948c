"""Errors that are each of the types that cuda.core raises for one mistake."""


class RangeError(ValueError, OverflowError):
    """An integer is out of range. In cuda.core the type depends on whether it fits the C type."""


class NotSharedError(TypeError, RuntimeError):
    """An event is not IPC-enabled. In cuda.core the type depends on whether pickle or multiprocessing meets it."""
