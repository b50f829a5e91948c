#pragma once

// Copies and fills, as streams and graphs queue them.

#include "driver/core/queue.hpp"

namespace cupola::emulator::driver {

// Both check their arguments. They read and write the host's memory when their turn comes.
Task copy_task(const CUDA_MEMCPY3D& params);
Task fill_task(const CUDA_MEMSET_NODE_PARAMS_v2& params);

/// Queues a copy. As on a GPU, the call has finished with pageable memory when it returns, and with pinned memory too
/// unless it is asynchronous.
void queue_copy(const CUDA_MEMCPY3D& params, CUstream stream, bool is_asynchronous);

}  // namespace cupola::emulator::driver
