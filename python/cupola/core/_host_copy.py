"""The copy on the host that a stream or a graph can call without the GIL."""

import ctypes

from cupola._core import _HOST_COPY_ADDRESS

#: Its `user_data` comes from `pack_host_copy_args`.
HOST_COPY_FN = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_HOST_COPY_ADDRESS)
