"""The CUDA runtime API. Each call returns (status, *outputs); those in `checked` raise instead."""

from . import _native
from ._native import sizeof as sizeof

_native.populate("runtime", globals())


class cudaBindingsRuntimeGlobal:
    """Has no members. cuda-bindings exports its private state under this name, so imports of it still work."""
