"""CUDA's host platform: find its components, compile and launch kernels, and manage memory.

PYTEST_DONT_REWRITE: pytest would warn that `cupola run` has imported its plugin's package.
"""

import os as _os
import sys as _sys

from cupola._lazy import defer as _defer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola import bindings, cache, core, io, jax, pathfinder, torch  # noqa: F401
    from cupola._array import Array, array, empty, from_dlpack, full, zeros
    from cupola._compat import replace_cuda
    from cupola._core import Module, ModuleKernel, RecordingError, Timing, bench, kernel, module, unchecked
    from cupola._emulation import emulate, is_emulated
    from cupola._folders import cmake_dir, include_dir, library_dir
    from cupola._graphed import Graphed, graphed
    from cupola._pathfinder import __version__ as __version__
    from cupola._tune import TunedKernel, TuningResults, autotune
del TYPE_CHECKING

# Importing the package loads nothing native, so that `cupola.pathfinder` pays for itself alone.
_defer(
    globals(),
    {
        "__version__": "cupola._pathfinder",
        **dict.fromkeys(["Array", "array", "empty", "from_dlpack", "full", "zeros"], "cupola._array"),
        **dict.fromkeys(["Module", "ModuleKernel", "RecordingError", "kernel", "module", "unchecked"], "cupola._core"),
        **dict.fromkeys(["Graphed", "graphed"], "cupola._graphed"),
        **dict.fromkeys(["Timing", "bench"], "cupola._core"),
        **dict.fromkeys(["TunedKernel", "TuningResults", "autotune"], "cupola._tune"),
        "replace_cuda": "cupola._compat",
        "emulate": "cupola._emulation",
        "is_emulated": "cupola._emulation",
        "cmake_dir": "cupola._folders",
        "include_dir": "cupola._folders",
        "library_dir": "cupola._folders",
        "bindings": "cupola.bindings",
        "cache": "cupola.cache",
        "core": "cupola.core",
        "io": "cupola.io",
        "jax": "cupola.jax",
        "torch": "cupola.torch",
        "pathfinder": "cupola.pathfinder",
    },
)

__all__ = [
    "Array",
    "Graphed",
    "Module",
    "ModuleKernel",
    "RecordingError",
    "Timing",
    "TunedKernel",
    "TuningResults",
    "array",
    "autotune",
    "bench",
    "cmake_dir",
    "empty",
    "emulate",
    "from_dlpack",
    "full",
    "graphed",
    "include_dir",
    "is_emulated",
    "kernel",
    "library_dir",
    "module",
    "replace_cuda",
    "unchecked",
    "zeros",
]

# At once, because other packages load the driver by themselves.
if _os.environ.get("CUPOLA_DRIVER") == "emulated":
    from cupola._emulation import emulate

    emulate()

if "ipykernel" in _sys.modules:
    from cupola._notebook import install as _install

    _install()
