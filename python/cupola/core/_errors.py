"""Errors that are each of the types that cuda.core raises for one mistake."""

import functools
from typing import Any

from cupola._core import CUDAError


class RangeError(ValueError, OverflowError):
    """An integer is out of range. In cuda.core the type depends on whether it fits the C type."""


class NotSharedError(TypeError, RuntimeError):
    """An event is not IPC-enabled. In cuda.core the type depends on whether pickle or multiprocessing meets it."""


def also_cuda_error(error: Exception, cause: CUDAError) -> Exception:
    """`error`, which explains a refusal of the driver's, as a CUDAError too."""
    arguments = error.args if isinstance(error, OSError) else (f"{error} ({str(cause).partition(':')[0]})",)
    return _rebuild(type(error), arguments, vars(cause))


def _rebuild(kind: Any, arguments: Any, attributes: dict[str, Any]) -> Exception:
    error: Exception = _with_cuda_error(kind)(*arguments)
    vars(error).update(attributes)
    return error


@functools.cache
def _with_cuda_error(kind: Any) -> Any:
    def reduce(self: Exception) -> tuple[Any, ...]:
        return _rebuild, (kind, kind.__reduce__(self)[1], vars(self))

    return type(kind.__name__, (kind, CUDAError), {"__module__": __name__, "__reduce__": reduce})
