"""Choosing the emulated GPU."""

import ctypes
import os

from cupola import _pathfinder
from cupola._compat import numba_cuda

_INTERPOSER = os.path.join(os.path.dirname(_pathfinder.__file__), "lib", "libcupola_interposer.so")


def emulate(*, devices: int | None = None, checks: bool | None = None) -> None:
    """Run CUDA on the emulated GPU, here and in child processes. Call it before the first CUDA call.

    `devices` is how many GPUs there are, and `checks=False` runs kernels unchecked, which is faster. Calling it again
    does nothing. It raises RuntimeError if NVIDIA's driver is loaded, or the emulated GPU has started with other
    options.
    """
    # Python keeps a copy of the environment, from which programs make their children's.
    os.environ.update(_pathfinder.emulate(devices, checks))
    ctypes.CDLL(_INTERPOSER, os.RTLD_GLOBAL)
    numba_cuda.adapt()


def is_emulated() -> bool:
    """Whether the emulated GPU is this process's driver. It never loads NVIDIA's."""
    return _pathfinder.is_emulated()
