"""NVVM, which compiles NVVM IR. A failed call raises nvvmError."""

from . import _native
from ._errors import nvvmError as nvvmError

_native.populate("nvvm", globals())
