"""The exceptions of each library, and how a failed call becomes one."""

import os
import reprlib
from importlib import import_module
from typing import Any

from . import _native
from ._base import Enum, StatusError

_FIRST_CUFILE_STATUS = 5000


def _library(name: str) -> Any:
    return import_module(f"{__package__}.{name}")


def _member(enum: type[Enum], value: int) -> Enum:
    return enum(value) if value in enum else enum._unknown(value)


class _LibraryError(StatusError):
    _module = ""
    _enum = "Result"

    def __init_subclass__(cls) -> None:
        cls.__module__ = f"{__package__}.{cls._module}" if cls.__module__ == __name__ else cls.__module__

    def __init__(self, status: int) -> None:
        self.status = int(status)
        super().__init__(self._describe())

    def _describe(self) -> str:
        return f"{_member(getattr(_library(self._module), self._enum), self.status).name} ({self.status})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status,), {**vars(self), "args": self.args}


class nvJitLinkError(_LibraryError):
    """nvJitLink failed. `get_error_log` says more."""

    _module = "nvjitlink"


class nvvmError(_LibraryError):
    """NVVM failed. `get_program_log` says more."""

    _module = "nvvm"


class nvFatbinError(_LibraryError):
    """nvFatbin failed."""

    _module = "nvfatbin"


class CudlaError(_LibraryError):
    """cuDLA failed."""

    _module, _enum = "cudla", "Status"


class cuFileError(_LibraryError):
    """cuFile failed. `status` is an OpError or the system's errno, and `cuda_error` the driver's status, if any."""

    _module, _enum = "cufile", "OpError"

    def __init__(self, status: int, cu_err: int | None = None) -> None:
        self.cuda_error = cu_err
        super().__init__(status)

    def _describe(self) -> str:
        if 0 < self.status < _FIRST_CUFILE_STATUS:
            return f"errno {self.status}: {os.strerror(self.status)}"
        cufile = _library("cufile")
        text = f"{super()._describe()}: {cufile.op_status_error(self.status)}"
        if self.cuda_error is not None and self.status == cufile.OpError.CUDA_DRIVER_ERROR:
            text += f"; the driver gave {_member(cufile.pyCUresult, self.cuda_error).name} ({self.cuda_error})"
        return text


class NvmlError(_LibraryError):
    """NVML failed. Each status has a subclass, such as NotSupportedError."""

    _module, _enum = "nvml", "Return"


def _nvml_error_name(status: Enum) -> str:
    name = status.name.removeprefix("ERROR_").title().replace("_", "") + "Error"
    return f"Nvml{name}" if name in ("MemoryError", "TimeoutError") else name


def define_nvml_errors(scope: dict[str, Any]) -> None:
    """Adds a subclass of NvmlError for each status."""
    for status in filter(None, scope["Return"]):
        name = _nvml_error_name(status)
        scope[name] = scope[name.removeprefix("Nvml")] = type(
            name, (NvmlError,), {"__doc__": f"NVML gave {status.name}.", "__module__": scope["__name__"]}
        )


def nvml_error(status: int) -> NvmlError:
    """The exception for one of NVML's statuses."""
    nvml = _library("nvml")
    cls: type[NvmlError] = getattr(nvml, _nvml_error_name(_member(nvml.Return, status)), NvmlError)
    return cls(status)


def runtime_meaning(status: int) -> str:
    """What a status of NVIDIA's runtime means."""
    from cupola import _pathfinder

    runtime = _library("runtime")
    if status == runtime.cudaError_t.cudaErrorNotSupported and _pathfinder.is_emulated():
        return "NVIDIA's runtime does not run on the emulated GPU; use the driver's API"
    return str(runtime.cudaGetErrorString(status)[1].decode())


def _checked_error(library: str, call: str, status: int) -> StatusError:
    module = _library(library)
    if library == "runtime":
        member, meaning = _member(module.cudaError_t, status), runtime_meaning(status)
    else:
        enum = module.CUresult if library == "driver" else module.nvrtcResult
        member, meaning = _member(enum, status), _native.meaning(library, status)
    error = StatusError(f"{member.name}: {call}: {meaning}")
    error.status = member
    return error


def make_error(library: str, function: str, arguments: dict[str, object], status: int, cuda_status: int) -> Exception:
    """The exception for a failed call. The marshaller raises it."""
    shown = {
        name: f"<{type(v).__name__}>" if isinstance(v, _native.Struct) else reprlib.repr(v)
        for name, v in arguments.items()
    }
    call = f"{function}({', '.join(f'{name}={text}' for name, text in shown.items())})"
    plain = {"nvjitlink": nvJitLinkError, "nvvm": nvvmError, "nvfatbin": nvFatbinError, "cudla": CudlaError}
    error: StatusError
    if library in plain:
        error = plain[library](status)
    elif library == "cufile":
        error = cuFileError(status, cuda_status)
        if explanation := _native.explain_cufile():
            error.args = (f"{error.args[0]}; {explanation}",)
    else:
        error = nvml_error(status) if library == "nvml" else _checked_error(library, call, status)
    error.call = call
    return error
