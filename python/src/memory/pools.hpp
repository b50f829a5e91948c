#pragma once

#include "cupola/memory/pool.hpp"
#include "memory/memory.hpp"

namespace cupola::python {

using Pool = ResourceOf<MemoryPool>;
using DevicePool = ResourceOf<DeviceMemoryResource, Pool>;
using PinnedPool = ResourceOf<PinnedMemoryResource, Pool>;
using ManagedPool = ResourceOf<ManagedMemoryResource, Pool>;

/// Gives a new pool that is shared its UUID, and lets multiprocessing send it.
void start_sharing(nb::handle self);

/// Lets a resource that has `close` be used in a `with` block.
void def_with(nb::handle type);

}  // namespace cupola::python
