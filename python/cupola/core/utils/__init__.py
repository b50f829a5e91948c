"""Views of arrays, batches of copies and prefetches, and program caches."""

from cupola._core import StridedMemoryView as StridedMemoryView
from cupola._core import copy_batch as copy_batch
from cupola._core import discard_batch as discard_batch
from cupola._core import discard_prefetch_batch as discard_prefetch_batch
from cupola._core import make_program_cache_key as make_program_cache_key
from cupola._core import prefetch_batch as prefetch_batch
from cupola._lazy import export as _export
from cupola.core._memory import CopyOptions as CopyOptions
from cupola.core._memory import MemcpyOverlapMode as MemcpyOverlapMode
from cupola.core._memory import MemcpySrcAccessOrder as MemcpySrcAccessOrder
from cupola.core._program_cache import FileStreamProgramCache as FileStreamProgramCache
from cupola.core._program_cache import InMemoryProgramCache as InMemoryProgramCache
from cupola.core._program_cache import ProgramCacheResource as ProgramCacheResource
from cupola.core._viewable import args_viewable_as_strided_memory as args_viewable_as_strided_memory

_export(globals(), {})
