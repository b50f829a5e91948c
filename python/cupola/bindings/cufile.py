"""cuFile, which moves data between files and GPU memory. A failed call raises cuFileError."""

from . import _native, _records
from ._errors import cuFileError as cuFileError

_native.populate("cufile", globals())
__getattr__, __dir__ = _records.dtype_attributes(globals())
