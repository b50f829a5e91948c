"""The private names of cuda.core that other libraries use, where Cupola has no class of that name."""

import ctypes
import numbers
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, TypeVar

import cupola.bindings
from cupola.bindings import _native, driver, nvrtc, runtime
from cupola.bindings._errors import runtime_meaning
from cupola.core import (
    LEGACY_DEFAULT_STREAM,
    PER_THREAD_DEFAULT_STREAM,
    Buffer,
    CUDAError,
    Device,
    Host,
    NVRTCError,
    Stream,
)
from cupola.core._runtime import ComputeCapability as ComputeCapability
from cupola.core._runtime import _device_from_uuid as _device_from_uuid

_Options = TypeVar("_Options")


class DLDeviceType(IntEnum):
    """The first number that `__dlpack_device__` gives."""

    kDLCPU = 1
    kDLCUDA = 2
    kDLCUDAHost = 3
    kDLCUDAManaged = 13


# What the pickles that cuda.core wrote call.
_reconstruct_numa_current = Host.numa_current


def _nvrtc_log(program: Any) -> str:
    log = bytearray(nvrtc.checked.nvrtcGetProgramLogSize(program))
    nvrtc.checked.nvrtcGetProgramLog(program, log)
    return log.rstrip(b"\0").decode(errors="backslashreplace")


def handle_return(result: tuple[Any, ...], handle: object = None) -> Any:
    """The outputs of a call to the driver, the runtime or NVRTC. An NVRTC `handle` adds its log to an error."""
    status, *outputs = result
    if not isinstance(status, driver.CUresult | runtime.cudaError_t | nvrtc.nvrtcResult):
        raise RuntimeError(f"{status!r} is not a status of the driver, the runtime or NVRTC")
    if status == 0:
        return tuple(outputs) if len(outputs) > 1 else outputs[0] if outputs else None
    if isinstance(status, nvrtc.nvrtcResult):
        log = "" if handle is None else f"\n{_nvrtc_log(handle)}"
        raise NVRTCError(f"{status.name}: {_native.meaning('nvrtc', status)}{log}")
    if isinstance(status, driver.CUresult):
        raise CUDAError(f"{status.name}: {_native.meaning('driver', status)}")
    raise CUDAError(f"{status.name}: {runtime_meaning(status)}")


def check_or_create_options(
    cls: type[_Options], options: object, options_description: str = "", keep_none: bool = False
) -> _Options | None:
    """An instance of an option class, from one, from a dict of its fields, or from None."""
    if isinstance(options, cls) or (options is None and keep_none):
        return options
    if options is None or isinstance(options, dict):
        return cls(**(options or {}))
    raise TypeError(f"{options_description or 'options'} must be a {cls.__name__} or a dict, not {options!r}")


def default_stream() -> Stream:
    """The default stream of whichever context is current."""
    return PER_THREAD_DEFAULT_STREAM if Device().default_stream == PER_THREAD_DEFAULT_STREAM else LEGACY_DEFAULT_STREAM


def binding_version() -> tuple[int, ...]:
    """(major, minor, patch) of cuda.bindings."""
    return tuple(int(number) for number in cupola.bindings.__version__.split("."))


def driver_version() -> tuple[int, int, int]:
    """(major, minor, patch) of the newest CUDA that the driver runs."""
    number = driver.checked.cuDriverGetVersion()
    return number // 1000, number % 1000 // 10, number % 10


def _pack(value: Any) -> bytes:
    """With no kernel to ask, an int is 64 bits and a float is a double, as in cuda.core."""
    if isinstance(value, Buffer):
        value = int(value.handle)
    if type(value) is complex:
        return bytes((ctypes.c_double * 2)(value.real, value.imag))
    if isinstance(value, bool):
        return bytes(ctypes.c_bool(value))
    if isinstance(value, float):
        return bytes(ctypes.c_double(value))
    if isinstance(value, int | _native.Handle):
        return int(value).to_bytes(8, "little", signed=int(value) < 0)
    # An array has a length, and its elements would pass for a value.
    if isinstance(value, numbers.Number) or (
        type(value).__module__ in ("numpy", "ctypes") and not hasattr(value, "__len__")
    ):
        return memoryview(value).tobytes()
    raise TypeError(f"a kernel's argument must be a number, an address or a Buffer, not {type(value).__name__}")


class ParamHolder:
    """Kernel arguments, unchecked, as the array of addresses at `ptr` that cuLaunchKernel takes."""

    def __init__(self, kernel_args: Sequence[Any]) -> None:
        self._sources = tuple(kernel_args)
        self._values = [ctypes.create_string_buffer(_pack(value)) for value in self._sources]
        self._addresses = (ctypes.c_void_p * len(self._values))(*map(ctypes.addressof, self._values))
        self.ptr = ctypes.addressof(self._addresses) if self._values else 0
