"""Small helpers around the bindings: raw handles, PTX versions and compatibility checks."""

import os
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from . import FunctionNotFoundError, _native

# The CUDA releases that brought PTX ISA <major>.0, <major>.1 and so on.
_FIRST_CUDA = {
    1: (1000, 1010, 2000, 2010, 2020),
    2: (3000, 3010, 3020, 4000),
    3: (4010, 5000, 5050),
    4: (6000, 6050, 7000, 7050),
    5: (8000,),
    6: (9000, 9010, 9020, 10000, 10010, 10020),
    7: (11000, 11010, 11020, 11030, 11040, 11050, 11060, 11070, 11080),
    8: (12000, 12010, 12020, 12030, 12040, 12050, 12070, 12080, 12090),
    9: (13000, 13010, 13020, 13030, 13040, 13050),
}
_PTX_VERSIONS = {f"{major}.{minor}": cuda for major, all_ in _FIRST_CUDA.items() for minor, cuda in enumerate(all_)}

_EMPTY_KERNEL = """\
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-\
v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
define void @empty() {{ ret void }}
!nvvm.annotations = !{{!0}}
!0 = !{{void ()* @empty, !"kernel", i32 1}}
!nvvmir.version = !{{!1}}
!1 = !{{i32 {}, i32 {}, i32 {}, i32 {}}}
"""

_handle_getters: dict[type, Callable[[Any], int]] = {}
_major_version_checked = False


def _add_cuda_native_handle_getter(t: type, getter: Callable[[Any], int]) -> None:
    _handle_getters[t] = getter


def get_cuda_native_handle(obj: Any) -> int:
    """The C value of a handle such as a CUstream or a cudaEvent_t. Raises TypeError for anything else."""
    if type(obj) in _handle_getters:
        return _handle_getters[type(obj)](obj)
    if not _native.is_opaque(obj):
        raise TypeError(f"Unknown type: {type(obj)} is not a handle of the driver or the runtime")
    return int(obj)


def get_ptx_ver(ptx: str) -> str:
    """The PTX ISA version, such as "8.8", that the source declares."""
    if match := re.search(r"^(?:(?!//).)*?\.version\s+(\d+\.\d+)", ptx, re.MULTILINE):
        return match[1]
    raise ValueError("the text has no .version directive, so it is not PTX")


def get_minimal_required_cuda_ver_from_ptx_ver(ptx_version: str) -> int:
    """The first CUDA release, as 12090 for 12.9, whose driver reads this version of PTX."""
    if ptx_version not in _PTX_VERSIONS:
        raise ValueError(f"PTX ISA version {ptx_version!r} is unknown; the newest known is {[*_PTX_VERSIONS][-1]}")
    return _PTX_VERSIONS[ptx_version]


def check_nvvm_compiler_options(options: Sequence[str]) -> bool:
    """Whether the installed NVVM compiles with these options. False too where there is no NVVM."""
    from ..pathfinder import DynamicLibNotFoundError
    from . import nvvm

    try:
        program = nvvm.create_program()
    except (DynamicLibNotFoundError, FunctionNotFoundError):
        return False
    try:
        source = _EMPTY_KERNEL.format(*nvvm.ir_version()).encode()
        nvvm.add_module_to_program(program, source, len(source), "empty.ll")
        nvvm.compile_program(program, len(options), options)
    except nvvm.nvvmError as error:
        if error.status != nvvm.Result.ERROR_INVALID_OPTION:
            raise
        return False
    finally:
        nvvm.destroy_program(program)
    return True


def envvar_bool(name: str, default: bool = False) -> bool:
    """An environment variable as a switch. Zero, "false", "no" and "off" turn it off, and a blank gives `default`."""
    text = os.environ.get(name, "").strip().lower()
    return not re.fullmatch(r"false|no|off|[-+]?0+", text) if text else default


def warn_if_cuda_major_version_mismatch() -> None:
    """Warns, once, if the driver is of an older CUDA major version than these bindings describe.

    Setting CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING silences it.
    """
    global _major_version_checked
    if _major_version_checked or envvar_bool("CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING"):
        return
    from . import driver

    status, version = driver.cuDriverGetVersion()
    if status:
        raise RuntimeError(f"{status.name}: cuDriverGetVersion failed")
    _major_version_checked = True
    ours, theirs = driver.CUDA_VERSION // 1000, version // 1000
    if ours > theirs:
        warnings.warn(
            f"cupola.bindings describes CUDA {ours}, and the driver runs only up to CUDA {theirs}: calls that are "
            "newer will raise. Upgrade the NVIDIA driver, or set CUDA_PYTHON_DISABLE_MAJOR_VERSION_WARNING=1.",
            stacklevel=2,
        )
