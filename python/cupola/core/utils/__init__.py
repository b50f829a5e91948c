"""Views of arrays, batches of copies and prefetches, and program caches."""

from cupola._core import StridedMemoryView, copy_batch, discard_batch, discard_prefetch_batch, prefetch_batch
from cupola.core._memory import CopyOptions, MemcpyOverlapMode, MemcpySrcAccessOrder
from cupola.core._viewable import args_viewable_as_strided_memory

__all__ = [
    "CopyOptions",
    "MemcpyOverlapMode",
    "MemcpySrcAccessOrder",
    "StridedMemoryView",
    "args_viewable_as_strided_memory",
    "copy_batch",
    "discard_batch",
    "discard_prefetch_batch",
    "prefetch_batch",
]
