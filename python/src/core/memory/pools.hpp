#pragma once

#include "core/memory/memory.hpp"
#include "cupola/memory/pool.hpp"

namespace cupola::python {

using Pool = ResourceOf<MemoryPool>;
using DevicePool = ResourceOf<DeviceMemoryResource, Pool>;
using PinnedPool = ResourceOf<PinnedMemoryResource, Pool>;
using ManagedPool = ResourceOf<ManagedMemoryResource, Pool>;

}  // namespace cupola::python
