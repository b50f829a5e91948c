"""The plain-data classes of devices, streams and events, and how a Device is unpickled."""

from dataclasses import dataclass
from typing import NamedTuple

from cupola._core import Device


class ComputeCapability(NamedTuple):
    """A GPU's architecture, such as (9, 0)."""

    major: int
    minor: int


@dataclass
class StreamOptions:
    """How to make a stream.

    A `nonblocking` stream neither waits for the legacy default stream nor holds it up. A lower `priority` runs first.
    """

    nonblocking: bool = True
    priority: int | None = None


@dataclass
class EventOptions:
    """How to make an event.

    `timing_enabled` lets events be subtracted, `blocking_sync` makes `sync()` sleep rather than spin, and
    `ipc_enabled` lets other processes wait for it, which rules out timing.
    """

    timing_enabled: bool | None = False
    blocking_sync: bool | None = False
    ipc_enabled: bool | None = False


def _device_from_uuid(uuid: str) -> Device:
    """Stored pickles call this. A GPU may have another number in each process."""
    for device in Device.get_all_devices():
        if device.uuid == uuid:
            return device
    raise RuntimeError(f"the pickled Device is the GPU {uuid}, which this process does not see")
