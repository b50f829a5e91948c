"""Views of arrays, batches of copies and prefetches, and program caches."""

from cupola._core import (
    StridedMemoryView,
    copy_batch,
    discard_batch,
    discard_prefetch_batch,
    make_program_cache_key,
    prefetch_batch,
)
from cupola.core._memory import CopyOptions, MemcpyOverlapMode, MemcpySrcAccessOrder
from cupola.core._program_cache import FileStreamProgramCache, InMemoryProgramCache, ProgramCacheResource
from cupola.core._viewable import args_viewable_as_strided_memory

__all__ = [
    "CopyOptions",
    "FileStreamProgramCache",
    "InMemoryProgramCache",
    "MemcpyOverlapMode",
    "MemcpySrcAccessOrder",
    "ProgramCacheResource",
    "StridedMemoryView",
    "args_viewable_as_strided_memory",
    "copy_batch",
    "discard_batch",
    "discard_prefetch_batch",
    "make_program_cache_key",
    "prefetch_batch",
]
