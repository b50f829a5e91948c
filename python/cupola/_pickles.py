"""What the pickles of modules and kernels call. Stored pickles name these, so they must stay as they are."""

from cupola import _core


def restore_module(stored: bytes) -> _core.Module:
    return _core._restore_module(stored)


def restore_kernel(module: _core.Module, name: str) -> _core.ModuleKernel:
    return _core._module_kernel(module, name)
