"""What the pickles of modules and kernels call. Stored pickles name these, so they must stay as they are."""

from cupola._core import Module, ModuleKernel, _module_kernel, _restore_module


def restore_module(stored: bytes) -> Module:
    return _restore_module(stored)


def restore_kernel(module: Module, name: str) -> ModuleKernel:
    return _module_kernel(module, name)
