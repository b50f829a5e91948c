"""CUDA's host platform: find its components, compile and launch kernels, and manage memory."""

from cupola._lazy import defer as _defer

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cupola._compat import replace_cuda
    from cupola._core import kernel
del TYPE_CHECKING

# Importing the package loads nothing native, so that `cupola.pathfinder` pays for itself alone.
_defer(
    globals(),
    {
        "kernel": "cupola._core",
        "replace_cuda": "cupola._compat",
        "bindings": "cupola.bindings",
        "cache": "cupola.cache",
        "core": "cupola.core",
        "pathfinder": "cupola.pathfinder",
    },
)

__all__ = ["kernel", "replace_cuda"]
