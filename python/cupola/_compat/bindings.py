"""The private names of cuda.bindings that other libraries use."""

from importlib import import_module
from types import ModuleType

from cupola._compat.capsules import c_functions
from cupola.bindings import FunctionNotFoundError, _native
from cupola.bindings._base import Enum as FastEnum
from cupola.bindings._base import EnumType as FastEnumMetaclass

__all__ = ["FastEnum", "FastEnumMetaclass", "FunctionNotFoundError", "NotSupportedError"]


class NotSupportedError(RuntimeError):
    """Libraries catch it around the lookups below, which never raise it."""


def fill_internal(module: ModuleType) -> None:
    """Give `cuda.bindings._internal.<library>` the lookups by which numba-cuda finds out whether it can link."""
    library = import_module(f"cupola.bindings.{module.__name__.rpartition('.')[2]}")

    def pointers() -> dict[str, int]:
        return {f"__{name}": _native.address(function) for name, function, _ in c_functions(library)}

    vars(module).update(_inspect_function_pointers=pointers, _inspect_function_pointer=lambda name: pointers()[name])
