"""The methods that shape a launch. They are Python so that torch.compile can follow them, and import no framework."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function")


def is_compiling() -> bool:
    """Whether torch.compile is reading the caller's bytecode."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and getattr(compiler, "is_dynamo_compiling", bool)()


def _shaping(core: Any, native: Any, name: str) -> Callable[[Any, Any], Any]:
    def shape(self: Any, size: Any) -> Callable[..., None]:
        if "torch" in sys.modules and (is_compiling() or core._has_torch_mode()):
            from cupola.torch._launch import Launcher

            return Launcher(self, name, size)
        return getattr(self, name)(size)  # type: ignore[no-any-return]

    return _described(shape, native)


def _finding(core: Any, native: Any) -> Callable[[Any, str], Any]:
    def find(self: Any, name: str) -> Any:
        if is_compiling():
            from cupola.torch._launch import kernel_of

            kernel = kernel_of(self._key, name)
            if kernel is not None:
                return kernel
        elif core._has_torch_mode() and core._is_kernel_of(self._key, name):
            # Keeping it in the module's dict, as usual, would break a guard that torch.compile has just made.
            return core._module_kernel(self, name)
        return native(self, name)

    return _described(find, native)


def _unchecking(native: Any) -> Callable[[Any], Any]:
    def unchecked(array: Any) -> Any:
        if is_compiling():
            from cupola.torch._launch import Unchecked

            return Unchecked(array)
        return native(array)

    return _described(unchecked, native)


def _described(function: Function, native: Any) -> Function:
    for attribute in "__module__", "__name__", "__qualname__", "__nb_signature__":
        setattr(function, attribute, getattr(native, attribute))
    function.__doc__ = native.__nb_signature__[0][1]
    return function


def install(core: Any) -> None:
    """Put these in front of the extension module's own."""
    for kernel in core.Kernel, core.ModuleKernel:
        kernel._with_grid, kernel._with_size = kernel.__getitem__, kernel.over
        kernel.__getitem__ = _shaping(core, kernel._with_grid, "_with_grid")
        kernel.over = _shaping(core, kernel._with_size, "_with_size")
    core.Module.__getattr__ = _finding(core, core.Module.__getattr__)
    core.Module.__getitem__ = _finding(core, core.Module.__getitem__)
    core.unchecked = _unchecking(core.unchecked)
