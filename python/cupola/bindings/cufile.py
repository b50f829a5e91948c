"""cuFile, which moves data between files and GPU memory. A failed call raises cuFileError."""

# ruff: noqa: F821 (populate() defines most names)
from . import _native, _records
from ._errors import cuFileError as cuFileError

_native.populate("cufile", globals())
__getattr__, __dir__ = _records.dtype_attributes(globals())


def readv(fh: int, iov: IOVec, file_offset: int, flags: int = 0) -> int:
    """Reads on from an offset into each of the buffers in turn. Returns the number of bytes."""
    return _readv(fh, iov, len(iov), file_offset, flags)


def writev(fh: int, iov: IOVec, file_offset: int, flags: int = 0) -> int:
    """Writes each of the buffers in turn, from an offset on. Returns the number of bytes."""
    return _writev(fh, iov, len(iov), file_offset, flags)
