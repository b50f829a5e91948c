"""NVIDIA's C libraries, function for function. Import the one you need: `from cupola.bindings import driver`."""

from ._base import FunctionNotFoundError as FunctionNotFoundError
from ._base import SizeError as SizeError
from ._base import StatusError as StatusError

#: The release of cuda-bindings whose API this is. Its first number is the CUDA major version.
__version__ = "13.3.1"


def __getattr__(name: str) -> object:
    # cuda-bindings imports some of its modules with the package, and programs reach them as attributes.
    if name not in ("driver", "runtime", "nvrtc", "utils"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return __import__(f"{__name__}.{name}", fromlist=["_"])
