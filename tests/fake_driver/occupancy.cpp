// Occupancy, from threads and shared memory alone.

#include <algorithm>

#include "fake_driver/code.hpp"

namespace fake {
namespace {

constexpr int kPortableCluster = 8;

int of_device(CUdevice_attribute which) { return attribute(current_device(), which); }

int resident_blocks(CUfunction function, int threads, size_t dynamic) {
  const Kernel& kernel = get<Kernel>(function);
  require(threads > 0);
  const size_t allowed = kernel_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, current_device());
  if (dynamic > allowed || threads > kernel.max_threads) return 0;
  const int shared = std::max(static_cast<int>(dynamic) + kernel.static_shared, 1);
  return std::min({32, 2048 / threads, of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) / shared});
}

int resident_blocks(CUfunction function, const CUlaunchConfig& config) {
  require(of_device(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH), CUDA_ERROR_NOT_SUPPORTED);
  require(stream_of(config.hStream).context == current_context(), CUDA_ERROR_INVALID_HANDLE);
  return resident_blocks(function, static_cast<int>(config.blockDimX * config.blockDimY * config.blockDimZ),
                         config.sharedMemBytes);
}

}  // namespace

FAKE(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int* blocks, CUfunction function, int threads, size_t shared) {
  *blocks = resident_blocks(function, threads, shared);
}

FAKE(cuOccupancyMaxPotentialBlockSize, 6050, int* grid, int* block, CUfunction function, CUoccupancyB2DSize needed,
     size_t shared, int limit) {
  *grid = *block = 0;
  for (int threads = limit > 0 ? std::min(limit, 1024) : 1024, most = 0; threads > 0; threads -= 32) {
    const int blocks = resident_blocks(function, threads, needed ? needed(threads) : shared);
    if (blocks * threads <= most) continue;
    most = blocks * threads;
    *grid = blocks * of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    *block = threads;
  }
}

FAKE(cuOccupancyAvailableDynamicSMemPerBlock, 10020, size_t* size, CUfunction function, int blocks, int threads) {
  require(blocks > 0 && blocks <= resident_blocks(function, threads, 0));
  *size = std::min(
      of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) / blocks,
      kernel_attribute(get<Kernel>(function), CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, current_device()));
}

FAKE(cuOccupancyMaxPotentialClusterSize, 11070, int* size, CUfunction function, const CUlaunchConfig* config) {
  *size = resident_blocks(function, *config) > 0 ? kPortableCluster : 0;
}

FAKE(cuOccupancyMaxActiveClusters, 11070, int* count, CUfunction function, const CUlaunchConfig* config) {
  const CUlaunchAttribute* begin = config->attrs;
  const CUlaunchAttribute* end = begin + config->numAttrs;
  const auto* cluster = std::ranges::find(begin, end, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &CUlaunchAttribute::id);
  require(cluster != end, CUDA_ERROR_INVALID_CLUSTER_SIZE);
  const auto& [x, y, z] = cluster->value.clusterDim;
  *count = resident_blocks(function, *config) * of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) /
           static_cast<int>(x * y * z);
}

}  // namespace fake
