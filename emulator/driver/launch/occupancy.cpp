// Occupancy, from threads and shared memory alone.

#include <algorithm>

#include "driver/launch/code.hpp"

namespace cupola::emulator::driver {

DRIVER_FUNCTION(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int* blocks, CUfunction function, int threads,
                size_t shared) {
  deref(blocks) = get<LoadedKernel>(function).resident_blocks(current_device(), threads, shared);
}

DRIVER_FUNCTION(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000, int* blocks, CUfunction function,
                int threads, size_t shared, unsigned /*flags*/) {
  cuOccupancyMaxActiveBlocksPerMultiprocessor_6050(blocks, function, threads, shared);
}

DRIVER_FUNCTION(cuOccupancyMaxPotentialBlockSize, 6050, int* grid, int* block, CUfunction function,
                CUoccupancyB2DSize needed, size_t shared, int limit) {
  const auto kernel = share<LoadedKernel>(function);
  const int device = current_device();
  const auto shared_for = [&](int threads) {
    const Unlocked unlocked;
    return needed(threads);
  };
  require(limit >= 0);
  deref(grid) = 0;
  deref(block) = 0;
  const int largest = kernel->attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device);
  int most = 0;
  for (int threads = limit ? std::min(limit, largest) : largest; threads > 0; threads = (threads - 1) / 32 * 32) {
    const int blocks = kernel->resident_blocks(device, threads, needed ? shared_for(threads) : shared);
    if (blocks * threads <= most) continue;
    most = blocks * threads;
    *grid = blocks * attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    *block = threads;
  }
}

DRIVER_FUNCTION(cuOccupancyMaxPotentialBlockSizeWithFlags, 7000, int* grid, int* block, CUfunction function,
                CUoccupancyB2DSize needed, size_t shared, int limit, unsigned /*flags*/) {
  cuOccupancyMaxPotentialBlockSize_6050(grid, block, function, needed, shared, limit);
}

DRIVER_FUNCTION(cuOccupancyAvailableDynamicSMemPerBlock, 10020, size_t* size, CUfunction function, int blocks,
                int threads) {
  const LoadedKernel& kernel = get<LoadedKernel>(function);
  const int device = current_device();
  require(blocks > 0 && blocks <= kernel.resident_blocks(device, threads, 0));
  const int share = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / blocks / 128 * 128;
  const int left = share - attribute(device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK) -
                   kernel.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, device);
  deref(size) = std::min(left, kernel.attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, device));
}

}  // namespace cupola::emulator::driver
