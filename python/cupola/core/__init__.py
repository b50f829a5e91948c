"""Devices, streams, memory, programs and launches, under the names of `cuda.core`."""

from cupola._core import (
    LEGACY_DEFAULT_STREAM,
    PER_THREAD_DEFAULT_STREAM,
    Context,
    CUDAError,
    Device,
    Event,
    NVRTCError,
    Stream,
)
from cupola._lazy import defer as _defer

# The release of cuda.core whose API this is. Programs branch on it.
__version__ = "1.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola.core._runtime import EventOptions, StreamOptions
del TYPE_CHECKING

_defer(
    globals(),
    {
        "EventOptions": "cupola.core._runtime",
        "StreamOptions": "cupola.core._runtime",
    },
)

__all__ = [
    "LEGACY_DEFAULT_STREAM",
    "PER_THREAD_DEFAULT_STREAM",
    "CUDAError",
    "Context",
    "Device",
    "Event",
    "EventOptions",
    "NVRTCError",
    "Stream",
    "StreamOptions",
]
