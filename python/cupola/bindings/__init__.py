"""NVIDIA's C libraries, function for function. Import the one you need: `from cupola.bindings import driver`."""

from .._lazy import defer as _defer
from ._base import FunctionNotFoundError as FunctionNotFoundError
from ._base import SizeError as SizeError
from ._base import StatusError as StatusError

#: The release of cuda-bindings whose API this is. Its first number is the CUDA major version.
__version__ = "13.5.1"

# cuda-bindings imports these with the package, and programs reach them as attributes.
_defer(globals(), {name: f"{__name__}.{name}" for name in ("driver", "runtime", "nvrtc", "utils")})
